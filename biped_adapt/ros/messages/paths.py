"""Between the messages of a path and its rows of (time, x, y, z, qw, qx, qy, qz)."""

import struct

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseStamped, Quaternion
from nav_msgs.msg import Path

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.ros.messages.wire import Layout

MAX_POSES = 5000  # reading more could make the policy miss a step
_POSE_HEADER = struct.Struct("<iII")
_POSE = struct.Struct("<7d")


def frame_of(data: bytes) -> str:
    return Layout(data).text()


def read_path(data: bytes) -> tuple[set[str], Array]:
    """The frames that a serialized Path names, and its rows of (time, x, y, z, qw, qx, qy, qz)."""
    layout = Layout(data)
    frame = layout.text()
    count = layout.count()
    if count > MAX_POSES:
        raise BadMessage(f"has {count} poses; the most is {MAX_POSES}")
    at = layout.offset
    frames = set()
    rows = []
    try:
        for _ in range(count):
            sec, nanosec, length = _POSE_HEADER.unpack_from(data, at)
            at += _POSE_HEADER.size + length
            frames.add(data[at - length : at - 1])
            at += (4 - at) % 8
            rows.append((sec + 1e-9 * nanosec, *_POSE.unpack_from(data, at)))
            at += _POSE.size
    except struct.error:
        raise BadMessage("is cut short") from None
    named = {frame, *(name.decode(errors="replace") for name in frames)} - {""}
    return named or {""}, np.reshape(rows, (-1, 8))[:, [0, 1, 2, 3, 7, 4, 5, 6]]


def write_path(rows: Array, frame: str = "odom") -> Path:
    """Rows of (time, x, y, z) leave the orientation out."""
    path = Path()
    path.header.frame_id = frame
    for time, x, y, z, *orientation in rows.astype(float).tolist():
        pose = PoseStamped()
        sec, nanosec = divmod(round(time * 1e9), 10**9)
        pose.header.stamp = Time(sec=sec, nanosec=nanosec)
        pose.pose.position = Point(x=x, y=y, z=z)
        if orientation:
            pose.pose.orientation = Quaternion(**dict(zip("wxyz", orientation, strict=True)))
        path.poses.append(pose)
    return path
