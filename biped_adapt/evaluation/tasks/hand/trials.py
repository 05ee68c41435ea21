"""Loco-manipulation in simulation: its paths, the walks that its model is trained on, and its PI baseline."""

from dataclasses import replace

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import heading, matrix
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.exploration import Exploration, GainNoise
from biped_adapt.evaluation.rollout import Trace, rollout
from biped_adapt.evaluation.trials import Trials
from biped_adapt.pipeline import calibrated_pipeline
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand, RobotState
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.scenario import Scenario
from biped_adapt.tasks.hand import TASK
from biped_adapt.tasks.hand.loop import HandLoop
from biped_adapt.tasks.hand.parameters import HandParameters
from biped_adapt.tasks.hand.shapes import PathShape, draw_path, placed
from biped_adapt.tasks.hand.signals import Reach

_TRACKED_SHARE = 0.85  # of the batches
_SETTLE_S = 2.0


def _draw_scenario(
    rng: np.random.Generator, profile: Profile, duration_s: float = 0.0, severity: float = 1.0
) -> Scenario:
    """At times with a weaker or stronger arm, or with up to 30 g in the hand per N m of its best motor."""
    load = rng.uniform(0, 0.03) * profile.torque_limit[profile.in_arm].max() * (rng.random() < 0.3)
    strength = rng.uniform(0.7, 1.3) if rng.random() < 0.3 else 1.0
    scenario = draw_scenario(rng, profile, duration_s, severity)
    return scenario.model_copy(update={"hand_payload_kg": {next(iter(profile.arms)): load}, "arm_strength": strength})


def _draw_episodes(
    rng: np.random.Generator, profile: Profile, robots: int, duration_s: float, severity: float
) -> list[Episode]:
    return [
        Episode(
            _draw_scenario(rng, profile, duration_s, severity), draw_path(rng, duration_s), int(rng.integers(2**31))
        )
        for _ in range(robots)
    ]


def _draw_gentle(rng: np.random.Generator, profile: Profile, duration_s: float) -> Array:
    """In the base's frame."""
    rows = placed(draw_path(rng, duration_s) * [1, *[0.7] * 6], ArmKinematics(profile).rest_b)
    return rows[:: max(5, len(rows) // 1000)]


class GoalNoise:
    """Shifts like an optimizer's: jitter, on top of an offset that cancels most of the steady error.

    The offset follows the error far too slowly for a model to mistake it for a cause.
    """

    def __init__(self, profile: Profile, rng: np.random.Generator, jitter: float) -> None:
        self._period = profile.period
        self._rng = rng
        self._jitter = jitter
        self._task = HandLoop(profile)
        self._params = ReferenceParameters()

    def reset(self, batch: int) -> None:
        self._task.reset(batch)
        self._size = self._jitter * self._rng.uniform(0, 1, (batch, 1)) ** 2
        self._hold = self._rng.uniform(0.04, 0.4, (batch, 1))
        self._rate = self._rng.uniform(0, 2, (batch, 1)) / _SETTLE_S
        self._offset, self._noise = np.zeros((2, batch, self._task.loop.size))

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        self.reading = self._task.step(state, told, assessment, self._params)
        rng = self._rng
        shape = self._noise.shape
        limit = self._params.max_correction
        self._offset = np.clip(self._offset - self._rate * self._period * self.reading.response, -limit, limit)
        self._noise = np.where(rng.random(shape) < self._period / self._hold, rng.normal(0, 1, shape), self._noise)
        return self._task.unit * self._task.deliver(self._offset + self._size * self._noise, np.ones(len(self._size)))


def _explore(job: Exploration) -> Trace:
    profile = job.profile
    rng = np.random.default_rng(job.seed)
    tracked = bool(rng.random() < _TRACKED_SHARE)
    episodes = [
        replace(each, tracked=tracked)
        for each in _draw_episodes(rng, profile, job.robots, job.duration_s, job.severity)
    ]
    gains = GainNoise(profile, rng, job.gain_noise, job.models)
    shifts = GoalNoise(profile, rng, job.command_jitter)
    return rollout(
        calibrated_pipeline(profile, job.models, gains, shifts, TASK),
        episodes,
        job.duration_s,
        lambda step, *_: {
            "adjustment": step.adjustment.vector(),
            **{name: getattr(shifts.reading, name) for name in ("response", "command", "context")},
        },
    )


class PILoop:
    """On the hand's error in the heading frame, which needs no averaging. `gains` are for its first 3 or 6 axes."""

    def __init__(self, profile: Profile, gains: Array) -> None:
        params = HandParameters()
        unused = len(TASK.axes) - gains.shape[-1]
        self._period = profile.period
        self._limit = np.repeat([params.max_hand_correction, params.max_hand_turn], 3)
        self._kp, self._ki = np.concatenate([gains, np.zeros((*gains.shape[:-1], unused))], axis=-1)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._integral = np.zeros((batch, len(TASK.axes)))

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        reach: Reach = told.detail
        error = poses.turned(poses.difference(reach.goal, reach.hand), -heading(matrix(state.orientation)))
        output = self._kp * error + self._integral
        winding_up = (error * output > 0) & ((np.abs(output) >= self._limit) | (reach.shortfall[:, None] > 0.02))
        self._integral = self._integral + np.where(winding_up, 0.0, self._ki * error * self._period)
        return np.clip(self._kp * error + self._integral, -self._limit, self._limit)


TRIALS = Trials(
    suite=TASK.name,
    key="paths",
    script=PathShape,
    rows=PathShape.rows,
    draw_episodes=_draw_episodes,
    draw_gentle=_draw_gentle,
    explore=_explore,
    pi=PILoop,
    pi_start=(0.5, 2.0),
    pi_walk_s=(14.0, 4.0),
)
