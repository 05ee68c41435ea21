"""The scores of where a run ends: against the pose that its commands add up to, or against its goal."""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.planar_pose import composed, wrapped
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.robot.profile import Profile

DRIFT_METRICS = {"position_drift_m": "m", "heading_drift_deg": "degrees"}
GOAL_METRICS = {"goal_miss_m": "m", "goal_miss_deg": "degrees", "goal_time_s": "s"}
_STAY_S = 3.0  # after the goal has ended, in which the robot comes to rest, or wanders off
_MOVING_M_S = 1e-3  # a slower command has no direction


def commanded_poses(wanted: Array, start: Array, period_s: float) -> Array:
    """(T, 3) poses that (T, 3) commands add up to, from a (3,) pose. Each is from before its step's command."""
    steps = wanted.astype(float) * period_s
    headings = start[2] + np.cumsum(steps[:, 2]) - steps[:, 2] / 2  # in the middle of each step
    steps_w = rotations.turned(steps, headings)
    return start + np.cumsum(steps_w, axis=0) - steps_w


def score_drift(trace: Trace, row: int, profile: Profile) -> dict[str, float]:
    """Over the last stride. The position's is the distance aside from the line of the last command that moved.

    Being ahead or behind on that line is no drift. If no command moved the robot, all of the distance counts.
    """
    true = _unwrapped(trace["pose"][row])
    wanted = trace["wanted"][row]
    commanded = commanded_poses(wanted, true[0], profile.period)
    error = (true - commanded)[-profile.stride_steps :].mean(axis=0)

    moving_steps = np.flatnonzero(np.hypot(wanted[:, 0], wanted[:, 1]) > _MOVING_M_S)
    aside = np.hypot(error[0], error[1])
    if moving_steps.size:
        last = moving_steps[-1]
        direction = commanded[last, 2] + np.arctan2(wanted[last, 1], wanted[last, 0])
        aside = abs(rotations.turned(error, -direction)[1])
    return {"position_drift_m": float(aside), "heading_drift_deg": abs(float(np.degrees(error[2])))}


def score_goal(trace: Trace, row: int, goal: Array, profile: Profile) -> dict[str, float]:
    """The true miss over one stride, a while after the goal has ended, or else at the end of the run.

    `goal` is in the robot's frame at the moment when it was given. Only a goal that was reached has a time.
    """
    true = _unwrapped(trace["pose"][row])
    seeking_steps = np.flatnonzero(trace["seeking"][row])
    given = seeking_steps[0] if seeking_steps.size else 0
    ended = seeking_steps[-1] if seeking_steps.size else len(true)
    goal_w = composed(true[max(given - 1, 0)], goal)

    until = min(ended + round(_STAY_S / profile.period), len(true))
    miss = true[until - profile.stride_steps : until].mean(axis=0) - goal_w
    scores = {"goal_miss_m": float(np.hypot(*miss[:2])), "goal_miss_deg": abs(float(np.degrees(wrapped(miss[2]))))}
    if trace["reached"][row, -1]:
        scores["goal_time_s"] = float((ended - given) * profile.period)
    return scores


def _unwrapped(poses: Array) -> Array:
    """(T, 3) poses whose heading has no jumps, so that they can be averaged."""
    return np.column_stack([poses[:, :2], np.unwrap(poses[:, 2].astype(float))])
