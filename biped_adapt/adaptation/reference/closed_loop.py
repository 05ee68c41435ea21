"""A model of robot and policy together, from a task's command to its response, that keeps learning in a walk.

It is "closed-loop" since the policy's own feedback is inside what is modeled. It predicts the smoothed response at the
end of each block of the horizon:

    response = free + gain change + (basis + basis_gain change) weights + offset

    change      the command in each block of the horizon, minus the present command
    free        the response of an average robot, if the command stays as it is
    gain        how that answers a change. It is block lower triangular, since no effect precedes its cause
    basis       the ways in which the free response differs from robot to robot, one to a column
    basis_gain  the ways in which the gain does, one matrix for each of the first C weights
    weights     how much of each way this robot has
    offset      the mean error that is left

A network gives `free`, `gain` and `basis` from the recent responses and commands, the gait's phase and the PD gains. So
the model is nonlinear in the past, but affine in the coming commands, which makes planning a quadratic program.

The network and `basis_gain` are fixed. `training/meta_model.py` has meta-trained them on many simulated robots, so that
a few weights can tell those robots apart. Only two things are learned on the robot. Once a block, the prediction of one
horizon ago is compared with what happened, and then:

- The `weights` get a Bayesian update (`last_layer.py`). Old observations are forgotten over a meta-trained time, and
  faster when the PD gains change or predictions fail, since the system is then another one.
- The `offset` low-pass filters the error, as a disturbance observer does in offset-free predictive control. At a steady
  command the prediction is then the measured response, whatever the network gets wrong.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from biped_adapt.adaptation.history import History, averager, flatten, harmonics
from biped_adapt.adaptation.reference.last_layer import BayesianLastLayer
from biped_adapt.adaptation.reference.task_loop import Loop, Reading
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import Memory

# Stored networks have been trained with these, and do not fit other values.
HORIZON = 12  # blocks that are predicted
PAST = 16  # blocks that the network is shown
WEIGHTS = 4  # of the last layer, for each of the task's C axes
_PHASE_HARMONICS = 2  # the network is shown the sine and cosine of the gait's phase, and of twice that
_GAIN_CHANGE_SCALES = 1, 0, 4  # on the changes of log kp, log kd and the target offset in rad

_OUTLIER_SURPRISE = 3.0  # beyond which an observation counts for less, so that one stumble cannot spoil the weights
_FORGETTING_PER_SURPRISE = 0.02  # per block and unit of surprise beyond that: failures that go on mean a changed robot
_GAIN_TOLERANCE = 0.4  # share by which an axis may respond more or less than on the average robot
_OFFSET_TIME_CONSTANT_S = 5.0  # of the disturbance observer. A shorter one passes on more of the gait's own noise


def gain_change(adjustment: Array, a_horizon_ago: Array) -> Array:
    """(...) how much the PD controller has changed, from two (..., 3 J) vectors of the behavior adapter's adjustment.

    It is the mean over the joints of (change of log kp)^2 + (4 change of offset)^2. The square makes the adjustment's
    ordinary jitter count for little. These are the motors' gains, and not the model's `gain`.
    """
    parts = len(_GAIN_CHANGE_SCALES)
    scales = np.repeat(_GAIN_CHANGE_SCALES, adjustment.shape[-1] // parts)
    return np.square((adjustment - a_horizon_ago) * scales).mean(axis=-1) * parts


def stored_axes(models: Models) -> int:
    """C of the stored model."""
    *_, mean_gain = models.network("closed_loop_layer")()
    return len(mean_gain) // HORIZON


class LoopFeatures:
    """Turns signals by step into the model's inputs and targets, which are by block.

    Training calls the same functions on whole recordings. A window has its oldest step first.
    """

    def __init__(self, loop: Loop) -> None:
        self.block = loop.block
        self.smoothing = loop.smoothing
        self.past_steps = max(PAST * self.block, len(self.smoothing))
        self.future_steps = HORIZON * self.block

        # (PAST + 1, past_steps): the mean of each past block, and then the last step by itself.
        self._past_blocks = np.zeros((PAST + 1, self.past_steps), np.float32)
        self._past_blocks[:PAST, -PAST * self.block :] = averager([self.block] * PAST)
        self._past_blocks[PAST, -1] = 1.0

        self.future_blocks = averager([self.block] * HORIZON)
        """(HORIZON, future_steps): the mean of each future block."""

        smoothing_steps = len(self.smoothing)
        self.smoothed = np.zeros((HORIZON, smoothing_steps + self.future_steps), np.float32)
        """(HORIZON, smoothing steps + future_steps): the smoothed value at the end of each future block."""
        for index in range(HORIZON):
            start = (index + 1) * self.block
            self.smoothed[index, start : start + smoothing_steps] = self.smoothing

    def inputs(self, context: Array, responses: Array, commands: Array, phase: Array, adjustment: Array) -> Array:
        """The network's (..., N) input. `responses` and `commands` are (..., past_steps, C) windows that end now."""
        parts = [
            context,
            flatten(self._past_blocks @ responses),
            flatten(self._past_blocks @ commands),
            harmonics(phase, _PHASE_HARMONICS)[..., 1:],
            adjustment,
        ]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def outcome(self, responses: Array, commands: Array) -> tuple[Array, Array]:
        """The `change` and the `response` that followed a prediction, each (..., C HORIZON).

        The windows end one horizon after that prediction.
        """
        later_commands = commands[..., -self.future_steps :, :]
        command_then = commands[..., -self.future_steps - 1, None, :]
        change = self.future_blocks @ later_commands - command_then
        response = self.smoothed @ responses[..., -self.smoothed.shape[1] :, :]
        return flatten(change), flatten(response)


class Prediction(NamedTuple):
    """For this robot, with its weights and offset folded in: response = free + gain change.

    The network's own `free` and `gain`, in the module's equation, are those of an average robot.
    """

    free: Array  # (B, C HORIZON)
    gain: Array  # (B, C HORIZON, C HORIZON)


@dataclass(frozen=True)
class _NetworkOutput:
    """It is kept for one horizon, until its outcome is known."""

    free: Array  # (B, C HORIZON)
    gain: Array  # (B, C HORIZON, C HORIZON)
    basis: Array  # (B, C HORIZON, C WEIGHTS)
    total_forgetting: Array  # (B,) the sum of all exponents of forgetting up to then


class ClosedLoopModel:
    """The model of the module's docstring, for a batch of robots that each have their own weights and offset."""

    surprise: Array
    """(B,) the RMS error of the last prediction whose outcome is known, over the median of that in training.

    It is taken without the `offset`, as in training. So a bias that the offset makes up for still counts: the network
    does not know such a robot.
    """
    due: bool
    """Whether the last step was one of the two in each block in which a prediction is always made."""

    def __init__(self, loop: Loop, period: float, models: Models) -> None:
        self.features = LoopFeatures(loop)
        self._axes = loop.size
        self._block_s = self.features.block * period
        self._network = models.network("closed_loop")

        # `basis_gain` is (C, C HORIZON, C HORIZON), and `mean_gain` is the `gain` averaged over robots and states.
        # The errors along a horizon are far from independent. `whitening` is a trained matrix that reduces them to a
        # few values for each axis, which the regression can treat as independent and of unit variance.
        self._basis_gain, self._whitening, self._mean_gain = models.network("closed_loop_layer")()
        mean_gain_by_axis = self._mean_gain.reshape(HORIZON, loop.size, -1)
        mean_gain_norm = np.sqrt(np.square(mean_gain_by_axis).sum(axis=(0, 2), keepdims=True))
        self._largest_gain_difference = _GAIN_TOLERANCE * mean_gain_norm

        self._memory_blocks = models.calibration("memory_s") / self._block_s
        self._forgetting_per_gain_change = models.calibration("upset")  # its name in stored models
        self._median_error = models.calibration("prediction_error")
        self.reset(1)

    @property
    def weights(self) -> Array:
        """(B, C WEIGHTS). Zero is the average robot."""
        return self._last_layer.weights

    def reset(self, batch: int) -> None:
        window_steps = self.features.past_steps + self.features.future_steps
        self._responses = History(batch, window_steps, self._axes)
        self._commands = History(batch, window_steps, self._axes)
        self._adjustments: deque[Array] = deque(maxlen=self.features.future_steps + 1)
        self._awaiting_outcome: deque[_NetworkOutput] = deque()
        self._steps = 0

        self._last_layer = BayesianLastLayer(batch, WEIGHTS * self._axes)
        self._total_forgetting = np.zeros(batch)
        self.offset = np.zeros((batch, HORIZON * self._axes))
        self.surprise = np.zeros(batch)
        self.due = True

    def memory(self) -> Memory:
        """What the first robot has learned, to be saved."""
        layer = self._last_layer
        return {"information": layer.information[0].copy(), "evidence": layer.evidence[0].copy()}

    def recall(self, memory: Memory) -> None:
        self._last_layer.restore(memory["information"], memory["evidence"])

    def step(
        self,
        reading: Reading,
        phase: Array,
        adjustment: Array,
        sample_weight: Array,
        memory_scale: float = 1.0,
        tune_weights: bool = True,
        must_predict: bool = True,
    ) -> Prediction | None:
        """Record one step. Learn once a block. Predict twice a block, and whenever it `must_predict`.

        `phase` (B,) is the gait's, in rad, and `adjustment` (B, 3 J) that of the PD controller. `sample_weight` (B,)
        says from 0 to 1 how far to learn from this step. Without `tune_weights`, only the offset is learned.
        """
        features = self.features
        self._responses.push(reading.response)
        self._commands.push(reading.command)
        self._adjustments.append(adjustment)
        step_in_block = self._steps % features.block
        has_whole_past = self._steps >= features.past_steps
        self._steps += 1

        mid_block = (features.block + 1) // 2
        self.due = step_in_block in (0, mid_block)
        if not (must_predict or self.due):
            return None

        responses = self._responses.window[:, -features.past_steps :]
        commands = self._commands.window[:, -features.past_steps :]
        free, gain, basis = self._network(features.inputs(reading.context, responses, commands, phase, adjustment))

        if step_in_block == 0 and has_whole_past:
            self._forget(memory_scale)
            if len(self._awaiting_outcome) == HORIZON:
                self._learn(self._awaiting_outcome.popleft(), sample_weight, tune_weights)
            self._awaiting_outcome.append(_NetworkOutput(free, gain, basis, self._total_forgetting))
        return self._predict(free, gain, basis)

    def _predict(self, free: Array, gain: Array, basis: Array) -> Prediction:
        """Turn the network's outputs, which are for the average robot, into a prediction for this one."""
        own_free = free + (basis @ self.weights[..., None])[..., 0] + self.offset
        gain_difference = self.weights[:, : self._axes] @ flatten(self._basis_gain)
        own_gain = gain + gain_difference.reshape(gain.shape)
        return Prediction(own_free, self._near_mean_gain(own_gain))

    def _near_mean_gain(self, gain: Array) -> Array:
        """Shrink each axis's rows of the gain toward the mean gain, until they are within `_GAIN_TOLERANCE` of it.

        A robot that surges by itself can look as if it slowed down when told to speed up. A planner that believed
        this would run away.
        """
        difference = (gain - self._mean_gain).reshape(-1, HORIZON, self._axes, self._axes * HORIZON)
        norm_by_axis = np.sqrt(np.square(difference).sum(axis=(1, 3), keepdims=True))
        shrinkage = np.maximum(norm_by_axis / self._largest_gain_difference, 1.0)
        return self._mean_gain + (difference / shrinkage).reshape(gain.shape)

    def _forget(self, memory_scale: float) -> None:
        """Let one block pass for the last layer. Three causes add up to the exponent of its forgetting."""
        by_time = 1 / (self._memory_blocks * memory_scale)
        by_pd_gains = self._forgetting_per_gain_change * gain_change(self._adjustments[-1], self._adjustments[0])
        by_surprise = _FORGETTING_PER_SURPRISE * clamp(self.surprise - _OUTLIER_SURPRISE, 0, _OUTLIER_SURPRISE)
        exponent = by_time + by_pd_gains + by_surprise
        self._total_forgetting = self._total_forgetting + exponent
        self._last_layer.forget(exponent)

    def _learn(self, then: _NetworkOutput, sample_weight: Array, tune_weights: bool) -> None:
        """Compare the network's output of one horizon ago with what has happened since.

        Now that `change` and `response` are known, the model is a linear regression on the weights:

            residual = response - free - gain change = (basis + basis_gain change) weights + error
        """
        change, response = self.features.outcome(self._responses.window, self._commands.window)
        regressors = then.basis.astype(float)
        regressors[..., : self._axes] += np.einsum("wij,bj->biw", self._basis_gain, change)
        residual = (response - then.free)[..., None] - then.gain @ change[..., None]
        error = residual - regressors @ self.weights[..., None]

        self.surprise = np.sqrt(np.square(error).mean(axis=(1, 2))) / self._median_error
        sample_weight = sample_weight / np.maximum(self.surprise / _OUTLIER_SURPRISE, 1.0)  # Huber's weight

        self.offset += sample_weight[:, None] * (error[..., 0] - self.offset) * self._block_s / _OFFSET_TIME_CONSTANT_S

        if tune_weights:
            # The observation dates from the time of the prediction, so the forgetting since then applies to it too.
            remembered = np.exp(then.total_forgetting - self._total_forgetting)
            whitening = self._whitening
            self._last_layer.update(whitening @ regressors, whitening @ residual, sample_weight * remembered)
