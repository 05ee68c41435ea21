"""Trains the adaptation network on closed-loop outcomes.

Simulation is too slow to differentiate by trial, so an outcome model is fitted to the walks first:
from the true mismatch and an adjustment to the true gait, the velocity error, the risk of a fall,
and the latent. The adaptation network sees only what a robot can, and minimizes the outcome model's
cost. That way it learns to leave alone what gains cannot fix, and what it cannot tell apart.
"""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss, softplus

from biped_adapt.adaptation.behavior import BehaviorParameters
from biped_adapt.sim.mismatch import OUTSIDE_AXES
from biped_adapt.training.networks import export, fit, mlp, ridge, tensor
from biped_adapt.training.strides import Strides

_GAIN_UNIT, _OFFSET_UNIT = 0.2, 0.04  # what counts as an adjustment of size one
# The cost is in radians of gait deviation, over its usual size. These say what else is worth a radian.
VELOCITY_COST, LEAN_COST, SPIN_COST = 0.15, 0.2, 0.02
SIZE_COST = 0.08
RISK_COST = 2.0
_UNDERDAMPING = 0.03  # the most by which the log of the factor on kp may exceed that on kd


def _units(joints: int) -> Tensor:
    return torch.tensor([_GAIN_UNIT, _GAIN_UNIT, _OFFSET_UNIT]).repeat_interleave(joints)


def _speed(context: Tensor) -> Tensor:
    """The command over the last 0.8 s and the 0.8 s before, from the encoder's context."""
    blocks = context[:, :36].reshape(-1, 12, 3)
    return 3 * torch.cat([blocks[:, 4:].mean(1), blocks[:, 2:4].mean(1)], dim=1)


class OutcomeModel(torch.nn.Module):
    """Predicts what mismatch and adjustment change, so the nominal robot's outcome is exactly zero."""

    def __init__(self, strides: Strides, latent: Tensor) -> None:
        super().__init__()
        self._joints = joints = strides.adjustment.shape[1] // 3
        weights = torch.tensor([joints**-0.5] * joints + [LEAN_COST] * 2 + [SPIN_COST] * 3)
        costly = torch.cat([(strides.true * weights).flatten(1), VELOCITY_COST * strides.velocity_error], dim=1)
        upright = strides.falling == 0
        self._costs = costly.shape[1]
        self._latent_spread = latent[upright].std(0).mean() * latent.shape[1] ** 0.5
        self.targets = torch.cat([costly / costly[upright].norm(dim=1).mean(), latent / self._latent_spread], dim=1)
        causes = self._causes(strides.mismatch, strides.adjustment)
        self.linear = ridge(causes[upright], self.targets[upright], 0.003)
        self.network = mlp(causes.shape[1] + 6, 128, 128, self.targets.shape[1], output_gain=0.1)
        self.nominal = mlp(strides.context.shape[1], 32, self.targets.shape[1], output_gain=0.1)
        self.risk = mlp(causes.shape[1] + 6, 64, 32, 1)

    def _causes(self, mismatch: Tensor, adjustment: Tensor) -> Tensor:
        joints = self._joints
        strength = mismatch[:, :joints]
        zero_error = mismatch[:, joints : 2 * joints]
        effective = adjustment + torch.cat([strength, strength, -zero_error], dim=1)  # how the motors combine them
        scaled = [effective / _units(joints), 0.3 * strength / _GAIN_UNIT, zero_error / _OFFSET_UNIT]
        return torch.cat([*scaled, mismatch[:, 2 * joints :]], dim=1)

    def forward(self, mismatch: Tensor, adjustment: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The change in `targets`, and the logit of a fall."""
        causes = self._causes(mismatch, adjustment)
        speed = _speed(context)
        inputs = torch.cat([causes, speed], dim=1)
        change = self.network(inputs) - self.network(torch.cat([torch.zeros_like(causes), speed], dim=1))
        return causes @ self.linear.weight.T + change, self.risk(inputs)[:, 0] - 6

    def latent(self, mismatch: Tensor, adjustment: Tensor, context: Tensor) -> Tensor:
        return self(mismatch, adjustment, context)[0][:, self._costs :] * self._latent_spread

    def cost(self, mismatch: Tensor, adjustment: Tensor, context: Tensor) -> Tensor:
        change, risk = self(mismatch, adjustment, context)
        # A robot needs its lean against an outside force. The gait to restore is the one that includes it.
        outside = torch.cat([torch.zeros_like(mismatch[:, :-OUTSIDE_AXES]), mismatch[:, -OUTSIDE_AXES:]], dim=1)
        with torch.no_grad():
            needed = self(outside, torch.zeros_like(adjustment), context)[0]
        distance = ((change - needed)[:, : self._costs].square().sum(1) + 0.01).sqrt()
        size = (adjustment / _units(self._joints)).square().sum(1) / 12
        return distance + RISK_COST * softplus(risk) + SIZE_COST * size

    def learn(self, strides: Strides, danger: Tensor, steps: int) -> None:
        def loss() -> Tensor:
            rows = torch.randint(len(strides), (256,))
            context = strides.context[rows]
            falling = danger[rows]
            change, risk = self(strides.mismatch[rows], strides.adjustment[rows], context)
            error = (change + self.nominal(3 * context) - self.targets[rows]).norm(dim=1)
            return smooth_l1_loss(error, 0 * error, beta=0.3) + binary_cross_entropy_with_logits(risk, falling)

        fit(self, loss, steps, rate=2e-3, decay=0.2)


class GainNetwork(torch.nn.Module):
    """From the latent deviation and the current adjustment to the adjustment to move toward."""

    def __init__(self, strides: Strides, latent: Tensor) -> None:
        super().__init__()
        joints = strides.adjustment.shape[1] // 3
        self._widths = {"latent": latent.shape[1], "adjustment": 3 * joints, "context": strides.context.shape[1]}
        self._units = _units(joints)
        self._spread = latent.std(0).mean()
        self._low, self._high = map(tensor, BehaviorParameters().bounds(joints))
        self.linear = torch.nn.Linear(latent.shape[1] + 3 * joints + 6, 3 * joints)
        self.linear.weight.data *= 0.1
        self.network = mlp(self.linear.in_features, 128, 96, 3 * joints, output_gain=0.1)

    def forward(self, latent: Tensor, adjustment: Tensor, context: Tensor) -> Tensor:
        inputs = torch.cat([latent / self._spread, adjustment / self._units, _speed(context)], dim=1)
        wish = (self.linear(inputs) + self.network(inputs)) * self._units
        # A kp that outgrows kd makes up for a lag by using up the loop's margin. The walks do not teach that.
        kp, kd, offset = wish.split(self._widths["adjustment"] // 3, dim=1)
        excess = (kp - kd - _UNDERDAMPING).relu() / 2
        wish = torch.cat([kp - excess, kd + excess, offset], dim=1)
        bound = torch.where(wish > 0, self._high, self._low)
        ratio = wish / bound
        return wish / (1 + ratio**4) ** 0.25  # linear for small wishes, and never beyond the bound

    def save(self, folder: Path) -> None:
        export(self, folder / "gain_adapter.onnx", self._widths, ["goal"])


def train_gain_network(strides: Strides, latents: Tensor, steps: int, chances: Tensor | None = None) -> GainNetwork:
    """`latents` is (N, domains, Z). The risk network's `chances` show a shaky gait long before it ends in a fall."""
    outcome = OutcomeModel(strides, latents[:, 0])
    outcome.learn(strides, strides.falling if chances is None else strides.falling.maximum(chances), steps)
    network = GainNetwork(strides, latents[:, 0])
    count = 128
    unexplained = latents - outcome.latent(strides.mismatch, strides.adjustment, strides.context)[:, None]

    def draw() -> Tensor:
        return torch.randint(len(strides), (count,))

    def loss() -> Tensor:
        real = draw()
        domain = torch.randint(latents.shape[1], (count,))
        with torch.no_grad():
            # Robots that were never simulated, partway to where the network would take them.
            made_up = (
                strides.mismatch[draw()] * torch.rand(count, 1).sqrt()
                + strides.mismatch[draw()] * torch.rand(count, 1) ** 2
            )
            made_up *= torch.rand(count, 1) > 0.1
            rows = draw()
            context = strides.context[rows]
            noise = unexplained[rows, domain]
            start = torch.zeros_like(strides.adjustment[rows])
            for _ in range(2):
                goal = network(outcome.latent(made_up, start, context) + noise, start, context)
                start = start + torch.rand(count, 1) * (goal - start)
            start = start + strides.adjustment[draw()] * (torch.rand(count, 1) < 0.5) * torch.randn(count, 1) * 0.7
            seen = outcome.latent(made_up, start, context) + noise
        goal = network(
            torch.cat([latents[real, domain], seen]),
            torch.cat([strides.adjustment[real], start]),
            torch.cat([strides.context[real], context]),
        )
        # An adjustment outlasts the command that it was chosen under, so it is judged under another.
        later = strides.context[torch.cat([draw(), draw()])]
        return outcome.cost(torch.cat([strides.mismatch[real], made_up]), goal, later).mean()

    fit(network, loss, steps, rate=2e-3, decay=0.1)
    return network
