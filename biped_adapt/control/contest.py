"""Notices that two senders fight over the velocity command. Times are in seconds."""

from collections import deque

import numpy as np

from biped_adapt.robot.signals import Array

_DIFFERENT = 0.05  # m/s or rad/s
_BRIEF_S, _MEMORY_S = 0.3, 2.5


class Contest:
    """A message does not say who sent it. But only rivals make the command jump away and back, again and again.

    Navigation stacks keep several idle publishers, so their number alone proves nothing.
    """

    def __init__(self) -> None:
        self._runs: deque[tuple[float, Array]] = deque(maxlen=3)  # when each of the last values began
        self._returns: deque[tuple[float, Array]] = deque(maxlen=2)  # with the slower of the two values

    def hear(self, now: float, command: Array) -> None:
        if self._runs and np.abs(command - self._runs[-1][1]).max() < _DIFFERENT:
            self._runs[-1] = self._runs[-1][0], command
            return
        self._runs.append((now, command))
        if len(self._runs) == 3:
            (_, first), (since, other), _ = self._runs
            if now - since < _BRIEF_S and np.abs(command - first).max() < 0.5 * np.abs(command - other).max():
                self._returns.append((now, min(command, other, key=lambda value: float(np.square(value).sum()))))

    def slower(self, now: float) -> Array | None:
        """The slower of the rival commands, or None if there is no contest."""
        if len(self._returns) < 2 or now - self._returns[0][0] > _MEMORY_S:
            return None
        return min(self._returns[-1][1], self._runs[-1][1], key=lambda value: float(np.square(value).sum()))
