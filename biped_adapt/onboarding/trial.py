"""Walks a profile's policy on the nominal robot, and says how that went."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.evaluation.rollout import FALLEN_HEIGHT, Trace, rollout
from biped_adapt.motors.joint_pd import JointPD
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.policy.gait_clock import lift_weights
from biped_adapt.policy.policy import Policy
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import tilt
from biped_adapt.robot.terms import FILTERED_TERMS
from biped_adapt.sim.plant import SAMPLE_PERIOD_S, Plant, Truth
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.tasks.interface import Actor

WALK_S = 6.0
_COMMAND_FROM_S = 0.5  # the command is zero until then
_SCORE_FROM_S = 2.5
_SHORT_WALK_S = 3.5

# (vx, vy, yaw rate) in m/s and rad/s: straight ahead, a curve to the left, and backward to the right.
_COMMANDS = np.array([[0.5, 0.0, 0.0], [0.35, 0.25, 0.4], [-0.3, -0.2, -0.4]])
_SHORT_WALK_COMMAND = 1  # the curve, which has all three axes
_COMMAND_RANGE_SHARE = 0.9  # the commands stay this far inside the profile's range
_LEAST_COMMAND_NORM = 0.1  # that an error is divided by

# As shares of the command. A robot that only stands has an error of 1.
_TRACKING_ERROR = 0.4
_WALKING_ERROR = 0.9

# The short walk ends as a fall at either of these.
_FALLEN_TILT_RAD = 0.7
_DIVERGED_TARGET_RAD = 1e3

# The band in which a gait's frequency is looked for.
_LOWEST_STRIDE_HZ = 0.4
_HIGHEST_STRIDE_HZ = 5
_FFT_SIZE = 1 << 14  # far more than the samples, for a fine grid of frequencies

# The short walk has no estimator. The simulator's truth stands in for its linear velocity, but not for these terms.
_TERMS_NEEDING_ESTIMATOR = set(FILTERED_TERMS) - {"linear_velocity"}


@dataclass(frozen=True)
class Trial:
    """Three walks at once, each on its own command. After a fall, what would be measured is NaN or empty."""

    upright_s: float
    """Until the first fall, or the end."""
    wanted: list[list[float]]
    """The (vx, vy, yaw rate) of each walk."""
    achieved: list[list[float]]
    """The mean of the same, as it was walked."""
    error: float
    """|achieved - wanted| / |wanted|, over all walks."""
    jitter: float
    """RMS second difference of the joint targets, rad."""
    stride_s: float
    inputs: Array
    """(T, N) of the policy's network, from all walks."""
    foot_lift_m: list[list[float]]
    """How high the left and the right foot rise in each walk."""

    @property
    def fell(self) -> bool:
        return self.upright_s < WALK_S - 0.1  # whole periods need not add up to WALK_S

    @property
    def walks(self) -> bool:
        """Whether it stays up and follows its commands at all."""
        return not self.fell and self.error < _WALKING_ERROR

    @property
    def tracks(self) -> bool:
        """Whether it follows them well."""
        return self.error < _TRACKING_ERROR


def try_walking(profile: Profile, scenario: Scenario = NOMINAL) -> Trial:
    """The full trial, with simulated sensors and the estimator."""
    policy = Policy(profile)
    commands = _commands(profile)
    scripts = [np.array([[_COMMAND_FROM_S, *command]]) for command in commands]
    episodes = [Episode(scenario, script, seed) for seed, script in enumerate(scripts)]
    pipeline = Pipeline(profile, actor=Actor(profile, policy))

    def probe(step: Step, truth: Truth, _: Plant) -> dict[str, Array]:
        return {
            "targets": step.targets,
            "inputs": policy.observation,
            "orientation": truth.orientation[:, -1],
            "height": truth.base_position_w[:, -1, 2],
        }

    trace = rollout(pipeline, episodes, WALK_S, probe, until_a_fall=True)
    inputs = trace["inputs"].reshape(-1, policy.network.inputs)
    upright_s = float(trace["up"].shape[1] * profile.period)
    if not trace["up"].all():
        return Trial(
            upright_s=min(upright_s, WALK_S - 0.2),  # so that a fall in the last steps counts as one
            wanted=commands.tolist(),
            achieved=[],
            error=np.nan,
            jitter=np.nan,
            stride_s=np.nan,
            inputs=inputs,
            foot_lift_m=[],
        )

    start = round(_SCORE_FROM_S / profile.period)
    end = -profile.stride_steps // 2  # the centered average needs half a stride after it
    achieved = stride_average(trace["velocity"], profile)[:, start:end].mean(axis=1)
    target_accelerations = np.diff(trace["targets"][:, start:], 2, axis=1)
    return Trial(
        upright_s=upright_s,
        wanted=commands.tolist(),
        achieved=achieved.tolist(),
        error=_relative_error(achieved, commands),
        jitter=float(np.sqrt(np.square(target_accelerations).mean())),
        stride_s=_dominant_period(trace["joints"][0, start:] @ lift_weights(profile), profile.period),
        inputs=inputs,
        foot_lift_m=_foot_lift(profile, trace, start).tolist(),
    )


def short_walk_error(profile: Profile) -> float:
    """The error of one short walk, or infinity for a fall. It runs on the simulator's truth, and so costs little."""
    if any(term.term in _TERMS_NEEDING_ESTIMATOR for term in profile.file.policy.terms):
        return np.nan_to_num(try_walking(profile).error, nan=np.inf)

    samples_per_step = max(1, round(profile.period / SAMPLE_PERIOD_S))
    command = _commands(profile)[[_SHORT_WALK_COMMAND]]
    plant = Plant(profile, [NOMINAL], [0], profile.period / samples_per_step)
    policy = Policy(profile)
    joint_pd = JointPD(profile)

    truth = plant.observe()
    velocities = []
    for _ in range(round(_SHORT_WALK_S / profile.period)):
        state = truth.state()
        targets = policy.step(state, command, None)[0]
        is_under_control = (
            np.abs(targets).max() < _DIVERGED_TARGET_RAD and tilt(state.orientation)[0] < _FALLEN_TILT_RAD
        )
        if not is_under_control or plant.height()[0] < FALLEN_HEIGHT * plant.standing_height:
            return np.inf
        truth = plant.step(joint_pd.step(targets, None), samples_per_step)
        velocities.append(truth.planar_velocity())

    last_two_strides = velocities[-2 * profile.stride_steps :]
    return _relative_error(np.mean(last_two_strides, axis=0), command)


def _commands(profile: Profile) -> Array:
    """(3, 3), a row for each walk."""
    return np.clip(_COMMANDS, _COMMAND_RANGE_SHARE * profile.command_min, _COMMAND_RANGE_SHARE * profile.command_max)


def _relative_error(achieved: Array, wanted: Array) -> float:
    return float(np.linalg.norm(achieved - wanted) / np.maximum(np.linalg.norm(wanted), _LEAST_COMMAND_NORM))


def _dominant_period(signal: Array, sample_period_s: float) -> float:
    """The period in seconds of the highest peak in a (T,) signal's spectrum, among those that a stride can have."""
    windowed = (signal - signal.mean()) * np.hanning(len(signal))
    amplitudes = np.abs(np.fft.rfft(windowed, _FFT_SIZE))
    frequencies_hz = np.fft.rfftfreq(_FFT_SIZE, sample_period_s)
    in_band = (frequencies_hz > _LOWEST_STRIDE_HZ) & (frequencies_hz < _HIGHEST_STRIDE_HZ)
    peak = int(np.where(in_band, amplitudes, 0).argmax())
    return float(1 / frequencies_hz[max(peak, 1)])  # a constant signal has its peak at 0 Hz


def _foot_lift(profile: Profile, trace: Trace, start: int) -> Array:
    """(B, 2) the greatest height of each sole's lowest point above the flat ground, from step `start` on."""
    kinematics = Kinematics(profile)
    lifts = []
    for walk in range(len(trace["joints"])):
        joints = trace["joints"][walk, start:]
        base_height = trace["height"][walk, start:]
        up_b = rotations.matrix(trace["orientation"][walk, start:])[:, 2]
        legs = kinematics.legs(joints, np.zeros_like(joints), np.zeros((len(joints), 3)))

        sole_heights = []  # (2, T)
        for side, foot in enumerate(profile.feet):
            corners_b = legs.position_b[:, side, None] + np.array(foot.sole_m) @ legs.rotation_b[:, side].swapaxes(1, 2)
            sole_heights.append(base_height + np.einsum("tpi,ti->tp", corners_b, up_b).min(axis=1))
        ground_height = np.median(np.min(sole_heights, axis=0))  # where the lower foot usually is
        lifts.append(np.max(sole_heights, axis=1) - ground_height)
    return np.array(lifts)
