"""A model of robot and policy together, from command to velocity, that keeps learning.

The meta-trained network predicts the stride-averaged velocity at the end of each of the next blocks:

    response = free + gain change + (basis + basis_gain change) weights

`change` is the future command minus the last one. The weights are a Bayesian last layer with a
unit Gaussian prior. Evidence is forgotten exponentially but the prior is not, so the model keeps
following change, and directions that the commands never excite return to the prior.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation.history import History, averager, block_steps, flatten, harmonics, stride_weights
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array

HORIZON = 12  # blocks
PAST = 16  # blocks
WEIGHTS = 12
GAIN_WEIGHTS = 3  # the first weights, which also scale the response to `change`
_OUTLIER = 3.0  # surprise beyond which an observation counts for less


class LoopFeatures:
    """The model's inputs and targets. Training calls the same functions on whole recordings."""

    def __init__(self, profile: Profile) -> None:
        self.block = block_steps(profile)
        self._stride = stride_weights(profile)
        self.past_steps = max(PAST * self.block, len(self._stride))
        self.future_steps = HORIZON * self.block
        self._past = np.zeros((PAST + 1, self.past_steps), np.float32)
        self._past[:PAST, -PAST * self.block :], self._past[PAST, -1] = averager([self.block] * PAST), 1.0
        self.future_blocks = averager([self.block] * HORIZON)
        # From the last stride and the future, to the stride average at the end of each future block.
        self.strides = np.zeros((HORIZON, len(self._stride) + self.future_steps), np.float32)
        for index, row in enumerate(self.strides):
            row[(index + 1) * self.block :][: len(self._stride)] = self._stride

    def inputs(self, velocities: Array, commands: Array, phase: Array, adjustment: Array) -> Array:
        """From (..., past_steps, 3) windows that end now."""
        parts = [flatten(self._past @ velocities), flatten(self._past @ commands), harmonics(phase, 2)[..., 1:]]
        return np.concatenate([*parts, adjustment], axis=-1, dtype=np.float32)

    def outcome(self, velocities: Array, commands: Array) -> tuple[Array, Array]:
        """The `change` and the `response`, each (..., 3 HORIZON), from windows that end one horizon later."""
        future, last = commands[..., -self.future_steps :, :], commands[..., -self.future_steps - 1, None, :]
        response = self.strides @ velocities[..., -self.strides.shape[1] :, :]
        return flatten(self.future_blocks @ future - last), flatten(response)


@dataclass(frozen=True)
class _Prior:
    free: Array  # (B, 3 HORIZON)
    gain: Array  # (B, 3 HORIZON, 3 HORIZON)
    basis: Array  # (B, 3 HORIZON, WEIGHTS)


class ClosedLoopModel:
    def __init__(self, profile: Profile, models: Models) -> None:
        self.features = LoopFeatures(profile)
        self._network = models.network("closed_loop")
        self._basis_gain, self._whitening = models.network("closed_loop_layer")()
        self._memory = models.calibration("memory_s") / (self.features.block * profile.period)
        self._usual_error = models.calibration("prediction_error")
        self.reset(1)

    def reset(self, batch: int) -> None:
        length = self.features.past_steps + self.features.future_steps
        self._velocities, self._commands = History(batch, length, 3), History(batch, length, 3)
        self._pending: deque[_Prior] = deque()
        self._information, self._evidence = np.zeros((batch, WEIGHTS, WEIGHTS)), np.zeros((batch, WEIGHTS))
        self._steps = 0
        self.weights = np.zeros((batch, WEIGHTS))
        self.surprise = np.zeros(batch)
        """The error of the last prediction that came due, as a multiple of the usual one."""

    def step(
        self, velocity: Array, command: Array, phase: Array, adjustment: Array, trust: Array, memory_scale: float = 1.0
    ) -> tuple[Array, Array]:
        """Observe one step, learn from it in proportion to `trust` (B,), and predict.

        Returns `free` and `gain` of `response = free + gain change`, with the weights folded in.
        """
        self._velocities.push(velocity)
        self._commands.push(command)
        past = slice(-self.features.past_steps, None)
        inputs = self.features.inputs(self._velocities.window[:, past], self._commands.window[:, past], phase, adjustment)
        prior = _Prior(*self._network(inputs))
        if self._steps % self.features.block == 0 and self._steps >= self.features.past_steps:
            if len(self._pending) == HORIZON:
                self._learn(self._pending.popleft(), trust, np.exp(-1 / (self._memory * memory_scale)))
            self._pending.append(prior)
        self._steps += 1
        free = prior.free + (prior.basis @ self.weights[..., None])[..., 0]
        learned = self.weights[:, :GAIN_WEIGHTS] @ flatten(self._basis_gain)
        return free, prior.gain + learned.reshape(prior.gain.shape)

    def _learn(self, prior: _Prior, trust: Array, retention: float) -> None:
        change, response = self.features.outcome(self._velocities.window, self._commands.window)
        basis = prior.basis.astype(float)
        basis[..., :GAIN_WEIGHTS] += np.einsum("wij,bj->biw", self._basis_gain, change)
        residual = (response - prior.free)[..., None] - prior.gain @ change[..., None]
        error = residual - basis @ self.weights[..., None]
        self.surprise = np.sqrt(np.square(error).mean(axis=(1, 2))) / self._usual_error

        basis, residual = self._whitening @ basis, self._whitening @ residual
        weighted = basis.swapaxes(1, 2) * (trust / np.maximum(self.surprise / _OUTLIER, 1.0) ** 2)[:, None, None]
        self._information = retention * self._information + weighted @ basis
        self._evidence = retention * self._evidence + (weighted @ residual)[..., 0]
        self.weights = np.linalg.solve(self._information + np.eye(WEIGHTS), self._evidence[..., None])[..., 0]
