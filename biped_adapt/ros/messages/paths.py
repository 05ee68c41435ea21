"""Between a Path and its (N, 8) rows of (time, x, y, z, qw, qx, qy, qz). Times are in seconds."""

from geometry_msgs.msg import Point, PoseStamped, Quaternion
from nav_msgs.msg import Path

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.drivers.cdr import Layout, read_stamped_rows
from biped_adapt.ros.messages.wire import time_of

MAX_POSES = 5000  # reading more could make the policy miss a step
_POSE_DOUBLES = 7
_QW_FIRST = [0, 1, 2, 3, 7, 4, 5, 6]  # a row's columns, from the message's (time, x, y, z, qx, qy, qz, qw)


def frame_of(data: bytes) -> str:
    """Of a serialized message with a header."""
    return Layout(data).text()


def read_path(data: bytes) -> tuple[set[str], Array]:
    """The frames that a serialized Path names, and its rows. If it names none, the one frame is the empty string.

    The policy's node calls this between two steps. rclpy's deserializer would take 18 times as long.
    """
    layout = Layout(data)
    path_frame = layout.text()
    count = layout.count()
    if count > MAX_POSES:
        raise BadMessage(f"has {count} poses; the most is {MAX_POSES}")

    pose_frames, rows = read_stamped_rows(data, layout.offset, count, _POSE_DOUBLES)
    frames = {path_frame, *pose_frames} - {""}
    return frames or {""}, rows[:, _QW_FIRST]


def write_path(rows: Array, frame: str = "odom") -> Path:
    """Rows of (time, x, y, z) leave the orientation out."""
    path = Path()
    path.header.frame_id = frame
    for time, x, y, z, *orientation in rows.astype(float).tolist():
        pose = PoseStamped()
        pose.header.stamp = time_of(round(time * 1e9))
        pose.pose.position = Point(x=x, y=y, z=z)
        if orientation:
            qw, qx, qy, qz = orientation
            pose.pose.orientation = Quaternion(w=qw, x=qx, y=qy, z=qz)
        path.poses.append(pose)
    return path
