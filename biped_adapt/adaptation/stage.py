"""An adapter as a stage of the step, with what it keeps from one walk for the next.

What a layer holds at the end of a walk is a poor thing to keep: it has often decayed, or has learned from a fall. So
a *snapshot* of its memory is taken once a second while all is well, and the latest of those is kept.
"""

from collections import deque
from typing import Any, Generic, TypeVar

from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.adaptation.guard import RESISTED
from biped_adapt.adaptation.reference.adapter import ReferenceAdapter
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.robot.signals import Memory

A = TypeVar("A", BehaviorAdapter, ReferenceAdapter)
_SETTLING_S = 2  # of undisturbed walking, before the first snapshot
_LEAST_AUTHORITY = 0.4  # with which an adapter counts as undisturbed
_SUSPECT_S = 3  # before a fault. The snapshots of that time may hold its cause


class _RecentSnapshots:
    """One for each of the last seconds, oldest first. The first is an empty memory."""

    def __init__(self) -> None:
        self._kept: deque[Memory] = deque([{}], maxlen=_SUSPECT_S + 1)

    @property
    def latest(self) -> Memory:
        return self._kept[-1]

    def distrust_recent(self) -> None:
        """Call it at a fault. It drops all but the oldest."""
        while len(self._kept) > 1:
            self._kept.pop()


class CalibrationSnapshots(_RecentSnapshots):
    """One robot's calibration, as it is fit to be saved. It is empty until the robot has walked for two seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._walked_s = 0.0
        self._next_snapshot_s = float(_SETTLING_S)

    def see(self, calibrator: Calibrator, row: int = 0) -> None:
        """Call it after each step. `latest` changes with each second of walking that the model explains."""
        walked_s = float(calibrator.estimator.walked_s[row])
        if walked_s < self._walked_s:  # the calibrator has been reset
            self._next_snapshot_s = _SETTLING_S
        self._walked_s = walked_s
        if calibrator.holding[row]:
            self._next_snapshot_s = max(self._next_snapshot_s, walked_s + 1)
        elif walked_s >= self._next_snapshot_s:
            self._kept.append(calibrator.memory(row) or self.latest)
            self._next_snapshot_s = walked_s + 1

    def distrust_recent(self) -> None:
        super().distrust_recent()
        self._next_snapshot_s = self._walked_s + _SUSPECT_S


class Snapshots(_RecentSnapshots):
    """An adapter's memory from the last moment at which it acted undisturbed."""

    def __init__(self, period: float) -> None:
        super().__init__()
        self._steps_per_second = round(1 / period)
        self._undisturbed_steps = 0

    def see(self, adapter: BehaviorAdapter | ReferenceAdapter) -> None:
        """Call it after each step. `latest` changes each second once the adapter has settled."""
        is_resisted = adapter.guard.reports(RESISTED)
        if is_resisted and self._has_settled and len(self._kept) > 1:
            self._kept.pop()  # the resistance began before it showed
            self._undisturbed_steps = 0
            return

        if adapter.params.enabled and not is_resisted and adapter.guard.authority[0] > _LEAST_AUTHORITY:
            self._undisturbed_steps += 1
        else:
            self._undisturbed_steps = 0

        if isinstance(adapter, ReferenceAdapter) and self.latest and not adapter.task.worth_keeping():
            return
        if self._has_settled and self._undisturbed_steps % self._steps_per_second == 0:
            self._kept.append(adapter.memory())

    @property
    def _has_settled(self) -> bool:
        return self._undisturbed_steps >= _SETTLING_S * self._steps_per_second


class Adapting(Generic[A]):
    """Runs an adapter, and takes its snapshots.

    Each walk starts from what was `resumed`, or with `carry_over` from the last walk's snapshot.
    """

    def __init__(self, adapter: A, period: float, resumed: Memory | None = None, carry_over: bool = False) -> None:
        self.adapter: A = adapter
        self.resumed = resumed or {}
        self._period = period
        self._carry_over = carry_over
        self.snapshots = Snapshots(period)

    @property
    def guard(self) -> str:
        """What the adapter is doing, or why it backs off."""
        return self.adapter.guard.reason() if self.adapter.params.enabled else "observing"

    def reset(self, batch: int) -> None:
        self.adapter.reset(batch)
        if self._carry_over and self.snapshots.latest:
            self.adapter.recall(self.snapshots.latest)
        else:
            self.adapter.recall(self.resumed)

    def step(self, *inputs: Any) -> Any:
        """Takes and returns what the adapter's `step` does."""
        output = self.adapter.step(*inputs)
        self.snapshots.see(self.adapter)
        return output

    def forget(self) -> None:
        self.resumed = {}
        self.snapshots = Snapshots(self._period)
