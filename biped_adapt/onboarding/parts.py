"""The pieces of a draft that the trainers' formats have in common."""

import math
from collections.abc import Sequence
from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.survey import Survey

TERMS = {
    "base_lin_vel": "linear_velocity",
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "height_scan": "height_scan",
    **dict.fromkeys(("command", "velocity_commands", "generated_commands", "keyboard_velocity_commands"), "command"),
    **dict.fromkeys(("joint_pos", "joint_pos_rel"), "joint_position"),
    **dict.fromkeys(("joint_vel", "joint_vel_rel"), "joint_velocity"),
    **dict.fromkeys(("actions", "last_action"), "last_action"),
}
"""By the names that Isaac Lab and its descendants use."""


def numbers(values: Any) -> list[float]:
    return [float(value) for value in (values if isinstance(values, list) else [values])]


def one_or_many(values: Any) -> float | list[float]:
    found = numbers(values)
    return found[0] if len(set(found)) == 1 else found


def joint_rows(names: Sequence[str], default: Any, kp: Any, kd: Any) -> list[dict[str, Any]]:
    """Gains of 0, or of 1 throughout, are what an exporter writes for an actuator model that it cannot see into."""
    columns = {"default_rad": numbers(default), "kp": numbers(kp), "kd": numbers(kd)}
    for key, values in columns.items():
        if len(values) != len(names):
            raise BipedAdaptError(f"there are {len(names)} joint names, but {len(values)} values of {key}")
    rows: list[dict[str, Any]] = [
        {"name": name} | {key: columns[key][index] for key in columns} for index, name in enumerate(names)
    ]
    return [row | {"kp": TODO, "kd": TODO} if row["kp"] <= 0 or max(columns["kp"]) <= 1 else row for row in rows]


def add_term(draft: Draft, name: str, scale: Any = None, clip: Any = None, frames: Any = 0, **keys: Any) -> None:
    """A term as Isaac Lab builds it: clipped, scaled, and stacked oldest first from copies of the first frame."""
    row: dict[str, Any] = {"term": TERMS.get(name, name if name.startswith("phase_") else TODO), **keys}
    if row["term"] == TODO:
        hint = draft.hints.get("policy.observation.term", "a gait clock is phase_sin and phase_cos. Unknown:")
        draft.hints["policy.observation.term"] = f"{hint} {name}"
    if row["term"] == "height_scan" and "grid" not in row:
        row |= dict.fromkeys(("frame", "grid", "offset"), TODO)
        draft.hints["policy.observation.grid"] = "the scan is in the training's params/env.yaml; import with that file"
    if scale is not None and (factor := scale if scale == TODO else one_or_many(scale)) != 1:
        row["scale"] = factor
    if clip is not None and any(map(math.isfinite, bounds := numbers(clip))):
        row["clip"] = [max(bounds[0], -1e9), min(bounds[1], 1e9)]
    rows = draft.policy.setdefault("observation", [])
    rows.append(row | {"history_length": max(1, round(float(frames or 0)))})


def settle_history(draft: Draft, layout: str = "by_term") -> None:
    """Call it after the last `add_term`."""
    rows = draft.policy["observation"]
    longest = max(row["history_length"] for row in rows)
    for row in rows:
        if row["history_length"] == longest:
            del row["history_length"]
    if longest > 1:
        draft.policy["history"] = {"length": longest, "layout": layout, "order": "oldest_first", "fill": "first"}


def set_actions(draft: Draft, names: Sequence[str], scale: Any, offset: Any = None, clip: Any = None) -> None:
    defaults = {row["name"]: row["default_rad"] for row in draft.joints}
    if list(names) != list(defaults):
        draft.policy["action_joints"] = list(names)
    draft.policy["action_scale"] = one_or_many(scale)
    if offset is not None:
        offsets = numbers(offset) if isinstance(offset, list) else numbers(offset) * len(names)
        if any(abs(value - defaults[name]) > 1e-4 for name, value in zip(names, offsets, strict=True)):
            draft.policy["action_offset_rad"] = offsets
    if clip is not None:
        draft.policy["target_clip_rad"] = [[max(float(low), -1e3), min(float(high), 1e3)] for low, high in clip]


def clip_actions(draft: Draft, lowest: Any, highest: Any) -> None:
    """One number where that says it all, and else each action's own bounds."""
    lows = numbers(lowest)
    highs = numbers(highest)
    if len(lows) != len(highs):
        raise BipedAdaptError(f"the actions have {len(lows)} lower limits, but {len(highs)} upper ones")
    bounds = [[max(low, -1e9), min(high, 1e9)] for low, high in zip(lows, highs, strict=True)]
    widest = bounds[0][1]
    draft.policy["action_clip"] = widest if all(pair == [-widest, widest] for pair in bounds) else bounds


def term(name: str, scale: Any = 1, /, **keys: Any) -> dict[str, Any]:
    """By the profile's own name for it."""
    factor = scale if scale == TODO else one_or_many(scale)
    return {"term": name, **keys} | ({} if factor == 1 else {"scale": factor})


def stack(length: int, fill: str, layout: str = "by_time", order: str = "oldest_first") -> dict[str, Any]:
    return {"history": {"length": length, "layout": layout, "order": order, "fill": fill}} if length > 1 else {}


def symmetric_range(limits: Any) -> dict[str, list[float]]:
    return {"min": [-limit for limit in numbers(limits)], "max": numbers(limits)}


def named_ranges(ranges: Any) -> dict[str, list[float]]:
    pairs = [ranges[key] for key in ("lin_vel_x", "lin_vel_y", "ang_vel_z" if "ang_vel_z" in ranges else "ang_vel_yaw")]
    return {key: [float(pair[side]) for pair in pairs] for side, key in enumerate(("min", "max"))}


def described_joints(draft: Draft, robot: Survey, names: Sequence[str], keyframe: str = "home") -> None:
    """With the gains of the description's position actuators. Its joints' damping is then the controller's."""
    poses = robot.poses
    chosen = next((name for name in (keyframe, "home") if name in poses), min(poses) if len(poses) == 1 else "")
    pose = poses.get(chosen, {})
    for name in names:
        gains = {"kp": robot.kp[name], "kd": robot.kd[name]} if name in robot.kp else {"kp": TODO, "kd": TODO}
        draft.joints.append({"name": name, "default_rad": pose.get(name, TODO), **gains})
    if pose:
        draft.hints["joints.default_rad"] = f"from the keyframe {chosen}, of {', '.join(poses)}"
    if robot.kp.keys() >= set(names):
        draft.robot["damping_is_kd"] = True
