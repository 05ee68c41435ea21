"""Notices that two senders fight over the velocity command. Times are in seconds."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from biped_adapt.core.arrays import Array

_JUMP = 0.09  # m/s or rad/s, from one message to the next. A smaller change continues a run
_BRIEF_S = 0.3  # within which the command must jump back. A person at a keyboard is slower
_RETURN_TOLERANCE = 0.3  # of the jump: how nearly it must return to where it was. A swept stick does not
_MEMORY_S = 2.5  # within which two such returns make a contest


@dataclass
class _Run:
    """Commands that followed each other without a jump."""

    started_at: float
    last: Array
    total_change: float = 0.0


class _Return(NamedTuple):
    """The command has jumped away and back."""

    time: float
    slower: Array  # of the two commands


def _distance(command: Array, other: Array) -> float:
    return float(np.abs(command - other).max())


def _slower(command: Array, other: Array) -> Array:
    return command if np.square(command).sum() < np.square(other).sum() else other


class RivalCommands:
    """A message does not say who sent it. But only rivals make the command jump away and back, again and again.

    Navigation stacks keep several idle publishers, so their number alone proves nothing.
    """

    def __init__(self) -> None:
        self._runs: deque[_Run] = deque(maxlen=3)
        self._returns: deque[_Return] = deque(maxlen=2)

    def hear(self, now: float, command: Array) -> None:
        if self._runs:
            run = self._runs[-1]
            change = _distance(command, run.last)
            if change < _JUMP:
                run.total_change += change
                run.last = command
                return

        self._runs.append(_Run(now, command))
        if len(self._runs) < 3:
            return
        before, interruption, _ = self._runs
        was_brief = now - interruption.started_at < _BRIEF_S
        miss = _distance(command, before.last) + interruption.total_change
        if was_brief and miss < _RETURN_TOLERANCE * _distance(command, interruption.last):
            self._returns.append(_Return(now, _slower(command, interruption.last)))

    def slower(self, now: float) -> Array | None:
        """The slower of the rival commands, or None if there is no contest."""
        if len(self._returns) < 2 or now - self._returns[0].time > _MEMORY_S:
            return None
        return _slower(self._returns[-1].slower, self._runs[-1].last)
