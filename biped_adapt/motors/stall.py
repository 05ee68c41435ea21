"""For how long an input has been missing. Times are sensor stamps in seconds."""

_RECOVERY_RATE = 0.1  # seconds of stalling that each second of good running makes up for
_CAUGHT_UP_SHARE = 0.25  # of the tolerated delay. A stall ends only below it, so that one stall is not counted twice


class StallTimer:
    """Adds up an input's stalls, so that many short ones count as one long silence does."""

    def __init__(self) -> None:
        self._total_s = 0.0
        self._is_stalled = False

    def step(self, overdue_s: float, elapsed_s: float, tolerated_s: float) -> float:
        """Returns for how long the input has stalled lately, or zero while it is at most `tolerated_s` overdue."""
        if overdue_s > tolerated_s:
            added_s = elapsed_s if self._is_stalled else overdue_s  # a new stall counts from its beginning
            self._total_s = max(self._total_s + added_s, overdue_s)
            self._is_stalled = True
            return self._total_s

        self._total_s = max(self._total_s - _RECOVERY_RATE * elapsed_s, 0.0)
        self._is_stalled = self._is_stalled and overdue_s > _CAUGHT_UP_SHARE * tolerated_s
        return 0.0
