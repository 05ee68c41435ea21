"""Numbers from decoded messages."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.payloads import Payload
from biped_adapt.robot.signals import NO_ORIENTATION

T = TypeVar("T")


def xyz(vector: Any) -> list[float]:
    return [vector.x, vector.y, vector.z]


def wxyz(quaternion: Any) -> list[float]:
    return [quaternion.w, *xyz(quaternion)]


def planar(twist: Any) -> list[float]:
    """Of a Twist or a TwistStamped."""
    twist = getattr(twist, "twist", twist)
    return [twist.linear.x, twist.linear.y, twist.angular.z]


def imu_row(imu: Any) -> list[float] | None:
    """Orientation, which is zeros if there is none, angular velocity and force. None if one is absurd."""
    oriented = imu.orientation_covariance[0] != NO_ORIENTATION
    row = [
        *(wxyz(imu.orientation) if oriented else [0.0] * 4),
        *xyz(imu.angular_velocity),
        *xyz(imu.linear_acceleration),
    ]
    return row if math.hypot(*row) < 2000 and abs(math.hypot(*row[:4]) - oriented) < 0.05 else None


def joint_rows(message: Any, names: Sequence[str]) -> Array | None:
    """Position, velocity and effort of a JointState in the order of `names`, or None if one is absent or absurd.

    An empty effort reads as zeros.
    """
    fields = message.position, message.velocity, message.effort if len(message.effort) else [0.0] * len(message.name)
    if any(len(field) != len(message.name) for field in fields):
        return None
    rows = np.array(fields, float)
    if message.name != names:
        if any(message.name.count(name) != 1 for name in names):
            return None
        rows = rows[:, [message.name.index(name) for name in names]]
    return rows if np.abs(rows).max(initial=0) < 1e5 else None


def unpacked(message: Any, payload: Payload[T]) -> T | None:
    """None unless it is whole. A message with an effort is as recordings of version 1 have it."""
    numbers = np.array(message.position, float) if message.name == payload.names[: len(message.name)] else np.empty(0)
    if payload.former and len(message.effort) and (rows := joint_rows(message, payload.former.names)) is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            numbers = payload.former.flatten(rows)
    if len(numbers) + len(payload.usual_ending) == len(payload.names):
        numbers = np.concatenate([numbers, payload.usual_ending])
    is_whole = len(numbers) == len(payload.names) and np.abs(numbers).max() < 1e10
    return payload.unpack(numbers, message.header.frame_id) if is_whole else None


def topics_of(topic: str, payload: Payload[Any]) -> list[str]:
    """With the name that it had in version 1."""
    return [topic, payload.former.topic] if payload.former and payload.former.topic else [topic]
