"""How far `odom` may be from the truth, as the covariances of an Odometry message.

Dead reckoning has two kinds of error. Some last, and so add up in proportion to the time or the way: the heading's
drift, and the share by which steps are misjudged in length, direction and rise. The feet's slips are random, and add
up with the root of the time. With d a step's level displacement, d' that turned left, and dz its climb:

    level error += (heading error + direction error) d' + length error d + slip
    height error += rise error |d| + climb error dz
    heading error += drift dt + noise

The covariance is carried through these equations, as in the prediction of a Kalman filter.
"""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.robot.signals import RobotState

_PLANE = slice(0, 2)
_HEIGHT = 2
_HEADING = 3
_DRIFT, _LENGTH, _DIRECTION, _RISE, _CLIMB = _LASTING = range(4, 9)
_SIZE = _LASTING.stop
_POSE_ROWS, _MESSAGE_ROWS = np.arange(4), np.array([0, 1, 2, 5])  # of x, y, z and the heading, here and in a message
# Standard deviations, from simulated walks with realistic sensors.
_DIRECTION_RAD, _RISE_RAD, _CLIMB_SHARE = 0.01, 0.005, 0.3
_SLIP_S = 0.1  # for which an error of the velocity lasts
_HEADING_NOISE = 0.003  # rad/s^0.5
_TILT_RAD, _SPIN_RAD_S = 0.02, 0.08  # the latter is the gyro's vibration in a walk
_ANCHORED_M, _ANCHORED_RAD = 0.01, 0.01  # at the start, and while a tracker's poses are fused


class CovarianceParameters(Parameters):
    odom_heading_drift: float = parameter(
        0.0027, "Standard deviation of the heading's drift, for odom's covariance", "rad/s", 0.0, 0.1
    )
    odom_distance_error: float = parameter(
        0.02, "Standard deviation of the distance walked, as a share of it, for odom's covariance", "", 0.0, 1.0
    )


class OdometryCovariance:
    """Only what publishes `odom` needs it. Reset it whenever the estimate starts afresh."""

    def __init__(self, params: CovarianceParameters | None = None) -> None:
        self.params = params or CovarianceParameters()
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._covariance = np.tile(self._anchored(), (batch, 1, 1))
        self._last: tuple[float, Array] | None = None

    def step(self, time: float, state: RobotState, anchored: Array | bool = False) -> tuple[Array, Array]:
        """The (B, 6, 6) covariances of the pose in `odom`, and of the twist in the base's frame.

        `anchored` (B,) says whether an outside tracker's poses are being fused.
        """
        if self._last is not None:
            self._propagate(max(time - self._last[0], 0.0), state.base_position_w - self._last[1], state.uncertainty)
        self._last = time, state.base_position_w
        self._covariance[np.broadcast_to(anchored, len(self._covariance))] = self._anchored()

        pose, twist = np.zeros((2, len(self._covariance), 6, 6))
        pose[:, _MESSAGE_ROWS[:, None], _MESSAGE_ROWS] = self._covariance[:, _POSE_ROWS[:, None], _POSE_ROWS]
        pose[:, [3, 4], [3, 4]] = _TILT_RAD**2
        twist[:, [0, 1, 2], [0, 1, 2]] = state.uncertainty[:, None] ** 2
        twist[:, [3, 4, 5], [3, 4, 5]] = _SPIN_RAD_S**2
        return pose, twist

    def _anchored(self) -> Array:
        """The lasting errors are counted in their standard deviations, so that a parameter can change at any time."""
        return np.diag(np.square([*[_ANCHORED_M] * 3, _ANCHORED_RAD, *[1.0] * len(_LASTING)]))

    def _propagate(self, span_s: float, moved_w: Array, velocity_error: Array) -> None:
        along = moved_w[:, :2]
        leftward = moved_w[:, [1, 0]] * [-1, 1]
        transition = np.tile(np.eye(_SIZE), (len(moved_w), 1, 1))
        transition[:, _PLANE, _HEADING] = leftward
        transition[:, _PLANE, _DIRECTION] = _DIRECTION_RAD * leftward
        transition[:, _PLANE, _LENGTH] = self.params.odom_distance_error * along
        transition[:, _HEIGHT, _RISE] = _RISE_RAD * np.linalg.norm(along, axis=1)
        transition[:, _HEIGHT, _CLIMB] = _CLIMB_SHARE * moved_w[:, 2]
        transition[:, _HEADING, _DRIFT] = self.params.odom_heading_drift * span_s
        self._covariance = transition @ self._covariance @ transition.swapaxes(1, 2)
        self._covariance[:, [0, 1], [0, 1]] += velocity_error[:, None] ** 2 * _SLIP_S * span_s
        self._covariance[:, _HEADING, _HEADING] += _HEADING_NOISE**2 * span_s
