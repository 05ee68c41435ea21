"""The `osram` baseline: the recipe of Huang, Moore and Chen (arXiv 2609.28878), written from its description.

A Reptile-trained MLP predicts the next response, which is the stride-averaged velocity, from ten past ones and the
command. It takes 30 gradient steps in the first 15 s and is then frozen. MPPI plans the correction u of vx and vy eight
steps ahead with it. Each sample k is the last plan plus a spline through random knots:

    cost_k = sum over the steps of |response_k - wanted|^2 + correction_cost |u_k|^2
    plan = sum_k u_k exp(-cost_k / temperature) / sum_k exp(-cost_k / temperature)
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.history import History, flatten, stride_weights, windows
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, GainAdjustment, PolicyCommand, RobotState

HIDDEN = (32, 64, 256, 64, 32)  # the widths of the network's layers
PAST = 10  # responses that it reads
STEPS = 8  # policy periods in a plan
KNOTS = 6  # of a sample's spline
BATCH = 64  # transitions in a step of the training
UPDATES = 30  # gradient steps on the robot
TUNING_S = 15.0  # over which those are spread
WINDOW_S = 6.4  # of the past, that each of them learns from
PUBLISHED_SAMPLES = 5000  # of MPPI
RESPONSE_UNIT = 0.01  # m/s per step: the network predicts the change, in this unit

# Adam's usual constants.
_BETA_1 = 0.9
_BETA_2 = 0.999
_ONE_MINUS_BETA_1 = 0.1
_ONE_MINUS_BETA_2 = 0.001
_EPSILON = 1e-8

Layers = list[tuple[Array, Array]]
"""Weights (inputs, outputs) and biases."""


@dataclass(frozen=True)
class OsramSettings:
    """What the publication leaves open, chosen on the training distribution."""

    samples: int = 500
    learning_rate: float = 3e-4
    spread: float = 0.1  # m/s, of the sampled knots
    temperature: float = 0.008  # (m/s)^2
    correction_cost: float = 0.003


def network_inputs(responses: Array, command: Array) -> Array:
    """From (..., PAST, 3) responses: their changes, the last one, and the (..., 3) command, scaled to order one."""
    steps = flatten(np.diff(responses, axis=-2)) / RESPONSE_UNIT
    return np.concatenate([0.5 * steps, 3 * responses[..., -1, :], 3 * command], axis=-1, dtype=np.float32)


def transitions(responses: Array, commands: Array) -> tuple[Array, Array]:
    """Inputs and targets from (B, T, 3) recordings. A command planned in one step acts from the next."""
    inputs = network_inputs(windows(responses, PAST)[:, PAST:-1], commands[:, PAST + 1 :])
    return inputs, (np.diff(responses, axis=1)[:, PAST:] / RESPONSE_UNIT).astype(np.float32)


def _gate(value: Array) -> Array:
    """tanh(softplus(x)), by which Mish multiplies x. With n = e^x (e^x + 2) that is n / (n + 2)."""
    n = np.exp(np.minimum(value, 20))
    n *= n + 2
    return n / (n + 2)


def predict(layers: Layers, inputs: Array) -> Array:
    for weight, bias in layers[:-1]:
        inputs = inputs @ weight
        inputs += bias
        inputs *= _gate(inputs)  # Mish
    return inputs @ layers[-1][0] + layers[-1][1]


def gradients(layers: Layers, inputs: Array, targets: Array) -> list[Array]:
    """Of the mean squared error, for each weight and bias in turn. By hand, so that `bench` needs no torch."""
    activations = [inputs]
    slopes = []
    for weight, bias in layers[:-1]:
        value = activations[-1] @ weight + bias
        gate = _gate(value)
        activations.append(value * gate)
        slopes.append(gate + value * (1 - gate**2) * 0.5 * (1 + np.tanh(0.5 * value)))  # Mish's derivative

    # Backward, with `error` the gradient by each layer's output before its Mish.
    last_weight, last_bias = layers[-1]
    error = 2 * (activations[-1] @ last_weight + last_bias - targets) / targets.size
    result: list[Array] = []
    for (weight, _), activation in zip(reversed(layers), reversed(activations), strict=True):
        result = [activation.T @ error, error.sum(axis=0), *result]
        if slopes:
            error = error @ weight.T * slopes.pop()
    return result


class Learner:
    """A copy of a network, with Adam."""

    def __init__(self, layers: Layers, rate: float) -> None:
        self.layers = [(w.copy(), b.copy()) for w, b in layers]
        self._rate = rate
        self._count = 0
        self._moments = [np.zeros((2, *part.shape), part.dtype) for layer in layers for part in layer]

    def learn(self, inputs: Array, targets: Array) -> None:
        self._count += 1
        rate = self._rate * (1 - _BETA_2**self._count) ** 0.5 / (1 - _BETA_1**self._count)  # corrected for the start
        parts = [part for layer in self.layers for part in layer]
        all_gradients = gradients(self.layers, inputs, targets)
        for part, gradient, (mean, mean_square) in zip(parts, all_gradients, self._moments, strict=True):
            mean += _ONE_MINUS_BETA_1 * (gradient - mean)
            mean_square += _ONE_MINUS_BETA_2 * (gradient**2 - mean_square)
            part -= rate * mean / (np.sqrt(mean_square) + _EPSILON)


class Osram:
    def __init__(self, profile: Profile, prior: Layers, settings: OsramSettings, seed: int) -> None:
        self._profile = profile
        self._prior = prior
        self._settings = settings
        self._seed = seed
        self._weights = stride_weights(profile)
        spline = CubicSpline(np.linspace(0, STEPS - 1, KNOTS), np.eye(KNOTS))
        self._spline = spline(np.arange(STEPS)).astype(np.float32)  # (STEPS, KNOTS) from the knots to each step
        self.reset(1)

    def reset(self, batch: int) -> None:
        length = round(WINDOW_S / self._profile.period)
        self._velocities = History(batch, len(self._weights), len(AXES))
        self._steps = 0
        self._responses = History(batch, length, len(AXES))
        self._commands = History(batch, length, len(AXES))
        self._learners = [Learner(self._prior, self._settings.learning_rate) for _ in range(batch)]
        self._rngs = [np.random.default_rng([self._seed, 2]) for _ in range(batch)]
        self._plans = np.zeros((batch, STEPS, 2), np.float32)

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        self._velocities.push(planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b))
        self._responses.push(self._weights @ self._velocities.window)
        self._commands.push(told.command)
        self._steps += 1
        self._tune_if_due()

        correction = np.zeros_like(told.wanted)
        for row, wanted in enumerate(told.wanted.astype(np.float32)):
            correction[row, :2] = self._plan(row, wanted)
        return correction

    def _tune_if_due(self) -> None:
        interval = round(TUNING_S / UPDATES / self._profile.period)
        if self._steps % interval != 0 or not PAST + 1 < self._steps <= UPDATES * interval:
            return

        recorded = slice(-self._steps, None)
        inputs, targets = transitions(self._responses.window[:, recorded], self._commands.window[:, recorded])
        for learner, own_inputs, own_targets in zip(self._learners, inputs, targets, strict=True):
            learner.learn(own_inputs, own_targets)

    def _plan(self, row: int, wanted: Array) -> Array:
        """One robot's (2,) correction for this step. The rest of its plan is kept for the next."""
        plans = self._sample_plans(row, wanted)
        responses = self._predict_responses(row, wanted, plans)

        costs = np.square(responses[..., :2] - wanted[:2]) + self._settings.correction_cost * np.square(plans)
        total_costs = costs.sum(axis=(1, 2))
        weights = np.exp((total_costs.min() - total_costs) / self._settings.temperature)
        best = np.tensordot(weights / weights.sum(), plans, axes=1)

        self._plans[row] = np.concatenate([best[1:], best[-1:]])
        return best[0]

    def _sample_plans(self, row: int, wanted: Array) -> Array:
        """(samples, STEPS, 2) in pairs on opposite sides of the last plan, within the range of the commands."""
        knots = self._rngs[row].standard_normal((self._settings.samples // 2, KNOTS, 2), np.float32)
        noise = self._settings.spread * self._spline @ np.concatenate([knots, -knots])
        low = (self._profile.command_min - wanted)[:2].astype(np.float32)
        high = (self._profile.command_max - wanted)[:2].astype(np.float32)
        return np.clip(self._plans[row] + noise, low, high)

    def _predict_responses(self, row: int, wanted: Array, plans: Array) -> Array:
        """(samples, STEPS, 3)"""
        responses = np.empty((len(plans), PAST + STEPS, len(AXES)), np.float32)
        responses[:, :PAST] = self._responses.window[row, -PAST:]
        command = np.tile(wanted, (len(plans), 1))
        for step in range(STEPS):
            command[:, :2] = wanted[:2] + plans[:, step]
            change = predict(self._learners[row].layers, network_inputs(responses[:, step : step + PAST], command))
            responses[:, PAST + step] = responses[:, PAST + step - 1] + RESPONSE_UNIT * change
        return responses[:, PAST:]
