"""Reads and writes numbers in place in serialized messages (little-endian CDR). Stamps are integer nanoseconds.

Building rclpy's message objects costs a node more than its own work does, so the streams skip them.
"""

import math
import struct
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message, serialize_message

from biped_adapt.core.errors import BadMessage

_LITTLE_CDR = b"\x00\x01"
_ORIGIN = 4  # alignment counts from the end of the encapsulation header
_STAMP = struct.Struct("<iI")
_COUNT = struct.Struct("<I")
AFTER_STAMP = _ORIGIN + _STAMP.size


def native(data: bytes, kind: type) -> bytes:
    """A received message in the one encoding that this module reads."""
    return data if data.startswith(_LITTLE_CDR) else serialize_message(deserialize_message(data, kind))


def as_bytes(message: Any) -> bytes:
    return message if isinstance(message, bytes) else serialize_message(message)


def stamp_of(message: Any) -> int:
    """Of a message with a header, serialized or not."""
    if isinstance(message, bytes):
        sec, nanosec = _STAMP.unpack_from(message, _ORIGIN)
    else:
        sec = message.header.stamp.sec
        nanosec = message.header.stamp.nanosec
    return sec * 1_000_000_000 + nanosec


def offset_of(place: int) -> int:
    """In bytes, of a place that is counted in doubles."""
    return _ORIGIN + 8 * place


def picker(places: Sequence[int]) -> Callable[[bytes], tuple[float, ...]]:
    """A function that returns the doubles at these places of a message, and NaN for a place of -1.

    It does without NumPy, whose calls would cost more than the rest of a sample's work.
    """
    found = sorted(set(places) - {-1})
    skips = (8 * (place - before - 1) for before, place in pairwise([-1, *found]))
    unpack = struct.Struct(f"<{_ORIGIN}x" + "".join(f"{skip}xd" for skip in skips)).unpack_from
    if found == list(places):
        return unpack
    order = [found.index(place) if place in found else -1 for place in places]
    return lambda data: tuple(map((*unpack(data), math.nan).__getitem__, order))


class Layout:
    """Walks the fields of one message after its stamp, and then recognizes others that differ only in numbers."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = AFTER_STAMP
        self._mask = self._fixed = 0

    @property
    def offset(self) -> int:
        """In bytes, of the end of what has been walked."""
        return self._at

    def count(self) -> int:
        """The length of the next sequence."""
        return _COUNT.unpack(self._take(_COUNT.size, align=4))[0]

    def text(self) -> str:
        return self._take(self.count(), align=1)[:-1].decode(errors="replace")

    def doubles(self, count: int) -> range:
        """The places of the next ones, counted in doubles."""
        start = self._skip(8 * count, align=8 if count else 1)
        return range((start - _ORIGIN) // 8, (self._at - _ORIGIN) // 8)

    def fits(self, data: bytes) -> bool:
        return len(data) >= self._at and int.from_bytes(data, "little") & self._mask == self._fixed

    def _skip(self, size: int, align: int) -> int:
        start = self._at + (_ORIGIN - self._at) % align
        self._at = start + size
        if self._at > len(self._data):
            raise BadMessage("a message is cut short")
        return start

    def _take(self, size: int, align: int) -> bytes:
        start = self._skip(size, align)
        taken = self._data[start : self._at]  # and not the padding, which may hold anything
        self._mask |= (1 << 8 * size) - 1 << 8 * start
        self._fixed |= int.from_bytes(taken, "little") << 8 * start
        return taken


class Template:
    """A serialized message whose stamp and `numbers` are overwritten for each publication."""

    def __init__(self, data: bytes) -> None:
        self._buffer = bytearray(data)
        self.numbers = np.frombuffer(self._buffer, "<f8", (len(data) - _ORIGIN) // 8, _ORIGIN)

    def stamped(self, stamp: int) -> bytes:
        _STAMP.pack_into(self._buffer, _ORIGIN, *divmod(stamp, 1_000_000_000))
        return bytes(self._buffer)
