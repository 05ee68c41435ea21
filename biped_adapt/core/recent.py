"""What a stage takes from an adapter, which may be late, dead or wrong. Stamps are in nanoseconds."""

from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from biped_adapt.core.errors import BadMessage

T = TypeVar("T")
_KEPT = 8
_DISTRUST_STEPS = 50


class RecentOutputs(Generic[T]):
    """An adapter's last outputs. A step uses one from an earlier stamp, however the messages raced."""

    def __init__(self) -> None:
        self._entries: deque[tuple[int, T]] = deque(maxlen=_KEPT)
        self._distrust = 0

    def put(self, stamp: int, read: Callable[[], T]) -> None:
        """An adapter that has sent nonsense is ignored until it has made sense for a while."""
        try:
            value = read()
        except BadMessage:
            self._distrust = _DISTRUST_STEPS
            self._entries.clear()
            raise
        if self._distrust:
            self._distrust -= 1
        else:
            self._entries.append((stamp, value))

    def before(self, stamp: int, max_age_s: float) -> T | None:
        return next((value for at, value in reversed(self._entries) if 0 < stamp - at <= max_age_s * 1e9), None)
