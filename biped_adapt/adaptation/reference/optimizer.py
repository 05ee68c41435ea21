"""The tracker that plans with the closed-loop model: model predictive control of the command.

The idea is OSRAM's: Huang, Moore and Chen, "Online Sim-to-Real Adaptation via Closed-Loop System Modeling",
arXiv 2609.28878. The package's docstring explains the terms.
"""

import numpy as np

from biped_adapt.adaptation import thresholds
from biped_adapt.adaptation.history import flatten
from biped_adapt.adaptation.reference.closed_loop import HORIZON, ClosedLoopModel, Prediction
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.reference.planner import plan
from biped_adapt.adaptation.reference.task_loop import Reading, TaskLoop
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand

_SURPRISE_TIME_CONSTANT_S = 3.0  # of the running mean of the squared surprise
_DEVIATION_TIME_CONSTANT_S = 1.0  # of the running mean of the gait's deviation
_SATURATION_MARGIN = 0.02  # in the task's unit: an axis whose correction is this near to a bound is saturated
_SATURATED_AXIS_WEIGHT = 0.3  # on the error of such an axis, so that the others are not disturbed for its sake


class Optimizer:
    """Plans a correction for each block of the horizon, applies the first, and plans again half a block later.

    While the wanted velocity ramps, it plans in every step. A plan is the solution of

        minimize over c   |W (y - smoothed r)|^2                   track the wanted response
                          + k change_cost |c[i] - c[i - 1]|^2      with a smooth correction
                          + k size_cost |c - s|^2                  that stays near the steady one
                          + risk_cost |r + c - safest|^2           and does not invite a fall

        where             y = free + gain (r + c - u)
        subject to        |c - s| <= reach,  lowest <= c <= highest

        c                the corrections, so that r + c are the commands. c[-1] is the last block's mean correction
        r                the wanted response, as the task expects it to go on
        y                the predicted smoothed response. `free` and `gain` are from `ClosedLoopModel`
        u                the present command
        s                the steady correction, which `ReferenceAdapter` keeps
        W                1 on each axis, and less on one that is saturated
        k                1 + caution mean(surprise^2): the worse the model has predicted, the gentler the plan
        safest           the command under which a fall is least likely. `risk_cost` is the task's weight: the
                         parameter of that name, scaled by how likely a fall is, and zero for a safe walk
        lowest, highest  the task's bounds, within `max_correction`

    c, r and y are (B, C HORIZON). In each step, call `observe` first, then `reach` and `step`.
    """

    def __init__(self, task: TaskLoop, period: float, models: Models) -> None:
        self._task = task
        self._period = period
        self._axes = task.loop.size
        self._axis_of_value = np.arange(HORIZON * self._axes) % self._axes
        self.model = ClosedLoopModel(task.loop, period, models.of_task(task.folder))
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.model.reset(batch)
        self._prediction: Prediction | None = None  # of this step, if one was made
        self._mean_square_surprise = np.ones(batch)
        self._mean_deviation = np.zeros(batch)
        self._last_wanted: Array | float = 0.0
        self._is_ramping = np.zeros((batch, 1), bool)
        self._planned = np.zeros((batch, self._axes))  # the first block of the latest plan
        self._recent_correction = np.zeros((batch, self._axes))  # its running mean over about a block: c[-1]

    def observe(
        self,
        reading: Reading,
        told: PolicyCommand,
        gains: GainAdjustment,
        sample_weight: Array,
        params: ReferenceParameters,
    ) -> None:
        """Let the model learn from this step, in proportion to `sample_weight` (B,), and predict if a plan is due."""
        self._is_ramping = (told.wanted != self._last_wanted).any(axis=1, keepdims=True)
        self._last_wanted = told.wanted

        self._prediction = self.model.step(
            reading,
            told.phase,
            gains.vector(),
            sample_weight,
            memory_scale=params.memory_scale,
            tune_weights=params.learning,
            must_predict=bool(self._is_ramping.any()),
        )
        difference = self.model.surprise**2 - self._mean_square_surprise
        self._mean_square_surprise += difference * self._period / _SURPRISE_TIME_CONSTANT_S

    def reach(self, deviation: Array, params: ReferenceParameters) -> Array:
        """(B,) how far a plan may be from the steady correction, at full authority.

        A robot that limps, or whose policy is fragile, has little balance to spare for sharp commands. So the reach
        shrinks, down to the share `strained_reach`, with the gait's `deviation` (B,) from the simulated one.
        """
        self._mean_deviation += (deviation - self._mean_deviation) * self._period / _DEVIATION_TIME_CONSTANT_S
        if not params.guarded:
            return np.full_like(deviation, params.reach)
        shrinkage = np.maximum(thresholds.DEVIATION.share(self._mean_deviation), self._task.fragility)
        return params.reach * (1 - (1 - params.strained_reach) * shrinkage)

    def step(self, reading: Reading, last: Array, steady: Array, reach: Array, params: ReferenceParameters) -> Array:
        """The (B, C) correction to apply. Between two plans it stays as it is.

        `last` (B, C) is the correction of the last step, `steady` (B, C) is s, and `reach` is (B, 1).
        """
        self._recent_correction += (last - self._recent_correction) / self._task.loop.block
        if self._prediction is not None:
            planned = self._plan(self._prediction, reading, steady, reach, params)
            # One robot's ramp has the whole batch planned. The others ignore that, and so act as they would alone.
            self._planned = np.where(self._is_ramping | self.model.due, planned, self._planned)
        return self._planned

    def _plan(
        self, prediction: Prediction, reading: Reading, steady: Array, reach: Array, params: ReferenceParameters
    ) -> Array:
        """The first block of the best c, (B, C). The planner's unknown is x = c - s."""
        features = self.model.features
        wanted = features.future_blocks @ reading.wanted[:, -features.future_steps :]  # r, as (B, HORIZON, C)
        error = self._error_with_steady_correction(prediction, reading, wanted, steady)

        lowest, highest = self._task.correction_bounds(wanted, params)
        steady_plan = self._in_every_block(steady)
        low = clamp(steady_plan - reach, lowest, highest) - steady_plan
        high = clamp(steady_plan + reach, lowest, highest) - steady_plan
        error_weights = self._error_weights(lowest, highest)

        caution = params.caution if params.guarded else 0.0
        cost_factor = 1 + caution * self._mean_square_surprise  # k
        size_cost, center = self._size_and_risk_cost(params.size_cost * cost_factor, reading, wanted, steady)

        best = plan(
            gain=prediction.gain * error_weights[..., None],
            error=error * error_weights,
            last=self._recent_correction - steady,
            low=low,
            high=high,
            change_cost=params.change_cost * cost_factor,
            size_cost=size_cost,
            center=center,
        )
        return steady + best[:, : self._axes]

    def _error_with_steady_correction(
        self, prediction: Prediction, reading: Reading, wanted: Array, steady: Array
    ) -> Array:
        """(B, C HORIZON) y - smoothed r, for c = s. Any other plan adds `gain x` to it.

        The wanted response is smoothed as the response is, so that the lag of the smoothing is no error.
        """
        command_change = flatten(wanted) + self._in_every_block(steady - reading.command)
        predicted = prediction.free + (prediction.gain @ command_change[..., None])[..., 0]
        return predicted - flatten(self.model.features.smoothed @ reading.wanted)

    def _error_weights(self, lowest: Array, highest: Array) -> Array:
        """(B, C HORIZON) the diagonal of W."""
        room_below = self._recent_correction - lowest[:, : self._axes]
        room_above = highest[:, : self._axes] - self._recent_correction
        is_saturated = np.minimum(room_below, room_above) < _SATURATION_MARGIN
        return self._in_every_block(np.where(is_saturated, _SATURATED_AXIS_WEIGHT, 1.0))

    def _size_and_risk_cost(
        self, size_cost: Array, reading: Reading, wanted: Array, steady: Array
    ) -> tuple[Array, Array]:
        """Merge the cost's last two terms into one. Returns its weight and its center, each (B, C HORIZON).

        With a the (B,) `size_cost`, b the `risk_cost`, and d the x that gives the safest command,

            a x^2 + b (x - d)^2 = (a + b) (x - b d / (a + b))^2 + a constant
        """
        total_cost = size_cost[:, None] + reading.risk_cost * np.ones(self._axes)
        to_safest = (reading.safest - steady)[:, None] - wanted
        center = (reading.risk_cost / total_cost)[:, None] * to_safest
        return self._in_every_block(total_cost), flatten(center)

    def _in_every_block(self, by_axis: Array) -> Array:
        """Repeat (B, C) values along the horizon: (B, C HORIZON)."""
        return by_axis[:, self._axis_of_value]
