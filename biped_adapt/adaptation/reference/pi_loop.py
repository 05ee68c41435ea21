"""The tracker that needs no models: a PI loop with feed-forward."""

import numpy as np

from biped_adapt.adaptation.reference.task_loop import Reading, TaskLoop
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp

_SLOPE_TIME_CONSTANT_S = 0.06  # of the filter that differentiates the wanted response
_LARGEST_ERROR = 0.3  # in the task's unit. More is a stumble or a shove, which a harder command does not mend

_UNWINDING_ERROR = 0.03  # in the task's unit: beyond it, an error that opposes the integral unwinds that faster
_UNWINDING_GAIN = 12.0  # 1/s, on the error beyond that
_SHORTEST_UNWINDING_S = 0.3  # the time constant of the fastest unwinding


class PITracker:
    """With r the wanted response, and e the smoothed r minus the smoothed response,

        correction = s + kp e + factor (r + lead_s dr/dt) - r
        ds/dt = ki e

    The feed-forward inverts the policy's gain and lag. The gains are the task's `PIGains`. The integral s is the steady
    correction, which `ReferenceAdapter` keeps. It stops where the correction meets a bound.
    """

    def __init__(self, task: TaskLoop, period: float, batch: int) -> None:
        self._task = task
        self._period = period
        self._filtered_wanted = np.zeros((batch, task.loop.size))

    def step(self, reading: Reading, response: Array, steady: Array, low: Array, high: Array) -> tuple[Array, Array]:
        """The correction, between `low` and `high`, and ds/dt. `response` is the smoothed one. All are (B, C)."""
        gains = self._task.pi_gains
        smoothing = self._task.loop.smoothing
        past_wanted = reading.wanted[:, : len(smoothing)]
        error = clamp(smoothing @ past_wanted - response, -_LARGEST_ERROR, _LARGEST_ERROR)

        wanted = past_wanted[:, -1]
        slope = (wanted - self._filtered_wanted) / max(_SLOPE_TIME_CONSTANT_S, self._period)
        self._filtered_wanted += slope * self._period
        feed_forward = gains.factor * (wanted + gains.lead_s * slope) - wanted

        correction = steady + gains.kp * error + feed_forward
        is_saturated = np.where(error > 0, correction >= high, correction <= low)
        integral_rate = np.where(is_saturated, 0.0, gains.ki * error)
        return clamp(correction, low, high), integral_rate + _unwinding_rate(error, steady)


def _unwinding_rate(error: Array, steady: Array) -> Array:
    """(B, C) an extra ds/dt, which only ever takes s toward zero.

    When a load is let go, the integral that carried it drives the robot too fast, and must go quickly.
    """
    excess_error = error - clamp(error, -_UNWINDING_ERROR, _UNWINDING_ERROR)
    fastest = -steady / _SHORTEST_UNWINDING_S
    return clamp(_UNWINDING_GAIN * excess_error, np.minimum(fastest, 0.0), np.maximum(fastest, 0.0))
