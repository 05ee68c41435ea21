"""An error-state Kalman filter for the IMU's motion. The IMU predicts; the legs measure the feet relative to it.

The state is the IMU's position p and velocity v, the error e of its tilt, and both feet's positions d. It also has what
is wrong with the sensors: the biases b_f and b_w, the IMU's delay t, and the joints' flex c. The orientation R is kept
beside the state, and each correction of e is moved into it. Its world has a yaw of its own.

    prediction     dp/dt = v        dv/dt = R (f - b_f) - g        dR/dt = R [w - b_w]x        dd/dt = noise
    measurement    R k = d - p + t rate + c give

f and w are the accelerometer and the gyro, and g is 9.81 upward. k is a foot's position in the IMU's frame, from the
encoders. `rate` and `give` are as in `contact.Feet`.

The tilt's error e is not in the measurement, because a correction of the tilt turns the feet about the IMU too. So the
tilt is learned only from gravity, which a wrong tilt turns into a velocity that the legs deny. With e in the measurement,
a sole that sinks in at each step would pass for a turn of the base, and the tilt would drift by degrees under a load.
"""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import GRAVITY

_POSITION = slice(0, 3)
_VELOCITY = slice(3, 6)
_TILT = slice(6, 8)
_FORCE_BIAS = slice(8, 11)
_GYRO_BIAS = slice(11, 14)
_DELAY = 14
_FLEX = 15
_FEET = slice(16, 22)
_SPREAD = np.concatenate(  # the standard deviations at the start
    [
        [0.0] * 3,  # m: the start defines the origin
        [0.1] * 3,  # m/s
        [0.03] * 2,  # rad
        [0.075, 0.075, 0.25],  # m/s^2. Along gravity, an error of the scale adds to the bias
        [0.005] * 3,  # rad/s
        [0.005],  # s
        [0.02],  # rad at the torque limit
        [1.0] * 6,  # m: the first measurement places the feet
    ]
)
_SIZE = len(_SPREAD)
_GYRO_NOISE = 0.002  # rad/s^0.5
_GYRO_WALK = 1e-4  # of its bias, rad/s^1.5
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
        self._measure[..., _POSITION] = -np.eye(3)
        self._measure[..., _FEET] = np.eye(6).reshape(2, 3, 6)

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
        self.orientation[rows] = orientation[rows]
        self._covariance[rows] = np.diag(_SPREAD**2)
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
        """Turn the orientation, and the feet about the IMU, by (B, 2) small angles about the world's x and y."""
        turn_w = np.column_stack([angles_w, np.zeros(len(angles_w))])
        self.orientation = rotations.multiply(rotations.small_turn(turn_w), self.orientation)
        feet_w = self._feet_w()
        feet_w += rotations.cross(turn_w[:, None], feet_w - self.position_w[:, None])
        self._steady = None

    def predict(self, dt: Array, gyro: Array, force: Array, uses_force: Array, noise: Array, bias_walk: float) -> None:
        """From (B, K, 3) samples. `uses_force` and the acceleration's `noise`, in m^2/s^3, are (B,)."""
        span = dt.sum()
        rotation = rotations.matrix(self.orientation)
        mean = self._mean
        uses_force = uses_force[:, None, None]
        turned = np.cumsum((gyro - mean[:, None, _GYRO_BIAS]) * dt[:, None], axis=1)  # since the start of the step
        force = force - mean[:, None, _FORCE_BIAS]
        force_w = (force + rotations.cross(turned, force)) @ rotation.swapaxes(1, 2)
        acceleration_w = np.where(uses_force, force_w - _UP, 0.0)
        mean[:, _POSITION] += mean[:, _VELOCITY] * span + (dt * (span - np.cumsum(dt) + dt / 2)) @ acceleration_w
        mean[:, _VELOCITY] += dt @ acceleration_w
        self.orientation = rotations.multiply(self.orientation, rotations.small_turn(turned[:, -1]))
        self._steady = None

        step = self._transition
        causes = slice(_TILT.start, _FORCE_BIAS.stop)  # of an error in the acceleration
        step[:, _VELOCITY, _TILT] = np.where(uses_force, span * _GRAVITY_BY_TILT, 0.0)
        step[:, _VELOCITY, _FORCE_BIAS] = np.where(uses_force, -span * rotation, 0.0)
        step[:, _POSITION, _VELOCITY] = span * np.eye(3)
        step[:, _POSITION, causes] = span / 2 * step[:, _VELOCITY, causes]
        step[:, _TILT, _GYRO_BIAS] = -span * rotation[:, :2]
        self._covariance = step @ self._covariance @ step.swapaxes(1, 2)
        variances = self._variances()
        variances[:, _VELOCITY] += span * noise[:, None]
        variances[:, _TILT.start : _GYRO_BIAS.stop] += (
            span * np.repeat([_GYRO_NOISE, bias_walk, _GYRO_WALK], [2, 3, 3]) ** 2
        )

    def innovation(self, feet_w: Array, rolled_w: Array, rate_w: Array, give_w: Array) -> Array:
        """Let the feet roll, and return how far each then is from where the legs see it. All are (B, 2, 3)."""
        self._feet_w()[:] += rolled_w
        self._measure[..., _DELAY] = rate_w
        self._measure[..., _FLEX] = give_w
        return feet_w - (self._measure * self._mean[:, None, None]).sum(axis=-1)

    def correct(self, innovation_w: Array, allowed_m: Array, noise_m: float, slip_m: float) -> Array:
        """The Kalman update, with K = P H' (H P H' + noise^2)^-1. Returns how far it has moved each foot, (B, 2, 3).

        Each foot may have moved by `allowed_m` (B, 2). One that is over `slip_m` further off than expected has
        slipped. Its variance then grows by the excess, so that the foot moves and the base does not.
        """
        measure = self._measure.reshape(-1, 6, _SIZE)
        variances = self._variances()
        variances[:, _FEET] += np.square(allowed_m[..., None] * _CREEP_SHAPE).reshape(-1, 6)
        expected = (measure @ self._covariance * measure).sum(axis=-1).reshape(-1, 2, 3).mean(axis=-1)
        excess = np.square(innovation_w).sum(axis=-1) - expected - slip_m**2 - noise_m**2
        variances[:, _FEET] += np.maximum(excess, 0).repeat(3, axis=1)

        shared = measure @ self._covariance
        gain = np.linalg.solve(shared @ measure.swapaxes(1, 2) + noise_m**2 * np.eye(6), shared).swapaxes(1, 2)
        change = (gain @ innovation_w.reshape(-1, 6, 1))[..., 0]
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
