"""The scores of a run. `docs/benchmark.md` defines them."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.evaluation.seeing import SCAN_METRICS
from biped_adapt.robot.profile import Profile
from biped_adapt.tasks import TASKS

GAIT_METRICS = {"velocity_error": "m/s", "yaw_rate_error": "rad/s", "gait_deviation": "rad", "estimator_error": "m/s"}
METRICS = GAIT_METRICS | dict(task.error for task in TASKS.values())
"""With their units. A task's own is there only in its runs."""
MORE_METRICS = {name: unit for task in TASKS.values() for name, unit in task.more_errors.items()} | SCAN_METRICS
"""Further errors of a task, and those of a height scan."""
RELEASE_METRICS = {"overspeed": "m/s", "overshoot": "m"}
"""Of a suite in which something lets go of the robot."""


def stride_average(signal: Array, profile: Profile) -> Array:
    """The mean of a (..., T, C) signal over a stride centered on each step."""
    half_stride_steps = profile.stride / profile.period / 2
    reach = int(np.ceil(half_stride_steps))
    # A stride need not be a whole number of steps, so the outermost count in part.
    weights = np.clip(half_stride_steps + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)

    padding = [(0, 0)] * signal.ndim
    padding[-2] = (reach, reach)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(signal, padding, mode="edge"), len(weights), axis=-2)
    return windows @ (weights / weights.sum())


def _rms(signal: Array) -> Array:
    """(B,) over time, of the length of a (B, T, C) signal."""
    return np.sqrt(np.square(signal).sum(axis=-1).mean(axis=1))


def velocity_errors(trace: Trace, profile: Profile, start_s: float, end_s: float) -> Array:
    """(B,) the RMS error of the stride-averaged vx and vy over a span of time, in m/s. NaN for a run that fell."""
    error = stride_average(trace["velocity"] - trace["wanted"], profile)[..., :2]
    span = error[:, round(start_s / profile.period) : round(end_s / profile.period)]
    return np.where(trace["up"][:, -1], _rms(span), np.nan)


def _at_equal_phase(nominal: Trace, phase: Array, profile: Profile) -> Array:
    """The nominal joints at the step nearest in phase, within half a stride. Gait clocks all start together."""
    if profile.file.policy.clocked:
        return nominal["joints"]

    reach = profile.stride_steps // 2
    steps = phase.shape[1]
    candidates = np.clip(np.arange(steps)[:, None] + np.arange(-reach, reach + 1), 0, steps - 1)  # (T, 2 reach + 1)
    agreement = np.cos(nominal["phase"][:, candidates] - phase[..., None])
    best_steps = candidates[np.arange(steps), agreement.argmax(axis=-1)]
    return np.take_along_axis(nominal["joints"], best_steps[..., None], axis=1)


def score(trace: Trace, nominal: Trace, profile: Profile, from_s: float) -> dict[str, Array]:
    """Each metric for each run, (B,). `nominal` has the `joints` and `phase` of each run's nominal twin."""
    start = round(from_s / profile.period)
    window = slice(start, -profile.stride_steps)  # the last stride's averages are incomplete

    tracking_error = stride_average(trace["velocity"] - trace["wanted"], profile)
    estimator_error = stride_average(trace["estimate"] - trace["velocity"], profile)
    joint_error = trace["joints"] - _at_equal_phase(nominal, trace["phase"], profile)
    gait_deviation = joint_error / np.sqrt(len(profile.joint_names))  # so that its length is the RMS over the joints
    scores = {
        "velocity_error": _rms(tracking_error[:, window, :2]),
        "yaw_rate_error": _rms(tracking_error[:, window, 2:]),
        "gait_deviation": _rms(gait_deviation[:, window]),
        "estimator_error": _rms(estimator_error[:, window, :2]),
    }

    for name in METRICS | MORE_METRICS:
        if name in trace:  # the errors that a task or a mapper has recorded
            scores[name] = _rms(trace[name][:, start:])
    return scores


def score_release(trace: Trace, profile: Profile, from_s: float) -> dict[str, Array]:
    """How much faster than wanted each robot walks forward at most, and how far ahead that takes it at most."""
    start = round(from_s / profile.period)
    excess_speed = (trace["velocity"] - trace["wanted"])[..., :1]
    overspeed = stride_average(excess_speed, profile)[:, start : -profile.stride_steps, 0]
    distance_ahead = np.cumsum(excess_speed[:, start:, 0], axis=1) * profile.period
    return {
        "overspeed": np.maximum(overspeed.max(axis=1), 0),
        "overshoot": np.maximum(distance_ahead.max(axis=1), 0),
    }
