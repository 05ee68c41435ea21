"""A model of robot and policy together, from a task's command to its response, that keeps learning.

The meta-trained network predicts the smoothed response at the end of each of the next blocks:

    response = free + gain change + (basis + basis_gain change) weights

`change` is the future command minus the last one. The weights are a Bayesian last layer with a
unit Gaussian prior. Evidence is forgotten exponentially but the prior is not, so the model keeps
following change, and directions that the commands never excite return to the prior. It forgets
faster when the PD gains change or its predictions fail, since the loop is then another one.

What error is left on average is added to each prediction, as a disturbance observer does in offset-free predictive
control. At a steady command the prediction is then the measured response, whatever the network gets wrong.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation.history import History, averager, flatten, harmonics
from biped_adapt.adaptation.reference.task_loop import Loop, Reading
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import Memory

HORIZON = 12  # blocks
PAST = 16  # blocks
WEIGHTS = 4  # for each of the task's C axes. The first C also scale the response to `change`
_OUTLIER = 3.0  # surprise beyond which an observation counts for less
_GAIN_LEEWAY = 0.4  # share by which an axis may respond more or less than the average robot
_OFFSET_S = 5.0  # time constant of the disturbance observer. A shorter one passes on more of the gait's own noise
_SURPRISE_FORGETS = 0.02  # forgetting per block and unit of surprise beyond that


def gain_change(adjustment: Array, a_horizon_ago: Array) -> Array:
    """How much the PD controller has just changed. Squared, so that its ordinary jitter counts for little."""
    return np.square((adjustment - a_horizon_ago) * np.repeat([1, 0, 4], adjustment.shape[-1] // 3)).mean(axis=-1) * 3


def stored_axes(models: Models) -> int:
    """How many axes the stored model has."""
    *_, mean_gain = models.network("closed_loop_layer")()
    return len(mean_gain) // HORIZON


class LoopFeatures:
    """The model's inputs and targets. Training calls the same functions on whole recordings."""

    def __init__(self, loop: Loop) -> None:
        self.block = loop.block
        self.smoothing = loop.smoothing
        self.past_steps = max(PAST * self.block, len(self.smoothing))
        self.future_steps = HORIZON * self.block
        self._past = np.zeros((PAST + 1, self.past_steps), np.float32)
        self._past[:PAST, -PAST * self.block :] = averager([self.block] * PAST)
        self._past[PAST, -1] = 1.0
        self.future_blocks = averager([self.block] * HORIZON)
        # From the last steps and the future, to the smoothed response at the end of each future block.
        self.smoothed = np.zeros((HORIZON, len(self.smoothing) + self.future_steps), np.float32)
        for index, row in enumerate(self.smoothed):
            row[(index + 1) * self.block :][: len(self.smoothing)] = self.smoothing

    def inputs(self, context: Array, responses: Array, commands: Array, phase: Array, adjustment: Array) -> Array:
        """From (..., past_steps, C) windows that end now."""
        parts = [flatten(self._past @ responses), flatten(self._past @ commands), harmonics(phase, 2)[..., 1:]]
        return np.concatenate([context, *parts, adjustment], axis=-1, dtype=np.float32)

    def outcome(self, responses: Array, commands: Array) -> tuple[Array, Array]:
        """The `change` and the `response`, each (..., C HORIZON), from windows that end one horizon later."""
        future = commands[..., -self.future_steps :, :]
        last = commands[..., -self.future_steps - 1, None, :]
        response = self.smoothed @ responses[..., -self.smoothed.shape[1] :, :]
        return flatten(self.future_blocks @ future - last), flatten(response)


@dataclass(frozen=True)
class _Prior:
    free: Array  # (B, C HORIZON)
    gain: Array  # (B, C HORIZON, C HORIZON)
    basis: Array  # (B, C HORIZON, C WEIGHTS)
    forgotten: Array  # (B,) the total of forgetting when this was predicted


class ClosedLoopModel:
    def __init__(self, loop: Loop, period: float, models: Models) -> None:
        self.features = LoopFeatures(loop)
        self._size = loop.size
        self._network = models.network("closed_loop")
        self._basis_gain, self._whitening, self._mean_gain = models.network("closed_loop_layer")()
        by_axis = self._mean_gain.reshape(HORIZON, loop.size, -1)
        self._gain_leeway = _GAIN_LEEWAY * np.sqrt(np.square(by_axis).sum(axis=(0, 2), keepdims=True))
        self._block_s = self.features.block * period
        self._memory = models.calibration("memory_s") / self._block_s
        self._usual_error = models.calibration("prediction_error")
        self._change_forgets = models.calibration("upset")
        self.reset(1)

    def reset(self, batch: int) -> None:
        length = self.features.past_steps + self.features.future_steps
        count = WEIGHTS * self._size
        self._responses, self._commands = (History(batch, length, self._size) for _ in range(2))
        self._pending: deque[_Prior] = deque()
        self._information = np.zeros((batch, count, count))
        self._evidence = np.zeros((batch, count))
        self._adjustments: deque[Array] = deque(maxlen=self.features.future_steps + 1)
        self._forgotten = np.zeros(batch)
        self._steps = 0
        self.weights: Array = np.zeros((batch, count))
        self.offset = np.zeros((batch, HORIZON * self._size))
        self.due, self.surprise = True, np.zeros(batch)
        """The error of the last prediction that came due, as a multiple of the usual one."""

    def memory(self) -> Memory:
        return {"information": self._information[0].copy(), "evidence": self._evidence[0].copy()}

    def recall(self, memory: Memory) -> None:
        self._information[:] = memory["information"]
        self._evidence[:] = memory["evidence"]
        self._solve()

    def step(
        self,
        reading: Reading,
        phase: Array,
        adjustment: Array,
        trust: Array,
        memory_scale: float = 1.0,
        tuning: bool = True,
        hurried: bool = True,
    ) -> tuple[Array, Array] | None:
        """Observe one step, learn from it in proportion to `trust` (B,), and predict twice a block or if `hurried`.

        Without `tuning` the weights stay as they are, and only the offset is learned.
        Returns `free` and `gain` of `response = free + gain change`, with the weights folded in.
        """
        self._responses.push(reading.response)
        self._commands.push(reading.command)
        self._adjustments.append(adjustment)
        step = self._steps
        self._steps = self._steps + 1
        block = self.features.block
        self.due = step % block in (0, (block + 1) // 2)
        if not (hurried or self.due):
            return None
        past = slice(-self.features.past_steps, None)
        inputs = self.features.inputs(
            reading.context, self._responses.window[:, past], self._commands.window[:, past], phase, adjustment
        )
        free, gain, basis = self._network(inputs)
        if step % block == 0 and step >= self.features.past_steps:
            changed = gain_change(adjustment, self._adjustments[0])
            fading = 1 / (self._memory * memory_scale) + self._change_forgets * changed
            self._forget(fading + _SURPRISE_FORGETS * clamp(self.surprise - _OUTLIER, 0, _OUTLIER))
            if len(self._pending) == HORIZON:
                self._learn(self._pending.popleft(), trust, tuning)
            self._pending.append(_Prior(free, gain, basis, self._forgotten))
        learned = self.weights[:, : self._size] @ flatten(self._basis_gain)
        free = free + (basis @ self.weights[..., None])[..., 0] + self.offset
        return free, self._plausible(gain + learned.reshape(gain.shape))

    def _plausible(self, gain: Array) -> Array:
        """Keep each axis's response near the average robot's.

        A robot that surges by itself can look as if it slowed down when told to speed up. A planner
        that believed it would run away.
        """
        excess = (gain - self._mean_gain).reshape(-1, HORIZON, self._size, self._size * HORIZON)
        size = np.sqrt(np.square(excess).sum(axis=(1, 3), keepdims=True))
        return self._mean_gain + (excess / np.maximum(size / self._gain_leeway, 1.0)).reshape(gain.shape)

    def _forget(self, fading: Array) -> None:
        self._forgotten = self._forgotten + fading
        self._information *= np.exp(-fading)[:, None, None]
        self._evidence *= np.exp(-fading)[:, None]

    def _learn(self, prior: _Prior, trust: Array, tuning: bool) -> None:
        change, response = self.features.outcome(self._responses.window, self._commands.window)
        basis = prior.basis.astype(float)
        basis[..., : self._size] += np.einsum("wij,bj->biw", self._basis_gain, change)
        residual = (response - prior.free)[..., None] - prior.gain @ change[..., None]
        error = residual - basis @ self.weights[..., None]
        self.surprise = np.sqrt(np.square(error).mean(axis=(1, 2))) / self._usual_error
        trust = trust / np.maximum(self.surprise / _OUTLIER, 1.0)
        self.offset += trust[:, None] * (error[..., 0] - self.offset) * self._block_s / _OFFSET_S
        if not tuning:
            return

        basis = self._whitening @ basis
        residual = self._whitening @ residual
        weight = trust * np.exp(prior.forgotten - self._forgotten)
        weighted = basis.swapaxes(1, 2) * weight[:, None, None]
        self._information += weighted @ basis
        self._evidence += (weighted @ residual)[..., 0]
        self._solve()

    def _solve(self) -> None:
        prior = np.eye(WEIGHTS * self._size)
        self.weights = np.linalg.solve(self._information + prior, self._evidence[..., None])[..., 0]
