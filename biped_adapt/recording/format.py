"""What a recording holds."""

import struct
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

RECORDING_VERSION = 2
ABOUT = "biped_adapt"  # the name of the MCAP metadata record with the version, the robot and the namespace
UNFINISHED = struct.pack("<BQI", 0x0F, 4, 0) + struct.pack("<BQQQI", 0x02, 20, 0, 0, 0) + b"\x89MCAP0\r\n"
"""How a file ends until its recording has ended in order: a DataEnd record, a Footer with no index, and the magic."""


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


def is_unfinished(mcap: Path) -> bool:
    """Whether the recorder stopped writing this file before the end of its run, or still writes it."""
    with mcap.open("rb") as stream:
        stream.seek(max(mcap.stat().st_size - len(UNFINISHED), 0))
        return stream.read() == UNFINISHED


def header_stamp(data: bytes) -> int:
    """In nanoseconds, without decoding the rest."""
    sec, nanosec = struct.unpack_from("<iI" if data[1] else ">iI", data, 4) if len(data) >= 12 else (0, 0)
    return sec * 10**9 + nanosec
