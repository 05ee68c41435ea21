"""For how long an input has been missing. Times are sensor stamps in seconds."""

_FORGIVENESS = 0.1  # how much of a stall each second of good running makes up for


class Stall:
    """Delays up to `free` are ordinary. Longer ones add up, so that stalling which goes on is as bad as silence."""

    def __init__(self) -> None:
        self._debt, self._stalled = 0.0, False

    def step(self, overdue: float, elapsed: float, free: float) -> float:
        """Returns for how long the input has stalled of late, or zero while it is on time."""
        if overdue > free:
            self._debt = max(self._debt + (elapsed if self._stalled else overdue), overdue)
        else:
            self._debt = max(self._debt - _FORGIVENESS * elapsed, 0.0)
        self._stalled = overdue > free
        return self._debt if self._stalled else 0.0
