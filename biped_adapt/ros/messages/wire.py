"""Between rclpy's message objects and the serialized messages that `drivers.cdr` reads. Stamps are in nanoseconds."""

from typing import Any

from builtin_interfaces.msg import Time
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Header

from biped_adapt.drivers.cdr import LITTLE_ENDIAN, read_stamp

_NS_PER_S = 1_000_000_000


def little_endian(data: bytes, message_type: type) -> bytes:
    """A received message in the one encoding that the codecs read."""
    if data.startswith(LITTLE_ENDIAN):
        return data
    return serialize_message(deserialize_message(data, message_type))


def as_bytes(message: Any) -> bytes:
    return message if isinstance(message, bytes) else serialize_message(message)


def stamp_of(message: Any) -> int:
    """Of a Header or a message with one, serialized or not."""
    if isinstance(message, bytes):
        return read_stamp(message)
    header = message if isinstance(message, Header) else message.header
    return header.stamp.sec * _NS_PER_S + header.stamp.nanosec


def time_of(stamp: int) -> Time:
    sec, nanosec = divmod(stamp, _NS_PER_S)
    return Time(sec=sec, nanosec=nanosec)


def header_of(stamp: int, frame: str = "") -> Header:
    return Header(stamp=time_of(stamp), frame_id=frame)
