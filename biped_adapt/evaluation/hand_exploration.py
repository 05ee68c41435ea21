"""Walks that the hand's model is trained on: the task controller on random paths, with its goal shifted at random."""

from dataclasses import replace

import numpy as np

from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.adaptation.hand_task import HandTask
from biped_adapt.adaptation.task import ReferenceParameters
from biped_adapt.evaluation.exploration import Exploration, GainNoise
from biped_adapt.evaluation.paths import draw_path
from biped_adapt.evaluation.rollout import Episode, Trace, rollout
from biped_adapt.pipeline import HandPipeline
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, GainAdjustment, PolicyCommand, RobotState
from biped_adapt.sim.distribution import draw_arm_scenario

_TRACKED_SHARE = 0.85  # of the batches
_SETTLE_S = 2.0


class GoalNoise:
    """Shifts like an optimizer's: jitter, on top of an offset that cancels most of the steady error.

    The offset follows the error far too slowly for a model to mistake it for a cause.
    """

    def __init__(self, profile: Profile, rng: np.random.Generator, jitter: float) -> None:
        self._period, self._rng, self._jitter = profile.period, rng, jitter
        self._task, self._params = HandTask(profile), ReferenceParameters()

    def reset(self, batch: int) -> None:
        self._task.reset(batch)
        self._size = self._jitter * self._rng.uniform(0, 1, (batch, 1)) ** 2
        self._hold = self._rng.uniform(0.04, 0.4, (batch, 1))
        self._rate = self._rng.uniform(0, 2, (batch, 1)) / _SETTLE_S
        self._offset, self._noise = np.zeros((2, batch, 3))

    def step(self, state: RobotState, told: PolicyCommand, adjustment: GainAdjustment) -> Array:
        self.reading = self._task.step(state, told, self._params)
        rng, shape, limit = self._rng, self._noise.shape, self._params.max_correction
        self._offset = np.clip(self._offset - self._rate * self._period * self.reading.response, -limit, limit)
        self._noise = np.where(rng.random(shape) < self._period / self._hold, rng.normal(0, 1, shape), self._noise)
        return self._task.unit * (self._offset + self._size * self._noise)


def draw_episodes(rng: np.random.Generator, profile: Profile, robots: int, duration_s: float) -> list[Episode]:
    return [
        Episode(draw_arm_scenario(rng, profile, duration_s), draw_path(rng, duration_s), int(rng.integers(2**31)))
        for _ in range(robots)
    ]


def explore_hand(job: Exploration) -> Trace:
    profile, rng = job.profile, np.random.default_rng(job.seed)
    tracked = bool(rng.random() < _TRACKED_SHARE)
    episodes = [replace(each, tracked=tracked) for each in draw_episodes(rng, profile, job.robots, job.duration_s)]
    gains = GainNoise(profile, rng, job.gain_noise, BehaviorAdapter(profile, job.models) if job.models else None)
    shifts = GoalNoise(profile, rng, job.command_jitter)
    return rollout(
        HandPipeline(profile, gains, shifts),
        episodes,
        job.duration_s,
        lambda step, *_: {
            "adjustment": step.adjustment.vector(),
            **{name: getattr(shifts.reading, name) for name in ("response", "command", "context")},
        },
    )
