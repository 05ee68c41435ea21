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
"""What the calibrator is given for one policy period."""


@dataclass
class Walk:
    """One robot's recordings, as the calibration has seen them."""

    calibrator: Calibrator  # as it is at the end of the last bag
    periods: list[Period | None] = field(default_factory=list)
    """Those in `walk` mode with believable sensors. None stands for an interruption."""
    samples: list[Sensors] = field(default_factory=list)
    """The raw sensors of one period, from each update of the calibration that saw walking."""
    recorded_s: float = 0.0
    walked_s: float = 0.0
    has_torque: bool = False  # whether any bag has the motors' commands, or their reported torque
    commanded: bool = False  # whether the last bag has the commands
    host_closes_loop: bool = False  # whether the PD law runs on the host, as with `effort` control

    @property
    def doubt(self) -> str:
        """Why the estimates may be far off, whatever their intervals say. Empty if there is no such reason."""
        fault_kinds = {kind.value for kind in Kind}
        if any(finding.kind in fault_kinds for finding in self.calibrator.findings()):
            return "a joint has a fault"
        if self.calibrator.holding[0]:
            return "the description explains the end of the walk badly"
        return ""

    def require_enough(self, bag: Bag) -> None:
        """Raises an error that names the bag, unless there is enough to make a twin from."""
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
    """Takes the bags of one robot, oldest first. The evidence adds up from bag to bag."""
    calibration = RecordedCalibration(profile)
    walk = Walk(calibration.calibrator)
    for bag in bags:
        for step, _ in calibration.run(recorded_steps(bag, profile)):
            walk.recorded_s += profile.period
            if calibration.given is not None:
                walk.has_torque = True

            period = _walking_period(calibration)
            follows_walking = bool(walk.periods) and walk.periods[-1] is not None
            if period is not None or follows_walking:  # one None for each interruption, however long
                walk.periods.append(period)

            if calibration.walked_s > walk.walked_s:
                walk.walked_s = calibration.walked_s
                walk.commanded = calibration.commanded
                walk.host_closes_loop = step.sent is not None and not step.sent.kp.any()
                walk.samples.append(step.sensors)
    return walk


def _walking_period(calibration: RecordedCalibration) -> Period | None:
    """The calibrator's last input, if the robot walked and its sensors could be believed."""
    if calibration.given is None:
        return None
    motion, drive = calibration.given
    if drive.walking[0] and drive.sound[0]:
        return motion, drive.command
    return None
