"""The last seconds of everything, kept in memory for when a fault comes."""

from collections import deque
from collections.abc import Collection

from biped_adapt.recording.format import Message

BEFORE_S = 10.0
AFTER_S = 1.0
_KEPT_NS = round((BEFORE_S + AFTER_S + 1.0) * 1e9)
_LONGEST_NS = 10 * _KEPT_NS


class BlackBox:
    """Seconds count on the sensors' clock and on the wall's, so that a slow simulation is kept whole too."""

    def __init__(self, latched: Collection[str]) -> None:
        self._latched = latched
        self._batches: deque[tuple[int, int, list[Message]]] = deque()
        self._standing: dict[str, Message] = {}

    def add(self, now: int, stamp: int, messages: list[Message]) -> None:
        """`stamp` is that of the newest sensor sample."""
        self._batches.append((now, stamp, messages))
        while True:
            waited = abs(now - self._batches[0][0])
            passed = abs(stamp - self._batches[0][1])
            if min(waited, passed) < _KEPT_NS and waited < _LONGEST_NS:
                return
            self._standing |= {each.topic: each for each in self._batches.popleft()[2] if each.topic in self._latched}

    def messages(self) -> list[Message]:
        """They begin with what the latched topics said at the time."""
        kept = [message for _, _, batch in self._batches for message in batch]
        start = kept[0].arrived if kept else 0
        return [message._replace(arrived=start or message.arrived) for message in self._standing.values()] + kept
