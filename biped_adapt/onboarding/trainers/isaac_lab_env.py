"""Isaac Lab, from the params/env.yaml that its training writes. Unlike the IO descriptor, that has the height scan.

It names joints only by patterns. PhysX orders them breadth first, so their order is taken from the description.
"""

import re
from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import add_term, named_ranges, numbers, set_actions, settle_history
from biped_adapt.onboarding.source import AS_DESCRIBED, Source

_SCAN_OFFSET_M = 0.5  # the default of its height_scan


def recognizes(source: Source) -> bool:
    return {"observations", "decimation"} <= source.keys.keys() and "robot" in source.keys.get("scene", {})


def _joint_order(source: Source) -> list[str]:
    if source.joints is not None:
        return source.given_names(0, or_described=source.joints == AS_DESCRIBED)

    def depth(name: str | None) -> int:
        return 0 if name is None else 1 + depth(source.robot.parents[name])

    return sorted(source.robot.joints, key=depth)


def _matching(patterns: Any, names: list[str], preserve_order: Any = False) -> list[str]:
    patterns = [patterns] if isinstance(patterns, str) else patterns
    by_pattern = [[name for name in names if re.fullmatch(pattern, name)] for pattern in patterns]
    if not all(by_pattern):
        raise BipedAdaptError(f"no joint of the description matches '{patterns[by_pattern.index([])]}'")
    found = list(dict.fromkeys(name for each in by_pattern for name in each))
    return found if str(preserve_order).lower() == "true" else [name for name in names if name in found]


def _value_for(name: str, given: Any, otherwise: Any = None) -> Any:
    """A setting is one number, or a number for each pattern."""
    if isinstance(given, dict):
        given = next((value for pattern, value in given.items() if re.fullmatch(pattern, name)), None)
    return otherwise if given is None else float(given)


def _joint_rows(robot: dict[str, Any], names: list[str]) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {
        name: {
            "name": name,
            "default_rad": _value_for(name, robot["init_state"]["joint_pos"], 0.0),
            "kp": TODO,
            "kd": TODO,
        }
        for name in names
    }
    for motors in robot["actuators"].values():
        limit = motors.get("effort_limit_sim") or motors.get("effort_limit")
        keys = {
            "kp": motors["stiffness"],
            "kd": motors["damping"],
            "torque_limit_nm": limit,
            "armature_kg_m2": motors.get("armature"),
        }
        for name in _matching(motors["joint_names_expr"], names):
            rows[name] |= {key: value for key, given in keys.items() if (value := _value_for(name, given)) is not None}
    return list(rows.values())


def _scan_keys(params: dict[str, Any], scene: dict[str, Any]) -> dict[str, Any]:
    sensor = scene[params["sensor_cfg"]["name"]]
    pattern = sensor["pattern_cfg"]
    is_level = sensor.get("ray_alignment") == "yaw" or str(sensor.get("attach_yaw_only")).lower() == "true"
    if not (pattern["func"].endswith(":grid_pattern") and is_level):
        raise BipedAdaptError("its height scanner is not a grid that turns with the yaw alone, the only kind supported")
    grid: dict[str, Any] = {"size_m": numbers(pattern["size"]), "resolution_m": float(pattern["resolution"])}
    if any(center := numbers(sensor["offset"]["pos"])[:2]):
        grid["center_m"] = center
    if pattern.get("ordering", "xy") != "xy":
        grid["order"] = "y_fastest"
    link = sensor["prim_path"].rpartition("/")[2]
    return {"frame": link, "grid": grid, "offset": -float(params.get("offset", _SCAN_OFFSET_M))}


def _add_terms(draft: Draft, config: dict[str, Any], names: list[str]) -> None:
    group = config["observations"]["policy"]
    for term in (each for each in group.values() if isinstance(each, dict) and "func" in each):
        function = term["func"].rpartition(":")[2]
        params = term.get("params") or {}
        keys = {}
        if function == "height_scan":
            keys = _scan_keys(params, config["scene"])
        if (asset := params.get("asset_cfg") or {}).get("joint_names"):
            keys["joints"] = _matching(asset["joint_names"], names, asset.get("preserve_order"))
        if function == "joint_pos":
            keys["absolute"] = True
        frames = group.get("history_length") or term.get("history_length")
        name = f"{function} with modifiers" if term.get("modifiers") else function
        add_term(draft, name, term.get("scale"), term.get("clip"), frames, **keys)
    settle_history(draft)


def read(source: Source) -> Draft:
    config = source.keys
    names = _joint_order(source)
    rows = _joint_rows(config["scene"]["robot"], names)
    draft = Draft("Isaac Lab", rows, {"period_s": float(config["sim"]["dt"]) * float(config["decimation"])})
    draft.hints["joints.name"] = "in PhysX's order, breadth first; if the trainer's differs, give it with --joints"
    commanded, scales, offsets, clips = (list[Any]() for _ in range(4))
    for label, action in config["actions"].items():
        if action is None:
            continue
        if not action["class_type"].endswith(":JointPositionAction"):
            raise BipedAdaptError(f"the action {label} is not a JointPositionAction, the only kind supported")
        by_default = str(action.get("use_default_offset")).lower() == "true"
        for name in _matching(action["joint_names"], names, action.get("preserve_order")):
            commanded.append(name)
            scales.append(_value_for(name, action["scale"], 1.0))
            offsets.append(
                rows[names.index(name)]["default_rad"] if by_default else _value_for(name, action["offset"], 0.0)
            )
            bounds = (bounds for pattern, bounds in (action.get("clip") or {}).items() if re.fullmatch(pattern, name))
            clips.append(next(bounds, ["-inf", "inf"]))
    clipped = any(action and action.get("clip") for action in config["actions"].values())
    set_actions(draft, commanded, scales, offsets, clips if clipped else None)
    _add_terms(draft, config, names)
    if ranges := (config["commands"].get("base_velocity") or {}).get("ranges"):
        draft.command = named_ranges(ranges)
    return draft
