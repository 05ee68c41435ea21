"""Walks that adaptation is trained on: random mismatch, with commands and gains varied at random.

The variations never depend on the robot's state. If they did, a model would mistake the
reaction to a disturbance for its cause.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.assessment.gait import gait_signals, posture_signals
from biped_adapt.adaptation.assessment.risk import RiskFeatures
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
_MISMATCH_ON_GROUND = 0.5  # a share of the severity

# Of `CommandNoise`. Its sizes are in m/s and rad/s.
_NOISY_SHARE = 0.85  # of the robots
_ROCKED_SHARE = 0.9  # of the robots. The others show the gait of a policy that is left in its dead band
_BIAS_SIZE = 0.15  # a standard deviation
_BIAS_LASTS_S = 4.0  # on average
_JITTER_LASTS_S = 0.3
_LONGEST_LEAD_S = 0.5
_SMOOTHING_S = 0.08

# Of `GainNoise`.
_GOAL_LASTS_S = (2.5, 4.0)
_ADJUSTED_SHARE = 0.8  # of the goals. The others are zero
_FOLLOWED_SHARES = (0.05, 0.33, 0.33, 1.0)  # of each of the adapter's steps. One of these is drawn with each goal
_LATE_START_S = (4, 14)  # when an operator switches the adapter on


class CommandNoise:
    """Corrections like an optimizer's. Some robots get none.

        correction = low_pass(size (bias + jitter + lead_s d(wanted)/dt))

    The bias and the jitter jump to new random values at random times, the jitter more often.
    """

    mean_command: Array
    """(B, 3) the policy's last command, without the rocking."""

    def __init__(
        self, profile: Profile, rng: np.random.Generator, jitter: float, response: PolicyResponse | None
    ) -> None:
        """With a `response` the policy is handled as the reference adapter does: rocked to creep, and left to stand."""
        self._period = profile.period
        self._rng = rng
        self._jitter_size = jitter
        self._rocking = Rocking(profile, response or PolicyResponse())
        self._may_stand = response is not None and can_stand(profile, response)

    def reset(self, batch: int) -> None:
        rng = self._rng
        shape = (batch, len(AXES))
        sizes = rng.uniform(0.3, 1.0, (batch, 1))
        self._size = np.where(rng.random((batch, 1)) < _NOISY_SHARE, sizes, 0.0)
        self._lead_s = rng.uniform(0, _LONGEST_LEAD_S, shape)
        self._is_rocked = rng.random(batch) < _ROCKED_SHARE

        self._bias = np.zeros(shape)
        self._jitter = np.zeros(shape)
        self._last_wanted = np.zeros(shape)
        self._correction = np.zeros(shape)
        self._rocking.reset(batch)

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        self.mean_command = told.command - self._rocking.added
        self._bias = self._redrawn_at_times(self._bias, _BIAS_LASTS_S, _BIAS_SIZE)
        self._jitter = self._redrawn_at_times(self._jitter, _JITTER_LASTS_S, self._jitter_size)
        lead = self._lead_s * (told.wanted - self._last_wanted) / self._period
        self._last_wanted = told.wanted

        is_standing = (np.linalg.norm(told.wanted, axis=1) < STANDING_COMMAND) & self._may_stand
        goal = np.where(is_standing[:, None], 0.0, self._size * (self._bias + self._jitter + lead))
        self._correction = self._correction + (goal - self._correction) * self._period / _SMOOTHING_S

        command = told.wanted + self._correction
        return self._correction + self._rocking.step(command, told.wanted, told.phase, self._is_rocked & ~is_standing)

    def _redrawn_at_times(self, values: Array, mean_duration_s: float, size: float) -> Array:
        is_due = self._rng.random(values.shape) < self._period / mean_duration_s
        return np.where(is_due, self._rng.normal(0, size, values.shape), values)


class GainNoise:
    """Random adjustments, each kept for a few strides, on top of an adapter's if there are `models`.

    The adapter is unguarded, and only a random share of each of its steps is taken.
    Adjustments are (B, 3 J), as in `GainAdjustment.vector`.
    """

    nudge: Array
    """The part of the coming change that chance has decided. From it the risk network learns what a change causes."""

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
        self._goal = np.zeros((batch, 3 * self._joints))
        self._noise = np.zeros_like(self._goal)
        self.nudge = np.zeros_like(self._goal)

        # The adapter acts from the start, never, or from a moment when an operator switches it on.
        start_factors = self._rng.choice([0.0, np.inf, 1.0], (batch, 1), p=[0.6, 0.25, 0.15])
        self._until_adapter_s = start_factors * self._rng.uniform(*_LATE_START_S, (batch, 1))
        self._followed_share = np.zeros((batch, 1))
        self._until_next_goal_s = self._rng.uniform(0, 1, batch)
        if self._adapter is not None:
            self._adapter.reset(batch)

    def step(self, state: RobotState, told: PolicyCommand, assessment: Assessment) -> GainAdjustment:
        period = self._profile.period
        self._until_next_goal_s = self._until_next_goal_s - period
        self._until_adapter_s = self._until_adapter_s - period
        is_adapted = self._until_adapter_s <= 0
        self._renew_goals(is_adapted)

        change = slew(self._noise, self._goal, self._slews * period) - self._noise
        self.nudge = self._goal - self._noise
        self._noise = self._noise + change
        adapter = self._adapter
        if adapter is None:
            return GainAdjustment.from_vector(np.clip(self._noise, *self._bounds))

        # The adapter is told of each random change, and answers it as it would its own mistake.
        disturbed = np.where(is_adapted, np.clip(adapter.adjustment + change, *self._bounds), 0.0)
        adapter.adjustment = disturbed
        own_step = adapter.step(state, told, assessment).vector() - disturbed
        adapter.adjustment = disturbed + np.where(is_adapted, self._followed_share, 0.0) * own_step

        # How much of the adapter's request is followed is a matter of chance too.
        beyond_usual = np.where(is_adapted, self._followed_share - np.mean(_FOLLOWED_SHARES), 0.0)
        self.nudge += beyond_usual * adapter.requested_change * adapter.guard.authority[:, None]
        return GainAdjustment.from_vector(adapter.adjustment)

    def _renew_goals(self, is_adapted: Array) -> None:
        for row in np.flatnonzero(self._until_next_goal_s <= 0):
            self._until_next_goal_s[row] = self._rng.uniform(*_GOAL_LASTS_S)
            self._followed_share[row] = self._rng.choice(_FOLLOWED_SHARES)
            goal = self._draw_goal()
            is_waiting_for_adapter = self._adapter is not None and not is_adapted[row, 0]
            self._goal[row] = 0.0 if is_waiting_for_adapter else goal

    def _draw_goal(self) -> Array:
        """(3 J,). A joint's kp and kd share most of their change, and all joints share some. Free arms get none."""
        rng = self._rng
        joints = self._joints
        log_gain = rng.normal(0.04, 0.1) + rng.normal(0, 0.1, joints)
        log_kp = log_gain + rng.normal(0, 0.07, joints)
        log_kd = log_gain + rng.normal(0, 0.1, joints)
        offset_rad = rng.normal(0, 0.025, joints)

        goal = self._size * rng.uniform(0.3, 1.2) * np.concatenate([log_kp, log_kd, offset_rad])
        is_adjusted = rng.random() < _ADJUSTED_SHARE
        return np.where(np.tile(~self._profile.in_arm, 3) & is_adjusted, goal, 0.0)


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
    """Adds what the networks are trained on to the trace. What only the risk network needs is kept once a block."""

    def __init__(self, profile: Profile, robots: int, gains: GainNoise, commands: CommandNoise) -> None:
        self._commands = commands
        self._signs = RiskFeatures(profile, robots)
        self._gains = gains
        self._steps = 0

    def __call__(self, step: Step, truth: Truth, plant: Plant) -> dict[str, Array]:
        lean = rotations.gravity_b(truth.orientation[:, -1])[:, :2]
        joints = np.where(plant.profile.in_arm, 0.0, truth.position[:, -1])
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


def _draw_robot(job: Exploration, seed: int, factor: float) -> Scenario:
    """From a generator of its own, so that a seed is the same robot in every batch."""
    rng = np.random.default_rng(seed)
    severity = job.severity * factor
    changing_s = job.duration_s if job.models else 0.0  # with models, some robots change in mid-run

    scenario = draw_scenario(rng, job.profile, changing_s, severity) if job.mismatched else NOMINAL
    if rng.random() < job.ground_share:
        return draw_robot_on_ground(rng, job.profile, changing_s, severity, job.severity)
    return scenario


def explore(job: Exploration) -> Trace:
    """Walks one batch. The trace also has each robot's seed, as `body`."""
    profile = job.profile
    rng = np.random.default_rng(job.seed)
    bodies = job.bodies or [(int(rng.integers(2**31)), 1.0) for _ in range(job.robots)]

    episodes = []
    for seed, factor in bodies:
        script = with_small_commands(rng, profile, draw_script(rng, profile, job.duration_s, job.reach))
        posture = draw_posture(rng, profile, job.duration_s)
        episodes.append(Episode(_draw_robot(job, seed, factor), script, seed, posture=posture))

    gains = GainNoise(profile, rng, job.gain_noise, job.models)
    commands = CommandNoise(profile, rng, job.command_jitter, job.response)
    pipeline = calibrated_pipeline(profile, job.models, gains, commands)
    trace = rollout(pipeline, episodes, job.duration_s, _Probe(profile, len(episodes), gains, commands))
    del trace["joints"]
    return trace | {"body": np.array([seed for seed, _ in bodies])}
