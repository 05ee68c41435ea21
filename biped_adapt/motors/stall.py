"""For how long an input has been missing. Times are sensor stamps in seconds."""

_FORGIVENESS = 0.1  # how much of a stall each second of good running makes up for


class Stall:
    """Delays up to `free` are ordinary. Longer ones add up, so that stalling which goes on is as bad as silence."""

    def __init__(self) -> None:
        self._debt = 0.0
        self._stalled = False

    def step(self, overdue: float, elapsed: float, free: float) -> float:
        """Returns for how long the input has stalled of late, or zero while it is on time."""
        if overdue > free:
            self._debt = max(self._debt + (elapsed if self._stalled else overdue), overdue)
            self._stalled = True
            return self._debt
        self._debt = max(self._debt - _FORGIVENESS * elapsed, 0.0)
        self._stalled &= overdue > 0.25 * free  # an input that is catching up has not begun another stall
        return 0.0
