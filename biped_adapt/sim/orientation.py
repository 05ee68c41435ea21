"""The filters with which a simulated IMU works out its orientation, from its own gyro and accelerometer.

Each serves one robot, and starts at rest with the heading of a given orientation.
"""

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


class ComplementaryFilter:
    """Integrates the gyro, and turns toward the accelerometer at `gain` per second.

    With the specific force f, and the vertical u as the quaternion q has it, both in the IMU's frame:

        rate = gyro + gain (f / |f|) x u
        q <- q (1, rate period / 2), normalized

    It runs for every sample, so it is written in scalars, which are quicker than NumPy's calls on three numbers.
    """

    def __init__(self, period: float, gain: float, orientation: Array, force: Array) -> None:
        self._half_period = period / 2
        self._gain = gain
        self._quaternion = _levelled(orientation, force).tolist()

    def step(self, gyro: Array, force: Array) -> Array:
        """(K, 4) from (K, 3) samples."""
        w, x, y, z = self._quaternion
        half_period = self._half_period
        quaternions = []
        for (gx, gy, gz), (fx, fy, fz) in zip(gyro.tolist(), force.tolist(), strict=True):
            ux = 2 * (x * z - w * y)
            uy = 2 * (y * z + w * x)
            uz = 1 - 2 * (x * x + y * y)

            # (a, b, c) is half of this sample's rotation vector.
            gain = self._gain / (math.hypot(fx, fy, fz) or 1.0)
            a = half_period * (gx + gain * (fy * uz - fz * uy))
            b = half_period * (gy + gain * (fz * ux - fx * uz))
            c = half_period * (gz + gain * (fx * uy - fy * ux))

            w, x, y, z = (
                w - x * a - y * b - z * c,
                x + w * a + y * c - z * b,
                y + w * b + z * a - x * c,
                z + w * c + x * b - y * a,
            )
            norm = math.hypot(w, x, y, z)
            w = w / norm
            x = x / norm
            y = y / norm
            z = z / norm
            quaternions.append((w, x, y, z))
        self._quaternion = quaternions[-1]
        return np.array(quaternions)


class VqfFilter:
    """VQF (Laidig and Seel, 2023) with its default settings, and no magnetometer."""

    def __init__(self, period: float, orientation: Array, gyro: Array, force: Array) -> None:
        self._filter = VQF(period)
        count = round(_POWERED_S / period)
        start = self._filter.updateBatch(np.tile(gyro, (count, 1)), np.tile(force, (count, 1)))["quat6D"][-1]

        # VQF starts at a heading of its own. This turn about the vertical leads from that to the true one.
        yaw = rotations.multiply(orientation, start * rotations.CONJUGATE) * [1, 0, 0, 1]
        self._yaw = yaw / np.linalg.norm(yaw)

    def step(self, gyro: Array, force: Array) -> Array:
        found = self._filter.updateBatch(np.ascontiguousarray(gyro), np.ascontiguousarray(force))
        return rotations.multiply(self._yaw, found["quat6D"])
