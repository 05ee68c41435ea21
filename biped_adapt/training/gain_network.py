"""Trains the gain network, which is the behavior adapter's adaptation network, on closed-loop outcomes.

The simulator has no gradient, and is too slow to find one by trial. So an outcome model is fitted to the walks first.
It maps the true mismatch and an adjustment to the true gait, the velocity error, the risk of a fall, and the latent.
The gain network sees only what a robot can, and minimizes the outcome model's cost. That way it learns to leave alone
what gains cannot fix, and what it cannot tell apart.

An *adjustment* is (3 J,): the log of a factor on each joint's kp, the same for kd, and an offset of each target in rad.
"""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss, softplus

from biped_adapt.adaptation.behavior import BehaviorParameters
from biped_adapt.sim.mismatch import OUTSIDE_AXES
from biped_adapt.training.networks import export, fit, mlp, ridge, tensor
from biped_adapt.training.strides import Strides

# What counts as an adjustment of size one.
_GAIN_UNIT = 0.2  # of a log gain
_OFFSET_UNIT_RAD = 0.04

# The gait deviation is the RMS of the joints' angles in rad. These say what else is worth one rad.
VELOCITY_COST = 0.15  # per m/s or rad/s of velocity error
LEAN_COST = 0.2  # per rad of the base's tilt
SPIN_COST = 0.02  # per rad/s of the base's angular velocity
# These are in units of the mean deviation of all strides.
SIZE_COST = 0.08  # for an adjustment with `_SIZE_REFERENCE` values of size one
RISK_COST = 2.0  # per unit of the chance of a fall, while that is small
_SIZE_REFERENCE = 12
_SMOOTHING = 0.01  # added to the squared deviation, so that its root has a gradient at zero

_UNDERDAMPING = 0.03  # the most by which the log of the factor on kp may exceed that on kd
_INITIAL_FALL_LOG_ODDS = -6  # falls are rare
_COMMAND_SCALE = 3  # brings commands to order one
_COMMAND_INPUTS = 6  # of `_recent_commands`

_OUTCOME_BATCH = 256
_BATCH = 128  # recorded strides in a training step of the gain network, and as many synthetic ones
_NOMINAL_SHARE = 0.1  # of the synthetic robots, which have no mismatch
_DISTURBED_SHARE = 0.5  # of the synthetic robots, whose adjustment gets a random part
_DISTURBANCE_SPREAD = 0.7  # of that part, as a factor on a recorded adjustment
_ADAPTATION_STEPS = 2  # that a synthetic robot has made before it is trained on


def _units(joints: int) -> Tensor:
    """(3 J,) an adjustment of size one in every value."""
    return torch.tensor([_GAIN_UNIT, _GAIN_UNIT, _OFFSET_UNIT_RAD]).repeat_interleave(joints)


def _recent_commands(context: Tensor) -> Tensor:
    """(N, 6): the mean command over the last 0.8 s, and over the 0.8 s before.

    The encoder's context starts with 12 mean commands, oldest first: four over 0.4 s, and eight over 0.1 s.
    """
    commands = context[:, : 12 * 3].reshape(-1, 12, 3)
    return _COMMAND_SCALE * torch.cat([commands[:, 4:].mean(1), commands[:, 2:4].mean(1)], dim=1)


class OutcomeModel(torch.nn.Module):
    """Predicts how a mismatch m and an adjustment a change a stride, under the recent commands c:

        change = linear x + network(x, c) - network(0, c)        with the causes x of m and a

    So the change is exactly zero for a nominal robot with no adjustment. It holds the deviations that have a cost,
    followed by the latent. A second network gives the log odds of a fall. The gain network minimizes

        cost = |deviations - those that outside forces call for| + RISK_COST softplus(log odds) + SIZE_COST |a|^2
    """

    def __init__(self, strides: Strides, latent: Tensor) -> None:
        super().__init__()
        joints = strides.adjustment.shape[1] // 3
        self._joints = joints
        upright = strides.falling == 0

        # Both parts of the targets are scaled to a length of about one.
        signal_costs = torch.tensor([joints**-0.5] * joints + [LEAN_COST] * 2 + [SPIN_COST] * 3)
        gait_deviations = (strides.true * signal_costs).flatten(1)
        deviations = torch.cat([gait_deviations, VELOCITY_COST * strides.velocity_error], dim=1)
        mean_deviation = deviations[upright].norm(dim=1).mean()
        self._deviation_width = deviations.shape[1]
        self._latent_spread = latent[upright].std(0).mean() * latent.shape[1] ** 0.5
        self.targets = torch.cat([deviations / mean_deviation, latent / self._latent_spread], dim=1)

        causes = self._causes(strides.mismatch, strides.adjustment)
        inputs = causes.shape[1] + _COMMAND_INPUTS
        outputs = self.targets.shape[1]
        self.linear = ridge(causes[upright], self.targets[upright], penalty=0.003)
        self.network = mlp(inputs, 128, 128, outputs, output_gain=0.1)
        # Only for the fit: it takes up the part of the targets that a nominal robot has too.
        self.nominal = mlp(strides.context.shape[1], 32, outputs, output_gain=0.1)
        self.risk = mlp(inputs, 64, 32, 1)

    def _causes(self, mismatch: Tensor, adjustment: Tensor) -> Tensor:
        """The networks' input, with each value of order one.

        A motor's strength multiplies both of its gains, and its encoder's error shifts its target. So the first
        values are the adjustment as the motors combine it with the mismatch.
        """
        joints = self._joints
        log_strength = mismatch[:, :joints]
        zero_error_rad = mismatch[:, joints : 2 * joints]
        other_mismatch = mismatch[:, 2 * joints :]
        effective = adjustment + torch.cat([log_strength, log_strength, -zero_error_rad], dim=1)
        parts = [
            effective / _units(joints),
            0.3 * log_strength / _GAIN_UNIT,
            zero_error_rad / _OFFSET_UNIT_RAD,
            other_mismatch,
        ]
        return torch.cat(parts, dim=1)

    def forward(self, mismatch: Tensor, adjustment: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The change in `targets`, and the log odds of a fall (N,)."""
        causes = self._causes(mismatch, adjustment)
        commands = _recent_commands(context)
        inputs = torch.cat([causes, commands], dim=1)
        nominal_inputs = torch.cat([torch.zeros_like(causes), commands], dim=1)
        nonlinear = self.network(inputs) - self.network(nominal_inputs)
        change = causes @ self.linear.weight.T + nonlinear
        return change, self.risk(inputs)[:, 0] + _INITIAL_FALL_LOG_ODDS

    def latent(self, mismatch: Tensor, adjustment: Tensor, context: Tensor) -> Tensor:
        """(N, Z) what the encoder would make of such a stride."""
        change, _ = self(mismatch, adjustment, context)
        return change[:, self._deviation_width :] * self._latent_spread

    def cost(self, mismatch: Tensor, adjustment: Tensor, context: Tensor) -> Tensor:
        """(N,)"""
        change, fall_log_odds = self(mismatch, adjustment, context)

        # A robot needs its lean against an outside force. The gait to restore is the one that includes it.
        outside_only = mismatch.clone()
        outside_only[:, :-OUTSIDE_AXES] = 0.0
        with torch.no_grad():
            needed_change, _ = self(outside_only, torch.zeros_like(adjustment), context)

        deviations = (change - needed_change)[:, : self._deviation_width]
        distance = (deviations.square().sum(1) + _SMOOTHING).sqrt()
        size = (adjustment / _units(self._joints)).square().sum(1) / _SIZE_REFERENCE
        return distance + RISK_COST * softplus(fall_log_odds) + SIZE_COST * size

    def learn(self, strides: Strides, fall_chances: Tensor, steps: int) -> None:
        def loss() -> Tensor:
            rows = torch.randint(len(strides), (_OUTCOME_BATCH,))
            context = strides.context[rows]
            change, fall_log_odds = self(strides.mismatch[rows], strides.adjustment[rows], context)
            error = (change + self.nominal(_COMMAND_SCALE * context) - self.targets[rows]).norm(dim=1)
            outcome_loss = smooth_l1_loss(error, 0 * error, beta=0.3)
            return outcome_loss + binary_cross_entropy_with_logits(fall_log_odds, fall_chances[rows])

        fit(self, loss, steps, rate=2e-3, decay=0.2)


class GainNetwork(torch.nn.Module):
    """Maps the latent, the current adjustment and the recent commands to the adjustment to move toward.

    The idea is that of Chen, Du, Zhou et al. (2026), and the design is this project's own. The raw output u is a
    linear map plus a small network. It is limited smoothly by the behavior adapter's bound b on its side of zero:

        goal = u / (1 + (u / b)^4)^(1/4)
    """

    def __init__(self, strides: Strides, latent: Tensor) -> None:
        super().__init__()
        joints = strides.adjustment.shape[1] // 3
        self._joints = joints
        self._widths = {"latent": latent.shape[1], "adjustment": 3 * joints, "context": strides.context.shape[1]}
        self._units = _units(joints)
        self._latent_spread = latent.std(0).mean()
        self._low, self._high = map(tensor, BehaviorParameters().bounds(joints))

        inputs = latent.shape[1] + 3 * joints + _COMMAND_INPUTS
        self.linear = torch.nn.Linear(inputs, 3 * joints)
        self.linear.weight.data *= 0.1
        self.network = mlp(inputs, 128, 96, 3 * joints, output_gain=0.1)

    def forward(self, latent: Tensor, adjustment: Tensor, context: Tensor) -> Tensor:
        inputs = torch.cat([latent / self._latent_spread, adjustment / self._units, _recent_commands(context)], dim=1)
        raw = (self.linear(inputs) + self.network(inputs)) * self._units
        raw = self._keep_damped(raw)

        bound = torch.where(raw > 0, self._high, self._low)
        return raw / (1 + (raw / bound) ** 4) ** 0.25

    def _keep_damped(self, adjustment: Tensor) -> Tensor:
        """Moves kp and kd toward each other where kp has outgrown kd.

        Such a kp makes up for a lag by using up the loop's stability margin, and the walks do not show that cost.
        """
        log_kp, log_kd, offset = adjustment.split(self._joints, dim=1)
        excess = (log_kp - log_kd - _UNDERDAMPING).relu() / 2
        return torch.cat([log_kp - excess, log_kd + excess, offset], dim=1)

    def save(self, folder: Path) -> None:
        export(self, folder / "gain_adapter.onnx", self._widths, ["goal"])


def train_gain_network(strides: Strides, latents: Tensor, steps: int, chances: Tensor | None = None) -> GainNetwork:
    """Fits the outcome model, and then the gain network through it, for `steps` each.

    `latents` is (N, domains, Z). The risk network's `chances` (N,) show an unsteady gait long before it ends in a fall.
    """
    plain_latent = latents[:, 0]
    fall_chances = strides.falling if chances is None else strides.falling.maximum(chances)
    outcome = OutcomeModel(strides, plain_latent)
    outcome.learn(strides, fall_chances, steps)

    network = GainNetwork(strides, plain_latent)
    latent_noise = latents - outcome.latent(strides.mismatch, strides.adjustment, strides.context)[:, None]

    def loss() -> Tensor:
        recorded = _random_rows(strides)
        domains = torch.randint(latents.shape[1], (_BATCH,))

        # The synthetic robots borrow the commands of recorded strides, and what the model leaves of their latents.
        with torch.no_grad():
            mismatch = _synthetic_mismatch(strides)
            borrowed = _random_rows(strides)
            context = strides.context[borrowed]
            noise = latent_noise[borrowed, domains]
            adjustment = _partly_adapted(network, outcome, mismatch, context, noise) + _disturbance(strides)
            latent = outcome.latent(mismatch, adjustment, context) + noise

        goal = network(
            torch.cat([latents[recorded, domains], latent]),
            torch.cat([strides.adjustment[recorded], adjustment]),
            torch.cat([strides.context[recorded], context]),
        )
        # An adjustment outlasts the command that it was chosen under, so it is judged under another.
        later_context = strides.context[torch.cat([_random_rows(strides), _random_rows(strides)])]
        return outcome.cost(torch.cat([strides.mismatch[recorded], mismatch]), goal, later_context).mean()

    fit(network, loss, steps, rate=2e-3, decay=0.1)
    return network


def _random_rows(strides: Strides) -> Tensor:
    return torch.randint(len(strides), (_BATCH,))


def _synthetic_mismatch(strides: Strides) -> Tensor:
    """Robots that were never simulated: most of one recorded robot's mismatch, plus a little of another's."""
    major = strides.mismatch[_random_rows(strides)] * torch.rand(_BATCH, 1).sqrt()
    minor = strides.mismatch[_random_rows(strides)] * torch.rand(_BATCH, 1) ** 2
    is_mismatched = torch.rand(_BATCH, 1) > _NOMINAL_SHARE
    return torch.where(is_mismatched, major + minor, 0.0)


def _partly_adapted(
    network: GainNetwork, outcome: OutcomeModel, mismatch: Tensor, context: Tensor, noise: Tensor
) -> Tensor:
    """Adjustments that are partway to where the network would take those robots."""
    adjustment = torch.zeros(_BATCH, network.linear.out_features)
    for _ in range(_ADAPTATION_STEPS):
        goal = network(outcome.latent(mismatch, adjustment, context) + noise, adjustment, context)
        adjustment = adjustment + torch.rand(_BATCH, 1) * (goal - adjustment)
    return adjustment


def _disturbance(strides: Strides) -> Tensor:
    """For some robots a random multiple of a recorded adjustment, which the network must learn to take back."""
    recorded = strides.adjustment[_random_rows(strides)]
    is_disturbed = torch.rand(_BATCH, 1) < _DISTURBED_SHARE
    return torch.where(is_disturbed, recorded * torch.randn(_BATCH, 1) * _DISTURBANCE_SPREAD, 0.0)
