"""A payload travels in a JointState, the one standard message with a stamp and named numbers."""

from typing import Any, Generic, TypeVar

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.drivers.cdr import AFTER_STAMP, DOUBLE_BYTES, offset_of
from biped_adapt.robot.payloads import Payload
from biped_adapt.ros.messages.conversions.codec import LARGEST_COORDINATE
from biped_adapt.ros.messages.conversions.joints import JointCodec
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import as_bytes

T = TypeVar("T")


class PayloadCodec(JointCodec, Generic[T]):
    """The payload's numbers are the message's `position`, and its one piece of text is the frame_id."""

    largest_value = LARGEST_COORDINATE

    def __init__(self, topic: Topic, payload: Payload[T]) -> None:
        self._payload = payload
        super().__init__(topic.name, payload.names, ["position"])
        # What came between the stamp and the numbers, in the last message that had the numbers in this codec's order.
        self._prefix = b""
        self._text_in_prefix = ""

    def pack(self, stamp: int, value: T) -> bytes:
        text = self._payload.text(value)
        if text != self._written_frame:
            self._make_template(frame=text)
        return self.write(stamp, self._payload.pack(value))

    def unpack(self, message: Any) -> T:
        data = as_bytes(message)
        numbers = self._read_after_known_prefix(data)
        if numbers is not None:
            return self._payload.unpack(numbers, self._text_in_prefix)

        numbers = np.array(self.read_flat(data))
        indices = self._indices[0]
        if (np.diff(indices) == 1).all():
            self._prefix = data[AFTER_STAMP : offset_of(indices[0])]
            self._text_in_prefix = self._read_frame
        return self._payload.unpack(numbers, self._read_frame)

    def _read_after_known_prefix(self, data: bytes) -> Array | None:
        """The quick way, in one piece. None if the message starts otherwise than the last, or is not sound."""
        if not self._prefix or not data.startswith(self._prefix, AFTER_STAMP):
            return None
        start = AFTER_STAMP + len(self._prefix)
        count = len(self._names)
        if len(data) < start + DOUBLE_BYTES * count:
            return None
        numbers = np.frombuffer(data, "<f8", count, start).copy()
        return numbers if np.abs(numbers).max() < self.largest_value else None
