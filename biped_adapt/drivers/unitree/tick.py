"""Stamps from the robot's 32-bit count of milliseconds. Times are in nanoseconds."""

TICK_WRAP = 1 << 32
_NS_PER_MS = 1_000_000
_LATE_MS = 100  # a tick that is further back is a restart of the robot, and no late message
SAMPLE_MS = 2  # the stack gets at most one sample in each slot of this length, however fast the states come


def slot_of(milliseconds: int) -> int:
    """The number of the time slot that this tick is in."""
    return milliseconds // SAMPLE_MS


def _ms_between(earlier: int, later: int) -> int:
    """Of two ticks, the shorter way around the wrap. It is negative if `later` is in fact earlier."""
    return (later - earlier + TICK_WRAP // 2) % TICK_WRAP - TICK_WRAP // 2


class TickClock:
    """It starts at the host's time, and then advances with the robot's tick."""

    def __init__(self, epoch: int = 0) -> None:
        """`epoch` is the stamp at which the host's time is zero."""
        self.ticking = False
        """False while `tick` has only been zero. The host's clock stands in for it."""
        self._tick = 0
        self._stamp = epoch
        self._heard_at = 0

    @property
    def latest(self) -> int:
        """The last stamp that was given."""
        return self._stamp

    @property
    def slot(self) -> int:
        """Of that stamp."""
        return slot_of(self._tick if self.ticking else self._stamp // _NS_PER_MS)

    def stamp(self, tick: int, now: int) -> int | None:
        """None for a state that is repeated or late. `now` is the host's time, and never goes back."""
        passed_ms = _ms_between(self._tick, tick)
        if self.ticking and -_LATE_MS < passed_ms <= 0:
            return None

        if self.ticking and passed_ms > 0:
            self._stamp += passed_ms * _NS_PER_MS
        else:  # the tick has not started, or has started again
            self._stamp += max(now - self._heard_at, 1)
        self._tick = tick
        self._heard_at = now
        self.ticking = self.ticking or tick != 0
        return self._stamp
