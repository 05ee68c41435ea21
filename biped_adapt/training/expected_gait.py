"""Learns the nominal robot's gait as a function of the recent commands, the posture and the gait clock."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from biped_adapt.adaptation.assessment.gait import CLOCK_HARMONICS, GaitFeatures
from biped_adapt.adaptation.history import harmonics, windows
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.robot.profile import Profile
from biped_adapt.training.networks import export, fit, mlp, tensor

_FOURIER_TERMS = 1 + 2 * CLOCK_HARMONICS  # a constant, and a sine and a cosine for each harmonic
_CONTEXT_SCALE = 3  # brings commands to order one
_LEAST_SPREAD = 0.01  # added to each signal's standard deviation, since some never vary
_BATCH = 384


class ExpectedGait(torch.nn.Module):
    """A Fourier series in the gait's phase, whose coefficients a network gives from the context:

    signals = mean + spread (sum over k of coefficients_k(context) clock_k(phase))
    """

    def __init__(self, context_width: int, signals: Tensor) -> None:
        """`signals` (N, C) are samples of the gait, which set the output's scale."""
        super().__init__()
        self._context_width = context_width
        self._mean = signals.mean(0)
        self.spread = signals.std(0) + _LEAST_SPREAD
        self.coefficients = mlp(context_width, 96, 96, _FOURIER_TERMS * signals.shape[1], output_gain=0.1)

    def forward(self, context: Tensor, clock: Tensor) -> Tensor:
        coefficients = self.coefficients(_CONTEXT_SCALE * context).reshape(-1, _FOURIER_TERMS, self._mean.shape[0])
        return self._mean + self.spread * (clock[..., None] * coefficients).sum(1)

    def along(self, trace: Trace, profile: Profile) -> Array:
        """The expected signals at every step of a trace, (B, T, C)."""
        contexts, clocks = _inputs(trace, profile)
        walks = [self(tensor(context), tensor(clock)).numpy() for context, clock in zip(contexts, clocks, strict=True)]
        return np.stack(walks)

    def save(self, folder: Path) -> None:
        inputs = {"context": self._context_width, "clock": _FOURIER_TERMS}
        export(self, folder / "expected_gait.onnx", inputs, ["signals"])


def _inputs(trace: Trace, profile: Profile) -> tuple[Array, Array]:
    """The context and the clock, each (B, T, N)."""
    features = GaitFeatures(profile)
    commands = windows(trace["command"], features.command_steps)
    postures = windows(trace["posture"], features.posture_steps)
    return features.context(commands, postures), harmonics(trace["phase"], CLOCK_HARMONICS)


def train_expected_gait(nominal: Trace, profile: Profile, steps: int) -> ExpectedGait:
    """From the walks that stayed up, without their first stride."""
    stayed_up = nominal["up"][:, -1:]
    after_first_stride = np.arange(nominal["up"].shape[1]) >= profile.stride_steps
    usable = stayed_up & after_first_stride
    context, clock = (tensor(part[usable]) for part in _inputs(nominal, profile))
    signals = tensor(nominal["gait"][usable])
    model = ExpectedGait(context.shape[1], signals)

    def loss() -> Tensor:
        rows = torch.randint(len(signals), (_BATCH,))
        predicted = model(context[rows], clock[rows])
        return smooth_l1_loss(predicted / model.spread, signals[rows] / model.spread, beta=0.3)

    fit(model, loss, steps, rate=5e-3, decay=0.03)
    return model
