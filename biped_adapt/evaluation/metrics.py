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
RELEASE_METRICS = {"overspeed": "m/s", "overshoot": "m"}
"""Of a suite in which something lets go of the robot."""


def stride_average(signal: Array, profile: Profile) -> Array:
    """The mean of a (..., T, C) signal over a stride centered on each step."""
    half = profile.stride / profile.period / 2
    reach = int(np.ceil(half))
    weights = np.clip(half + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)
    padded = np.pad(signal, [(0, 0)] * (signal.ndim - 2) + [(reach, reach), (0, 0)], mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, len(weights), axis=-2) @ (weights / weights.sum())


def velocity_errors(trace: Trace, profile: Profile, start_s: float, end_s: float) -> Array:
    """Over a span of time, (B,); NaN for a run that fell."""
    error = stride_average(trace["velocity"] - trace["wanted"], profile)[..., :2]
    span = error[:, round(start_s / profile.period) : round(end_s / profile.period)]
    return np.where(trace["up"][:, -1], np.sqrt(np.square(span).sum(axis=-1).mean(axis=1)), np.nan)


def _at_equal_phase(nominal: Trace, phase: Array, profile: Profile) -> Array:
    """The nominal joints at the step nearest in phase, within half a stride. Gait clocks all start together."""
    if profile.file.policy.clocked:
        return nominal["joints"]
    reach = profile.stride_steps // 2
    steps = phase.shape[1]
    nearby = np.clip(np.arange(steps)[:, None] + np.arange(-reach, reach + 1), 0, steps - 1)
    best = nearby[np.arange(steps), np.cos(nominal["phase"][:, nearby] - phase[..., None]).argmax(axis=-1)]
    return np.take_along_axis(nominal["joints"], best[..., None], axis=1)


def score(trace: Trace, nominal: Trace, profile: Profile, from_s: float) -> dict[str, Array]:
    """Each metric for each run, (B,). `nominal` has the `joints` and `phase` of each run's nominal twin."""
    window = slice(round(from_s / profile.period), -profile.stride_steps)
    error = stride_average(trace["velocity"] - trace["wanted"], profile)
    misjudged = stride_average(trace["estimate"] - trace["velocity"], profile)
    limp = (trace["joints"] - _at_equal_phase(nominal, trace["phase"], profile)) / np.sqrt(len(profile.joint_names))
    parts = zip(GAIT_METRICS, (error[..., :2], error[..., 2:], limp, misjudged[..., :2]), strict=True)
    signals = {name: signal[:, window] for name, signal in parts}
    signals |= {name: trace[name][:, window.start :] for name in METRICS | MORE_METRICS if name in trace}
    return {name: np.sqrt(np.square(signal).sum(axis=-1).mean(axis=1)) for name, signal in signals.items()}


def score_release(trace: Trace, profile: Profile, from_s: float) -> dict[str, Array]:
    """How much faster than wanted each robot walks forward at most, and how far ahead that takes it at most."""
    ahead = (trace["velocity"] - trace["wanted"])[..., :1]
    window = slice(round(from_s / profile.period), None)
    overspeed = stride_average(ahead, profile)[:, window.start : -profile.stride_steps, 0]
    distance = np.cumsum(ahead[:, window, 0], axis=1) * profile.period
    return {
        name: np.maximum(part.max(axis=1), 0) for name, part in zip(RELEASE_METRICS, (overspeed, distance), strict=True)
    }
