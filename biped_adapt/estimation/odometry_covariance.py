"""How far `odom` may be from the truth, as the covariances of an Odometry message.

Dead reckoning has two kinds of error. Systematic ones add up in proportion to the time or the distance: the heading's
drift, and the share by which steps are misjudged in length, direction and rise. The feet's slips are random, and add
up with the root of the time. With d a step's level displacement, d' that turned left, and dz its climb:

    level error += (heading error + direction error) d' + length error d + slip
    height error += rise error |d| + climb error dz
    heading error += drift dt + noise

The covariance is carried through these equations, as in the prediction of a Kalman filter. It only describes the
estimate, and never changes it.
"""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.robot.signals import RobotState

# The rows of the covariance. First come the errors of the pose, in m and rad.
_PLANE = slice(0, 2)
_HEIGHT = 2
_HEADING = 3
# Then the systematic errors. Each counts in its own standard deviation, so that a parameter can change at any time.
_DRIFT = 4
_LENGTH = 5
_DIRECTION = 6
_RISE = 7
_CLIMB = 8
_SIZE = 9

# The rows of x, y, z and the heading: here, and among a message's (x, y, z, roll, pitch, yaw).
_POSE_ROWS = np.arange(4)
_MESSAGE_ROWS = np.array([0, 1, 2, 5])

# Standard deviations, from simulated walks with realistic sensors.
_DIRECTION_ERROR_RAD = 0.01  # of a step against the heading
_RISE_ERROR_RAD = 0.005  # the slope that level ground seems to have
_CLIMB_ERROR_SHARE = 0.3  # of a change of height
_HEADING_NOISE = 0.003  # rad/s^0.5
_TILT_ERROR_RAD = 0.02
_ANGULAR_VELOCITY_ERROR_RAD_S = 0.08  # the gyro's vibration in a walk
_ANCHORED_ERROR_M = 0.01  # at the start, and while a tracker's poses are fused
_ANCHORED_ERROR_RAD = 0.01  # likewise

_SLIP_S = 0.1  # for which an error of the velocity lasts


class CovarianceParameters(Parameters):
    odom_heading_drift: float = parameter(
        0.0027, "Standard deviation of the heading's drift, for odom's covariance", "rad/s", 0.0, 0.1
    )
    odom_distance_error: float = parameter(
        0.02, "Standard deviation of the distance walked, as a share of it, for odom's covariance", "", 0.0, 1.0
    )


def _anchored_covariance() -> Array:
    """Of a pose that is known."""
    deviations = np.ones(_SIZE)
    deviations[_PLANE] = _ANCHORED_ERROR_M
    deviations[_HEIGHT] = _ANCHORED_ERROR_M
    deviations[_HEADING] = _ANCHORED_ERROR_RAD
    return np.diag(np.square(deviations))


_ANCHORED_COVARIANCE = _anchored_covariance()


class OdometryCovariance:
    """Only what publishes `odom` needs it. Reset it whenever the estimate starts afresh."""

    def __init__(self, params: CovarianceParameters | None = None) -> None:
        self.params = params or CovarianceParameters()
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._covariance = np.tile(_ANCHORED_COVARIANCE, (batch, 1, 1))
        self._last: tuple[float, Array] | None = None  # the time and the position

    def step(self, time: float, state: RobotState, anchored: Array | bool = False) -> tuple[Array, Array]:
        """The (B, 6, 6) covariances of the pose in `odom`, and of the twist in the base's frame.

        `anchored` (B,) says whether an outside tracker's poses are being fused.
        """
        if self._last is not None:
            last_time, last_position_w = self._last
            span_s = max(time - last_time, 0.0)
            self._propagate(span_s, state.base_position_w - last_position_w, state.uncertainty)
        self._last = time, state.base_position_w

        is_anchored = np.broadcast_to(anchored, len(self._covariance))
        self._covariance[is_anchored] = _ANCHORED_COVARIANCE
        return self._pose_covariance(), self._twist_covariance(state.uncertainty)

    def _propagate(self, span_s: float, moved_w: Array, velocity_error: Array) -> None:
        """The module's equations, for a (B, 3) displacement and the (B,) deviation of the velocity."""
        forward = moved_w[:, :2]  # d
        leftward = moved_w[:, [1, 0]] * [-1, 1]  # d'
        transition = np.tile(np.eye(_SIZE), (len(moved_w), 1, 1))
        transition[:, _PLANE, _HEADING] = leftward
        transition[:, _PLANE, _DIRECTION] = _DIRECTION_ERROR_RAD * leftward
        transition[:, _PLANE, _LENGTH] = self.params.odom_distance_error * forward
        transition[:, _HEIGHT, _RISE] = _RISE_ERROR_RAD * np.linalg.norm(forward, axis=1)
        transition[:, _HEIGHT, _CLIMB] = _CLIMB_ERROR_SHARE * moved_w[:, 2]
        transition[:, _HEADING, _DRIFT] = self.params.odom_heading_drift * span_s
        self._covariance = transition @ self._covariance @ transition.swapaxes(1, 2)

        slip_variance = velocity_error[:, None] ** 2 * _SLIP_S * span_s
        self._covariance[:, [0, 1], [0, 1]] += slip_variance  # of x and of y
        self._covariance[:, _HEADING, _HEADING] += _HEADING_NOISE**2 * span_s

    def _pose_covariance(self) -> Array:
        pose = np.zeros((len(self._covariance), 6, 6))
        pose[:, _MESSAGE_ROWS[:, None], _MESSAGE_ROWS] = self._covariance[:, _POSE_ROWS[:, None], _POSE_ROWS]
        pose[:, [3, 4], [3, 4]] = _TILT_ERROR_RAD**2  # gravity keeps the errors of roll and pitch from growing
        return pose

    def _twist_covariance(self, velocity_error: Array) -> Array:
        twist = np.zeros((len(self._covariance), 6, 6))
        twist[:, [0, 1, 2], [0, 1, 2]] = velocity_error[:, None] ** 2
        twist[:, [3, 4, 5], [3, 4, 5]] = _ANGULAR_VELOCITY_ERROR_RAD_S**2
        return twist
