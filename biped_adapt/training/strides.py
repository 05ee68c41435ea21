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
_FALL_WARNING_S = 1.5
_SLOPE_AXES = 2  # the last values of the mismatch. They change with every step, where the others change once at most


@dataclass(frozen=True)
class Strides(Table):
    """N strides. Harmonics are of the gait minus the expected one."""

    measured: Tensor  # (N, domains, 7 C)
    true: Tensor  # (N, 7, C)
    velocity_error: Tensor  # (N, 3) true velocity minus the command
    command: Tensor  # (N, 3) at its end
    context: Tensor
    mismatch: Tensor
    adjustment: Tensor  # (N, 3 J) mean over the stride
    falling: Tensor  # (N,) whether the robot is about to fall
    signs: Tensor  # what the risk network is told, in half precision


def _through_sensors(gait: Array, true_gait: Array, period: float, rng: np.random.Generator) -> list[Array]:
    """The same walk in each of `DOMAINS`. A stride averages white noise away, so most are errors that repeat."""
    robots = len(gait)
    joints = gait.shape[-1] - 5
    spread = np.repeat([POSITION_NOISE, 0.002, GYRO_NOISE], [joints, 2, 3]) * rng.uniform(1, 4, (robots, 1, 1))
    bias = np.repeat([0.0, 0.03], [joints + 2, 3]) * rng.standard_normal((robots, 1, joints + 5))
    # A short lag acts on these slow signals like a share of their last change. The encoders and the IMU each have one.
    lags = np.repeat(rng.uniform(0, [0.008, 0.016], (robots, 1, 2)), [joints, 5], axis=-1) / period
    # What this robot's sensors get wrong within a stride, such as flex. A steady error is a mismatch.
    error = gait - true_gait
    error -= uniform_filter1d(error, round(2.0 / period), axis=1)
    return [
        gait,
        gait + bias + spread * rng.standard_normal(gait.shape, np.float32),
        gait - lags * np.diff(gait, axis=1, prepend=gait[:, :1]),
        gait + rng.uniform(-1, 3, (robots, 1, 1)) * error,
    ]


def cut_strides(trace: Trace, profile: Profile, expected: ExpectedGait, rng: np.random.Generator) -> Strides:
    features = GaitFeatures(profile)
    total = trace["up"].shape[1]
    length = features.stride_steps
    ticks = np.arange(round(1.5 * features.stride_steps), total, 3 * block_steps(profile))
    nominal = expected.along(trace, profile)
    phases = windows(trace["phase"][..., None], length)[..., 0][:, ticks]
    mismatch, before = (trace["mismatch"][:, steps // block_steps(profile)] for steps in (ticks, ticks - length))
    usable = trace["up"][:, ticks] & (mismatch == before)[..., :-_SLOPE_AXES].all(axis=-1)

    def series(gait: Array) -> Array:
        return features.stride(windows((gait - nominal).astype(np.float32), length)[:, ticks], phases)

    def mean(signal: Array) -> Array:
        return stride_weights(profile) @ windows(signal, length)[:, ticks]

    parts = (
        np.stack(
            [
                flatten(series(gait))
                for gait in _through_sensors(trace["gait"], trace["true_gait"], profile.period, rng)
            ],
            axis=2,
        ),
        series(trace["true_gait"]),
        mean(trace["velocity"] - trace["command"]),
        trace["command"][:, ticks],
        features.context(
            windows(trace["command"], features.command_steps)[:, ticks],
            windows(trace["posture"], features.posture_steps)[:, ticks],
        ),
        mismatch,
        mean(trace["adjustment"]),
        ~trace["up"][:, np.minimum(ticks + round(_FALL_WARNING_S / profile.period), total - 1)],
    )
    signs = tensor(trace["signs"][:, ticks // block_steps(profile)][usable]).half()
    return Strides(*[*(tensor(part[usable]) for part in parts), signs])
