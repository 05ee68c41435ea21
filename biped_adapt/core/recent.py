"""Buffers the messages of an adapter, which may be late, dead or wrong. Stamps are in nanoseconds."""

from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from biped_adapt.core.errors import BadMessage

T = TypeVar("T")
_KEPT_OUTPUTS = 8
_IGNORED_AFTER_A_BAD_ONE = 50  # valid outputs: a second's worth at 50 Hz


class RecentOutputs(Generic[T]):
    """An adapter's last outputs. A step uses one from an earlier stamp, however the messages raced."""

    def __init__(self) -> None:
        self._entries: deque[tuple[int, T]] = deque(maxlen=_KEPT_OUTPUTS)
        self._still_to_ignore = 0

    def put(self, stamp: int, read: Callable[[], T]) -> None:
        """Keeps what `read` returns. If that raises `BadMessage`, so does this, and the next outputs are ignored."""
        try:
            value = read()
        except BadMessage:
            self._still_to_ignore = _IGNORED_AFTER_A_BAD_ONE
            self._entries.clear()
            raise
        if self._still_to_ignore:
            self._still_to_ignore -= 1
        else:
            self._entries.append((stamp, value))

    def before(self, stamp: int, max_age_s: float) -> T | None:
        """The newest output that is older than `stamp`, by at most `max_age_s`."""
        for output_stamp, value in reversed(self._entries):
            if 0 < stamp - output_stamp <= max_age_s * 1e9:
                return value
        return None
