"""The filters with which a simulated IMU works out its orientation, from its own gyro and accelerometer."""

import math

import numpy as np
from scipy.spatial.transform import Rotation
from vqf import VQF

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array

_POWERED_S = 4.0  # how long the IMU was at rest before its first sample


def _levelled(orientation: Array, force: Array) -> Array:
    """The nearest orientation in which `force` points up."""
    turn, _ = Rotation.align_vectors([[0, 0, 1]], [rotations.rotate(rotations.matrix(orientation), force)])
    return rotations.multiply(np.roll(turn.as_quat(), 1), orientation)


class Complementary:
    """Integrates the gyro, and turns toward the accelerometer at `gain` per second. Both filters start at rest."""

    def __init__(self, period: float, gain: float, orientation: Array, force: Array) -> None:
        self._half = period / 2
        self._gain = gain
        self._quaternion = _levelled(orientation, force).tolist()

    def step(self, gyro: Array, force: Array) -> Array:
        """(K, 4) from (K, 3) samples."""
        (w, x, y, z) = self._quaternion
        half = self._half
        quaternions = []
        for (gx, gy, gz), (fx, fy, fz) in zip(gyro.tolist(), force.tolist(), strict=True):
            ux = 2 * (x * z - w * y)
            uy = 2 * (y * z + w * x)
            uz = 1 - 2 * (x * x + y * y)
            pull = self._gain / (math.hypot(fx, fy, fz) or 1.0)
            a = half * (gx + pull * (fy * uz - fz * uy))
            b = half * (gy + pull * (fz * ux - fx * uz))
            c = half * (gz + pull * (fx * uy - fy * ux))
            w, x, y, z = (
                w - x * a - y * b - z * c,
                x + w * a + y * c - z * b,
                y + w * b + z * a - x * c,
                z + w * c + x * b - y * a,
            )
            norm = math.hypot(w, x, y, z)
            quaternions.append((w := w / norm, x := x / norm, y := y / norm, z := z / norm))
        self._quaternion = quaternions[-1]
        return np.array(quaternions)


class Versatile:
    """VQF (Laidig and Seel, 2023) with its default settings, and no magnetometer."""

    def __init__(self, period: float, orientation: Array, gyro: Array, force: Array) -> None:
        self._filter = VQF(period)
        count = round(_POWERED_S / period)
        start = self._filter.updateBatch(np.tile(gyro, (count, 1)), np.tile(force, (count, 1)))["quat6D"][-1]
        yaw = rotations.multiply(orientation, start * rotations.CONJUGATE) * [1, 0, 0, 1]
        self._yaw = yaw / np.linalg.norm(yaw)

    def step(self, gyro: Array, force: Array) -> Array:
        found = self._filter.updateBatch(np.ascontiguousarray(gyro), np.ascontiguousarray(force))
        return rotations.multiply(self._yaw, found["quat6D"])
