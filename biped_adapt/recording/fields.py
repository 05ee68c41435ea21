"""Numbers from decoded messages."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from biped_adapt.robot.signals import Array

AXES = ("vx", "vy", "yaw_rate")


def xyz(vector: Any) -> list[float]:
    return [vector.x, vector.y, vector.z]


def wxyz(quaternion: Any) -> list[float]:
    return [quaternion.w, *xyz(quaternion)]


def planar(twist: Any) -> list[float]:
    """Of a Twist or a TwistStamped."""
    twist = getattr(twist, "twist", twist)
    return [twist.linear.x, twist.linear.y, twist.angular.z]


def joint_rows(message: Any, names: Sequence[str]) -> Array | None:
    """Position, velocity and effort of a JointState in the order of `names`, or None if one is absent or absurd."""
    fields = message.position, message.velocity, message.effort
    if any(len(field) != len(message.name) for field in fields):
        return None
    rows = np.array(fields, float)
    if message.name != names:
        if any(message.name.count(name) != 1 for name in names):
            return None
        rows = rows[:, [message.name.index(name) for name in names]]
    return rows if np.abs(rows).max(initial=0) < 1e5 else None
