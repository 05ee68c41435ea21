"""Walks a profile's policy on the nominal robot, and says how that went."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.control.gait_clock import lift_weights
from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.evaluation.rollout import Episode, rollout
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.scenario import NOMINAL, Scenario

WALK_S = 6.0
_FROM_S = 2.5
_COMMANDS = np.array([[0.5, 0.0, 0.0], [0.35, 0.25, 0.4], [-0.3, -0.2, -0.4]])
_WORST_ERROR = 0.4


@dataclass(frozen=True)
class Trial:
    upright_s: float
    """The mean over the walks. The rest is NaN after any fall."""
    wanted: list[list[float]]
    achieved: list[list[float]]
    error: float
    """Of the mean velocities, as a share of the commands."""
    jitter: float
    """RMS second difference of the joint targets, rad."""
    stride_s: float

    @property
    def fell(self) -> bool:
        return self.upright_s < WALK_S - 0.1

    @property
    def walks(self) -> bool:
        return not self.fell and self.error < _WORST_ERROR


def _stride(lift: np.ndarray, period: float) -> float:
    """The period at which the feet take turns."""
    size = 1 << 14
    power = np.abs(np.fft.rfft((lift - lift.mean()) * np.hanning(len(lift)), size))
    frequencies = np.fft.rfftfreq(size, period)
    return float(1 / frequencies[np.where((frequencies > 0.4) & (frequencies < 5), power, 0).argmax() or 1])


def try_walking(profile: Profile, scenario: Scenario = NOMINAL) -> Trial:
    commands = np.clip(_COMMANDS, 0.9 * profile.command_min, 0.9 * profile.command_max)
    episodes = [Episode(scenario, np.array([[0.5, *command]]), seed) for seed, command in enumerate(commands)]
    trace = rollout(Pipeline(profile), episodes, WALK_S, lambda step, *_: {"targets": step.targets}, until_a_fall=True)
    upright_s, start = float(trace["up"].shape[1] * profile.period), round(_FROM_S / profile.period)
    if not trace["up"].all():
        return Trial(min(upright_s, WALK_S - 0.2), commands.tolist(), [], np.nan, np.nan, np.nan)
    achieved = stride_average(trace["velocity"], profile)[:, start : -profile.stride_steps // 2].mean(axis=1)
    error = np.linalg.norm(achieved - commands) / np.maximum(np.linalg.norm(commands), 0.1)
    jitter = np.sqrt(np.square(np.diff(trace["targets"][:, start:], 2, axis=1)).mean())
    stride = _stride(trace["joints"][0, start:] @ lift_weights(profile), profile.period)
    return Trial(upright_s, commands.tolist(), achieved.tolist(), float(error), float(jitter), stride)
