"""Takes the gyro's bias, as the calibration has found it, out of the heading that the IMU reports."""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.estimation.running_mean import RunningMean

_MEMORY_S = 20.0  # averages out the vibration, of which an IMU's filter sees other samples than the stack does


class HeadingDrift:
    """An IMU integrates its gyro for the heading, which therefore drifts with the gyro's bias.

    Many IMUs remove the bias themselves, and it must not be taken out twice. What one removes shows as the difference
    between its gyro and the rate at which its orientation turns. About the vertical,

        drift rate = sign(bias) * max(|bias| - |removed|, 0)

    so an IMU that removes as much as the calibration knows of, or more, is left alone.
    """

    def __init__(self, batch: int) -> None:
        self._mean_removed = RunningMean(_MEMORY_S)
        self._drift_rad = np.zeros(batch)

    def without_drift(self, orientation: Array) -> Array:
        """The IMU's (B, 4) orientation, turned back about the vertical by what it has drifted."""
        if not self._drift_rad.any():
            return orientation
        half_angle = self._drift_rad / 2
        zero = np.zeros_like(half_angle)
        turn_back = np.column_stack([np.cos(half_angle), zero, zero, -np.sin(half_angle)])
        return rotations.multiply(turn_back, orientation)

    def step(self, bias: Array, removed: Array, up: Array, span_s: float) -> None:
        """`bias` and `removed` are in rad/s, and `up` is a unit vector. All are (B, 3), in the IMU's frame."""
        yaw_bias = (bias * up).sum(axis=1)
        yaw_removed = self._mean_removed.step((removed * up).sum(axis=1), span_s)
        excess = np.abs(yaw_bias) - np.abs(yaw_removed)
        drift_rate = np.where(excess > 0, np.copysign(excess, yaw_bias), 0.0)
        self._drift_rad = self._drift_rad + span_s * drift_rate
