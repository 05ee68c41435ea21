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

    over the horizon, within the task's bounds and within reach of the steady correction. The first is sent.
    """

    def __init__(self, task: TaskLoop, period: float, models: Models) -> None:
        self._task, self._period = task, period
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
        """The planner's unknown is the correction minus the steady one."""
        features, size = self.model.features, self._task.loop.size
        axes = np.arange(HORIZON * size) % size  # of each value of a plan
        wanted = features.future_blocks @ reading.wanted[:, -features.future_steps :]
        steady_change = flatten(wanted) + (steady - reading.command)[:, axes]
        error = free + (gain @ steady_change[..., None])[..., 0] - flatten(features.smoothed @ reading.wanted)

        lowest, highest = (
            clamp(flatten(command - wanted), -params.max_correction, params.max_correction)
            for command in self._task.bounds(wanted, params)
        )
        low = clamp(steady[:, axes] - reach, lowest, highest) - steady[:, axes]
        high = clamp(steady[:, axes] + reach, lowest, highest) - steady[:, axes]
        room = np.minimum(self._recent - lowest[:, :size], highest[:, :size] - self._recent)
        weights = np.where(room < _AT_BOUND, _BOUND_AXIS_WEIGHT, 1.0)[:, axes]

        # The worse the model has been predicting, the less it pays to act on it.
        caution = 1 + (params.caution if params.guarded else 0.0) * self._square_surprise
        # The pulls toward the steady correction and toward the safest command add up to one, toward a place between.
        size_cost = params.size_cost * caution[:, None] + reading.risk_cost * np.ones(size)
        rest = (reading.risk_cost / size_cost)[:, None] * ((reading.safest - steady)[:, None] - wanted)
        best = plan(
            gain * weights[..., None],
            error * weights,
            self._recent - steady,
            low,
            high,
            params.change_cost * caution,
            size_cost[:, axes],
            flatten(rest),
        )
        return steady + best[:, :size]
