"""The last seconds of everything, kept in memory for when a fault comes."""

from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from biped_adapt.recording.format import Message

# How much is saved before and after a fault.
BEFORE_S = 10.0
AFTER_S = 1.0
_KEPT_NS = round((BEFORE_S + AFTER_S + 1.0) * 1e9)  # with a second to spare
_LONGEST_NS = 10 * _KEPT_NS  # of wall time. It bounds the memory while the sensors' clock stands still


class _Batch(NamedTuple):
    wall_ns: int
    stamp_ns: int
    messages: list[Message]


class BlackBox:
    """Drops a batch once it is old by the sensors' clock and the wall's, so a slow simulation is kept whole too."""

    def __init__(self, latched: Collection[str]) -> None:
        """A message on a `latched` topic holds until the next one, so the last of each is never dropped."""
        self._latched_topics = latched
        self._batches: deque[_Batch] = deque()
        self._last_latched: dict[str, Message] = {}  # by topic, from the batches that were dropped

    def add(self, now: int, stamp: int, messages: list[Message]) -> None:
        """`now` is the wall clock, and `stamp` that of the newest sensor sample. Both are in nanoseconds."""
        self._batches.append(_Batch(now, stamp, messages))
        while self._has_expired(self._batches[0], now, stamp):
            for message in self._batches.popleft().messages:
                if message.topic in self._latched_topics:
                    self._last_latched[message.topic] = message

    def messages(self) -> list[Message]:
        """All that is kept. It begins with what the latched topics said at that time."""
        recent = [message for batch in self._batches for message in batch.messages]
        start_ns = recent[0].arrived if recent else 0
        latched = [message._replace(arrived=start_ns or message.arrived) for message in self._last_latched.values()]
        return latched + recent

    @staticmethod
    def _has_expired(batch: _Batch, now: int, stamp: int) -> bool:
        # Either clock may be set back.
        wall_age_ns = abs(now - batch.wall_ns)
        sensor_age_ns = abs(stamp - batch.stamp_ns)
        return min(wall_age_ns, sensor_age_ns) >= _KEPT_NS or wall_age_ns >= _LONGEST_NS
