"""The pieces of a draft that the trainers' formats have in common."""

import math
from collections.abc import Sequence
from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.survey import Survey

ISAAC_LAB_TERMS = {
    "base_lin_vel": "linear_velocity",
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "height_scan": "height_scan",
    "command": "command",
    "velocity_commands": "command",
    "generated_commands": "command",
    "keyboard_velocity_commands": "command",
    "joint_pos": "joint_position",
    "joint_pos_rel": "joint_position",
    "joint_vel": "joint_velocity",
    "joint_vel_rel": "joint_velocity",
    "actions": "last_action",
    "last_action": "last_action",
}
"""The profile's name for each observation term of Isaac Lab and its descendants."""

# A profile's numbers are finite, so these stand for an infinite bound.
_UNBOUNDED = 1e9
_UNBOUNDED_RAD = 1e3

_SAME_ANGLE_RAD = 1e-4  # an action offset this close to the default angle is that angle, rounded


def numbers(values: Any) -> list[float]:
    """One value or a list of them, which may be text, as a list of floats."""
    if not isinstance(values, list):
        values = [values]
    return [float(value) for value in values]


def one_or_many(values: Any) -> float | list[float]:
    """A single number if all are equal."""
    floats = numbers(values)
    return floats[0] if len(set(floats)) == 1 else floats


def is_true(value: Any) -> bool:
    """For a flag in a settings file, whose scalars are read as text."""
    return str(value).lower() == "true"


def joint_rows(names: Sequence[str], default: Any, kp: Any, kd: Any) -> list[dict[str, Any]]:
    """The profile's `joints`.

    An exporter writes gains of 0, or of 1 throughout, for an actuator model that it cannot see into. Those become TODO.
    """
    columns = {"default_rad": numbers(default), "kp": numbers(kp), "kd": numbers(kd)}
    for key, values in columns.items():
        if len(values) != len(names):
            raise BipedAdaptError(f"there are {len(names)} joint names, but {len(values)} values of {key}")

    rows = []
    for index, name in enumerate(names):
        row: dict[str, Any] = {"name": name}
        row |= {key: values[index] for key, values in columns.items()}
        if row["kp"] <= 0 or max(columns["kp"]) <= 1:
            row |= {"kp": TODO, "kd": TODO}
        rows.append(row)
    return rows


def described_joints(draft: Draft, robot: Survey, names: Sequence[str], keyframe: str = "home") -> None:
    """Adds joints with the pose of a keyframe of the description, and the gains of its position actuators.

    If all have such an actuator, the joints' own damping counts as the controller's.
    """
    keyframe = _default_keyframe(robot, keyframe)
    pose = robot.poses.get(keyframe, {})
    for name in names:
        draft.joints.append(
            {
                "name": name,
                "default_rad": pose.get(name, TODO),
                "kp": robot.kp.get(name, TODO),
                "kd": robot.kd.get(name, TODO),
            }
        )
    if pose:
        draft.hints["joints.default_rad"] = f"from the keyframe {keyframe}, of {', '.join(robot.poses)}"
    if all(name in robot.kp for name in names):
        draft.robot["damping_is_kd"] = True


def _default_keyframe(robot: Survey, preferred: str) -> str:
    """The preferred one, or `home`, or the only one. Empty if there is no telling."""
    for name in (preferred, "home"):
        if name in robot.poses:
            return name
    return next(iter(robot.poses)) if len(robot.poses) == 1 else ""


def term(name: str, scale: Any = 1, /, **keys: Any) -> dict[str, Any]:
    """An observation term, by the profile's own name for it. A scale of 1 is left out."""
    row = {"term": name, **keys}
    factor = TODO if scale == TODO else one_or_many(scale)
    if factor != 1:
        row["scale"] = factor
    return row


def add_term(draft: Draft, name: str, scale: Any = None, clip: Any = None, frames: Any = 0, **keys: Any) -> None:
    """Adds a term by Isaac Lab's name for it, with a history of `frames`. End with `settle_history`."""
    if name.startswith("phase_"):
        own_name = name
    elif name in ISAAC_LAB_TERMS:
        own_name = ISAAC_LAB_TERMS[name]
    else:
        own_name = TODO
        hint = draft.hints.get("policy.observation.term", "a gait clock is phase_sin and phase_cos. Unknown:")
        draft.hints["policy.observation.term"] = f"{hint} {name}"

    if own_name == "height_scan" and "grid" not in keys:
        keys |= dict.fromkeys(("frame", "grid", "offset"), TODO)
        draft.hints["policy.observation.grid"] = "the scan is in the training's params/env.yaml; import with that file"

    row = term(own_name, 1 if scale is None else scale, **keys)
    bounds = [] if clip is None else numbers(clip)
    if any(math.isfinite(bound) for bound in bounds):
        row["clip"] = [max(bounds[0], -_UNBOUNDED), min(bounds[1], _UNBOUNDED)]
    row["history_length"] = max(1, round(float(frames or 0)))
    draft.policy.setdefault("observation", []).append(row)


def settle_history(draft: Draft, layout: str = "by_term") -> None:
    """The longest history of any term becomes the policy's, and only the shorter ones stay with their terms.

    Isaac Lab stacks the frames oldest first, and starts with copies of the first.
    """
    rows = draft.policy["observation"]
    longest = max(row["history_length"] for row in rows)
    for row in rows:
        if row["history_length"] == longest:
            del row["history_length"]
    draft.policy |= history(longest, "first", layout)


def history(length: int, fill: str, layout: str = "by_time", order: str = "oldest_first") -> dict[str, Any]:
    """The `history` key of a network, to be merged into it. A single frame needs none."""
    if length <= 1:
        return {}
    return {"history": {"length": length, "layout": layout, "order": order, "fill": fill}}


def set_actions(draft: Draft, names: Sequence[str], scale: Any, offset: Any = None, clip: Any = None) -> None:
    """For target = clip(offset + scale * action), on the joints `names`. A profile's defaults are left out."""
    default_angles = {row["name"]: row["default_rad"] for row in draft.joints}
    if list(names) != list(default_angles):
        draft.policy["action_joints"] = list(names)
    draft.policy["action_scale"] = one_or_many(scale)

    if offset is not None:
        offsets = numbers(offset) if isinstance(offset, list) else numbers(offset) * len(names)
        differences = (abs(value - default_angles[name]) for name, value in zip(names, offsets, strict=True))
        if any(difference > _SAME_ANGLE_RAD for difference in differences):
            draft.policy["action_offset_rad"] = offsets
    if clip is not None:
        draft.policy["target_clip_rad"] = [
            [max(float(low), -_UNBOUNDED_RAD), min(float(high), _UNBOUNDED_RAD)] for low, high in clip
        ]


def clip_actions(draft: Draft, lowest: Any, highest: Any) -> None:
    """Bounds the raw actions: by one number if all bounds are the same and symmetric, and else each by its own."""
    lows = numbers(lowest)
    highs = numbers(highest)
    if len(lows) != len(highs):
        raise BipedAdaptError(f"the actions have {len(lows)} lower limits, but {len(highs)} upper ones")
    bounds = [[max(low, -_UNBOUNDED), min(high, _UNBOUNDED)] for low, high in zip(lows, highs, strict=True)]
    limit = bounds[0][1]
    is_one_limit = all(pair == [-limit, limit] for pair in bounds)
    draft.policy["action_clip"] = limit if is_one_limit else bounds


def symmetric_range(limits: Any) -> dict[str, list[float]]:
    """The profile's `command`, from the largest vx, vy and yaw rate."""
    return {"min": [-limit for limit in numbers(limits)], "max": numbers(limits)}


def named_ranges(ranges: Any) -> dict[str, list[float]]:
    """The profile's `command`, from a trainer's [low, high] for each axis."""
    yaw_key = "ang_vel_z" if "ang_vel_z" in ranges else "ang_vel_yaw"
    pairs = [ranges["lin_vel_x"], ranges["lin_vel_y"], ranges[yaw_key]]
    return {"min": [float(pair[0]) for pair in pairs], "max": [float(pair[1]) for pair in pairs]}
