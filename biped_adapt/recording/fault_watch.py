"""Decides when the black box is saved. Times are wall-clock nanoseconds."""

from collections.abc import Collection

from biped_adapt.motors.modes import Cause
from biped_adapt.recording.black_box import AFTER_S
from biped_adapt.robot.mode import Mode

_UNANSWERED_NS = 500_000_000  # of samples without a motor command, after which the controller counts as dead
_SIGNAL_LAG_NS = 300_000_000  # by which the recorder may see a signal to stop later than another node does
_NOT_FROM_SHUTDOWN = (Cause.ESTOP, Cause.TILT, Cause.SENSOR, Cause.DRIVER)


class FaultWatch:
    def __init__(self) -> None:
        self._mode = ""
        self.fault_at: int | None = None
        """The time of a fault that has not been saved yet."""

    def see_mode(self, mode: str, at: int) -> None:
        """A fault that was there before the recorder started does not count."""
        if mode == Mode.FAULT and self._mode not in ("", Mode.FAULT):
            self.fault_at = self.fault_at or at
        self._mode = mode

    def step(self, now: int, sensed: int, answered: int) -> bool:
        """Whether it is time to save. `sensed` and `answered` are the stamps of the newest sample and motor command."""
        is_powered = self._mode in (Mode.STAND, Mode.WALK)
        if is_powered and answered and sensed - answered > _UNANSWERED_NS:
            self.see_mode(Mode.FAULT, now)  # joint_controller is dead or stuck, and cannot say so itself

        is_due = self.fault_at is not None and abs(now - self.fault_at) > AFTER_S * 1e9
        if is_due:
            self.fault_at = None
        return is_due

    def worth_saving(self, stopping_since: int | None, causes: Collection[str]) -> bool:
        """At shutdown, whether the fault that is still unsaved is a real one.

        The nodes stop in any order, and the first to stop makes the others fault. That fault is not worth a bag.
        """
        if self.fault_at is None:
            return False
        came_before_shutdown = stopping_since is None or self.fault_at < stopping_since - _SIGNAL_LAG_NS
        return came_before_shutdown or any(cause in causes for cause in _NOT_FROM_SHUTDOWN)
