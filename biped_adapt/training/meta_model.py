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
_HIDDEN = 64  # the width of the trunk's output
_SPANS = 3  # of the horizon. The online update measures each axis once in each of them
_RIDGE_PENALTY = 2e-5  # per sample, in the least-squares fit from which training starts
_INITIAL_MEMORY_S = 10.0
_INITIAL_FORGETTING_BY_GAIN_CHANGE = 10.0

# Fixed factors between physical values and the network's own. They set how fast each part learns.
_INPUT_SCALE = 3
_PHASE_SCALE = 0.5
_FREE_SCALE = 0.05
_BASIS_SCALE = 0.03
_GAIN_SCALE = 0.1
_WHITENING_SCALE = 10

_BATCH = 10  # walks in one training step
_ERROR_SCALE = 80  # the loss is quadratic up to an error of 1 / 80 in the response's unit, and linear beyond


@dataclass(frozen=True)
class Walks(Table):
    """B walks of T blocks. The signals are those of `LoopFeatures`, for a task with C axes."""

    inputs: Tensor  # (B, T, N) what the model is given
    change: Tensor  # (B, T, C HORIZON) the coming commands minus the last one
    response: Tensor  # (B, T, C HORIZON) what the model should predict
    gain_change: Tensor  # (B, T) how much the PD gains have changed within the last horizon
    usable: Tensor  # (B, T) 1, or 0 from two horizons before a fall


def cut_walks(trace: Trace, loop: Loop) -> list[Walks]:
    """`trace` has the task's `response`, `command` and `context`. Each walk is cut at two offsets within a block."""
    return [_cut(trace, loop, offset) for offset in sorted({0, loop.block // 2})]


def _cut(trace: Trace, loop: Loop, offset: int) -> Walks:
    features = LoopFeatures(loop)
    past = features.past_steps
    future = features.future_steps
    steps = trace["up"].shape[1]
    now = np.arange(past + offset, steps - future - features.block + offset, features.block)

    responses = windows(trace["response"], past + future)
    commands = windows(trace["command"], past + future)
    adjustment = trace["adjustment"][:, now]
    inputs = features.inputs(
        trace["context"][:, now],
        responses[:, now, -past:],
        commands[:, now, -past:],
        trace["phase"][:, now],
        adjustment,
    )
    change, response = features.outcome(responses[:, now + future], commands[:, now + future])
    adjustment_a_horizon_ago = trace["adjustment"][:, np.maximum(now - future, 0)]

    usable = tensor(trace["up"][:, np.minimum(now + 2 * future, steps - 1)])
    return Walks(
        inputs=tensor(inputs) * usable[..., None],
        change=tensor(change) * usable[..., None],
        response=tensor(response) * usable[..., None],
        gain_change=tensor(gain_change(adjustment, adjustment_a_horizon_ago)),
        usable=usable,
    )


class _LastLayer(torch.nn.Module):
    """The constants that the online update needs beside the network. They are exported as a file of their own.

    `basis_gain` (C, C HORIZON, C HORIZON) is how each of the first C weights changes the gain. At first, it scales the
    response to one axis of the command. `whitening` (3 C, C HORIZON) reduces the errors over a horizon to the few
    measurements of unit noise that the regression takes. At first, each is the sum of one axis over one span.
    """

    def __init__(self, mean_gain: Tensor, causal: Tensor, axes: int) -> None:
        super().__init__()
        self._causal = causal
        self._mean_gain = mean_gain

        columns_of_axis = torch.eye(axes).repeat(1, HORIZON)[:, None]
        self.basis_gain = torch.nn.Parameter(_GAIN_SCALE * mean_gain * columns_of_axis)

        # The last dimension of one exempts it from weight decay, which `fit` applies to matrices.
        spans = torch.eye(_SPANS).repeat_interleave(HORIZON // _SPANS, dim=1)
        self.whitening = torch.nn.Parameter(torch.kron(spans, torch.eye(axes))[..., None] / _WHITENING_SCALE)

    def forward(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.basis_gain * self._causal, _WHITENING_SCALE * self.whitening[..., 0], self._mean_gain.clone()


class MetaModel(torch.nn.Module):
    """The network of `adaptation/reference/closed_loop.py`. It predicts the response over the horizon as

        response = free + gain change + (basis + basis_gain change) weights

    `change` is the coming commands minus the last one. `free` is the response without such a change: a linear model
    plus a small network. `gain` is a mix of a few causal matrices, in shares that depend on the state. `basis` has the
    directions in which robots differ.

    The `weights` are not trained. They are the Bayesian regression on a walk's own past, under a unit Gaussian prior,
    as in ALPaCA (Harrison, Sharma and Pavone, 2018):

        weights(t) = (I + sum of m(t, s) F(s)' F(s))^-1  (sum of m(t, s) F(s)' r(s))

        F = whitening (basis + basis_gain change)
        r = whitening (response - free - gain change)

    The sums are over the blocks s whose outcome is known at t, and m(t, s) is how much of s is still remembered.
    """

    def __init__(self, walks: Walks, block_s: float, loop: Loop) -> None:
        super().__init__()
        self._block_s = block_s
        self._axes = loop.size
        self._outputs = loop.size * HORIZON
        self._weight_count = loop.size * WEIGHTS

        # The inputs are the motion (context, past responses and past commands), the phase, and the adjustment.
        self._input_width = walks.inputs.shape[-1]
        self._motion_end = loop.context + 2 * loop.size * (PAST + 1)
        self._phase_end = self._motion_end + _PHASE_INPUTS

        # A command cannot change the response of an earlier block.
        self._causal = torch.kron(torch.ones(HORIZON, HORIZON).tril(), torch.ones(loop.size, loop.size))
        self._linear, self._bias, self._mean_gain = self._fit_linear_model(walks)

        self.adjustment = torch.nn.Linear(self._input_width - self._phase_end, _ADJUSTMENT_CODES, bias=False)
        self.trunk = torch.nn.Sequential(*mlp(self._phase_end + _ADJUSTMENT_CODES, 96, _HIDDEN), torch.nn.ELU())
        self.free = mlp(_HIDDEN + self._motion_end, self._outputs, output_gain=0.01)
        self.mix = mlp(_HIDDEN, _GAIN_SHAPES)
        self.gains = torch.nn.Parameter(torch.zeros(1 + _GAIN_SHAPES, self._outputs, self._outputs))
        self.features = self._initial_features()
        self.profiles = torch.nn.Parameter(self._initial_profiles())
        self.layer = _LastLayer(self._mean_gain, self._causal, loop.size)
        self.log_forgetting_by_gain_change = _log_parameter(_INITIAL_FORGETTING_BY_GAIN_CHANGE)
        self.log_memory = _log_parameter(_INITIAL_MEMORY_S)

    def _fit_linear_model(self, walks: Walks) -> tuple[Tensor, Tensor, Tensor]:
        """The matrix, the bias and the gain of `response = inputs matrix + bias + gain change`, from every other block.

        They stay fixed, and the networks add to them. So the model is still sensible far from its data.
        """
        usable = walks.usable[:, ::2] > 0
        inputs = walks.inputs[:, ::2, : self._phase_end][usable]
        change = walks.change[:, ::2][usable]
        response = walks.response[:, ::2][usable]
        fitted = ridge(torch.cat([inputs, change], dim=1), response, _RIDGE_PENALTY).requires_grad_(False)

        matrix = fitted.weight[:, : -self._outputs].T.clone()
        gain = fitted.weight[:, -self._outputs :] * self._causal
        return matrix, fitted.bias.clone(), gain

    def _initial_features(self) -> torch.nn.Linear:
        """The layer from the trunk and the last command to the basis's amplitudes, (2 profiles, C, weights).

        At first, one weight of each axis acts as a gain on the last command, and another as a bias.
        """
        axes = self._axes
        layer = torch.nn.Linear(_HIDDEN + axes, 2 * axes * self._weight_count)
        with torch.no_grad():
            layer.weight *= 0.3
            layer.bias.zero_()
            first_profile_bias = layer.bias.view(2, axes, self._weight_count)[0]
            first_profile_weight = layer.weight.view(2, axes, self._weight_count, -1)[0]
            for axis in range(axes):
                first_profile_weight[axis, axis, _HIDDEN + axis] = 0.7
                first_profile_bias[axis, axes + axis] = 2.0
        return layer

    def _initial_profiles(self) -> Tensor:
        """(2, HORIZON, C, 1): the two shapes over the horizon that the basis is made of, a ramp and a hump."""
        ramp = torch.linspace(0, 1, HORIZON + 1)[1:]
        hump = ramp * (1 - ramp)
        return torch.stack([ramp, hump])[..., None, None].repeat(1, 1, self._axes, 1)

    def _predict(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """With O = C HORIZON: `free` (..., O), the shares (..., G) of the gains (G, O, O), and `basis` (N, O, weights).

        N is the product of the inputs' leading dimensions.
        """
        motion = _INPUT_SCALE * inputs[..., : self._motion_end]
        phase = inputs[..., self._motion_end : self._phase_end]
        adjustment = self.adjustment(_INPUT_SCALE * inputs[..., self._phase_end :])
        hidden = self.trunk(torch.cat([motion, _PHASE_SCALE * phase, adjustment], dim=-1))

        free = inputs[..., : self._phase_end] @ self._linear + self._bias
        free = free + _FREE_SCALE * self.free(torch.cat([hidden, motion], dim=-1))

        last_command = motion[..., -self._axes :]
        amplitudes = self.features(torch.cat([hidden, last_command], dim=-1))
        amplitudes = amplitudes.reshape(-1, 2, 1, self._axes, self._weight_count)
        basis = _BASIS_SCALE * (amplitudes[:, 0] * self.profiles[0] + amplitudes[:, 1] * self.profiles[1])

        # The first gain always counts in full. The state gives each of the others a share from -1 to 1.
        constant_gain = self._mean_gain + _GAIN_SCALE * self.gains[:1]
        gains = torch.cat([constant_gain, _GAIN_SCALE * self.gains[1:]]) * self._causal
        shares = torch.tanh(self.mix(hidden))
        shares = torch.cat([torch.ones_like(shares[..., :1]), shares], dim=-1)
        return free, shares, gains, basis.reshape(-1, self._outputs, self._weight_count)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`free`, `gain` and `basis`, as they are exported."""
        free, shares, gains, basis = self._predict(inputs)
        gain = (shares @ gains.flatten(1)).reshape(-1, self._outputs, self._outputs)
        return free, gain, basis

    def errors(self, walks: Walks, rows: Tensor, tuned: bool = True) -> Tensor:
        """Prediction errors (B, T, C HORIZON) along whole walks, as `ClosedLoopModel` would make them.

        Unless `tuned`, the weights stay at zero.
        """
        change = walks.change[rows]
        usable = walks.usable[rows]
        free, shares, gains, basis = self._predict(walks.inputs[rows])
        forced_by_gain = (change @ gains.flatten(0, 1).T).unflatten(-1, (-1, self._outputs))
        residual = (walks.response[rows] - free - (shares[..., None] * forced_by_gain).sum(-2)) * usable[..., None]
        if not tuned:
            return residual

        basis_gain, whitening, _ = self.layer()
        by_change = torch.einsum("wij,btj->btiw", basis_gain, change)
        basis = basis.unflatten(0, usable.shape) + pad(by_change, (0, self._weight_count - self._axes))
        basis = basis * usable[..., None, None]

        weights = self._online_weights(basis, residual, whitening, walks.gain_change[rows])
        return residual - (basis * weights[..., None, :]).sum(-1)

    def _online_weights(self, basis: Tensor, residual: Tensor, whitening: Tensor, gain_changes: Tensor) -> Tensor:
        """(B, T, weights): the regression's solution at every block of each walk."""
        whitened = whitening @ torch.cat([basis, residual[..., None]], dim=-1)  # [F r]
        evidence = whitened[..., :-1].transpose(-1, -2) @ whitened  # [F'F F'r]
        remembered = (self._memory(gain_changes) @ evidence.flatten(2)).reshape(evidence.shape)
        precision = remembered[..., :-1] + torch.eye(self._weight_count)
        return torch.linalg.solve(precision, remembered[..., -1])

    def _memory(self, gain_changes: Tensor) -> Tensor:
        """m(t, s) as (B, T, T). Evidence fades exponentially with time, and faster when the PD gains change."""
        blocks = torch.arange(gain_changes.shape[1])
        is_known = blocks[:, None] - blocks >= HORIZON  # an outcome is known one horizon after its prediction
        by_gain_change = self.log_forgetting_by_gain_change.exp() * gain_changes
        forgotten = (self._block_s / self.log_memory.exp() + by_gain_change).cumsum(1)
        memory = torch.exp((forgotten[:, None] - forgotten[..., None]).clamp(max=0))
        return torch.where(is_known, memory, 0.0)

    def save(self, folder: Path) -> None:
        export(self, folder / "closed_loop.onnx", {"inputs": self._input_width}, ["free", "gain", "basis"])
        export(self.layer, folder / "closed_loop_layer.onnx", {}, ["basis_gain", "whitening", "mean_gain"])


def _log_parameter(value: float) -> torch.nn.Parameter:
    """A positive number, which is learned as its logarithm."""
    return torch.nn.Parameter(torch.tensor(np.log(value), dtype=torch.float32))


def train_meta_model(
    walks: Walks, loop: Loop, period: float, steps: int, meta: bool = True
) -> tuple[MetaModel, dict[str, float]]:
    """Returns the model, and its constants for the manifest. Without `meta`, the loss leaves out the online update."""
    model = MetaModel(walks, loop.block * period, loop)

    def loss() -> Tensor:
        rows = torch.randint(len(walks), (_BATCH,))
        errors = _ERROR_SCALE * model.errors(walks, rows, tuned=meta)
        return smooth_l1_loss(errors, torch.zeros_like(errors))

    fit(model, loss, steps, rate=4e-3, decay=1.0)
    return model, {
        "memory_s": float(model.log_memory.exp()),
        "upset": float(model.log_forgetting_by_gain_change.exp()),  # the manifest's name for it
        "prediction_error": _typical_error(model, walks),
    }


def _typical_error(model: MetaModel, walks: Walks) -> float:
    """The median RMS error of a prediction. The walks that are close to falling would swell a mean."""
    chunks = torch.arange(len(walks)).split(16)
    rms_errors = torch.cat([model.errors(walks, rows).square().mean(-1).sqrt() for rows in chunks])
    return float(rms_errors[walks.usable > 0].median())
