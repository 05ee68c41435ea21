"""The height scan of a control loop that samples its map itself."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.perception.scanner import Scanner
from biped_adapt.robot.signals import RobotState

_NOT_GIVEN = "there is no height_scan"


class CallersScan:
    """Of one robot. A blind policy has no `scanner`, and then there is neither a scan nor a problem."""

    def __init__(self, scanner: Scanner | None) -> None:
        self._scanner = scanner
        self.corrected: Array | None = None
        """(1, N) for the policy."""
        self.raw: Array | None = None
        """(1, N) the caller's own, with its holes filled."""
        self.problem = ""
        """Why the robot must halt. It stays until there is a good scan and the command is zero."""

    def step(self, given: Array | None, state: RobotState, command_is_zero: bool) -> None:
        scanner = self._scanner
        if scanner is None:
            return
        problem = ""
        if given is None:
            problem = _NOT_GIVEN
            given = np.full((1, len(scanner.grid.points)), np.nan)
        scan = scanner.correct(given, scanner.grid.viewpoint(state), state.foot_load, np.array([problem]))
        self.corrected = scan.heights
        self.raw = np.where(scan.known, scan.raw, scan.heights)
        if scan.problem[0] or command_is_zero:
            self.problem = str(scan.problem[0])
