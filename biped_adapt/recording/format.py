"""What a recording holds."""

import struct
from functools import cache
from typing import NamedTuple

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

RECORDING_VERSION = 2
ABOUT = "biped_adapt"  # the name of the MCAP metadata record with the version, the robot and the namespace


class Message(NamedTuple):
    """Times are wall-clock nanoseconds."""

    arrived: int
    sent: int
    topic: str
    data: bytes


class Channel(NamedTuple):
    topic: str  # with its namespace
    type: str  # as sensor_msgs/msg/Imu
    latched: bool = False


@cache
def typestore() -> Typestore:
    """The types that the stack uses are the same on the wire from Humble to Kilted."""
    return get_typestore(Stores.ROS2_JAZZY)


def header_stamp(data: bytes) -> int:
    """In nanoseconds, without decoding the rest."""
    sec, nanosec = struct.unpack_from("<iI" if data[1] else ">iI", data, 4) if len(data) >= 12 else (0, 0)
    return sec * 10**9 + nanosec
