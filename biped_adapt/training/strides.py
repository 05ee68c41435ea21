"""Cuts recorded walks into strides, as the encoder sees them, through several kinds of sensor."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor

from biped_adapt.adaptation.gait import GaitFeatures
from biped_adapt.adaptation.history import block_steps, flatten, stride_weights, windows
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array
from biped_adapt.sim.sensors import GYRO_NOISE, POSITION_NOISE
from biped_adapt.training.expected_gait import ExpectedGait
from biped_adapt.training.networks import tensor

DOMAINS = ("plain", "noisy", "biased", "filtered")
_FALL_WARNING_S = 1.5


@dataclass(frozen=True)
class Strides:
    """N strides. Harmonics are of the gait minus the expected one."""

    measured: Tensor  # (N, domains, 7 C)
    true: Tensor  # (N, 7, C)
    velocity_error: Tensor  # (N, 3) true velocity minus the command
    context: Tensor
    mismatch: Tensor
    adjustment: Tensor  # (N, 3 J) mean over the stride
    falling: Tensor  # (N,) whether the robot is about to fall

    def __len__(self) -> int:
        return len(self.true)

    def __getitem__(self, rows: Tensor) -> "Strides":
        return Strides(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: "Strides") -> "Strides":
        return Strides(*(torch.cat([getattr(self, field.name), getattr(other, field.name)]) for field in fields(self)))

    def sample(self, count: int) -> "Strides":
        return self[torch.randint(len(self), (count,))]


def _through_sensors(gait: Array, period: float, rng: np.random.Generator) -> list[Array]:
    """The same walk in each of `DOMAINS`."""
    robots, joints = len(gait), gait.shape[-1] - 5
    spread = np.repeat([POSITION_NOISE, 0.002, GYRO_NOISE], [joints, 2, 3]) * rng.uniform(1, 4, (robots, 1, 1))
    bias = np.repeat([0.0, 0.03], [joints + 2, 3]) * rng.standard_normal((robots, 1, joints + 5))
    # A lag shorter than the period acts on these slow signals like a share of the previous sample.
    shares = np.minimum(rng.uniform(0.001, 0.008, robots) / period, 1.0)
    filtered = np.stack(
        [lfilter([1 - share, share], 1, walk, axis=0) for share, walk in zip(shares, gait, strict=True)]
    )
    return [gait, gait + spread * rng.standard_normal(gait.shape, np.float32), gait + bias, filtered]


def cut_strides(trace: Trace, profile: Profile, expected: ExpectedGait, rng: np.random.Generator) -> Strides:
    features, total = GaitFeatures(profile), trace["up"].shape[1]
    length, ticks = (
        features.stride_steps,
        np.arange(round(1.5 * features.stride_steps), total, 3 * block_steps(profile)),
    )
    nominal, phases = expected.along(trace, profile), windows(trace["phase"][..., None], length)[..., 0][:, ticks]
    mismatch = trace["mismatch"][:, ticks]
    usable = trace["up"][:, ticks] & (mismatch == trace["mismatch"][:, ticks - length]).all(axis=-1)

    def series(gait: Array) -> Array:
        return features.stride(windows((gait - nominal).astype(np.float32), length)[:, ticks], phases)

    def mean(signal: Array) -> Array:
        return stride_weights(profile) @ windows(signal, length)[:, ticks]

    parts = (
        np.stack([flatten(series(gait)) for gait in _through_sensors(trace["gait"], profile.period, rng)], axis=2),
        series(trace["true_gait"]),
        mean(trace["velocity"] - trace["command"]),
        features.context(windows(trace["command"], features.command_steps)[:, ticks]),
        mismatch,
        mean(trace["adjustment"]),
        ~trace["up"][:, np.minimum(ticks + round(_FALL_WARNING_S / profile.period), total - 1)],
    )
    return Strides(*(tensor(part[usable]) for part in parts))
