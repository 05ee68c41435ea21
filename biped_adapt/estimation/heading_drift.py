"""Takes the gyro's bias, as the calibration has found it, out of the heading that the IMU reports."""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.estimation.running_mean import RunningMean

_MEMORY_S = 20.0  # averages out the vibration, of which an IMU's filter sees other samples than the stack does


class HeadingDrift:
    """Many IMUs remove the bias themselves, and it must not be taken out twice.

    What one removes shows as the difference between its gyro and the turn of its orientation. About the vertical,

        drift = sign(bias) * max(|bias| - |removed|, 0)

    so an IMU that removes as much as the calibration knows of, or more, is left alone.
    """

    def __init__(self, batch: int) -> None:
        self._removed = RunningMean(_MEMORY_S)
        self._drifted = np.zeros(batch)

    def undone(self, orientation: Array) -> Array:
        """The IMU's (B, 4) orientation, turned back by what it has drifted."""
        if not self._drifted.any():
            return orientation
        half = self._drifted / 2
        zero = np.zeros_like(self._drifted)
        return rotations.multiply(np.column_stack([np.cos(half), zero, zero, -np.sin(half)]), orientation)

    def step(self, bias: Array, removed: Array, up: Array, span_s: float) -> None:
        """Both rates, and the unit vector that points up, are (B, 3) in the IMU's frame."""
        yaw_bias = (bias * up).sum(axis=1)
        yaw_removed = self._removed.step((removed * up).sum(axis=1), span_s)
        excess = np.abs(yaw_bias) - np.abs(yaw_removed)
        self._drifted = self._drifted + span_s * np.where(excess > 0, np.copysign(excess, yaw_bias), 0.0)
