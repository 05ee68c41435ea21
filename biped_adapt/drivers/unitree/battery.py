"""What is known of the battery's charge. Times are the host's, in seconds."""

import math

_SILENT_S = 5.0  # a robot reports it several times a second


class Battery:
    def __init__(self) -> None:
        self.percent: int | None = None
        """The last charge that was reported. It is kept through a silence, so that a low one stays a reason to halt."""
        self._heard_at = -math.inf

    def hear(self, percent: int, now: float) -> None:
        """The vendor's range is 1 to 100. Zero is a field that nobody filled in."""
        if 1 <= percent <= 100:
            self.percent = percent
            self._heard_at = now

    def is_silent(self, now: float, listening_since: float) -> bool:
        return now - max(self._heard_at, listening_since) > _SILENT_S
