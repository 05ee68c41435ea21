"""Trains the network that forecasts a fall.

Falls are few, so most of what it knows of a command's effect comes by way of the velocity, which every
moment teaches: the log odds grow with the square of the coming velocity's distance from the safest one.
A second pass also learns the log odds that the first gives to the next moment, which shows an action's effect
in the many walks that never end in a fall.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, elu, smooth_l1_loss, softplus

from biped_adapt.adaptation.assessment.risk import HORIZON_S, NETWORK
from biped_adapt.adaptation.history import block_steps
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES
from biped_adapt.training.networks import CHUNK, Table, export, fit, tensor
from biped_adapt.training.strides import Strides

_HORIZONS_S = (HORIZON_S, 0.75, 1.5, 6.0)  # only the first is exported. The others give the training more to learn from
_COMMAND_S = 1.2  # the coming command is the mean over this time
_VELOCITY_START_S = 0.6  # the coming velocity is the mean from this time ahead
_VELOCITY_END_S = 1.4  # to this one
_BLOCKS_APART = 2  # between the moments that are cut from a walk
_BODY_IDS = 2**20  # a body's seed is reduced to this range, which single precision holds exactly

_MEMBERS = 4  # of the ensemble
_HIDDEN = 48
_LARGEST_INPUT = 3  # in standard deviations, at which an input saturates
_INITIAL_LOG_ODDS = -3

_BATCH = 192  # for each member
_INPUT_NOISE = 0.3  # in training, in standard deviations
_NEXT_FORECAST_WEIGHT = 0.5  # in the loss, against 1 for the falls
_VELOCITY_WEIGHT = 3.0
_LEAST_NEXT_LOG_ODDS = -7  # the range of the next forecast, as a target
_MOST_NEXT_LOG_ODDS = 3.0  # this also stands for a fall before the next moment
_HELD_OUT_EVERY = 6  # one body in so many is kept for the calibration
_CALIBRATION_PRIOR = (100.0, 2.0, 20.0)  # the penalties on the squares of log scale, log slope scale, and shift


@dataclass(frozen=True)
class Moments(Table):
    """N moments at which a robot was up."""

    signs: Tensor  # (N, S) the summary of the last two strides, from `RiskFeatures`
    adjustment: Tensor  # (N, 3 J) of the PD controller
    command: Tensor  # (N, 3) the coming one
    nudge: Tensor  # (N, 3 J) the random part of the adjustment's coming change
    velocity: Tensor  # (N, 3) the coming one
    until_fall_s: Tensor  # (N,) infinite if there is none
    remaining_s: Tensor  # (N,) of the walk
    later: Tensor  # (N,) in how many rows the same walk is `_COMMAND_S` on, or 0 if it has fallen or ended
    body: Tensor  # (N,) the same for all walks of one robot


def cut_moments(trace: Trace, profile: Profile) -> Moments:
    period = profile.period
    block = block_steps(profile)
    steps = trace["up"].shape[1]
    blocks = np.arange(0, (steps - round(_VELOCITY_END_S / period)) // block, _BLOCKS_APART)
    now = blocks * block
    up = trace["up"][:, now]

    def mean_ahead(signal: Array, start_s: float, end_s: float) -> Array:
        start = round(start_s / period)
        end = round(end_s / period)
        sums = signal.cumsum(axis=1)
        return (sums[:, now + end] - sums[:, now + start]) / (end - start)

    def column(values: Array) -> Tensor:
        return tensor(values[up])

    fall_step = np.where(trace["up"][:, -1], np.inf, trace["up"].sum(axis=1))[:, None]
    rows_later = round(_COMMAND_S / (_BLOCKS_APART * block * period))
    is_up_later = np.pad(up[:, rows_later:], [(0, 0), (0, rows_later)])
    return Moments(
        signs=column(trace["signs"][:, blocks]),
        adjustment=column(trace["adjustment"][:, now]),
        command=column(mean_ahead(trace["command"], 0.0, _COMMAND_S)),
        nudge=column(trace["nudge"][:, blocks]),
        velocity=column(mean_ahead(trace["estimate"], _VELOCITY_START_S, _VELOCITY_END_S)),
        until_fall_s=column((fall_step - now) * period),
        remaining_s=column(np.broadcast_to((steps - now) * period, up.shape)),
        later=column(np.where(is_up_later, rows_later, 0)),
        body=column(np.broadcast_to(trace["body"][:, None] % _BODY_IDS, up.shape)),
    )


class _EnsembleLinear(torch.nn.Module):
    """A linear layer for each member of the ensemble: (members, N, inputs) to (members, N, outputs)."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self._inputs = inputs
        self.weight = torch.nn.Parameter(gain * torch.randn(_MEMBERS * inputs, outputs) / (3 * inputs) ** 0.5)
        self.bias = torch.nn.Parameter(torch.zeros(_MEMBERS, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs @ self.weight.view(_MEMBERS, self._inputs, -1) + self.bias


class RiskModel(torch.nn.Module):
    """An ensemble of small networks. From the signs and the adjustment, each member gives the terms of

        velocity = free + gain command
        log odds = level + curvature . (velocity - safest)^2 + slope . nudge

    `gain` is one learned number for each axis. There is a level for each horizon, and one for the next forecast.
    The mean of the members' log odds is again quadratic in the command, and is exported in that form.
    """

    def __init__(self, moments: Moments) -> None:
        super().__init__()
        axes = len(AXES)
        self._widths = {"signs": moments.signs.shape[1], "adjustment": moments.adjustment.shape[1]}
        inputs = torch.cat([moments.signs, moments.adjustment], dim=1)
        self._mean = inputs.mean(0)
        self._spread = inputs.std(0) + 1e-3
        self._nudge_unit = moments.nudge.std(0) * moments.nudge.shape[1] ** 0.5 + 1e-2

        self.first = _EnsembleLinear(inputs.shape[1], _HIDDEN)
        self.second = _EnsembleLinear(_HIDDEN, _HIDDEN)
        self.levels = _EnsembleLinear(_HIDDEN, len(_HORIZONS_S) + 1, gain=0.3)
        self.free = _EnsembleLinear(_HIDDEN + inputs.shape[1], axes, gain=0.1)
        self.shape = _EnsembleLinear(_HIDDEN, 2 * axes, gain=0.1)  # the safest velocity and the curvature
        self.slope = _EnsembleLinear(_HIDDEN, moments.nudge.shape[1], gain=0.03)
        self.log_gain = torch.nn.Parameter(torch.full((axes,), -0.5))

        # `calibrate` sets these.
        self._scale = torch.tensor(1.0)
        self._slope_scale = torch.tensor(1.0)
        self._shift = torch.tensor(0.0)

    def _terms(self, signs: Tensor, adjustment: Tensor, noise: float = 0.0) -> tuple[Tensor, ...]:
        """The levels, `free`, `safest`, `curvature` and `slope`, each (members, N, ...)."""
        scaled = (torch.cat([signs, adjustment], dim=-1) - self._mean) / self._spread
        inputs = (_LARGEST_INPUT * torch.tanh(scaled / _LARGEST_INPUT)).expand(_MEMBERS, -1, -1)
        noisy_inputs = inputs + noise * torch.randn_like(inputs) if noise else inputs
        hidden = elu(self.second(elu(self.first(noisy_inputs))))

        # The factors take the layers' outputs, of order one, to each term's own size.
        free = 0.2 * self.free(torch.cat([hidden, inputs], dim=-1))
        safest, curvature = self.shape(hidden).split(len(AXES), dim=-1)
        slope = 0.3 * self.slope(hidden) / self._nudge_unit
        levels = self.levels(hidden) + _INITIAL_LOG_ODDS
        return levels, free, 0.1 * safest, 3.0 * softplus(curvature), slope

    def forward(self, signs: Tensor, adjustment: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The calibrated mean of the members, as a `Forecast`'s `least`, `safest`, `curvature` and `gain_slope`."""
        levels, free, safest_velocity, velocity_curvature, slope = self._terms(signs, adjustment)

        # Each member's parabola in the velocity, as one in the command.
        gain = self.log_gain.exp()
        safest = (safest_velocity - free) / gain
        curvature = velocity_curvature * gain**2

        # The mean of the parabolas is lowest at the weighted mean of their centers.
        center = (curvature * safest).sum(0) / curvature.sum(0).clamp(min=1e-6)
        least = (levels[..., 0] + (curvature * (safest - center).square()).sum(-1)).mean(0)
        calibrated_least = self._scale * least + self._shift
        return calibrated_least, center, self._scale * curvature.mean(0), self._slope_scale * slope.mean(0)

    def log_odds(self, moments: Moments, nudged: bool = True) -> Tensor:
        """(N,) of a fall within `HORIZON_S`. Unless `nudged`, the change of the gains is left out."""
        least, safest, curvature, slope = self(moments.signs, moments.adjustment)
        log_odds = least + (curvature * (moments.command - safest).square()).sum(-1)
        if nudged:
            return log_odds + (slope * moments.nudge).sum(-1)
        return log_odds

    def chances(self, strides: Strides) -> Tensor:
        """(N,) of a fall after each stride, if its command goes on."""
        log_odds = []
        for rows in torch.arange(len(strides)).split(CHUNK):
            least, safest, curvature, _ = self(strides.signs[rows].float(), strides.adjustment[rows])
            log_odds.append(least + (curvature * (strides.command[rows] - safest).square()).sum(-1))
        return torch.cat(log_odds).sigmoid()

    def loss(self, batch: Moments, next_log_odds: Tensor | None) -> Tensor:
        """Of (members, N) moments. `next_log_odds` is the forecast that follows each, or NaN where there is none."""
        levels, free, safest, curvature, slope = self._terms(batch.signs, batch.adjustment, _INPUT_NOISE)
        velocity = free + self.log_gain.exp() * batch.command
        by_velocity = (curvature * (velocity.detach() - safest).square()).sum(-1)
        by_action = by_velocity + (slope * batch.nudge).sum(-1)
        velocity_error = smooth_l1_loss(velocity, batch.velocity, reduction="none", beta=0.1).sum(-1)
        log_odds = levels + by_action[..., None]

        horizons = torch.tensor(_HORIZONS_S)
        fell = batch.until_fall_s[..., None] <= horizons
        is_known = batch.remaining_s[..., None] >= horizons
        loss = binary_cross_entropy_with_logits(log_odds[..., :-1], fell.float(), weight=is_known.float())

        if next_log_odds is not None:
            gap = smooth_l1_loss(log_odds[..., -1], next_log_odds.nan_to_num(), reduction="none")
            loss = loss + _NEXT_FORECAST_WEIGHT * torch.where(next_log_odds.isfinite(), gap, 0.0).mean()

        stays_up = batch.until_fall_s > _VELOCITY_END_S
        return loss + _VELOCITY_WEIGHT * torch.where(stays_up, velocity_error, 0.0).mean()

    def calibrate(self, held_out: Moments) -> None:
        """Platt's scaling, in which the effect of the gains has a scale of its own:

            calibrated log odds = scale (log odds without the nudge) + slope scale (the nudge's part) + shift

        A prior keeps it near no change at all, in case there are few falls.
        """
        held_out = held_out[held_out.remaining_s >= HORIZON_S]
        fell = (held_out.until_fall_s <= HORIZON_S).float()
        log_odds = self.log_odds(held_out, nudged=False)
        by_nudge = self.log_odds(held_out) - log_odds
        scaling = torch.nn.Parameter(torch.zeros(3))  # log scale, log slope scale, shift

        def loss() -> Tensor:
            scale, slope_scale = scaling[:2].exp()
            calibrated = scale * log_odds + slope_scale * by_nudge + scaling[2]
            misfit = binary_cross_entropy_with_logits(calibrated, fell, reduction="sum")
            penalty = torch.tensor(_CALIBRATION_PRIOR) @ scaling.square()
            return (misfit + penalty) / max(len(log_odds), 1)

        fit(torch.nn.ParameterList([scaling]), loss, steps=150, rate=0.05)
        self._scale, self._slope_scale = scaling[:2].exp()
        self._shift = scaling[2].clone()

    def save(self, folder: Path) -> None:
        export(self, folder / f"{NETWORK}.onnx", self._widths, ["least", "safest", "curvature", "gain_slope"])


def train_risk_model(moments: Moments, steps: int) -> RiskModel:
    """A first pass of half the steps learns from the falls. The second also learns from the first's forecasts."""
    is_held_out = moments.body % _HELD_OUT_EVERY == 0
    training_rows = torch.nonzero(~is_held_out)[:, 0]
    model = RiskModel(moments)

    def train(steps: int, next_log_odds: Tensor | None) -> None:
        def loss() -> Tensor:
            rows = training_rows[torch.randint(len(training_rows), (_MEMBERS, _BATCH))]
            return model.loss(moments[rows], None if next_log_odds is None else next_log_odds[rows])

        fit(model, loss, steps, rate=4e-3, decay=1.0)

    train(steps // 2, None)
    train(steps, _next_log_odds(model, moments))
    model.calibrate(moments[is_held_out])
    return model


def _next_log_odds(model: RiskModel, moments: Moments) -> Tensor:
    """(N,) the model's forecast `_COMMAND_S` after each moment. High if the robot fell, and NaN if the walk ended."""
    rows = torch.arange(len(moments))
    log_odds = torch.cat([model.log_odds(moments[chunk], nudged=False) for chunk in rows.split(CHUNK)])
    later = log_odds[rows + moments.later.long()].clamp(_LEAST_NEXT_LOG_ODDS, _MOST_NEXT_LOG_ODDS)

    falls_soon = moments.until_fall_s <= 1.5 * _COMMAND_S
    at_the_end = torch.where(falls_soon, _MOST_NEXT_LOG_ODDS, torch.nan)
    return torch.where(moments.later > 0, later, at_the_end)
