"""Walks that adaptation is trained on: random mismatch, with commands and gains varied at random.

The variations never depend on the robot's state. If they did, a model would mistake the
reaction to a disturbance for its cause.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.assessment.gait import gait_signals, posture_signals
from biped_adapt.adaptation.assessment.risk import Signs
from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.history import block_steps
from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import slew
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.rollout import Trace, rollout
from biped_adapt.pipeline import Step, calibrated_pipeline
from biped_adapt.policy.term_values import STANDING_COMMAND
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, GainAdjustment, PolicyCommand, RobotState
from biped_adapt.sim.distribution import draw_scenario, with_random_ground, with_random_stairs
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.postures import draw_posture
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.scripts import draw_script, with_small_commands
from biped_adapt.tasks.velocity.dead_band import Rocking, can_stand

GROUND_SHARE = 0.35  # of the walks in training and in its trial, that are on random ground
_STAIRS_SHARE = 0.8  # of those, for a policy that sees
_PACES = 0.05, 0.33, 0.33, 1.0
_MISMATCH_ON_GROUND = 0.5  # share of the severity
_ROCKED_SHARE = 0.9  # of the robots. The others show the gait of a policy that is left in its dead band


class CommandNoise:
    """Corrections like an optimizer's: a slow bias, a lead on ramps, and jitter. Some robots get none."""

    def __init__(
        self, profile: Profile, rng: np.random.Generator, jitter: float, response: PolicyResponse | None
    ) -> None:
        """With a `response` the policy is handled as the reference adapter does: rocked to creep, and left to stand."""
        self._period = profile.period
        self._rng = rng
        self._jitter = jitter
        self._rocking = Rocking(profile, response or PolicyResponse())
        self._may_stand = response is not None and can_stand(profile, response)

    def reset(self, batch: int) -> None:
        self._size = self._rng.uniform(0.3, 1.0, (batch, 1)) * (self._rng.random((batch, 1)) < 0.85)
        self._lead = self._rng.uniform(0, 0.5, (batch, len(AXES)))
        self._bias, self._noise, self._wanted, self._output = np.zeros((4, batch, len(AXES)))
        self._rocked = self._rng.random(batch) < _ROCKED_SHARE
        self._rocking.reset(batch)

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        rng = self._rng
        period = self._period
        shape = self._bias.shape
        self.mean_command = told.command - self._rocking.added
        self._bias = np.where(rng.random(shape) < period / 4.0, rng.normal(0, 0.15, shape), self._bias)
        self._noise = np.where(rng.random(shape) < period / 0.3, rng.normal(0, self._jitter, shape), self._noise)
        lead = self._lead * (told.wanted - self._wanted) / period
        self._wanted = told.wanted
        standing = (np.linalg.norm(told.wanted, axis=1) < STANDING_COMMAND) & self._may_stand
        goal = np.where(standing[:, None], 0.0, self._size * (self._bias + self._noise + lead))
        self._output = self._output + (goal - self._output) * period / 0.08
        command = told.wanted + self._output
        return self._output + self._rocking.step(command, told.wanted, told.phase, self._rocked & ~standing)


class GainNoise:
    """Random adjustments, each held for a few strides, on top of an adapter's if there are `models`.

    The adapter is unguarded, and is followed at a random pace.
    """

    def __init__(self, profile: Profile, rng: np.random.Generator, size: float, models: Models | None) -> None:
        self._profile = profile
        self._rng = rng
        self._size = size
        self._joints = len(profile.joint_names)
        params = BehaviorParameters(guarded=False, time_constant=0.5, resume_time=0.3)
        self._adapter = BehaviorAdapter(profile, models, params) if models else None
        self._bounds = params.bounds(self._joints)
        self._slews = params.slews(self._joints)

    def reset(self, batch: int) -> None:
        self._goal, self._noise, self.nudge = np.zeros((3, batch, 3 * self._joints))
        """`nudge` is the part of the coming change that chance has decided."""
        # The adapter acts from the start, never, or from a moment when an operator switches it on.
        waits = self._rng.choice([0.0, np.inf, 1.0], (batch, 1), p=[0.6, 0.25, 0.15])
        self._wait = waits * self._rng.uniform(4, 14, (batch, 1))
        self._pace = np.zeros((batch, 1))
        self._next_draw = self._rng.uniform(0, 1, batch)
        if self._adapter is not None:
            self._adapter.reset(batch)

    def step(self, state: RobotState, told: PolicyCommand, assessment: Assessment) -> GainAdjustment:
        period = self._profile.period
        adapter = self._adapter
        self._next_draw = self._next_draw - period
        self._wait = self._wait - period
        adapted = self._wait <= 0
        for row in np.flatnonzero(self._next_draw <= 0):
            self._next_draw[row] = self._rng.uniform(2.5, 4.0)
            self._pace[row] = self._rng.choice(_PACES)
            self._goal[row] = self._draw() * (adapter is None or adapted[row, 0])
        change = slew(self._noise, self._goal, self._slews * period) - self._noise
        self._noise, self.nudge = self._noise + change, self._goal - self._noise
        if adapter is None:
            return GainAdjustment.from_vector(np.clip(self._noise, *self._bounds))
        # The adapter is told of each push, and answers it as it would its own mistake.
        before = adapter.adjustment = np.clip(adapter.adjustment + change, *self._bounds) * adapted
        adapter.adjustment = before + adapted * self._pace * (adapter.step(state, told, assessment).vector() - before)
        self.nudge += adapted * (self._pace - np.mean(_PACES)) * adapter.wish * adapter.guard.authority[:, None]
        return GainAdjustment.from_vector(adapter.adjustment)

    def _draw(self) -> Array:
        rng = self._rng
        joints = self._joints
        adjustable = np.tile(~self._profile.in_arm, 3)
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
    severity: float = 1.0  # of the mismatch
    bodies: tuple[tuple[int, float], ...] = ()
    """For each robot, the seed of its mismatch and a factor on `severity`. Otherwise they are drawn."""
    reach: float = 0.7  # of the commands
    response: PolicyResponse | None = None  # without it the policy is never rocked
    ground_share: float = 0.0  # of the robots, that walk on random ground


class _Probe:
    """What only the risk network learns from is kept once a block."""

    def __init__(self, profile: Profile, robots: int, gains: GainNoise, commands: CommandNoise) -> None:
        self._commands = commands
        self._signs = Signs(profile, robots)
        self._gains = gains
        self._steps = 0

    def __call__(self, step: Step, truth: Truth, plant: Plant) -> dict[str, Array]:
        lean = rotations.gravity_b(truth.orientation[:, -1])[:, :2]
        joints = truth.position[:, -1] * ~plant.profile.in_arm
        signals = {
            "gait": gait_signals(step.state, plant.profile),
            "posture": posture_signals(step.state, step.told, plant.profile),
            "true_gait": np.concatenate([joints, lean, truth.angular_velocity_b[:, -1]], axis=1),
            "adjustment": step.adjustment.vector(),
            "mean_command": self._commands.mean_command,
        }
        self._signs.step(step.state, step.told)
        if self._steps % block_steps(plant.profile) == 0:
            signals |= {"signs": self._signs.summary(), "nudge": self._gains.nudge, "mismatch": plant.mismatch_vectors}
        self._steps += 1
        return signals


def draw_robot_on_ground(
    rng: np.random.Generator, profile: Profile, duration_s: float, severity: float, ground_severity: float
) -> Scenario:
    """With less mismatch than on level ground, since the two together would topple most robots at once."""
    robot = draw_scenario(rng, profile, duration_s, _MISMATCH_ON_GROUND * severity)
    if profile.sees and rng.random() < _STAIRS_SHARE:
        return with_random_stairs(rng, robot, ground_severity)
    return with_random_ground(rng, robot, ground_severity)


def explore(job: Exploration) -> Trace:
    profile = job.profile
    rng = np.random.default_rng(job.seed)
    bodies = job.bodies or [(int(rng.integers(2**31)), 1.0) for _ in range(job.robots)]
    changing_s = job.duration_s if job.models else 0.0
    episodes = []
    for seed, factor in bodies:
        scenario = NOMINAL
        own = np.random.default_rng(seed)
        if job.mismatched:
            scenario = draw_scenario(own, profile, changing_s, job.severity * factor)
        if own.random() < job.ground_share:
            scenario = draw_robot_on_ground(own, profile, changing_s, job.severity * factor, job.severity)
        script = with_small_commands(rng, profile, draw_script(rng, profile, job.duration_s, job.reach))
        episodes.append(Episode(scenario, script, seed, posture=draw_posture(rng, profile, job.duration_s)))
    gains = GainNoise(profile, rng, job.gain_noise, job.models)
    commands = CommandNoise(profile, rng, job.command_jitter, job.response)
    pipeline = calibrated_pipeline(profile, job.models, gains, commands)
    trace = rollout(pipeline, episodes, job.duration_s, _Probe(profile, len(episodes), gains, commands))
    del trace["joints"]
    return trace | {"body": np.array([seed for seed, _ in bodies])}
