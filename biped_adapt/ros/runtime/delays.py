"""The recent delays between a message and its answer, for a node's diagnostics."""

import statistics
from collections import deque

_KEPT = 500  # a second of samples


class Delays:
    def __init__(self) -> None:
        self._seconds: deque[float] = deque(maxlen=_KEPT)

    def add(self, seconds: float) -> None:
        self._seconds.append(seconds)

    def median_ms(self) -> float | None:
        if not self._seconds:
            return None
        return round(1e3 * statistics.median(self._seconds.copy()), 3)
