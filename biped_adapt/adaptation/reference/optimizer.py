"""The tracker that plans with the closed-loop model: model predictive control of the command."""

import numpy as np

from biped_adapt.adaptation import thresholds
from biped_adapt.adaptation.history import flatten
from biped_adapt.adaptation.reference.closed_loop import HORIZON, ClosedLoopModel
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.reference.planner import plan
from biped_adapt.adaptation.reference.task_loop import Reading, TaskLoop
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand

_SURPRISE_S = 3.0  # over which the model's squared error is averaged
_DEVIATION_S = 1.0  # likewise the latent deviation
_AT_BOUND = 0.02  # in the task's unit: a correction so near to its bound cannot grow
_BOUND_AXIS_WEIGHT = 0.3  # on the error of such an axis, so that the others are not shaken for its sake


class Optimizer:
    """Twice a block, and in each step while the wanted velocity ramps, it finds the corrections c that minimize

        |predicted - wanted response|^2 + change_cost |difference of c|^2
            + size_cost |c - steady|^2 + risk_cost |command - safest|^2

    over the horizon, within the task's bounds and within `reach` of the steady correction. The first is sent.

    The command is the wanted response plus c. `ClosedLoopModel` predicts the response to it. `steady` is the slow mean
    of the past corrections: what this robot needs all the time. `safest` is the command under which a fall is least
    likely. The method is OSRAM's (Huang, Moore and Chen, arXiv 2609.28878). A plan is (B, C HORIZON), block by block.
    """

    def __init__(self, task: TaskLoop, period: float, models: Models) -> None:
        self._task = task
        self._period = period
        self.model = ClosedLoopModel(task.loop, period, models.of_task(task.folder))
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.model.reset(batch)
        self._square_surprise = np.ones(batch)
        self._deviation = np.zeros(batch)
        self._last_wanted: Array | float = 0.0
        self._planned = np.zeros((batch, self._task.loop.size))
        self._recent = np.zeros_like(self._planned)  # the correction's mean over about a block

    def observe(
        self, reading: Reading, told: PolicyCommand, gains: GainAdjustment, trust: Array, params: ReferenceParameters
    ) -> None:
        """Learn from one step in proportion to `trust` (B,), and predict if a plan is due."""
        self._ramping = (told.wanted != self._last_wanted).any(axis=1, keepdims=True)
        self._last_wanted = told.wanted
        self._prediction = self.model.step(
            reading, told.phase, gains.vector(), trust, params.memory_scale, params.learning, self._ramping.any()
        )
        self._square_surprise += (self.model.surprise**2 - self._square_surprise) * self._period / _SURPRISE_S

    def reach(self, deviation: Array, params: ReferenceParameters) -> Array:
        """(B,). A robot that limps, or whose policy is fragile, has little balance to spare for sharp commands."""
        self._deviation += (deviation - self._deviation) * self._period / _DEVIATION_S
        if not params.guarded:
            return np.full_like(deviation, params.reach)
        restraint = np.maximum(thresholds.DEVIATION.share(self._deviation), self._task.fragility)
        return params.reach * (1 - (1 - params.strained_reach) * restraint)

    def step(self, reading: Reading, last: Array, steady: Array, reach: Array, params: ReferenceParameters) -> Array:
        """The next correction, after the `last` one. Both, and the `steady` one, are (B, C)."""
        self._recent += (last - self._recent) / self._task.loop.block
        if self._prediction is not None:
            planned = self._plan(*self._prediction, reading, steady, reach, params)
            self._planned = np.where(self._ramping | self.model.due, planned, self._planned)
        return self._planned

    def _plan(
        self, free: Array, gain: Array, reading: Reading, steady: Array, reach: Array, params: ReferenceParameters
    ) -> Array:
        """`free` and `gain` are the model's prediction. The planner's unknown is the correction less the steady one."""
        features = self.model.features
        size = self._task.loop.size
        axis_of = np.arange(HORIZON * size) % size  # each value of a plan
        wanted = features.future_blocks @ reading.wanted[:, -features.future_steps :]

        # The error that would be left with the steady correction alone.
        command_change = flatten(wanted) + (steady - reading.command)[:, axis_of]
        error = free + (gain @ command_change[..., None])[..., 0] - flatten(features.smoothed @ reading.wanted)

        lowest, highest = self._correction_bounds(wanted, params)
        steady_plan = steady[:, axis_of]
        low = clamp(steady_plan - reach, lowest, highest) - steady_plan
        high = clamp(steady_plan + reach, lowest, highest) - steady_plan
        room = np.minimum(self._recent - lowest[:, :size], highest[:, :size] - self._recent)
        weights = np.where(room < _AT_BOUND, _BOUND_AXIS_WEIGHT, 1.0)[:, axis_of]

        # The worse the model has been predicting, the less it pays to act on it.
        caution = 1 + (params.caution if params.guarded else 0.0) * self._square_surprise
        # The pulls toward the steady correction and toward the safest command add up to one, toward a place between.
        size_cost = params.size_cost * caution[:, None] + reading.risk_cost * np.ones(size)
        toward_safest = (reading.safest - steady)[:, None] - wanted
        cheapest = (reading.risk_cost / size_cost)[:, None] * toward_safest
        best = plan(
            gain=gain * weights[..., None],
            error=error * weights,
            last=self._recent - steady,
            low=low,
            high=high,
            change_cost=params.change_cost * caution,
            size_cost=size_cost[:, axis_of],
            rest=flatten(cheapest),
        )
        return steady + best[:, :size]

    def _correction_bounds(self, wanted: Array, params: ReferenceParameters) -> tuple[Array, Array]:
        """The lowest and the highest plan: the command stays in its range, and the correction in `max_correction`."""
        lowest_command, highest_command = self._task.bounds(wanted, params)
        limit = params.max_correction
        return clamp(flatten(lowest_command - wanted), -limit, limit), clamp(
            flatten(highest_command - wanted), -limit, limit
        )
