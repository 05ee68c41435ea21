"""The scanner for a control loop that samples its map itself."""

import numpy as np
from numpy.typing import ArrayLike

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.perception.scanner import Scanner
from biped_adapt.robot.signals import RobotState

_NOT_GIVEN = "there is no height_scan"


class CallersScanner(Scanner):
    def reset(self, batch: int) -> None:
        super().reset(batch)
        self.halted_for = ""
        """What was wrong with the scan. It stays until there is a good one and the command is zero."""

    def checked(self, given: ArrayLike | None) -> Array | None:
        """As (1, N)."""
        if given is None:
            return None
        try:
            scan = np.array(given, float, ndmin=2)
        except (TypeError, ValueError):
            raise BipedAdaptError("height_scan is not an array of numbers") from None
        if scan.shape != (1, count := len(self.grid.points)):
            raise BipedAdaptError(f"height_scan has shape {np.shape(given)}; expected {count} values")
        return scan

    def show(self, raw: Array | None, state: RobotState, resume: bool) -> None:
        """Makes `shown_and_raw`: the (1, N) scan for the policy, and the caller's own with its holes filled."""
        problem = np.array([_NOT_GIVEN if raw is None else ""])
        raw = np.full((1, len(self.grid.points)), np.nan) if raw is None else raw
        scan = self.correct(raw, self.grid.viewpoint(state), state.foot_load, problem)
        self.halted_for = str(scan.problem[0]) or ("" if resume else self.halted_for)
        self.shown_and_raw = scan.heights, np.where(scan.known, scan.raw, scan.heights)
