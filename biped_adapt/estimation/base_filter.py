"""An error-state Kalman filter for the IMU's motion. The IMU predicts, and the legs measure the feet relative to it.

A foot that stands does not move. So when the legs see it move against the IMU, it is the IMU that has moved, and that
bounds the drift of the integrated accelerometer. The idea is that of Bloesch et al., "State estimation for legged
robots", 2012. This module has only the mathematics. `imu_prediction` and `leg_correction` choose its noises.

The state x has 22 numbers, with the covariance P:

    p     3   the IMU's position, m
    v     3   its velocity, m/s
    e     2   the error of its tilt: small angles about the world's x and y, rad
    b_f   3   the accelerometer's bias, m/s^2
    b_w   3   the gyro's bias, rad/s
    t     1   the delay of the IMU behind the encoders, s
    c     1   the flex: how far an encoder is ahead of its link when the joint is at its torque limit, rad
    d     6   the position of the left and of the right foot, m

The IMU's orientation R is kept beside the state. Each correction of e is moved into R, so that e is zero between
steps: that is what "error-state" means. The biases are in the IMU's frame, and p, v and d in the filter's world, `_w`.
That world is level, but nothing measures its heading, which is therefore the filter's own and no part of the state.

With the accelerometer's reading f, the gyro's reading w, and g = 9.81 m/s^2 upward, the model is

    prediction     dp/dt = v        dv/dt = R (f - b_f) - g        dR/dt = R [w - b_w]x        dd/dt = rolling + noise
    measurement    R k = d - p + R (t rate + c flex_shift) = H x

[w]x is the matrix of the cross product with w, and k is a foot's position in the IMU's frame, from the encoders.
`rate` is how fast k changes, and `flex_shift` is how far one radian of flex shifts it. `contact.Feet` has all three.
`rolling` is how a foot's origin moves while the foot turns about its lowest point.

The tilt's error e is not in the measurement, because a correction of the tilt turns the feet about the IMU too. So the
tilt is learned only from gravity, which a wrong tilt turns into a velocity that the legs deny. With e in the
measurement, a sole that sinks in at each step would pass for a turn of the base, and the tilt would drift by degrees
under a load.
"""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import GRAVITY

# Where each part is in the state.
_POSITION = slice(0, 3)
_VELOCITY = slice(3, 6)
_TILT = slice(6, 8)
_FORCE_BIAS = slice(8, 11)
_GYRO_BIAS = slice(11, 14)
_DELAY = 14
_FLEX = 15
_FEET = slice(16, 22)
_TILT_AND_FORCE_BIAS = slice(_TILT.start, _FORCE_BIAS.stop)
_TILT_AND_BIASES = slice(_TILT.start, _GYRO_BIAS.stop)

_INITIAL_DEVIATIONS = np.concatenate(
    [
        [0.0] * 3,  # position, m: the start defines the origin
        [0.1] * 3,  # velocity, m/s
        [0.03] * 2,  # tilt, rad
        [0.075, 0.075, 0.25],  # accelerometer's bias, m/s^2. Along gravity, an error of the scale adds to it
        [0.005] * 3,  # gyro's bias, rad/s
        [0.005],  # delay, s
        [0.02],  # flex, rad
        [1.0] * 6,  # feet, m: so large that the first measurement places them
    ]
)
_SIZE = len(_INITIAL_DEVIATIONS)

_GYRO_NOISE = 0.002  # rad/s^0.5: the density of the gyro's white noise, by which the tilt grows uncertain
_GYRO_BIAS_WALK = 1e-4  # rad/s^1.5: how fast the gyro's bias may wander
_LARGEST_LEVEL_BIAS_M_S2 = 0.35  # of the accelerometer. It would pass for a tilt of 2 degrees
_FOOT_MOTION_BY_AXIS = np.array([1.0, 1.0, 3.0])  # factors along x, y and z: soles and ground are soft

_GRAVITY_W = np.array([0.0, 0.0, GRAVITY])  # g
_ACCELERATION_PER_TILT = -rotations.skew(_GRAVITY_W)[:, :2]  # (3, 2): a tilt e adds the acceleration e x g


class BaseFilter:
    """For B robots at once. A step is `predict`, then `innovation`, and then `correct`."""

    orientation: Array
    """(B, 4) R, which takes the IMU's frame to the filter's world."""

    def __init__(self, orientation: Array) -> None:
        batch = len(orientation)
        self.orientation = orientation.copy()
        self._cached_steady_orientation: Array | None = None
        self._mean = np.zeros((batch, _SIZE))  # x
        self._covariance = np.tile(np.diag(_INITIAL_DEVIATIONS**2), (batch, 1, 1))  # P

        # F and H. Each step overwrites only those of their entries that change.
        self._transition = np.tile(np.eye(_SIZE), (batch, 1, 1))
        self._measurement = np.zeros((batch, 2, 3, _SIZE))  # by foot and axis
        self._measurement[..., _POSITION] = -np.eye(3)
        self._measurement[..., _FEET] = np.eye(6).reshape(2, 3, 6)

    @property
    def position_w(self) -> Array:
        """(B, 3) p. Like the other parts of the state it is a view: writing to it changes the filter."""
        return self._mean[:, _POSITION]

    @property
    def velocity_w(self) -> Array:
        """(B, 3) v."""
        return self._mean[:, _VELOCITY]

    @property
    def velocity_variance(self) -> Array:
        """(B,) m^2/s^2, as the mean of the two horizontal axes."""
        return self._variances()[:, _VELOCITY][:, :2].mean(axis=1)

    @property
    def force_bias(self) -> Array:
        """(B, 3) b_f."""
        return self._mean[:, _FORCE_BIAS]

    @property
    def level_force_bias(self) -> Array:
        """(B, 3) the part of b_f that lies across gravity, in the IMU's frame."""
        up = self._up()
        return self.force_bias - up * (self.force_bias * up).sum(axis=1, keepdims=True)

    @property
    def steady_orientation(self) -> Array:
        """(B, 4) the orientation that the filter would have found if it took the level bias for zero.

        A level bias b reads like a tilt of b / g, and only a turn of the robot tells them apart. So the estimates of
        the two wander together. This orientation does not: its error is a constant that the calibration can measure,
        and that is the same in the next run.
        """
        if self._cached_steady_orientation is None:
            bias_as_tilt = rotations.cross(self.force_bias, self._up()) / GRAVITY
            self._cached_steady_orientation = rotations.multiply(self.orientation, rotations.small_turn(bias_as_tilt))
        return self._cached_steady_orientation

    @property
    def imu_delay(self) -> Array:
        """(B,) t: seconds by which the IMU lags the encoders."""
        return self._mean[:, _DELAY]

    @property
    def flex(self) -> Array:
        """(B,) c: radians by which an encoder is ahead of its link at the torque limit."""
        return self._mean[:, _FLEX]

    def predict(self, dt: Array, gyro: Array, force: Array, uses_force: Array, noise: Array, bias_walk: float) -> None:
        """Moves the state and its covariance on by the IMU's samples of one step.

        Args:
            dt: (K,) seconds from the sample before to each.
            gyro: (B, K, 3) w, in rad/s.
            force: (B, K, 3) f, in m/s^2.
            uses_force: (B,) whether the accelerometer can be used. If not, the velocity is predicted to stay.
            noise: (B,) the power density of the acceleration's noise, in m^2/s^3.
            bias_walk: how fast the accelerometer's bias may wander, in m/s^2.5.
        """
        span = dt.sum()
        rotation = rotations.matrix(self.orientation)  # at the start of the step
        uses_force = uses_force[:, None, None]
        self._integrate(dt, span, rotation, gyro, force, uses_force)
        self._propagate_covariance(span, rotation, uses_force)
        self._add_process_noise(span, noise, bias_walk)

    def _integrate(self, dt: Array, span: float, rotation: Array, gyro: Array, force: Array, uses_force: Array) -> None:
        """The prediction's equations for p, v and R, sample by sample."""
        mean = self._mean
        gyro = gyro - mean[:, None, _GYRO_BIAS]
        force = force - mean[:, None, _FORCE_BIAS]

        # The IMU turns little in one step, so its orientation at a sample is R (I + [turned]x).
        turned = np.cumsum(gyro * dt[:, None], axis=1)  # (B, K, 3) since the start of the step
        force_w = (force + rotations.cross(turned, force)) @ rotation.swapaxes(1, 2)
        acceleration_w = np.where(uses_force, force_w - _GRAVITY_W, 0.0)

        # A sample adds the velocity a dt, which moves the IMU from the middle of that dt to the end of the step.
        time_left = span - np.cumsum(dt) + dt / 2
        mean[:, _POSITION] += mean[:, _VELOCITY] * span + (dt * time_left) @ acceleration_w
        mean[:, _VELOCITY] += dt @ acceleration_w
        self.orientation = rotations.multiply(self.orientation, rotations.small_turn(turned[:, -1]))
        self._cached_steady_orientation = None

    def _propagate_covariance(self, span: float, rotation: Array, uses_force: Array) -> None:
        """P = F P F'. F says how the errors at the start of the step make those at its end:

            p += span v + span^2 / 2 (e x g - R b_f)
            v += span (e x g - R b_f)
            e -= span R b_w, about x and y

        Here each symbol of the state stands for its error, and `e x g` is a cross product.
        """
        transition = self._transition
        transition[:, _VELOCITY, _TILT] = np.where(uses_force, span * _ACCELERATION_PER_TILT, 0.0)
        transition[:, _VELOCITY, _FORCE_BIAS] = np.where(uses_force, -span * rotation, 0.0)
        transition[:, _POSITION, _VELOCITY] = span * np.eye(3)
        transition[:, _POSITION, _TILT_AND_FORCE_BIAS] = span / 2 * transition[:, _VELOCITY, _TILT_AND_FORCE_BIAS]
        transition[:, _TILT, _GYRO_BIAS] = -span * rotation[:, :2]
        self._covariance = transition @ self._covariance @ transition.swapaxes(1, 2)

    def _add_process_noise(self, span: float, acceleration_noise: Array, bias_walk: float) -> None:
        """P += Q, which is diagonal. The delay and the flex are constants, and the feet get theirs in `correct`."""
        variances = self._variances()
        variances[:, _VELOCITY] += span * acceleration_noise[:, None]
        densities = np.repeat([_GYRO_NOISE, bias_walk, _GYRO_BIAS_WALK], [2, 3, 3])  # of e, b_f and b_w
        variances[:, _TILT_AND_BIASES] += span * densities**2

    def innovation(self, feet_w: Array, rolled_w: Array, rate_w: Array, flex_shift_w: Array) -> Array:
        """Returns y = R k - H x: how far the legs see each foot from where the filter expects it.

        It also finishes the prediction, by moving the feet, and sets the H that `correct` will use. So call it once
        in a step. The arguments and the result are (B, 2, 3), along the world's axes.

        Args:
            feet_w: R k.
            rolled_w: how far each foot's origin has moved since the last step, by rolling on its sole.
            rate_w: `rate` of the measurement's equation.
            flex_shift_w: `flex_shift` of the same.
        """
        self._feet_w()[:] += rolled_w
        self._measurement[..., _DELAY] = rate_w
        self._measurement[..., _FLEX] = flex_shift_w
        expected_w = (self._measurement * self._mean[:, None, None]).sum(axis=-1)
        return feet_w - expected_w

    def correct(self, innovation_w: Array, allowed_m: Array, noise_m: float, slip_m: float) -> Array:
        """The Kalman update with both feet. Returns how far it has moved each foot, (B, 2, 3).

            S = H P H' + noise^2 I        K = P H' S^-1        x += K y        P -= K H P

        A swinging foot is measured like a standing one. Its variance has just grown so much that the update moves
        that foot and leaves the rest of the state alone.

        Args:
            innovation_w: (B, 2, 3) y, from `innovation`.
            allowed_m: (B, 2) the standard deviation of each foot's own motion in this step.
            noise_m: the standard deviation of k.
            slip_m: by how much more than expected a foot may be off before it counts as having slipped.
        """
        measurement = self._measurement.reshape(-1, 6, _SIZE)  # H
        self._allow_foot_motion(allowed_m)
        self._allow_slip(measurement, innovation_w, noise_m, slip_m)

        cross_covariance = measurement @ self._covariance  # H P
        innovation_covariance = cross_covariance @ measurement.swapaxes(1, 2) + noise_m**2 * np.eye(6)  # S
        gain = np.linalg.solve(innovation_covariance, cross_covariance).swapaxes(1, 2)  # K

        change = (gain @ innovation_w.reshape(-1, 6, 1))[..., 0]
        self._mean += change
        self._bound_level_bias()
        self._move_tilt_into_orientation()

        covariance = self._covariance - gain @ cross_covariance
        self._covariance = np.ascontiguousarray(covariance + covariance.swapaxes(1, 2)) / 2  # symmetric, as it must be
        return change[:, _FEET].reshape(-1, 2, 3)

    def _allow_foot_motion(self, allowed_m: Array) -> None:
        """Adds the feet's process noise."""
        deviations = allowed_m[..., None] * _FOOT_MOTION_BY_AXIS
        self._variances()[:, _FEET] += np.square(deviations).reshape(-1, 6)

    def _allow_slip(self, measurement: Array, innovation_w: Array, noise_m: float, slip_m: float) -> None:
        """A foot that is further off than the variances explain has slipped.

        Its variance grows by the excess, so that the update moves the foot and not the base. No measurement is ever
        rejected, so a filter that has gone wrong cannot shut out the ones that would put it right.
        """
        variance_by_axis = (measurement @ self._covariance * measurement).sum(axis=-1)  # the diagonal of H P H'
        expected_variance = variance_by_axis.reshape(-1, 2, 3).mean(axis=-1)  # (B, 2)
        squared_distance = np.square(innovation_w).sum(axis=-1)
        excess = squared_distance - expected_variance - slip_m**2 - noise_m**2
        self._variances()[:, _FEET] += np.maximum(excess, 0).repeat(3, axis=1)

    def _bound_level_bias(self) -> None:
        """Keeps the accelerometer's bias across gravity within `_LARGEST_LEVEL_BIAS_M_S2`.

        Only a turn tells that bias from a tilt, so on a straight walk the two would run away together. Clipping the
        bias alone would leave the tilt's share behind. So the excess is removed as by a measurement without noise,
        which takes along all that is correlated with it. With C x the level bias in the world,

            x -= P C' (C P C')^-1 excess
        """
        bias = self._mean[:, _FORCE_BIAS]
        if np.square(bias).sum(axis=1).max() <= _LARGEST_LEVEL_BIAS_M_S2**2:
            return  # even the whole bias is within the bound

        to_level_w = rotations.matrix(self.orientation)[:, :2]  # (B, 2, 3): the columns of C that are not zero
        level_bias_w = to_level_w @ bias[..., None]
        times_the_bound = np.linalg.norm(level_bias_w, axis=1, keepdims=True) / _LARGEST_LEVEL_BIAS_M_S2
        excess_w = level_bias_w * (1 - 1 / np.maximum(times_the_bound, 1))

        cross_covariance = self._covariance[..., _FORCE_BIAS] @ to_level_w.swapaxes(1, 2)  # P C'
        bias_covariance = to_level_w @ cross_covariance[:, _FORCE_BIAS]  # C P C'
        self._mean -= (cross_covariance @ np.linalg.solve(bias_covariance, excess_w))[..., 0]

    def _move_tilt_into_orientation(self) -> None:
        self.tilt_by(self._mean[:, _TILT])
        self._mean[:, _TILT] = 0.0

    def tilt_by(self, angles_w: Array) -> None:
        """Turns the orientation, and the feet about the IMU, by (B, 2) small angles about the world's x and y."""
        turn_w = np.column_stack([angles_w, np.zeros(len(angles_w))])
        self.orientation = rotations.multiply(rotations.small_turn(turn_w), self.orientation)
        self._cached_steady_orientation = None

        feet_w = self._feet_w()
        feet_w += rotations.cross(turn_w[:, None], feet_w - self.position_w[:, None])

    def place_feet(self, feet_w: Array) -> None:
        """Puts the feet at these (B, 2, 3) offsets from the IMU."""
        self._feet_w()[:] = self.position_w[:, None] + feet_w

    def lift(self, height: Array) -> None:
        """Raises the IMU and the feet by (B,) meters."""
        self.position_w[:, 2] += height
        self._feet_w()[..., 2] += height[:, None]

    def restart(self, rows: Array, orientation: Array) -> None:
        """The robots of the (B,) mask `rows` start again with that (B, 4) orientation. They keep only p and d."""
        self.orientation[rows] = orientation[rows]
        self._cached_steady_orientation = None
        self._covariance[rows] = np.diag(_INITIAL_DEVIATIONS**2)
        self._mean[rows, _VELOCITY.start : _FEET.start] = 0.0

    def _up(self) -> Array:
        """(B, 3) the world's z axis in the IMU's frame, which is the last row of R."""
        return rotations.matrix(self.orientation)[:, 2]

    def _variances(self) -> Array:
        """(B, 22) the diagonal of P. It is a view that can be written to, for which P must be contiguous."""
        return self._covariance.reshape(len(self._mean), -1)[:, :: _SIZE + 1]

    def _feet_w(self) -> Array:
        """(B, 2, 3) a view of d."""
        return self._mean[:, _FEET].reshape(-1, 2, 3)
