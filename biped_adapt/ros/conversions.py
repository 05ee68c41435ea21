"""Between messages and the signals of one robot. Stamps are integer nanoseconds."""

import math
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, JointState

from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.signals import Array, Drive, GainAdjustment, RobotState, Sensors

ALL_FIELDS = ("position", "velocity", "effort")
_ABSURD = 1e5  # in any SI unit; arithmetic on less cannot overflow
_ABSURD_SPIN, _ABSURD_FORCE = 70.0, 2000.0  # rad/s and m/s^2: beyond the range of any IMU
_AXES = ["vx", "vy", "yaw_rate"]


class BadMessage(BipedAdaptError):
    """A message that must not be used."""


def stamp_of(message: Any) -> int:
    stamp = message.header.stamp
    return stamp.sec * 1_000_000_000 + stamp.nanosec


def stamped(message: Any, stamp: int) -> Any:
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 1_000_000_000)
    return message


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def _set_xyz(vector: Any, values: Array) -> None:
    vector.x, vector.y, vector.z = values.tolist()


def wxyz(quaternion: Any) -> tuple[float, float, float, float]:
    return quaternion.w, quaternion.x, quaternion.y, quaternion.z


def _set_wxyz(quaternion: Any, values: Array) -> None:
    quaternion.w, quaternion.x, quaternion.y, quaternion.z = values.tolist()


class JointCodec:
    """Reads and writes one topic's JointState messages, matching the entries by name."""

    def __init__(self, topic: str, names: Sequence[str]) -> None:
        self._topic, self._names = topic, list(names)
        self._seen: list[str] | None = None
        self._order = np.arange(len(names))
        self._message = JointState(name=self._names)

    def read(self, message: JointState, fields: Sequence[str] = ALL_FIELDS) -> Array:
        """The fields as rows in this codec's order. Other joints in the message are ignored."""
        names = message.name
        if names != self._seen:
            for name in self._names:
                if names.count(name) != 1:
                    raise BadMessage(f"{self._topic} {'repeats' if name in names else 'lacks'} joint '{name}'")
            self._order, self._seen = np.array([names.index(name) for name in self._names]), list(names)
        rows = [getattr(message, field) for field in fields]
        for field, row in zip(fields, rows, strict=True):
            if len(row) != len(names):
                raise BadMessage(f"{self._topic} has {len(names)} names but {len(row)} values of {field}")
        values = np.frombuffer(b"".join(rows)).reshape(len(rows), -1).take(self._order, axis=1)
        if not np.abs(values).max() < _ABSURD:
            raise BadMessage(f"{self._topic} holds a non-finite or absurd value")
        return values

    def salvage(self, message: JointState, fields: Sequence[str]) -> Array:
        """What there is of a message that `read` refuses, with NaN for the rest."""
        names, values = message.name, np.full((len(fields), len(self._names)), np.nan)
        for row, given in zip(values, (getattr(message, field) for field in fields), strict=True):
            if len(given) == len(names):
                row[:] = [given[names.index(name)] if names.count(name) == 1 else np.nan for name in self._names]
        return values

    def write(self, stamp: int, *rows: Array) -> JointState:
        """Fill position, velocity and effort in turn. The message is reused: publish it at once."""
        for field, row in zip(ALL_FIELDS, rows, strict=False):
            setattr(self._message, field, array("d", row.astype(float, copy=False).tobytes()))
        return stamped(self._message, stamp)


def imu_row(message: Imu) -> tuple[float, ...]:
    """Orientation, angular velocity and specific force, unchecked."""
    return (*wxyz(message.orientation), *_xyz(message.angular_velocity), *_xyz(message.linear_acceleration))


def read_imu(message: Imu) -> tuple[float, ...]:
    values = imu_row(message)
    if not (math.hypot(*values[:7]) < _ABSURD_SPIN and math.hypot(*values[7:]) < _ABSURD_FORCE):
        raise BadMessage("imu holds a non-finite or absurd value")
    if abs(math.hypot(*values[:4]) - 1) > 0.05:
        raise BadMessage("imu's orientation is not a unit quaternion")
    return values


def write_imu(message: Imu, stamp: int, sensors: Sensors) -> Imu:
    _set_wxyz(message.orientation, sensors.orientation[0, -1])
    _set_xyz(message.angular_velocity, sensors.gyro[0, -1])
    _set_xyz(message.linear_acceleration, sensors.specific_force[0, -1])
    return stamped(message, stamp)


def write_odometry(
    stamp: int, base_link: str, position_w: Array, orientation: Array, linear_b: Array, angular_b: Array
) -> Odometry:
    message = stamped(Odometry(child_frame_id=base_link), stamp)
    message.header.frame_id = "odom"
    _set_xyz(message.pose.pose.position, position_w)
    _set_wxyz(message.pose.pose.orientation, orientation)
    _set_xyz(message.twist.twist.linear, linear_b)
    _set_xyz(message.twist.twist.angular, angular_b)
    return message


def read_odometry(message: Odometry, topic: str = "odom") -> tuple[Array, Array, Array, Array]:
    """Position, orientation, linear and angular velocity, each with a batch axis."""
    pose, twist = message.pose.pose, message.twist.twist
    row = np.array([[*_xyz(pose.position), *wxyz(pose.orientation), *_xyz(twist.linear), *_xyz(twist.angular)]])
    if not np.abs(row).max() < _ABSURD**2:  # a map's coordinates can be large
        raise BadMessage(f"{topic} holds a non-finite or absurd value")
    if abs(math.hypot(*row[0, 3:7]) - 1) > 0.05:
        raise BadMessage(f"{topic}'s orientation is not a unit quaternion")
    return row[:, :3], row[:, 3:7], row[:, 7:10], row[:, 10:]


def read_state(odom: Odometry, joints: Array, foot_load: Array) -> RobotState:
    position_w, orientation, linear_b, angular_b = read_odometry(odom)
    return RobotState(joints[:1], joints[1:2], joints[2:], orientation, angular_b, linear_b, position_w, foot_load)


def read_twist(twist: Twist) -> Array:
    return np.array([[twist.linear.x, twist.linear.y, twist.angular.z]])


def write_twist(command: Array) -> Twist:
    twist = Twist()
    twist.linear.x, twist.linear.y, twist.angular.z = command.astype(float).tolist()
    return twist


def write_twist_stamped(stamp: int, frame: str, command: Array) -> TwistStamped:
    message = stamped(TwistStamped(twist=write_twist(command)), stamp)
    message.header.frame_id = frame
    return message


class DriveCodec(JointCodec):
    """`position` is the wanted velocity, `velocity` what the policy was given, `effort` the gait phase."""

    def __init__(self, topic: str) -> None:
        super().__init__(topic, _AXES)

    def read_drive(self, message: JointState) -> Drive:
        rows = self.read(message)
        return Drive(rows[:1], rows[1:2], rows[2, :1])

    def write_drive(self, stamp: int, drive: Drive) -> JointState:
        return self.write(stamp, drive.wanted[0], drive.command[0], drive.phase.repeat(3))


class AdjustmentCodec(JointCodec):
    """`position` is the factor on kp, `velocity` the factor on kd, `effort` the target offset in radians."""

    def read_adjustment(self, message: JointState) -> GainAdjustment:
        rows = self.read(message)
        if rows[:2].min() < 0.6 or rows[:2].max() > 1.7 or np.abs(rows[2]).max() > 0.2:
            raise BadMessage("gain_adjustment is beyond what behavior_encoder can ask for")
        return GainAdjustment(np.log(rows[:1]), np.log(rows[1:2]), rows[2:])

    def write_adjustment(self, stamp: int, change: GainAdjustment) -> JointState:
        return self.write(stamp, np.exp(change.log_kp[0]), np.exp(change.log_kd[0]), change.offset[0])
