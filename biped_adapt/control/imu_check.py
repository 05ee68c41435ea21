"""Compares an IMU's three signals with each other, which shows a wrong order, frame or unit."""

import math

import numpy as np

from biped_adapt.robot import rotations
from biped_adapt.robot.signals import GRAVITY, Array, Sensors

_MEMORY_S, _SETTLED_S = 1.0, 0.1
_WRONG_GRAVITY_RAD = 0.6


def turn_rate(before: Array, after: Array, span: Array | float) -> Array:
    """The body-frame angular velocity (..., 3) that leads from one quaternion to a nearby other."""
    step = rotations.multiply(before * rotations.CONJUGATE, after)
    return 2 * np.sign(step[..., :1]) * step[..., 1:] / span


def angle_from_up(force_w: Array) -> Array:
    return np.arctan2(np.hypot(force_w[..., 0], force_w[..., 1]), force_w[..., 2])


class ImuCheck:
    """Watches one robot over about the last second."""

    def __init__(self) -> None:
        self._sums, self._time = np.zeros(5), 0.0  # the force in the world; the squared rate and its error
        self._orientation: Array | None = None

    def step(self, sensors: Sensors) -> None:
        span, orientation = float(sensors.dt.sum()), sensors.orientation[0]
        before, self._orientation = self._orientation, orientation[-1]
        if before is None or span <= 0:
            return
        force_w = sensors.dt @ rotations.rotate(rotations.matrix(orientation), sensors.specific_force[0])
        rate = turn_rate(before, orientation[-1], span)
        error = sensors.dt @ sensors.gyro[0] / span - rate
        keep = math.exp(-span / _MEMORY_S)
        self._sums = keep * self._sums + np.array([*force_w, span * rate @ rate, span * error @ error])
        self._time = keep * self._time + span

    def problem(self) -> str:
        """What makes it unsafe to start."""
        if self._time < _SETTLED_S or abs(self._gravity() - 1) > 0.2:
            return ""
        if angle_from_up(self._sums[:3]) > _WRONG_GRAVITY_RAD:
            return "imu's orientation disagrees with its accelerometer: check the order of the quaternion's parts"
        return ""

    def doubt(self) -> str:
        """That, or what a rough walk or a rig might explain too."""
        if self._time < 0.8 * _MEMORY_S or self.problem():
            return self.problem()
        rate, error = np.sqrt(self._sums[3:] / self._time)
        if error > 0.6 * rate + 0.1:
            return "imu's angular velocity disagrees with its orientation: it must be in rad/s, in the IMU's frame"
        if abs(self._gravity() - 1) > 0.3:
            return f"imu's acceleration averages {self._gravity():.2f} g: it must be in m/s^2, with gravity"
        return ""

    def _gravity(self) -> float:
        return float(np.linalg.norm(self._sums[:3])) / self._time / GRAVITY
