"""Learns the nominal robot's gait as a function of the recent commands, the posture and the gait clock."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from biped_adapt.adaptation.assessment.gait import CLOCK_HARMONICS, GaitFeatures
from biped_adapt.adaptation.history import harmonics, windows
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.robot.profile import Profile
from biped_adapt.training.networks import export, fit, mlp, tensor

_CLOCK = 1 + 2 * CLOCK_HARMONICS


class ExpectedGait(torch.nn.Module):
    """A Fourier series in the gait phase, whose coefficients depend on the commands."""

    def __init__(self, context: int, signals: Tensor) -> None:
        super().__init__()
        self.width = context
        self._mean = signals.mean(0)
        self._spread = signals.std(0) + 0.01
        self.coefficients = mlp(context, 96, 96, _CLOCK * signals.shape[1], output_gain=0.1)

    def forward(self, context: Tensor, clock: Tensor) -> Tensor:
        series = self.coefficients(3 * context).reshape(-1, _CLOCK, self._mean.shape[0])
        return self._mean + self._spread * (clock[..., None] * series).sum(1)

    def along(self, trace: Trace, profile: Profile) -> Array:
        """The expected signals at every step of a trace, (B, T, C)."""
        pairs = zip(*_inputs(trace, profile), strict=True)
        return np.stack([self(tensor(context), tensor(clock)).numpy() for context, clock in pairs])

    def save(self, folder: Path) -> None:
        export(self, folder / "expected_gait.onnx", {"context": self.width, "clock": _CLOCK}, ["signals"])


def _inputs(trace: Trace, profile: Profile) -> tuple[Array, Array]:
    features = GaitFeatures(profile)
    commands = windows(trace["command"], features.command_steps)
    postures = windows(trace["posture"], features.posture_steps)
    return features.context(commands, postures), harmonics(trace["phase"], CLOCK_HARMONICS)


def train_expected_gait(nominal: Trace, profile: Profile, steps: int) -> ExpectedGait:
    usable = nominal["up"][:, -1:] & (np.arange(nominal["up"].shape[1]) >= profile.stride_steps)
    context, clock, signals = (tensor(part[usable]) for part in (*_inputs(nominal, profile), nominal["gait"]))
    model = ExpectedGait(context.shape[1], signals)
    spread = signals.std(0) + 0.01

    def loss() -> Tensor:
        rows = torch.randint(len(signals), (384,))
        return torch.nn.functional.smooth_l1_loss(
            model(context[rows], clock[rows]) / spread, signals[rows] / spread, beta=0.3
        )

    fit(model, loss, steps, rate=5e-3, decay=0.03)
    return model
