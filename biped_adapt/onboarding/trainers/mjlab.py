"""mjlab, from the ONNX file's own metadata, in which lists are joined by commas and inner lists by semicolons.

The metadata does not have a height scan's grid. The params/env.yaml that its training writes does.
"""

from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import add_term, joint_rows, numbers, set_actions, settle_history
from biped_adapt.onboarding.source import Source


def recognizes(source: Source) -> bool:
    return "observation_names" in source.metadata


def _scan_keys(config: dict[str, Any]) -> dict[str, Any]:
    """The profile's keys for the height scan. They are empty if the training's settings were not given."""
    groups = config.get("observations", {})
    group = groups.get("actor") or groups.get("policy") or {}
    params = group.get("terms", {}).get("height_scan", {}).get("params", {})
    if not params:
        return {}

    sensors = {sensor["name"]: sensor for sensor in config["scene"]["sensors"]}
    sensor = sensors[params["sensor_name"]]
    if sensor["ray_alignment"] != "yaw" or "resolution" not in sensor["pattern"]:
        raise BipedAdaptError("its height scanner is not a grid that turns with the yaw alone, the only kind supported")
    grid = {"size_m": numbers(sensor["pattern"]["size"]), "resolution_m": float(sensor["pattern"]["resolution"])}
    return {"frame": sensor["frame"]["name"], "grid": grid, "offset": -float(params.get("offset", 0))}


def _gains(values: list[str], joints: int) -> list[str]:
    """Unless there is one for each joint, zeros, which become questions."""
    return values if len(values) == joints else ["0"] * joints


def _term_setting(lists: dict[str, list[str]], setting: str, index: int) -> list[str] | None:
    """None if this version of mjlab does not export that setting."""
    key = f"observation_terms_{setting}"
    return lists[key][index].split(";") if key in lists else None


def _add_terms(draft: Draft, lists: dict[str, list[str]], config: dict[str, Any]) -> None:
    for index, name in enumerate(lists["observation_names"]):
        scale = _term_setting(lists, "scale", index) or TODO
        clip = _term_setting(lists, "clip", index)
        frames = _term_setting(lists, "history_length", index) or ["0"]
        keys = _scan_keys(config) if name == "height_scan" else {}
        add_term(draft, name, scale, clip, frames[0], **keys)
    if "observation_terms_scale" not in lists:
        draft.hints["policy.observation.scale"] = "this mjlab did not export scales; a term that sets none has 1"

    for row in draft.policy["observation"]:
        if row["term"] in ("linear_velocity", "angular_velocity"):
            row["frame"] = "imu"
    settle_history(draft)


def read(source: Source) -> Draft:
    lists = {key: text.split(",") for key, text in source.metadata.items()}
    names = lists["joint_names"]
    kp = _gains(lists["joint_stiffness"], len(names))
    kd = _gains(lists["joint_damping"], len(names))
    draft = Draft("mjlab", joint_rows(names, lists["default_joint_pos"], kp, kd), {"period_s": TODO})
    draft.hints["policy.period_s"] = "the task's timestep times its decimation"
    draft.hints["command"] = "the ranges of the task's velocity command"

    commanded = lists.get("action_target_names", names)
    set_actions(draft, commanded, lists["action_scale"], lists.get("action_offset"))
    if source.actions != len(commanded):
        draft.policy["action_joints"] = TODO
    _add_terms(draft, lists, source.settings)
    return draft
