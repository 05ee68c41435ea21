"""An adapter as a stage of the step, with what it keeps from one walk for the next."""

from collections import deque
from typing import Any, Generic, TypeVar

from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.adaptation.guard import RESISTED
from biped_adapt.adaptation.reference.adapter import ReferenceAdapter
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.robot.signals import Memory

A = TypeVar("A", BehaviorAdapter, ReferenceAdapter)
_SETTLED_S = 2
_CALM_AUTHORITY = 0.4
_SUSPECT = 3  # snapshots before a fault, which may hold its cause


class _LastSeconds:
    """A memory of each of the last seconds."""

    def __init__(self) -> None:
        self._kept: deque[Memory] = deque([{}], maxlen=_SUSPECT + 1)

    @property
    def latest(self) -> Memory:
        return self._kept[-1]

    def distrust_recent(self) -> None:
        """Call it at a fault."""
        while len(self._kept) > 1:
            self._kept.pop()


class CalibrationSnapshots(_LastSeconds):
    """One robot's calibration, as it is fit to be saved. It is empty until the robot has walked for two seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._walked_s = 0.0
        self._due_s = float(_SETTLED_S)

    def see(self, calibrator: Calibrator, row: int = 0) -> None:
        """Call it after each step. `latest` changes with each second of walking that the model explains."""
        walked_s = float(calibrator.estimator.walked_s[row])
        if walked_s < self._walked_s:  # the calibrator has been reset
            self._due_s = _SETTLED_S
        self._walked_s = walked_s
        if calibrator.holding[row]:
            self._due_s = max(self._due_s, walked_s + 1)
        elif walked_s >= self._due_s:
            self._kept.append(calibrator.memory(row) or self.latest)
            self._due_s = walked_s + 1

    def distrust_recent(self) -> None:
        super().distrust_recent()
        self._due_s = self._walked_s + _SUSPECT


class Snapshots(_LastSeconds):
    """An adapter's memory from its last calm moment. What it holds at the end of a walk has often drained away."""

    def __init__(self, period: float) -> None:
        super().__init__()
        self._second = round(1 / period)
        self._calm = 0

    def see(self, adapter: BehaviorAdapter | ReferenceAdapter) -> None:
        """Call it after each step. `latest` changes each second once the adapter has settled."""
        resisted = adapter.guard.minds(RESISTED)
        if resisted and self._calm >= _SETTLED_S * self._second and len(self._kept) > 1:
            self._kept.pop()  # the resistance began before it showed
            self._calm = 0
            return
        is_calm = adapter.params.enabled and not resisted and adapter.guard.authority[0] > _CALM_AUTHORITY
        self._calm = self._calm + 1 if is_calm else 0
        if isinstance(adapter, ReferenceAdapter) and self.latest and not adapter.task.worth_keeping():
            return
        if self._calm >= _SETTLED_S * self._second and self._calm % self._second == 0:
            self._kept.append(adapter.memory())


class Adapting(Generic[A]):
    """Each walk starts from what was `resumed`, or with `carry_over` from the last walk's snapshot."""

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
        self.adapter.recall((self.snapshots.latest if self._carry_over else {}) or self.resumed)

    def step(self, *inputs: Any) -> Any:
        """Takes and returns what the adapter's `step` does."""
        output = self.adapter.step(*inputs)
        self.snapshots.see(self.adapter)
        return output

    def forget(self) -> None:
        self.resumed = {}
        self.snapshots = Snapshots(self._period)
