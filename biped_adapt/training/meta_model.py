"""Meta-trains the closed-loop model: the network is optimized through its own online updates.

Each walk is a task. The loss is the error of predictions whose last layer was tuned, as on the
robot, on that walk's past alone. So the features, the prior and the rate of forgetting are all
learned for what they do to adaptation.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, smooth_l1_loss

from biped_adapt.adaptation.history import windows
from biped_adapt.adaptation.reference.closed_loop import HORIZON, PAST, WEIGHTS, LoopFeatures, gain_change
from biped_adapt.adaptation.reference.task_loop import Loop
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.training.networks import Table, export, fit, mlp, ridge, tensor

_GAIN_SHAPES = 4  # how many ways the response to a command may vary with the state
_PHASE_INPUTS = 4  # the sine and cosine of the gait's phase, and of twice that
_ADJUSTMENT_CODES = 6  # to which the adjustment of the PD gains is reduced
_SPANS = 3  # of the horizon, in each of which an axis is measured once


@dataclass(frozen=True)
class Walks(Table):
    """(B, T, ...) at one sample per block. None spans a fall or the start of a walk."""

    inputs: Tensor
    change: Tensor
    response: Tensor
    gain_change: Tensor
    usable: Tensor


def cut_walks(trace: Trace, loop: Loop) -> list[Walks]:
    """`trace` has the task's `response`, `command` and `context`. Each walk is cut at two offsets within a block."""
    return [_cut(trace, loop, offset) for offset in sorted({0, loop.block // 2})]


def _cut(trace: Trace, loop: Loop, offset: int) -> Walks:
    features = LoopFeatures(loop)
    past = features.past_steps
    future = features.future_steps
    now = np.arange(past + offset, trace["up"].shape[1] - future - features.block + offset, features.block)
    responses, commands = (windows(trace[name], past + future) for name in ("response", "command"))
    context, phase, adjustment = (trace[name][:, now] for name in ("context", "phase", "adjustment"))
    inputs = features.inputs(context, responses[:, now, -past:], commands[:, now, -past:], phase, adjustment)
    change, response = features.outcome(responses[:, now + future], commands[:, now + future])
    adjustments = trace["adjustment"]
    changes = gain_change(adjustments[:, now], adjustments[:, np.maximum(now - future, 0)])
    usable = trace["up"][:, np.minimum(now + 2 * future, trace["up"].shape[1] - 1)]
    return Walks(*map(tensor, [*(part * usable[..., None] for part in (inputs, change, response)), changes, usable]))


class _LastLayer(torch.nn.Module):
    """The constants that the online update needs beside the network."""

    def __init__(self, gain: Tensor, causal: Tensor, size: int) -> None:
        super().__init__()
        self._causal = causal
        self._gain = gain
        axes = torch.eye(size).repeat(1, HORIZON)[:, None]
        self.basis_gain = torch.nn.Parameter(0.1 * gain * axes)
        spans = torch.eye(_SPANS).repeat_interleave(HORIZON // _SPANS, dim=1)
        self.whitening = torch.nn.Parameter(torch.kron(spans, torch.eye(size))[..., None] / 10)

    def forward(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.basis_gain * self._causal, 10 * self.whitening[..., 0], self._gain.clone()


class MetaModel(torch.nn.Module):
    """The network of `adaptation/reference/closed_loop.py`, which has the meaning of its three outputs:

        response = free + gain change + basis weights

    `free` is a linear model plus a small network. `gain` is a mix of a few causal matrices, in shares that depend on
    the state. `basis` has the directions in which robots differ. The `weights` on it are not trained: they are the
    Bayesian regression on a walk's own past, as in ALPaCA (Harrison, Sharma and Pavone, 2018):

        weights(t) = (I + sum of m(t, s) basis(s)' basis(s))^-1  (sum of m(t, s) basis(s)' residual(s))

    m(t, s) is how much of the block s is still remembered at t.
    """

    def __init__(self, walks: Walks, block_s: float, loop: Loop) -> None:
        super().__init__()
        self._size = size = loop.size
        self._outputs = outputs = size * HORIZON
        self._weights = weights = size * WEIGHTS
        self._block_s = block_s
        self._width = walks.inputs.shape[-1]
        self._motion = loop.context + 2 * size * (PAST + 1)  # with responses and commands; phase and adjustment follow
        self._causal = torch.kron(torch.ones(HORIZON, HORIZON).tril(), torch.ones(size, size))
        parts = walks.inputs[..., : self._motion + _PHASE_INPUTS], walks.change, walks.response
        inputs, change, response = (part[:, ::2][walks.usable[:, ::2] > 0] for part in parts)
        # Least squares is the starting point, and stays the model's backbone far from the data.
        start = ridge(torch.cat([inputs, change], dim=1), response, 2e-5).requires_grad_(False)
        self._linear = start.weight[:, :-outputs].T.clone()
        self._bias = start.bias.clone()
        self._gain = start.weight[:, -outputs:] * self._causal

        self.adjustment = torch.nn.Linear(self._width - self._motion - _PHASE_INPUTS, _ADJUSTMENT_CODES, bias=False)
        self.trunk = torch.nn.Sequential(*mlp(self._motion + _PHASE_INPUTS + _ADJUSTMENT_CODES, 96, 64), torch.nn.ELU())
        self.free = mlp(64 + self._motion, outputs, output_gain=0.01)
        self.mix = mlp(64, _GAIN_SHAPES)
        self.gains = torch.nn.Parameter(torch.zeros(1 + _GAIN_SHAPES, outputs, outputs))
        self.features = torch.nn.Linear(64 + size, 2 * size * weights)
        with torch.no_grad():  # at first: a gain and a bias for each axis
            last = self.features
            last.weight *= 0.3
            last.bias.zero_()
            last.bias.view(2, size, weights)[0, :, size : 2 * size] = 2 * torch.eye(size)
            last.weight.view(2, size, weights, -1)[0, range(size), range(size), range(-size, 0)] = 0.7
        ahead = torch.linspace(0, 1, HORIZON + 1)[1:]
        self.profiles = torch.nn.Parameter(
            torch.stack([ahead, ahead * (1 - ahead)])[..., None, None].repeat(1, 1, size, 1)
        )
        self.layer = _LastLayer(self._gain, self._causal, size)
        self.log_forgetting_by_gain_change = torch.nn.Parameter(torch.tensor(np.log(10.0), dtype=torch.float32))
        self.log_memory = torch.nn.Parameter(torch.tensor(np.log(10.0), dtype=torch.float32))

    def _parts(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        motion = 3 * inputs[..., : self._motion]
        phase = inputs[..., self._motion : self._motion + _PHASE_INPUTS]
        adjustment = self.adjustment(3 * inputs[..., self._motion + _PHASE_INPUTS :])
        hidden = self.trunk(torch.cat([motion, 0.5 * phase, adjustment], dim=-1))
        free = inputs[..., : self._motion + _PHASE_INPUTS] @ self._linear + self._bias
        free = free + 0.05 * self.free(torch.cat([hidden, motion], dim=-1))
        features = self.features(torch.cat([hidden, motion[..., -self._size :]], dim=-1))
        features = features.reshape(-1, 2, 1, self._size, self._weights)
        basis = 0.03 * (features[:, 0] * self.profiles[0] + features[:, 1] * self.profiles[1])
        gains = torch.cat([self._gain + 0.1 * self.gains[:1], 0.1 * self.gains[1:]]) * self._causal
        mix = torch.tanh(self.mix(hidden))
        mix = torch.cat([torch.ones_like(mix[..., :1]), mix], dim=-1)
        return free, mix, gains, basis.reshape(-1, self._outputs, self._weights)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        free, mix, gains, basis = self._parts(inputs)
        return free, (mix @ gains.flatten(1)).reshape(-1, self._outputs, self._outputs), basis

    def errors(self, walks: Walks, rows: Tensor, tuned: bool = True) -> Tensor:
        """Prediction errors (B, T, C HORIZON) along whole walks, as `ClosedLoopModel` would make them."""
        change = walks.change[rows]
        usable = walks.usable[rows]
        free, mix, gains, basis = self._parts(walks.inputs[rows])
        forced = (change @ gains.flatten(0, 1).T).unflatten(-1, (-1, self._outputs))
        residual = (walks.response[rows] - free - (mix[..., None] * forced).sum(-2)) * usable[..., None]
        if not tuned:
            return residual
        basis_gain, whitening, _ = self.layer()
        scaled = torch.einsum("wij,btj->btiw", basis_gain, change)
        basis = basis.unflatten(0, usable.shape) + pad(scaled, (0, self._weights - self._size))
        basis = basis * usable[..., None, None]

        whitened = whitening @ torch.cat([basis, residual[..., None]], dim=-1)
        evidence = whitened[..., :-1].transpose(-1, -2) @ whitened
        ticks = torch.arange(usable.shape[1])
        known = ticks[:, None] - ticks >= HORIZON  # an outcome is known one horizon after its prediction
        by_gain_change = self.log_forgetting_by_gain_change.exp() * walks.gain_change[rows]
        forgotten = (self._block_s / self.log_memory.exp() + by_gain_change).cumsum(1)
        memory = torch.exp((forgotten[:, None] - forgotten[..., None]).clamp(max=0)) * known
        total = (memory @ evidence.flatten(2)).reshape(evidence.shape)
        weights = torch.linalg.solve(total[..., :-1] + torch.eye(self._weights), total[..., -1])
        return residual - (basis * weights[..., None, :]).sum(-1)

    def save(self, folder: Path) -> None:
        export(self, folder / "closed_loop.onnx", {"inputs": self._width}, ["free", "gain", "basis"])
        export(self.layer, folder / "closed_loop_layer.onnx", {}, ["basis_gain", "whitening", "mean_gain"])


def train_meta_model(
    walks: Walks, loop: Loop, period: float, steps: int, meta: bool = True
) -> tuple[MetaModel, dict[str, float]]:
    """Returns the model and its calibration. Without `meta`, the online update is left out of the loss."""
    model = MetaModel(walks, loop.block * period, loop)
    count = len(walks)

    def loss() -> Tensor:
        errors = 80 * model.errors(walks, torch.randint(count, (10,)), tuned=meta)
        return smooth_l1_loss(errors, torch.zeros_like(errors))

    fit(model, loss, steps, rate=4e-3, decay=1.0)
    sizes = torch.cat([model.errors(walks, rows).square().mean(-1).sqrt() for rows in torch.arange(count).split(16)])
    usual = sizes[walks.usable > 0].median()  # the walks at the edge would swell a mean
    return model, {
        "memory_s": float(model.log_memory.exp()),
        "upset": float(model.log_forgetting_by_gain_change.exp()),
        "prediction_error": float(usual),
    }
