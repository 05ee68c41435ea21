"""What a recording holds."""

import struct
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

RECORDING_VERSION = 3
ABOUT = "biped_adapt"  # the name of the MCAP metadata record with the version, the robot and the namespace

# MCAP's records: an opcode, the length of the content, and the content, which is all zeros here.
_DATA_END = struct.pack("<BQI", 0x0F, 4, 0)
_FOOTER_WITHOUT_INDEX = struct.pack("<BQQQI", 0x02, 20, 0, 0, 0)
_MAGIC = b"\x89MCAP0\r\n"
UNFINISHED = _DATA_END + _FOOTER_WITHOUT_INDEX + _MAGIC
"""How a file ends until its recording has ended in order. It makes the file valid MCAP in the meantime."""

# A message in CDR starts with 4 bytes on its encoding. If it has a header, the stamp's seconds and nanoseconds follow.
STAMP_END = 12


class Message(NamedTuple):
    """A message as it was on the wire, in CDR. Times are wall-clock nanoseconds."""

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
    """In nanoseconds, without decoding the rest of the message. 0 if that is cut short or damaged."""
    try:
        stamp: Any = typestore().deserialize_cdr(data[:STAMP_END], "builtin_interfaces/msg/Time")
    except (SerdeError, AssertionError, IndexError, struct.error):
        return 0
    return int(stamp.sec * 10**9 + stamp.nanosec)
