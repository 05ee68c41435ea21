"""Reads and writes numbers in place in little-endian CDR, the encoding of DDS messages.

ROS and Unitree's robots both use it. A message is a header of 4 bytes, and then its fields in order:

    number      aligned to its own size, counted from the end of the header. The padding may hold anything
    sequence    a uint32 count, and then the items
    string      a sequence of bytes, of which the last is zero
    ROS stamp   int32 seconds, and uint32 nanoseconds. Here it is one integer of nanoseconds

A library builds a Python object for each message, which is too slow at the sensors' rate. To read one message and write
its answer, rclpy takes 4 times the CPU time of this module for a JointState, and cyclonedds 160 times for a Unitree's.
For all that is not sent at such a rate, use the libraries.

A double's `index` is its position in a message, counted in doubles from the end of the header.
"""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage

LITTLE_ENDIAN = b"\x00\x01"  # how the header starts
MISSING = -1  # the index of a double that a message lacks
DOUBLE_BYTES = 8
_HEADER_BYTES = 4
_NS_PER_S = 1_000_000_000
_COUNT = struct.Struct("<I")
_STAMP = struct.Struct("<iI")
_STAMP_AND_COUNT = struct.Struct("<iII")
AFTER_STAMP = _HEADER_BYTES + _STAMP.size  # bytes from the start of a message that begins with a stamp
_CUT_SHORT = "a message is cut short"


def _aligned(offset: int, size: int) -> int:
    """The first offset from this one on at which a number of `size` bytes may start."""
    return offset + (_HEADER_BYTES - offset) % size


def offset_of(index: int) -> int:
    """In bytes, of the double with this index."""
    return _HEADER_BYTES + DOUBLE_BYTES * index


def read_stamp(data: bytes) -> int:
    """Of a message that begins with one."""
    sec, nanosec = _STAMP.unpack_from(data, _HEADER_BYTES)
    return sec * _NS_PER_S + nanosec


def doubles_reader(indices: Sequence[int]) -> Callable[[bytes], tuple[float, ...]]:
    """A function that returns a message's doubles at these indices, and NaN for each that is `MISSING`.

    It does without NumPy, whose calls would cost more than the rest of a sample's work.
    """
    ascending = sorted(set(indices) - {MISSING})
    layout = f"<{_HEADER_BYTES}x"
    for previous, index in pairwise([-1, *ascending]):
        skipped_bytes = DOUBLE_BYTES * (index - previous - 1)
        layout += f"{skipped_bytes}xd"
    unpack = struct.Struct(layout).unpack_from
    if ascending == list(indices):
        return unpack

    order = [len(ascending) if index == MISSING else ascending.index(index) for index in indices]

    def unpack_and_reorder(data: bytes) -> tuple[float, ...]:
        values = (*unpack(data), math.nan)
        return tuple(map(values.__getitem__, order))

    return unpack_and_reorder


def read_stamped_rows(data: bytes, offset: int, count: int, width: int) -> tuple[set[str], Array]:
    """From `offset` on, `count` items that are each a ROS header and `width` doubles.

    Returns the headers' frame ids, and (count, 1 + width) rows of the stamp in seconds and the doubles.
    """
    doubles = struct.Struct(f"<{width}d")
    frames = set()
    rows = []
    try:
        for _ in range(count):
            sec, nanosec, frame_bytes = _STAMP_AND_COUNT.unpack_from(data, offset)
            offset += _STAMP_AND_COUNT.size + frame_bytes
            frames.add(data[offset - frame_bytes : offset - 1])
            offset = _aligned(offset, DOUBLE_BYTES)
            rows.append((sec + 1e-9 * nanosec, *doubles.unpack_from(data, offset)))
            offset += doubles.size
    except struct.error:
        raise BadMessage("is cut short") from None
    return {frame.decode(errors="replace") for frame in frames}, np.reshape(rows, (-1, 1 + width))


class Layout:
    """Parses the fields after one message's stamp, and then recognizes messages that differ only in their doubles.

    Call `count`, `text` and `doubles` in the order of the fields. The bytes of the counts and strings are remembered as
    one long integer with a mask, so that `fits` is a single comparison.
    """

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.offset = AFTER_STAMP
        """In bytes, of the end of what has been parsed."""
        self._mask = 0
        self._masked_bytes = 0

    def count(self) -> int:
        """The length of the next sequence."""
        return _COUNT.unpack(self._remember(_COUNT.size, alignment=_COUNT.size))[0]

    def text(self) -> str:
        return self._remember(self.count(), alignment=1)[:-1].decode(errors="replace")

    def doubles(self, count: int) -> range:
        """The indices of the next `count` doubles."""
        alignment = DOUBLE_BYTES if count else 1  # an empty sequence has no padding
        start = self._advance(DOUBLE_BYTES * count, alignment)
        first = (start - _HEADER_BYTES) // DOUBLE_BYTES
        return range(first, first + count)

    def fits(self, data: bytes) -> bool:
        """Whether that message has the same counts and strings, and so its doubles at the same indices."""
        return len(data) >= self.offset and (int.from_bytes(data, "little") & self._mask) == self._masked_bytes

    def _advance(self, size: int, alignment: int) -> int:
        """Move past a field of `size` bytes, and return where it starts."""
        start = _aligned(self.offset, alignment)
        self.offset = start + size
        if self.offset > len(self._data):
            raise BadMessage(_CUT_SHORT)
        return start

    def _remember(self, size: int, alignment: int) -> bytes:
        """Return the next field's bytes, and have `fits` compare them."""
        start = self._advance(size, alignment)
        field = self._data[start : self.offset]
        first_bit = 8 * start
        self._mask |= int.from_bytes(b"\xff" * size, "little") << first_bit
        self._masked_bytes |= int.from_bytes(field, "little") << first_bit
        return field


class Template:
    """A serialized message whose stamp and doubles are overwritten for each publication."""

    def __init__(self, data: bytes) -> None:
        self._buffer = bytearray(data)
        self.doubles = np.frombuffer(self._buffer, "<f8", (len(data) - _HEADER_BYTES) // DOUBLE_BYTES, _HEADER_BYTES)
        """A view of the whole message, by index. Write only where it has doubles."""

    def stamped(self, stamp: int) -> bytes:
        _STAMP.pack_into(self._buffer, _HEADER_BYTES, *divmod(stamp, _NS_PER_S))
        return bytes(self._buffer)


def _number_offsets(kind: np.dtype[Any], offset: int = 0) -> Iterator[range]:
    """The bytes that each number of a C struct takes, in order, through its arrays and nested structs."""
    if kind.subdtype:
        for index in range(kind.shape[0]):
            yield from _number_offsets(kind.base, offset + index * kind.base.itemsize)
    elif kind.fields:
        for member, member_offset, *_ in kind.fields.values():
            yield from _number_offsets(member, offset + member_offset)
    else:
        yield range(offset, offset + kind.itemsize)


class StructCodec:
    """Between a message of fixed size and the bytes of a C struct with the same fields.

    They differ only in padding: C also aligns each nested struct. So a conversion is one copy by a table of offsets.
    """

    def __init__(self, kind: np.dtype[Any]) -> None:
        in_struct: list[int] = []
        in_message: list[int] = []
        end = _HEADER_BYTES
        for number in _number_offsets(kind):
            start = _aligned(end, len(number))
            end = start + len(number)
            in_struct += number
            in_message += range(start, end)

        self._in_struct = np.array(in_struct)
        self._in_message = np.array(in_message)
        self._message = np.zeros(end, np.uint8)
        self._message[: len(LITTLE_ENDIAN)] = list(LITTLE_ENDIAN)

    def read_into(self, struct_bytes: Array, data: bytes) -> None:
        if len(data) < len(self._message):
            raise BadMessage(_CUT_SHORT)
        struct_bytes[self._in_struct] = np.frombuffer(data, np.uint8)[self._in_message]

    def write(self, struct_bytes: Array) -> bytes:
        self._message[self._in_message] = struct_bytes[self._in_struct]
        return self._message.tobytes()
