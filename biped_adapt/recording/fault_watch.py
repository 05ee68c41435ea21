"""Decides when the black box is saved. Times are wall-clock nanoseconds."""

from collections.abc import Collection

from biped_adapt.motors.modes import Cause, Mode
from biped_adapt.recording.black_box import AFTER_S

_UNANSWERED_NS = 500_000_000
_NOTICE_NS = 300_000_000  # by which the recorder may see a signal later than another node does
_ROBOTS_OWN = (Cause.ESTOP, Cause.TILT, Cause.SENSOR, Cause.DRIVER)


class FaultWatch:
    def __init__(self) -> None:
        self._mode = ""
        self.fault_at: int | None = None
        """Of a fault that has not been saved."""

    def see_mode(self, mode: str, at: int) -> None:
        if mode == Mode.FAULT and self._mode not in ("", Mode.FAULT):
            self.fault_at = self.fault_at or at
        self._mode = mode

    def step(self, now: int, sensed: int, answered: int) -> bool:
        """With the stamps of the newest sample and motor command. Returns whether it is time to save."""
        if self._mode in (Mode.STAND, Mode.WALK) and answered and sensed - answered > _UNANSWERED_NS:
            self.see_mode(Mode.FAULT, now)  # joint_controller is dead or stuck, and cannot say so itself
        if due := self.fault_at is not None and abs(now - self.fault_at) > AFTER_S * 1e9:
            self.fault_at = None
        return due

    def worth_saving(self, stopping_since: int | None, causes: Collection[str]) -> bool:
        """At the end. The nodes go in any order, and the first to go ends a walk as a fault, which is not."""
        if self.fault_at is None:
            return False
        earlier = stopping_since is None or self.fault_at < stopping_since - _NOTICE_NS
        return earlier or any(cause in causes for cause in _ROBOTS_OWN)
