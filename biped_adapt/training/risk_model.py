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
from biped_adapt.training.networks import Table, export, fit, tensor
from biped_adapt.training.strides import Strides

_HORIZONS_S = HORIZON_S, 0.75, 1.5, 6.0  # the others only teach, as does one more level for the next forecast
_COMMAND_S, _VELOCITY_S = 1.2, (0.6, 1.4)  # the spans ahead over which each is averaged
_MEMBERS, _HIDDEN, _BLUR = 4, 48, 0.3  # the last is the noise on the inputs in training, in standard deviations
_HELD_OUT = 6  # one body in so many


@dataclass(frozen=True)
class Moments(Table):
    """N moments at which a robot was up."""

    signs: Tensor
    adjustment: Tensor
    command: Tensor  # (N, 3) the coming one
    nudge: Tensor  # (N, 3 J)
    velocity: Tensor  # (N, 3) the coming one
    until_fall_s: Tensor  # (N,) infinite if there is none
    remaining_s: Tensor  # (N,) of the walk
    later: Tensor  # (N,) in how many rows the same walk is `_COMMAND_S` on, or 0 if it has fallen or ended
    body: Tensor  # (N,) the same for all walks of one robot


def cut_moments(trace: Trace, profile: Profile) -> Moments:
    period = profile.period
    total = trace["up"].shape[1]
    blocks = np.arange(0, (total - round(_VELOCITY_S[1] / period)) // block_steps(profile), 2)
    now = blocks * block_steps(profile)

    def ahead(signal: Array, start_s: float, end_s: float) -> Array:
        start = round(start_s / period)
        end = round(end_s / period)
        sums = signal.cumsum(axis=1)
        return (sums[:, now + end] - sums[:, now + start]) / (end - start)

    fall = np.where(trace["up"][:, -1], np.inf, trace["up"].sum(axis=1))[:, None]
    up = trace["up"][:, now]
    skip = round(_COMMAND_S / (2 * block_steps(profile) * period))
    parts = (
        trace["signs"][:, blocks],
        trace["adjustment"][:, now],
        ahead(trace["command"], 0.0, _COMMAND_S),
        trace["nudge"][:, blocks],
        ahead(trace["estimate"], *_VELOCITY_S),
        (fall - now) * period,
        np.broadcast_to((total - now) * period, up.shape),
        skip * np.pad(up[:, skip:], [(0, 0), (0, skip)]),
        np.broadcast_to(trace["body"][:, None] % 2**20, up.shape),
    )
    return Moments(*(tensor(part[up]) for part in parts))


class _Layer(torch.nn.Module):
    """One for each member of the ensemble: (members, N, inputs) to (members, N, outputs)."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self._inputs = inputs
        self.weight = torch.nn.Parameter(gain * torch.randn(_MEMBERS * inputs, outputs) / (3 * inputs) ** 0.5)
        self.bias = torch.nn.Parameter(torch.zeros(_MEMBERS, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs @ self.weight.view(_MEMBERS, self._inputs, -1) + self.bias


class RiskModel(torch.nn.Module):
    def __init__(self, moments: Moments) -> None:
        super().__init__()
        self._widths = {"signs": moments.signs.shape[1], "adjustment": moments.adjustment.shape[1]}
        both = torch.cat([moments.signs, moments.adjustment], dim=1)
        axes = len(AXES)
        self._mean = both.mean(0)
        self._spread = both.std(0) + 1e-3
        self._nudge_unit = moments.nudge.std(0) * moments.nudge.shape[1] ** 0.5 + 1e-2
        self.first = _Layer(both.shape[1], _HIDDEN)
        self.second = _Layer(_HIDDEN, _HIDDEN)
        self.levels = _Layer(_HIDDEN, len(_HORIZONS_S) + 1, 0.3)
        self.free = _Layer(_HIDDEN + both.shape[1], axes, 0.1)
        self.shape = _Layer(_HIDDEN, 2 * axes, 0.1)
        self.slope = _Layer(_HIDDEN, moments.nudge.shape[1], 0.03)
        self.log_gain = torch.nn.Parameter(torch.full((axes,), -0.5))
        self._scale, self._slope_scale, self._shift = torch.tensor([1.0, 1.0, 0.0])

    def _parts(self, signs: Tensor, adjustment: Tensor, blur: float = 0.0) -> tuple[Tensor, ...]:
        """By member: the levels, the velocity under no command, the safest one, the curvature and the gain slope."""
        scaled = (torch.cat([signs, adjustment], dim=-1) - self._mean) / self._spread
        inputs = (3 * torch.tanh(scaled / 3)).expand(_MEMBERS, -1, -1)
        seen = inputs + blur * torch.randn_like(inputs) if blur else inputs
        hidden = elu(self.second(elu(self.first(seen))))
        free = 0.2 * self.free(torch.cat([hidden, inputs], dim=-1))
        safest, curvature = self.shape(hidden).split(len(AXES), dim=-1)
        slope = 0.3 * self.slope(hidden) / self._nudge_unit
        return self.levels(hidden) - 3, free, 0.1 * safest, 3.0 * softplus(curvature), slope

    def forward(self, signs: Tensor, adjustment: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The mean of the members' log odds, in the terms of a `Forecast`."""
        levels, free, safest, curvature, slope = self._parts(signs, adjustment)
        gain = self.log_gain.exp()
        safest = (safest - free) / gain
        curvature = curvature * gain**2
        center = (curvature * safest).sum(0) / curvature.sum(0).clamp(min=1e-6)
        least = (levels[..., 0] + (curvature * (safest - center).square()).sum(-1)).mean(0)
        scale = self._scale
        return scale * least + self._shift, center, scale * curvature.mean(0), self._slope_scale * slope.mean(0)

    def log_odds(self, moments: Moments, nudged: bool = True) -> Tensor:
        least, safest, curvature, slope = self(moments.signs, moments.adjustment)
        commanded = (curvature * (moments.command - safest).square()).sum(-1)
        return least + commanded + nudged * (slope * moments.nudge).sum(-1)

    def chances(self, strides: Strides) -> Tensor:
        def part(rows: Tensor) -> Tensor:
            least, safest, curvature, _ = self(strides.signs[rows].float(), strides.adjustment[rows])
            return least + (curvature * (strides.command[rows] - safest).square()).sum(-1)

        return torch.cat([part(rows) for rows in torch.arange(len(strides)).split(4096)]).sigmoid()

    def loss(self, batch: Moments, next_odds: Tensor | None) -> Tensor:
        """Of (members, N) moments. `next_odds` are the log odds that follow each, or NaN."""
        levels, free, safest, curvature, slope = self._parts(batch.signs, batch.adjustment, _BLUR)
        velocity = free + self.log_gain.exp() * batch.command
        acted = (curvature * (velocity.detach() - safest).square()).sum(-1) + (slope * batch.nudge).sum(-1)
        horizons = torch.tensor(_HORIZONS_S)
        fell = batch.until_fall_s[..., None] <= horizons
        known = batch.remaining_s[..., None] >= horizons
        missed = smooth_l1_loss(velocity, batch.velocity, reduction="none", beta=0.1).sum(-1)
        odds = levels + acted[..., None]
        surprise = binary_cross_entropy_with_logits(odds[..., :-1], fell.float(), known.float())
        if next_odds is not None:
            gap = smooth_l1_loss(odds[..., -1], next_odds.nan_to_num(), reduction="none")
            surprise = surprise + 0.5 * (gap * next_odds.isfinite()).mean()
        return surprise + 3.0 * (missed * (batch.until_fall_s > _VELOCITY_S[1])).mean()

    def calibrate(self, unseen: Moments) -> None:
        """Platt's scaling, held near none at all in case there are few falls. The gain slope has a scale of its own."""
        unseen = unseen[unseen.remaining_s >= HORIZON_S]
        odds = self.log_odds(unseen, nudged=False)
        fell = (unseen.until_fall_s <= HORIZON_S).float()
        nudged = self.log_odds(unseen) - odds
        line = torch.nn.ParameterList([torch.zeros(3)])

        def loss() -> Tensor:
            scale, slope_scale = line[0][:2].exp()
            fitted = scale * odds + slope_scale * nudged + line[0][2]
            misfit = binary_cross_entropy_with_logits(fitted, fell, reduction="sum")
            return (misfit + torch.tensor([100.0, 2.0, 20.0]) @ line[0].square()) / max(len(odds), 1)

        fit(line, loss, 150, rate=0.05)
        (self._scale, self._slope_scale) = line[0][:2].exp()
        self._shift = line[0][2].clone()

    def save(self, folder: Path) -> None:
        export(self, folder / f"{NETWORK}.onnx", self._widths, ["least", "safest", "curvature", "gain_slope"])


def train_risk_model(moments: Moments, steps: int) -> RiskModel:
    held_out = moments.body % _HELD_OUT == 0
    model = RiskModel(moments)
    rows = torch.nonzero(~held_out)[:, 0]
    next_odds = None

    def loss() -> Tensor:
        drawn = rows[torch.randint(len(rows), (_MEMBERS, 192))]
        return model.loss(moments[drawn], None if next_odds is None else next_odds[drawn])

    fit(model, loss, steps // 2, 4e-3, 1.0)
    odds = torch.cat([model.log_odds(moments[part], False) for part in torch.arange(len(moments)).split(4096)])
    next_odds = odds[torch.arange(len(moments)) + moments.later.long()].clamp(-7, 3)
    at_the_end = torch.where(moments.until_fall_s <= 1.5 * _COMMAND_S, 3.0, torch.nan)
    next_odds = torch.where(moments.later > 0, next_odds, at_the_end)
    fit(model, loss, steps, 4e-3, 1.0)
    model.calibrate(moments[held_out])
    return model
