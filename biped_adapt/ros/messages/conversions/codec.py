"""What all codecs share: a message is parsed only if its layout differs from the last one's."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from biped_adapt.drivers.cdr import Layout
from biped_adapt.ros.messages.wire import as_bytes

LARGEST_VALUE = 1e5  # in any SI unit; arithmetic on less cannot overflow
LARGEST_COORDINATE = LARGEST_VALUE**2  # for a message with a position in a map, which can be far from its origin


class Codec(ABC):
    _layout: Layout
    _read_doubles: Callable[[bytes], tuple[float, ...]]

    @abstractmethod
    def _parse_layout(self, data: bytes) -> None:
        """Set `_layout` and `_read_doubles` for messages like this one."""

    def row(self, message: Any) -> tuple[float, ...]:
        """The numbers that this codec wants of the message, unchecked."""
        data = as_bytes(message)
        if not self._layout.fits(data):
            self._parse_layout(data)
        return self._read_doubles(data)
