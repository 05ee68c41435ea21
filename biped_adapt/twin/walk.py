"""Runs the calibration through recordings, and keeps what a twin is made from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.calibration.faults import Kind
from biped_adapt.core.errors import FileError
from biped_adapt.recording.calibration import RecordedCalibration
from biped_adapt.recording.findings import SHORTEST_WALK_S
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.steps import recorded_steps
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Motion, MotorCommand, Sensors

Period = tuple[Motion, MotorCommand]


@dataclass
class Walk:
    calibrator: Calibrator  # at the end of the last bag
    periods: list[Period | None] = field(default_factory=list)
    """What it was given in `walk` mode. None stands for an interruption."""
    samples: list[Sensors] = field(default_factory=list)  # of one period in each update that saw walking
    recorded_s: float = 0.0
    walked_s: float = 0.0
    has_torque: bool = False  # whether any bag tells the motors' commands, or their torque
    commanded: bool = False  # whether the last one tells the commands
    host_closes_loop: bool = False  # as with `effort` control

    @property
    def doubt(self) -> str:
        """Why the estimates may be far off, whatever their intervals say. Empty if there is no such reason."""
        if {finding.kind for finding in self.calibrator.findings()} & {kind.value for kind in Kind}:
            return "a joint has a fault"
        return "the description explains the end of the walk badly" if self.calibrator.holding[0] else ""

    def require_enough(self, bag: Bag) -> None:
        """Raise, in the name of that bag, unless a twin can be made."""
        if not self.has_torque:
            raise FileError(
                bag.path, "has no joint_command and no effort in its joint_states while the robot stands or walks"
            )
        if not self.walked_s:
            raise FileError(
                bag.path,
                f"has no walking in its {self.recorded_s:.0f} s: the feet do not take turns in carrying the robot, "
                "or the sensors cannot be believed",
            )
        if self.walked_s < SHORTEST_WALK_S:
            raise FileError(
                bag.path,
                f"is too short: {math.floor(self.walked_s)} s of walking, and a twin takes {SHORTEST_WALK_S:.0f}, "
                "which may be spread over several bags",
            )


def read_walk(bags: Sequence[Bag], profile: Profile) -> Walk:
    """Of one robot, oldest first. The evidence adds up from bag to bag."""
    calibration = RecordedCalibration(profile)
    walk = Walk(calibration.calibrator)
    for bag in bags:
        for step, _ in calibration.run(recorded_steps(bag, profile)):
            walk.recorded_s += profile.period
            given = calibration.given
            walk.has_torque |= given is not None
            if given is not None and given[1].walking[0] and given[1].sound[0]:
                walk.periods.append((given[0], given[1].command))
            elif walk.periods and walk.periods[-1] is not None:
                walk.periods.append(None)
            if calibration.walked_s > walk.walked_s:
                walk.walked_s = calibration.walked_s
                walk.commanded = calibration.commanded
                walk.host_closes_loop = step.sent is not None and not step.sent.kp.any()
                walk.samples.append(step.sensors)
    return walk
