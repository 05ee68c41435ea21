"""Isaac Lab, from the params/env.yaml that its training writes. Unlike the IO descriptor, that has the height scan.

It names joints only by patterns. PhysX orders them breadth first, so their order is taken from the description.
"""

import re
from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import add_term, is_true, named_ranges, numbers, set_actions, settle_history
from biped_adapt.onboarding.source import AS_DESCRIBED, Source

_SCAN_OFFSET_M = 0.5  # the default of its height_scan


def recognizes(source: Source) -> bool:
    config = source.settings
    return "observations" in config and "decimation" in config and "robot" in config.get("scene", {})


def _joint_order(source: Source) -> list[str]:
    """That of `--joints`, or else the description's tree breadth first."""
    if source.joints is not None:
        return source.given_names(0, or_described=source.joints == AS_DESCRIBED)

    def depth(name: str | None) -> int:
        return 0 if name is None else 1 + depth(source.robot.parents[name])

    return sorted(source.robot.joints, key=depth)


def _matching(patterns: Any, names: list[str], preserve_order: Any = False) -> list[str]:
    """The joints that match any of these regular expressions, in their own order or in that of the expressions."""
    if isinstance(patterns, str):
        patterns = [patterns]
    found = []
    for pattern in patterns:
        matches = [name for name in names if re.fullmatch(pattern, name)]
        if not matches:
            raise BipedAdaptError(f"no joint of the description matches '{pattern}'")
        found += matches

    if is_true(preserve_order):
        return list(dict.fromkeys(found))
    return [name for name in names if name in found]


def _first_match(name: str, by_pattern: dict[str, Any], default: Any = None) -> Any:
    for pattern, value in by_pattern.items():
        if re.fullmatch(pattern, name):
            return value
    return default


def _value_for(name: str, setting: Any, default: Any = None) -> Any:
    """This joint's value of a setting, which is one number, or a number for each pattern."""
    value = _first_match(name, setting) if isinstance(setting, dict) else setting
    return default if value is None else float(value)


def _joint_rows(robot: dict[str, Any], names: list[str]) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for name in names:
        default_rad = _value_for(name, robot["init_state"]["joint_pos"], 0.0)
        rows[name] = {"name": name, "default_rad": default_rad, "kp": TODO, "kd": TODO}

    for actuator in robot["actuators"].values():
        settings = {
            "kp": actuator["stiffness"],
            "kd": actuator["damping"],
            "torque_limit_nm": actuator.get("effort_limit_sim") or actuator.get("effort_limit"),
            "armature_kg_m2": actuator.get("armature"),
        }
        for name in _matching(actuator["joint_names_expr"], names):
            for key, setting in settings.items():
                value = _value_for(name, setting)
                if value is not None:
                    rows[name][key] = value
    return list(rows.values())


def _scan_keys(params: dict[str, Any], scene: dict[str, Any]) -> dict[str, Any]:
    """The profile's keys for a height scan, from its term's `params` and the scene's ray caster."""
    sensor = scene[params["sensor_cfg"]["name"]]
    pattern = sensor["pattern_cfg"]
    is_level = sensor.get("ray_alignment") == "yaw" or is_true(sensor.get("attach_yaw_only"))
    if not (pattern["func"].endswith(":grid_pattern") and is_level):
        raise BipedAdaptError("its height scanner is not a grid that turns with the yaw alone, the only kind supported")

    grid: dict[str, Any] = {"size_m": numbers(pattern["size"]), "resolution_m": float(pattern["resolution"])}
    center_m = numbers(sensor["offset"]["pos"])[:2]
    if any(center_m):
        grid["center_m"] = center_m
    if pattern.get("ordering", "xy") != "xy":
        grid["order"] = "y_fastest"
    link = sensor["prim_path"].rpartition("/")[2]
    return {"frame": link, "grid": grid, "offset": -float(params.get("offset", _SCAN_OFFSET_M))}


def _add_terms(draft: Draft, config: dict[str, Any], names: list[str]) -> None:
    group = config["observations"]["policy"]
    for term in group.values():
        if not (isinstance(term, dict) and "func" in term):  # a setting of the group, or a term that is switched off
            continue
        function = term["func"].rpartition(":")[2]
        params = term.get("params") or {}
        asset = params.get("asset_cfg") or {}

        keys = _scan_keys(params, config["scene"]) if function == "height_scan" else {}
        if asset.get("joint_names"):
            keys["joints"] = _matching(asset["joint_names"], names, asset.get("preserve_order"))
        if function == "joint_pos":  # unlike joint_pos_rel, it subtracts no default
            keys["absolute"] = True

        frames = group.get("history_length") or term.get("history_length")
        name = f"{function} with modifiers" if term.get("modifiers") else function
        add_term(draft, name, term.get("scale"), term.get("clip"), frames, **keys)
    settle_history(draft)


def _add_actions(draft: Draft, actions: dict[str, Any], names: list[str]) -> None:
    default_angles = {row["name"]: row["default_rad"] for row in draft.joints}
    commanded = []
    scales = []
    offsets = []
    clips = []
    for label, action in actions.items():
        if action is None:  # switched off
            continue
        if not action["class_type"].endswith(":JointPositionAction"):
            raise BipedAdaptError(f"the action {label} is not a JointPositionAction, the only kind supported")

        for name in _matching(action["joint_names"], names, action.get("preserve_order")):
            commanded.append(name)
            scales.append(_value_for(name, action["scale"], 1.0))
            if is_true(action.get("use_default_offset")):
                offsets.append(default_angles[name])
            else:
                offsets.append(_value_for(name, action["offset"], 0.0))
            clips.append(_first_match(name, action.get("clip") or {}, ["-inf", "inf"]))

    is_clipped = any(action and action.get("clip") for action in actions.values())
    set_actions(draft, commanded, scales, offsets, clips if is_clipped else None)


def read(source: Source) -> Draft:
    config = source.settings
    names = _joint_order(source)
    rows = _joint_rows(config["scene"]["robot"], names)
    draft = Draft("Isaac Lab", rows, {"period_s": float(config["sim"]["dt"]) * float(config["decimation"])})
    draft.hints["joints.name"] = "in PhysX's order, breadth first; if the trainer's differs, give it with --joints"

    _add_actions(draft, config["actions"], names)
    _add_terms(draft, config, names)
    velocity_command = config["commands"].get("base_velocity") or {}
    if velocity_command.get("ranges"):
        draft.command = named_ranges(velocity_command["ranges"])
    return draft
