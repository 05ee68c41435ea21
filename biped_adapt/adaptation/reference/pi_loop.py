"""The tracker that needs no models: a PI loop with feed-forward."""

import numpy as np

from biped_adapt.adaptation.reference.task_loop import Reading, TaskLoop
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp

_SLOPE_S = 0.06  # over which the slope of the wanted response is taken
_LARGEST_ERROR = 0.3  # in the task's unit. More is a stumble or a shove, which a harder command does not mend
_RELEASE_ERROR = 0.03  # likewise. Beyond it, an error against the integral also unwinds that at the two rates below
_RELEASE_GAIN = 12.0  # 1/s, on that error
_RELEASE_S = 0.3  # the shortest time constant, toward zero and never beyond


class PITracker:
    """With e the smoothed error and r the wanted response,

        correction = steady + kp e + factor (r + lead dr/dt) - r
        d steady / dt = ki e

    The steady correction is the integral, which the adapter holds. It stops where the correction meets a bound.
    """

    def __init__(self, task: TaskLoop, period: float, batch: int) -> None:
        self._task = task
        self._period = period
        self._lagging = np.zeros((batch, task.loop.size))

    def step(self, reading: Reading, response: Array, steady: Array, low: Array, high: Array) -> tuple[Array, Array]:
        """The correction between `low` and `high`, and the rate of the steady one. All are (B, C).

        `response` is the smoothed one.
        """
        gains = self._task.pi_gains
        smoothing = self._task.loop.smoothing
        past = reading.wanted[:, : len(smoothing)]
        wanted = past[:, -1]
        error = clamp(smoothing @ past - response, -_LARGEST_ERROR, _LARGEST_ERROR)
        slope = (wanted - self._lagging) / max(_SLOPE_S, self._period)
        self._lagging += slope * self._period
        feed_forward = gains.factor * (wanted + gains.lead_s * slope) - wanted
        correction = steady + gains.kp * error + feed_forward
        winding_up = np.where(error > 0, correction >= high, correction <= low)
        # When a load is let go, the integral that carried it drives the robot too fast, and must go quickly.
        excess = error - clamp(error, -_RELEASE_ERROR, _RELEASE_ERROR)
        release = clamp(_RELEASE_GAIN * excess, *np.sort([np.zeros_like(steady), -steady / _RELEASE_S], axis=0))
        return clamp(correction, low, high), np.where(winding_up, 0.0, gains.ki * error) + release
