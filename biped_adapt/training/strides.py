"""Cuts recorded walks into strides, as the encoder sees them, through several kinds of sensor."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from torch import Tensor

from biped_adapt.adaptation.assessment.gait import GaitFeatures
from biped_adapt.adaptation.history import block_steps, flatten, stride_weights, windows
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.sensors import GYRO_NOISE, POSITION_NOISE
from biped_adapt.training.expected_gait import ExpectedGait
from biped_adapt.training.networks import Table, tensor

DOMAINS = ("plain", "noisy", "late", "exaggerated")
"""The kinds of sensor through which each stride is seen. The encoder should give the same latent for all."""

# After the J joint angles, the gait's signals are the horizontal parts of gravity and the angular velocity.
LEAN_SIGNALS = 2
SPIN_SIGNALS = 3
IMU_SIGNALS = LEAN_SIGNALS + SPIN_SIGNALS

_LEAN_NOISE_RAD = 0.002
_NOISE_FACTORS = (1, 4)  # the range of a robot's noise, as a factor on the simulator's
_GYRO_BIAS_RAD_S = 0.03  # its standard deviation among robots
_LONGEST_ENCODER_LAG_S = 0.008
_LONGEST_IMU_LAG_S = 0.016
_STEADY_ERROR_S = 2.0  # the mean of a sensor's error over this time is a mismatch, and is not exaggerated
_EXAGGERATIONS = (-1, 3)  # the range of the multiple of the sensors' own error that is added

_FIRST_END_STRIDES = 1.5  # from the start of a walk to the end of the first stride that is cut from it
_BLOCKS_APART = 3  # between the ends of successive strides
_FALL_WARNING_S = 1.5  # a robot that falls within this time after a stride is `falling`
_SLOPE_AXES = 2  # the last values of the mismatch. They change with every step, where the others change once at most


@dataclass(frozen=True)
class Strides(Table):
    """N strides. Each is 7 Fourier coefficients of the C = J + 5 signals of the gait, minus the expected gait's."""

    measured: Tensor  # (N, domains, 7 C)
    true: Tensor  # (N, 7, C)
    velocity_error: Tensor  # (N, 3) true velocity minus the command
    command: Tensor  # (N, 3) at its end
    context: Tensor  # (N, K) the recent commands and postures, from `GaitFeatures.context`
    mismatch: Tensor  # (N, 2 J + M) each joint's log strength and encoder error, and then the other axes
    adjustment: Tensor  # (N, 3 J) mean over the stride
    falling: Tensor  # (N,) 1 if the robot is about to fall, or else 0
    signs: Tensor  # (N, S) the risk network's input, in half precision


def _in_each_domain(gait: Array, true_gait: Array, period: float, rng: np.random.Generator) -> list[Array]:
    """The same (B, T, C) walks in each of `DOMAINS`.

    A stride averages white noise away, so most of the differences are errors that repeat.
    """
    robots, _, signals = gait.shape
    joints = signals - IMU_SIGNALS
    by_sensor = [joints, LEAN_SIGNALS, SPIN_SIGNALS]

    usual_noise = np.repeat([POSITION_NOISE, _LEAN_NOISE_RAD, GYRO_NOISE], by_sensor)
    noise = usual_noise * rng.uniform(*_NOISE_FACTORS, (robots, 1, 1))
    bias = np.repeat([0.0, 0.0, _GYRO_BIAS_RAD_S], by_sensor) * rng.standard_normal((robots, 1, signals))
    lags_s = rng.uniform(0, [_LONGEST_ENCODER_LAG_S, _LONGEST_IMU_LAG_S], (robots, 1, 2))
    noisy = gait + bias + noise * rng.standard_normal(gait.shape, np.float32)

    # A short lag acts on these slow signals like a share of their last change.
    lag_steps = np.repeat(lags_s, [joints, IMU_SIGNALS], axis=-1) / period
    late = gait - lag_steps * np.diff(gait, axis=1, prepend=gait[:, :1])

    # What this robot's sensors get wrong within a stride, such as flex.
    error = gait - true_gait
    error -= uniform_filter1d(error, round(_STEADY_ERROR_S / period), axis=1)
    exaggerated = gait + rng.uniform(*_EXAGGERATIONS, (robots, 1, 1)) * error
    return [gait, noisy, late, exaggerated]


def cut_strides(trace: Trace, profile: Profile, expected: ExpectedGait, rng: np.random.Generator) -> Strides:
    """Overlapping strides, of those in which the robot is up and its mismatch does not change."""
    features = GaitFeatures(profile)
    length = features.stride_steps
    block = block_steps(profile)
    steps = trace["up"].shape[1]
    ends = np.arange(round(_FIRST_END_STRIDES * length), steps, _BLOCKS_APART * block)

    # A trace has the mismatch and the signs once a block, and all else at every step.
    mismatch = trace["mismatch"][:, ends // block]
    mismatch_at_start = trace["mismatch"][:, (ends - length) // block]
    is_unchanged = (mismatch == mismatch_at_start)[..., :-_SLOPE_AXES].all(axis=-1)
    usable = trace["up"][:, ends] & is_unchanged

    expected_gait = expected.along(trace, profile)
    phases = windows(trace["phase"][..., None], length)[..., 0][:, ends]

    def coefficients(gait: Array) -> Array:
        deviation = (gait - expected_gait).astype(np.float32)
        return features.stride(windows(deviation, length)[:, ends], phases)

    def stride_mean(signal: Array) -> Array:
        return stride_weights(profile) @ windows(signal, length)[:, ends]

    domains = _in_each_domain(trace["gait"], trace["true_gait"], profile.period, rng)
    measured = np.stack([flatten(coefficients(gait)) for gait in domains], axis=2)
    commands = windows(trace["command"], features.command_steps)[:, ends]
    postures = windows(trace["posture"], features.posture_steps)[:, ends]
    soon_after = np.minimum(ends + round(_FALL_WARNING_S / profile.period), steps - 1)
    return Strides(
        measured=tensor(measured[usable]),
        true=tensor(coefficients(trace["true_gait"])[usable]),
        velocity_error=tensor(stride_mean(trace["velocity"] - trace["command"])[usable]),
        command=tensor(trace["command"][:, ends][usable]),
        context=tensor(features.context(commands, postures)[usable]),
        mismatch=tensor(mismatch[usable]),
        adjustment=tensor(stride_mean(trace["adjustment"])[usable]),
        falling=tensor(~trace["up"][:, soon_after][usable]),
        signs=tensor(trace["signs"][:, ends // block][usable]).half(),
    )
