"""The `osram` baseline: the recipe of Huang, Moore and Chen (arXiv 2609.28878), written from its description.

A Reptile-trained MLP predicts the next response from ten past ones and the command. It takes 30
gradient steps in the first 15 s and is then frozen. MPPI plans vx and vy eight steps ahead with it.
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

HIDDEN = (32, 64, 256, 64, 32)
PAST = 10
STEPS = 8
KNOTS = 6
BATCH = 64
UPDATES = 30
TUNING_S = 15.0
WINDOW_S = 6.4
PUBLISHED_SAMPLES = 5000
RESPONSE_UNIT = 0.01  # m/s per step: the network predicts the change, in this unit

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
    """From (..., PAST, 3) responses: their steps, the last one, and the (..., 3) command."""
    steps = flatten(np.diff(responses, axis=-2)) / RESPONSE_UNIT
    return np.concatenate([0.5 * steps, 3 * responses[..., -1, :], 3 * command], axis=-1, dtype=np.float32)


def transitions(responses: Array, commands: Array) -> tuple[Array, Array]:
    """Inputs and targets from (B, T, 3) recordings. A command planned in one step acts from the next."""
    inputs = network_inputs(windows(responses, PAST)[:, PAST:-1], commands[:, PAST + 1 :])
    return inputs, (np.diff(responses, axis=1)[:, PAST:] / RESPONSE_UNIT).astype(np.float32)


def _gate(value: Array) -> Array:
    """tanh(softplus(value)), with one exponential."""
    grown = np.exp(np.minimum(value, 20))
    grown *= grown + 2
    return grown / (grown + 2)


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
        slopes.append(gate + value * (1 - gate**2) * 0.5 * (1 + np.tanh(0.5 * value)))
    error = 2 * (activations[-1] @ layers[-1][0] + layers[-1][1] - targets) / targets.size
    result: list[Array] = []
    for (weight, _), activation in zip(reversed(layers), reversed(activations), strict=True):
        result[:0] = [activation.T @ error, error.sum(axis=0)]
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
        rate = self._rate * (1 - 0.999**self._count) ** 0.5 / (1 - 0.9**self._count)
        parts = [part for layer in self.layers for part in layer]
        for part, gradient, (mean, power) in zip(
            parts, gradients(self.layers, inputs, targets), self._moments, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            power += 0.001 * (gradient**2 - power)
            part -= rate * mean / (np.sqrt(power) + 1e-8)


class Osram:
    def __init__(self, profile: Profile, prior: Layers, settings: OsramSettings, seed: int) -> None:
        self._profile = profile
        self._prior = prior
        self._settings = settings
        self._seed = seed
        self._weights = stride_weights(profile)
        spline = CubicSpline(np.linspace(0, STEPS - 1, KNOTS), np.eye(KNOTS))
        self._spline = spline(np.arange(STEPS)).astype(np.float32)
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
        interval = round(TUNING_S / UPDATES / self._profile.period)
        if self._steps % interval == 0 and PAST + 1 < self._steps <= UPDATES * interval:
            inputs, targets = transitions(
                self._responses.window[:, -self._steps :], self._commands.window[:, -self._steps :]
            )
            for learner, *data in zip(self._learners, inputs, targets, strict=True):
                learner.learn(*data)
        correction = np.zeros_like(told.wanted)
        for row, wanted in enumerate(told.wanted.astype(np.float32)):
            correction[row, :2] = self._plan(row, wanted)
        return correction

    def _plan(self, row: int, wanted: Array) -> Array:
        settings = self._settings
        profile = self._profile
        knots = self._rngs[row].standard_normal((settings.samples // 2, KNOTS, 2), np.float32)
        noise = settings.spread * self._spline @ np.concatenate([knots, -knots])
        low, high = ((limit - wanted)[:2].astype(np.float32) for limit in (profile.command_min, profile.command_max))
        plans = np.clip(self._plans[row] + noise, low, high)
        responses = np.empty((len(plans), PAST + STEPS, len(AXES)), np.float32)
        responses[:, :PAST] = self._responses.window[row, -PAST:]
        command = np.tile(wanted, (len(plans), 1))
        for step in range(STEPS):
            command[:, :2] = wanted[:2] + plans[:, step]
            change = predict(self._learners[row].layers, network_inputs(responses[:, step : step + PAST], command))
            responses[:, PAST + step] = responses[:, PAST + step - 1] + RESPONSE_UNIT * change
        cost = np.square(responses[:, PAST:, :2] - wanted[:2]) + settings.correction_cost * np.square(plans)
        total = cost.sum(axis=(1, 2))
        weights = np.exp((total.min() - total) / settings.temperature)
        best = np.tensordot(weights / weights.sum(), plans, axes=1)
        self._plans[row] = np.concatenate([best[1:], best[-1:]])
        return best[0]
