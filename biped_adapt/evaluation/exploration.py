"""Walks that adaptation is trained on: random mismatch, with commands and gains varied at random.

The variations never depend on the robot's state. If they did, a model would mistake the
reaction to a disturbance for its cause.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.gait import gait_signals
from biped_adapt.control.bounded import slew
from biped_adapt.evaluation.rollout import Episode, Trace, rollout
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot import rotations
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, Array, GainAdjustment, PolicyCommand, RobotState
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scenario import NOMINAL
from biped_adapt.sim.scripts import draw_script


class CommandNoise:
    """Corrections like an optimizer's: a slow bias, a lead on ramps, and jitter. Some robots get none."""

    def __init__(self, profile: Profile, rng: np.random.Generator, jitter: float) -> None:
        self._period, self._rng, self._jitter = profile.period, rng, jitter

    def reset(self, batch: int) -> None:
        self._size = self._rng.uniform(0.3, 1.0, (batch, 1)) * (self._rng.random((batch, 1)) < 0.85)
        self._lead = self._rng.uniform(0, 0.5, (batch, len(AXES)))
        self._bias, self._noise, self._wanted, self._output = np.zeros((4, batch, len(AXES)))

    def step(self, state: RobotState, told: PolicyCommand, adjustment: GainAdjustment) -> Array:
        rng, period, shape = self._rng, self._period, self._bias.shape
        self._bias = np.where(rng.random(shape) < period / 4.0, rng.normal(0, 0.15, shape), self._bias)
        self._noise = np.where(rng.random(shape) < period / 0.3, rng.normal(0, self._jitter, shape), self._noise)
        lead, self._wanted = self._lead * (told.wanted - self._wanted) / period, told.wanted
        self._output = self._output + (self._size * (self._bias + self._noise + lead) - self._output) * period / 0.08
        return self._output


class GainNoise:
    """Random adjustments, each held for a few strides, on top of an adapter's if there is one."""

    def __init__(
        self, profile: Profile, rng: np.random.Generator, size: float, adapter: BehaviorAdapter | None
    ) -> None:
        self._profile, self._rng, self._size, self._adapter = profile, rng, size, adapter
        self._joints = len(profile.joint_names)
        self._bounds, self._slews = BehaviorParameters().bounds(self._joints), BehaviorParameters().slews(self._joints)

    def reset(self, batch: int) -> None:
        self._goal, self._noise, self._output = np.zeros((3, batch, 3 * self._joints))
        # The adapter acts from the start, never, or from a moment when an operator switches it on.
        self._wait = self._rng.choice([0.0, np.inf, 1.0], (batch, 1), p=[0.45, 0.3, 0.25]) * self._rng.uniform(
            6, 20, (batch, 1)
        )
        self._next_draw = self._rng.uniform(0, 1, batch)
        if self._adapter is not None:
            self._adapter.reset(batch)

    def step(self, state: RobotState, told: PolicyCommand) -> GainAdjustment:
        period = self._profile.period
        self._next_draw, self._wait = self._next_draw - period, self._wait - period
        adapted = self._wait <= 0
        for row in np.flatnonzero(self._next_draw <= 0):
            self._next_draw[row] = self._rng.uniform(2.5, 4.0)
            self._goal[row] = self._draw() * (self._adapter is None or adapted[row, 0])
        change = slew(self._noise, self._goal, 3 * self._slews * period) - self._noise
        self._noise = self._noise + change
        if self._adapter is None:
            return GainAdjustment.from_vector(np.clip(self._noise, *self._bounds))
        # The adapter is told of each push, and answers it as it would its own mistake.
        self._adapter.adjustment = np.clip(self._adapter.adjustment + change, *self._bounds) * adapted
        return GainAdjustment.from_vector(self._adapter.step(state, told).vector() * adapted)

    def _draw(self) -> Array:
        rng, joints, adjustable = self._rng, self._joints, np.tile(~self._profile.in_arm, 3)
        both = rng.normal(0.04, 0.1) + rng.normal(0, 0.1, joints)
        draw = [both + rng.normal(0, 0.07, joints), both + rng.normal(0, 0.1, joints), rng.normal(0, 0.025, joints)]
        return self._size * rng.uniform(0.3, 1.2) * np.concatenate(draw) * adjustable * (rng.random() < 0.8)


@dataclass(frozen=True)
class Exploration:
    """One batch of walks."""

    profile: Profile
    duration_s: float
    command_jitter: float
    mismatched: bool = True
    gain_noise: float = 0.0
    models: Models | None = None
    seed: tuple[int, ...] = (0,)
    robots: int = 1


def _probe(step: Step, truth: Truth, plant: Plant) -> dict[str, Array]:
    lean = rotations.gravity_b(truth.orientation[:, -1])[:, :2]
    joints = truth.position[:, -1] * ~plant.profile.in_arm
    return {
        "gait": gait_signals(step.state, plant.profile),
        "true_gait": np.concatenate([joints, lean, truth.angular_velocity_b[:, -1]], axis=1),
        "adjustment": step.adjustment.vector(),
        "mismatch": plant.mismatch_vectors,
    }


def explore(job: Exploration) -> Trace:
    profile, rng = job.profile, np.random.default_rng(job.seed)
    episodes = [
        Episode(
            draw_scenario(rng, profile, job.duration_s if job.models else 0.0) if job.mismatched else NOMINAL,
            draw_script(rng, profile, job.duration_s),
            int(rng.integers(2**31)),
        )
        for _ in range(job.robots)
    ]
    adapter = BehaviorAdapter(profile, job.models) if job.models else None
    gains, commands = GainNoise(profile, rng, job.gain_noise, adapter), CommandNoise(profile, rng, job.command_jitter)
    return rollout(Pipeline(profile, gains, commands), episodes, job.duration_s, _probe)
