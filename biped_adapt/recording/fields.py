"""Numbers from decoded messages."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.older_formats import has_former_layout, with_ending
from biped_adapt.robot.payloads import Payload
from biped_adapt.robot.signals import NO_ORIENTATION

T = TypeVar("T")

# A message with a larger number is corrupt, whatever its unit. Each comparison with these also fails for NaN.
_LARGEST_IMU_NORM = 2000
_LARGEST_JOINT_VALUE = 1e5
_LARGEST_PAYLOAD_VALUE = 1e10
QUATERNION_NORM_TOLERANCE = 0.05


def xyz(vector: Any) -> list[float]:
    return [vector.x, vector.y, vector.z]


def wxyz(quaternion: Any) -> list[float]:
    return [quaternion.w, *xyz(quaternion)]


def planar(twist: Any) -> list[float]:
    """(vx, vy, yaw rate) of a Twist or a TwistStamped."""
    twist = getattr(twist, "twist", twist)
    return [twist.linear.x, twist.linear.y, twist.angular.z]


def imu_row(imu: Any) -> list[float] | None:
    """The orientation (w, x, y, z), the angular velocity and the specific force, or None if one is implausible.

    An IMU that gives no orientation has zeros for it.
    """
    if imu.orientation_covariance[0] == NO_ORIENTATION:
        orientation = [0.0] * 4
    else:
        orientation = wxyz(imu.orientation)
        if not abs(math.hypot(*orientation) - 1) < QUATERNION_NORM_TOLERANCE:
            return None
    row = [*orientation, *xyz(imu.angular_velocity), *xyz(imu.linear_acceleration)]
    return row if math.hypot(*row) < _LARGEST_IMU_NORM else None


def joint_rows(message: Any, names: Sequence[str]) -> Array | None:
    """(3, J) a JointState's position, velocity and effort in the order of `names`. An empty effort reads as zeros.

    None if a joint is missing or named twice, or if a value is implausible.
    """
    count = len(message.name)
    effort = message.effort if len(message.effort) else [0.0] * count
    fields = message.position, message.velocity, effort
    if any(len(field) != count for field in fields):
        return None

    rows = np.array(fields, float)
    if message.name != names:
        if any(message.name.count(name) != 1 for name in names):
            return None
        rows = rows[:, [message.name.index(name) for name in names]]
    return rows if np.abs(rows).max(initial=0) < _LARGEST_JOINT_VALUE else None


def unpacked(message: Any, payload: Payload[T]) -> T | None:
    """The value that a JointState carries between two nodes, or None unless it is whole."""
    has_right_names = message.name == payload.names[: len(message.name)]
    numbers = np.array(message.position, float) if has_right_names else np.empty(0)

    if payload.former and has_former_layout(message):
        rows = joint_rows(message, payload.former.names)
        if rows is not None:
            numbers = payload.former.flatten(rows)
    numbers = with_ending(numbers, len(payload.names), payload.usual_ending)

    is_whole = len(numbers) == len(payload.names) and np.abs(numbers).max() < _LARGEST_PAYLOAD_VALUE
    return payload.unpack(numbers, message.header.frame_id) if is_whole else None
