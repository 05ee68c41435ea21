"""Notices that two senders fight over the velocity command. Times are in seconds."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from biped_adapt.core.arrays import Array

_DIFFERENT = 0.09  # m/s or rad/s
_BRIEF_S = 0.3
_MEMORY_S = 2.5


@dataclass
class _Run:
    """Commands that followed each other without a jump."""

    since: float
    last: Array
    travel: float = 0.0


def _apart(command: Array, other: Array) -> float:
    return float(np.abs(command - other).max())


def _slower(command: Array, other: Array) -> Array:
    return command if np.square(command).sum() < np.square(other).sum() else other


class RivalCommands:
    """A message does not say who sent it. But only rivals make the command jump away and back, again and again.

    Navigation stacks keep several idle publishers, so their number alone proves nothing.
    """

    def __init__(self) -> None:
        self._runs: deque[_Run] = deque(maxlen=3)
        self._returns: deque[tuple[float, Array]] = deque(maxlen=2)  # with the slower of the two commands

    def hear(self, now: float, command: Array) -> None:
        if self._runs and _apart(command, (run := self._runs[-1]).last) < _DIFFERENT:
            run.last, run.travel = command, run.travel + _apart(command, run.last)
            return
        self._runs.append(_Run(now, command))
        if len(self._runs) == 3:
            before, other, _ = self._runs
            jump = _apart(command, other.last)
            if now - other.since < _BRIEF_S and _apart(command, before.last) + other.travel < 0.3 * jump:
                self._returns.append((now, _slower(command, other.last)))

    def slower(self, now: float) -> Array | None:
        """The slower of the rival commands, or None if there is no contest."""
        if len(self._returns) < 2 or now - self._returns[0][0] > _MEMORY_S:
            return None
        return _slower(self._returns[-1][1], self._runs[-1].last)
