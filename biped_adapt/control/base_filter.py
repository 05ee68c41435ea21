"""An error-state Kalman filter for the IMU's motion. The IMU predicts; the legs measure the feet relative to it.

Besides position, velocity, tilt and both feet, it learns what is wrong with the sensors: the
biases, how late the IMU is, and how far the joints give under load. Its world has a yaw of its own.
"""

import numpy as np

from biped_adapt.robot import rotations
from biped_adapt.robot.signals import GRAVITY, Array

_POSITION, _VELOCITY, _TILT = slice(0, 3), slice(3, 6), slice(6, 8)
_FORCE_BIAS, _GYRO_BIAS, _DELAY, _FLEX, _FEET = slice(8, 11), slice(11, 14), 14, 15, slice(16, 22)
_SPREAD = np.array([*[0.0] * 3, *[0.1] * 3, 0.03, 0.03, 0.075, 0.075, 0.25, *[0.005] * 3, 0.005, 0.02, *[1.0] * 6])
_SIZE = len(_SPREAD)
_GYRO_NOISE, _GYRO_WALK = 0.002, 1e-4  # rad/s^0.5, rad/s^1.5
_LARGEST_BIAS = 0.35  # m/s^2, across gravity
_UP = np.array([0.0, 0.0, GRAVITY])
_GRAVITY_BY_TILT = -rotations.skew(_UP)[:, :2]
_CREEP_SHAPE = np.array([1.0, 1.0, 3.0])  # soles and ground are soft


class BaseFilter:
    def __init__(self, orientation: Array) -> None:
        self.orientation = orientation.copy()
        self._steady: Array | None = None  # `steady_orientation`, until the orientation or the bias changes
        self._mean = np.zeros((len(orientation), _SIZE))
        self._covariance = np.tile(np.diag(_SPREAD**2), (len(orientation), 1, 1))
        self._transition = np.tile(np.eye(_SIZE), (len(orientation), 1, 1))
        self._measure = np.zeros((len(orientation), 2, 3, _SIZE))
        self._measure[..., _POSITION], self._measure[..., _FEET] = -np.eye(3), np.eye(6).reshape(2, 3, 6)

    @property
    def position_w(self) -> Array:
        return self._mean[:, _POSITION]

    @property
    def velocity_w(self) -> Array:
        return self._mean[:, _VELOCITY]

    @property
    def velocity_variance(self) -> Array:
        """(B,) on each horizontal axis."""
        return self._variances()[:, _VELOCITY][:, :2].mean(axis=1)

    @property
    def force_bias(self) -> Array:
        return self._mean[:, _FORCE_BIAS]

    @property
    def level_force_bias(self) -> Array:
        """The part of the accelerometer's bias that lies across gravity."""
        up = rotations.matrix(self.orientation)[:, 2]
        return self.force_bias - up * (self.force_bias * up).sum(axis=1, keepdims=True)

    @property
    def steady_orientation(self) -> Array:
        """The orientation if the accelerometer had no bias across gravity.

        Only a turn tells that bias from a tilt, so the two wander together. This does not: its error is a constant
        that the calibration can measure, and that is the same in the next run.
        """
        if self._steady is None:
            tilt = rotations.cross(self.force_bias, rotations.matrix(self.orientation)[:, 2]) / GRAVITY
            self._steady = rotations.multiply(self.orientation, rotations.small_turn(tilt))
        return self._steady

    @property
    def imu_delay(self) -> Array:
        """(B,) seconds by which the IMU lags the joints."""
        return self._mean[:, _DELAY]

    @property
    def flex(self) -> Array:
        """(B,) radians by which a joint gives at its torque limit."""
        return self._mean[:, _FLEX]

    def _variances(self) -> Array:
        return self._covariance.reshape(len(self._mean), -1)[:, :: _SIZE + 1]

    def _feet_w(self) -> Array:
        return self._mean[:, _FEET].reshape(-1, 2, 3)

    def restart(self, rows: Array, orientation: Array) -> None:
        """These robots keep their position, and nothing else."""
        self.orientation[rows], self._covariance[rows] = orientation[rows], np.diag(_SPREAD**2)
        self._mean[rows, _VELOCITY.start : _FEET.start] = 0.0
        self._steady = None

    def place_feet(self, feet_w: Array) -> None:
        """At (B, 2, 3) from the IMU."""
        self._feet_w()[:] = self.position_w[:, None] + feet_w

    def lift(self, height: Array) -> None:
        """Raise the IMU and the feet by (B,)."""
        self.position_w[:, 2] += height
        self._feet_w()[..., 2] += height[:, None]

    def tip(self, angles_w: Array) -> None:
        """Turn the orientation by (B, 2) about the world's x and y."""
        turn = rotations.small_turn(np.concatenate([angles_w, 0 * angles_w[:, :1]], axis=1))
        self.orientation = rotations.multiply(turn, self.orientation)
        self._steady = None

    def predict(self, dt: Array, gyro: Array, force: Array, felt: Array, noise: Array, bias_walk: float) -> None:
        """From (B, K, 3) samples. Where `felt` (B,) is false, the force is left out. `noise` (B,) is in m^2/s^3."""
        span, rotation, mean, felt = dt.sum(), rotations.matrix(self.orientation), self._mean, felt[:, None, None]
        turned = np.cumsum((gyro - mean[:, None, _GYRO_BIAS]) * dt[:, None], axis=1)
        force = force - mean[:, None, _FORCE_BIAS]
        acceleration_w = felt * ((force + rotations.cross(turned, force)) @ rotation.swapaxes(1, 2) - _UP)
        mean[:, _POSITION] += mean[:, _VELOCITY] * span + (dt * (span - np.cumsum(dt) + dt / 2)) @ acceleration_w
        mean[:, _VELOCITY] += dt @ acceleration_w
        self.orientation = rotations.multiply(self.orientation, rotations.small_turn(turned[:, -1]))
        self._steady = None

        step, causes = self._transition, slice(_TILT.start, _FORCE_BIAS.stop)
        step[:, _VELOCITY, _TILT] = felt * span * _GRAVITY_BY_TILT
        step[:, _VELOCITY, _FORCE_BIAS] = felt * -span * rotation
        step[:, _POSITION, _VELOCITY] = span * np.eye(3)
        step[:, _POSITION, causes] = span / 2 * step[:, _VELOCITY, causes]
        step[:, _TILT, _GYRO_BIAS] = -span * rotation[:, :2]
        self._covariance = step @ self._covariance @ step.swapaxes(1, 2)
        variances = self._variances()
        variances[:, _VELOCITY] += span * noise[:, None]
        variances[:, _TILT.start : _GYRO_BIAS.stop] += (
            span * np.repeat([_GYRO_NOISE, bias_walk, _GYRO_WALK], [2, 3, 3]) ** 2
        )

    def surprise(self, feet_w: Array, rolled_w: Array, rate_w: Array, give_w: Array) -> Array:
        """Let the feet roll, and return how far each then is from where the legs see it. All are (B, 2, 3)."""
        self._feet_w()[:] += rolled_w
        measure, mean = self._measure, self._mean[:, None, None]
        measure[..., _TILT], measure[..., _DELAY], measure[..., _FLEX] = rotations.skew(feet_w)[..., :2], rate_w, give_w
        return feet_w - (measure * mean).sum(axis=-1)

    def correct(self, surprise_w: Array, creep: Array, error: float, slip: float) -> Array:
        """Each foot may have moved by `creep` (B, 2), and more if it is `slip` away. Returns how far it has."""
        measure, variances = self._measure.reshape(-1, 6, _SIZE), self._variances()
        variances[:, _FEET] += np.square(creep[..., None] * _CREEP_SHAPE).reshape(-1, 6)
        expected = (measure @ self._covariance * measure).sum(axis=-1).reshape(-1, 2, 3).mean(axis=-1)
        slipped = np.square(surprise_w).sum(axis=-1) - expected - slip**2 - error**2
        variances[:, _FEET] += np.maximum(slipped, 0).repeat(3, axis=1)

        shared = measure @ self._covariance
        gain = np.linalg.solve(shared @ measure.swapaxes(1, 2) + error**2 * np.eye(6), shared).swapaxes(1, 2)
        change = (gain @ surprise_w.reshape(-1, 6, 1))[..., 0]
        self._mean += change
        self._bound_bias()
        self.tip(self._mean[:, _TILT])
        self._mean[:, _TILT] = 0.0
        covariance = self._covariance - gain @ shared
        self._covariance = np.ascontiguousarray(covariance + covariance.swapaxes(1, 2)) / 2
        return change[:, _FEET].reshape(-1, 2, 3)

    def _bound_bias(self) -> None:
        """Only a turn tells a level bias from a tilt. Without one they run away together, until the next turn."""
        bias = self._mean[:, _FORCE_BIAS]
        if np.square(bias).sum(axis=1).max() <= _LARGEST_BIAS**2:
            return
        level = rotations.matrix(self.orientation)[:, :2]
        bias_w = level @ bias[..., None]
        excess_w = bias_w * (1 - 1 / np.maximum(np.linalg.norm(bias_w, axis=1, keepdims=True) / _LARGEST_BIAS, 1))
        shared = self._covariance[..., _FORCE_BIAS] @ level.swapaxes(1, 2)
        self._mean -= (shared @ np.linalg.solve(level @ shared[:, _FORCE_BIAS], excess_w))[..., 0]
