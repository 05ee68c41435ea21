"""Imu, Odometry, PoseStamped and Twist messages. A quaternion is (x, y, z, w) in them, and (w, x, y, z) in a row."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.rotations import IDENTITY
from biped_adapt.drivers.cdr import Layout, Template, doubles_reader
from biped_adapt.robot.signals import NO_ORIENTATION, RobotState
from biped_adapt.ros.messages.conversions.codec import LARGEST_COORDINATE, Codec
from biped_adapt.ros.messages.wire import as_bytes

_LARGEST_RATE_RAD_S = 70.0  # beyond the range of any gyro
_LARGEST_FORCE_M_S2 = 2000.0  # beyond the range of any accelerometer
_QUATERNION_TOLERANCE = 0.05  # by which its length may differ from 1

# Where each field is among a message's doubles.
_IMU_DOUBLES = 37
_IMU_ORIENTATION = (3, 0, 1, 2)
_IMU_ORIENTATION_VARIANCE = 4  # orientation_covariance[0]
_IMU_ANGULAR_VELOCITY = (13, 14, 15)
_IMU_SPECIFIC_FORCE = (25, 26, 27)

_POSE_DOUBLES = 7
_POSE = (0, 1, 2, 6, 3, 4, 5)

_ODOMETRY_DOUBLES = 85  # a pose, and then:
_POSE_COVARIANCE = slice(7, 43)
_ODOMETRY_TWIST = range(43, 49)
_TWIST_COVARIANCE = slice(49, 85)

_TWIST_DOUBLES = 6
_PLANAR_TWIST = (0, 1, 5)  # linear x and y, and angular z


class FixedCodec(Codec):
    """For a message that is a stamp, some `frame_ids`, and then a fixed number of `doubles`.

    A row has those of the doubles that are `wanted`, in that order. Written messages are otherwise like `blank`.
    """

    def __init__(self, blank: Any, frame_ids: int, doubles: int, wanted: Sequence[int]) -> None:
        self._frame_ids = frame_ids
        self._doubles = doubles
        self._wanted = np.array(wanted)
        data = as_bytes(blank)
        self._parse_layout(data)
        self._template = Template(data[: self._layout.offset])
        self._written_indices = self._indices

    def write(self, stamp: int, *parts: Array) -> bytes:
        """`parts` make up a row."""
        self._template.doubles[self._written_indices] = np.concatenate(parts, axis=None)
        return self._template.stamped(stamp)

    def _parse_layout(self, data: bytes) -> None:
        layout = Layout(data)
        for _ in range(self._frame_ids):
            layout.text()
        self._indices = layout.doubles(self._doubles).start + self._wanted
        self._layout = layout
        self._read_doubles = doubles_reader(self._indices.tolist())


class ImuCodec(FixedCodec):
    """A row is the orientation (4), the angular velocity (3) and the specific force (3).

    An IMU that has no orientation says so in its covariance (REP 145). Its row starts with four zeros.
    """

    def __init__(self, frame: str = "") -> None:
        blank = Imu()
        blank.header.frame_id = frame
        wanted = [*_IMU_ORIENTATION, *_IMU_ANGULAR_VELOCITY, *_IMU_SPECIFIC_FORCE, _IMU_ORIENTATION_VARIANCE]
        super().__init__(blank, frame_ids=1, doubles=_IMU_DOUBLES, wanted=wanted)

    def row(self, message: Any) -> tuple[float, ...]:
        values = super().row(message)
        orientation_variance = values[10]
        if orientation_variance == NO_ORIENTATION:
            return 0.0, 0.0, 0.0, 0.0, *values[4:10]
        if not any(values[:4]):  # merely left at zero, which is a mistake: give it a length that `read` refuses
            return 2.0, *values[1:10]
        return values[:10]

    def read(self, message: Any) -> tuple[float, ...]:
        """A row, checked."""
        values = self.row(message)
        orientation = values[:4]
        if not (math.hypot(*values[:7]) < _LARGEST_RATE_RAD_S and math.hypot(*values[7:]) < _LARGEST_FORCE_M_S2):
            raise BadMessage("imu holds a non-finite or absurd value")
        if any(orientation) and abs(math.hypot(*orientation) - 1) > _QUATERNION_TOLERANCE:
            raise BadMessage(
                "imu's orientation is not a unit quaternion; if it has none, orientation_covariance[0] is -1"
            )
        return values

    def write(self, stamp: int, *parts: Array) -> bytes:
        has_orientation = np.ravel(parts[0])[:4].any()
        orientation_variance = np.array(0.0 if has_orientation else NO_ORIENTATION)
        return super().write(stamp, *parts, orientation_variance)


class OdometryCodec(FixedCodec):
    """A row is the position (3), the orientation (4), and the linear (3) and angular (3) velocity."""

    def __init__(self, topic: str = "odom", base: str = "", frame: str = "odom") -> None:
        self._topic = topic
        blank = Odometry(child_frame_id=base)
        blank.header.frame_id = frame
        super().__init__(blank, frame_ids=2, doubles=_ODOMETRY_DOUBLES, wanted=[*_POSE, *_ODOMETRY_TWIST])

    def read(self, message: Any) -> tuple[Array, Array, Array, Array]:
        """The four parts of a row, checked, each with a batch axis."""
        values = self.row(message)
        if not math.hypot(*values) < LARGEST_COORDINATE:
            raise BadMessage(f"{self._topic} holds a non-finite or absurd value")
        if abs(math.hypot(*values[3:7]) - 1) > _QUATERNION_TOLERANCE:
            raise BadMessage(f"{self._topic}'s orientation is not a unit quaternion")
        row = np.array([values])
        return row[:, :3], row[:, 3:7], row[:, 7:10], row[:, 10:]


class EstimateCodec(OdometryCodec):
    """The estimator's odom, with its covariances."""

    def __init__(self, base: str = "", frame: str = "odom") -> None:
        super().__init__("odom", base, frame)
        doubles = self._template.doubles[self._written_indices[0] :]
        self._pose_covariance = doubles[_POSE_COVARIANCE]
        self._twist_covariance = doubles[_TWIST_COVARIANCE]

    def set_covariances(self, pose: Array, twist: Array) -> None:
        """Each is (1, 6, 6), and is in every message until the next call."""
        self._pose_covariance[:] = pose.ravel()
        self._twist_covariance[:] = twist.ravel()

    def write_state(self, stamp: int, state: RobotState) -> bytes:
        return self.write(
            stamp, state.base_position_w, state.orientation, state.linear_velocity_b, state.angular_velocity_b
        )


class PoseCodec(FixedCodec):
    """A row is the position (3) and the orientation (4) of a PoseStamped."""

    def __init__(self, topic: str, frame: str = "odom") -> None:
        self._topic = topic
        blank = PoseStamped()
        blank.header.frame_id = frame
        super().__init__(blank, frame_ids=1, doubles=_POSE_DOUBLES, wanted=_POSE)

    def read(self, message: Any) -> Array:
        """(1, 7). An orientation that is no unit quaternion reads as the identity, like one that is not filled in."""
        values = self.row(message)
        position = values[:3]
        if not math.isfinite(math.hypot(*position)):
            raise BadMessage(f"{self._topic} holds a non-finite value")
        length = math.hypot(*values[3:])
        orientation = np.divide(values[3:], length) if abs(length - 1) < _QUATERNION_TOLERANCE else IDENTITY
        return np.array([[*position, *orientation]])


class CommandCodec(FixedCodec):
    """A row is the (vx, vy, yaw rate) of a TwistStamped."""

    def __init__(self, frame: str = "") -> None:
        blank = TwistStamped()
        blank.header.frame_id = frame
        super().__init__(blank, frame_ids=1, doubles=_TWIST_DOUBLES, wanted=_PLANAR_TWIST)


def read_twist(twist: Twist) -> Array:
    """(1, 3) vx, vy and yaw rate."""
    return np.array([[twist.linear.x, twist.linear.y, twist.angular.z]])


def write_twist(command: Array) -> Twist:
    """From (3,) vx, vy and yaw rate."""
    twist = Twist()
    twist.linear.x, twist.linear.y, twist.angular.z = command.astype(float).tolist()
    return twist
