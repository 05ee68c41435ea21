"""mjlab, from the ONNX file's own metadata, in which lists are joined by commas and inner lists by semicolons.

The metadata does not have a height scan's grid. The params/env.yaml that its training writes does.
"""

from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import add_term, joint_rows, numbers, set_actions, settle_history
from biped_adapt.onboarding.source import Source

_GAINS = ("joint_stiffness", "joint_damping")


def recognizes(source: Source) -> bool:
    return "observation_names" in source.metadata


def _scan_keys(name: str, config: dict[str, Any]) -> dict[str, Any]:
    """Of the term with that name, if it is a height scan and the training's settings were given."""
    groups = config.get("observations", {})
    params = (groups.get("actor") or groups.get("policy") or {}).get("terms", {}).get(name, {}).get("params", {})
    if name != "height_scan" or not params:
        return {}
    sensor = {each["name"]: each for each in config["scene"]["sensors"]}[params["sensor_name"]]
    if sensor["ray_alignment"] != "yaw" or "resolution" not in sensor["pattern"]:
        raise BipedAdaptError("its height scanner is not a grid that turns with the yaw alone, the only kind supported")
    grid = {"size_m": numbers(sensor["pattern"]["size"]), "resolution_m": float(sensor["pattern"]["resolution"])}
    return {"frame": sensor["frame"]["name"], "grid": grid, "offset": -float(params.get("offset", 0))}


def read(source: Source) -> Draft:
    metadata = source.metadata
    actions = source.actions
    lists = {key: text.split(",") for key, text in metadata.items()}
    names = lists["joint_names"]
    terms = lists["observation_names"]
    gains = [lists[key] if len(lists[key]) == len(names) else [0] * len(names) for key in _GAINS]
    draft = Draft("mjlab", joint_rows(names, lists["default_joint_pos"], *gains), {"period_s": TODO})
    draft.hints["policy.period_s"] = "the task's timestep times its decimation"
    draft.hints["command"] = "the ranges of the task's velocity command"
    commanded = lists.get("action_target_names", names)
    set_actions(draft, commanded, lists["action_scale"], lists.get("action_offset"))
    if actions != len(commanded):
        draft.policy["action_joints"] = TODO
    for index, name in enumerate(terms):
        scale, clip, frames = (
            lists[key][index].split(";") if (key := f"observation_terms_{part}") in lists else None
            for part in ("scale", "clip", "history_length")
        )
        add_term(draft, name, scale or TODO, clip, frames and frames[0], **_scan_keys(name, source.keys))
    if "observation_terms_scale" not in lists:
        draft.hints["policy.observation.scale"] = "this mjlab did not export scales; a term that sets none has 1"
    for row in draft.policy["observation"]:
        row |= {"frame": "imu"} if row["term"] in ("linear_velocity", "angular_velocity") else {}
    settle_history(draft)
    return draft
