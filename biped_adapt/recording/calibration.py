"""The state estimator and the calibrator, stepped over a recording as their nodes step on a robot."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from biped_adapt.adaptation.calibrating import Calibrating
from biped_adapt.estimation.stage import Estimation
from biped_adapt.motors.modes import Mode
from biped_adapt.motors.motor_control import COMPENSATION_LASTS_S
from biped_adapt.recording.steps import RecordedStep
from biped_adapt.robot.payloads import Drive
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Compensation, Motion, MotorCommand, RobotState

LONGEST_WALK_S = 180.0  # of one bag. Older evidence has faded by then, so more would only take longer


class RecordedCalibration:
    """The robot did what it did, so the state estimator follows the compensation that the bag holds.

    A walk without calibration has none. With `correct_sensors`, its sensors are corrected by what is found here.
    """

    def __init__(self, profile: Profile, estimation: Estimation | None = None, correct_sensors: bool = True) -> None:
        self._correct_sensors = correct_sensors
        self._stage = Calibrating(profile, {}, {})
        self.estimation = estimation or Estimation(profile)
        self.calibrator = self._stage.calibrator
        self.walked_s = 0.0
        """Of all walks so far, as far as they were evidence."""
        self.given: tuple[Motion, Drive] | None = None
        """What the calibrator was given in the last step, if the robot stood or walked."""
        self.was_calibrated = False
        """Whether the robot itself was being corrected in the last step."""
        self._begin_bag()

    def _begin_bag(self) -> None:
        self.commanded = False
        """Whether the bag has told the motors' commands. Until it does, their reported torque counts."""
        self._has_drives = False
        self._mode = ""
        self._recorded: tuple[int, Compensation] | None = None

    def run(self, steps: Iterable[RecordedStep]) -> Iterator[tuple[RecordedStep, RobotState]]:
        """Through one more bag, until it ends or has had `LONGEST_WALK_S` of walking."""
        self._begin_bag()
        enough_s = self.walked_s + LONGEST_WALK_S
        for step in steps:
            yield step, self.step(step)
            if self.walked_s >= enough_s:
                return

    def step(self, step: RecordedStep) -> RobotState:
        self.estimation.follower.step(self._compensation(step.stamp))
        state = self.estimation.step(step.stamp * 1e-9, step.sensors, step.after_gap)
        motion = self.estimation.motion(step.sensors, state)
        self.given = None
        if step.mode == Mode.FAULT and self._mode != Mode.FAULT:
            self._stage.distrust_recent()
        self._mode = step.mode
        if (drive := self._drive(step, motion)) is not None:
            before_s = self.calibrator.estimator.walked_s[0]
            self._stage.step(step.stamp, motion, drive, state.heat)
            self.walked_s += max(float(self.calibrator.estimator.walked_s[0] - before_s), 0.0)  # a stand starts it anew
            self.given = (motion, drive) if self._stage.powered else None
        if step.compensation is not None:
            if self._recorded is None:  # a bag may start in mid-walk
                self.estimation.follower.reset(1, step.compensation)
            self._recorded = step.stamp, step.compensation
        return state

    def _drive(self, step: RecordedStep, motion: Motion) -> Drive | None:
        """From the best source that the bag has. A period that this source lacks is a gap."""
        self._has_drives |= step.drive is not None
        if not self.commanded and (self._has_drives or step.sent is not None):
            self.commanded = True
            self.calibrator.estimator.interrupt()  # a reported torque is no earlier command
        if self._has_drives:
            return step.drive
        nothing = np.zeros_like(motion.effort)
        reported = MotorCommand(nothing, nothing, motion.effort, nothing, nothing)
        command = step.sent if self.commanded else reported if motion.effort.any() else None
        powered = step.mode in (Mode.STAND, Mode.WALK)
        walking = step.mode == Mode.WALK
        if powered and (command is None or step.after_gap):
            return None
        flags = np.array([[powered], [walking], [True]], float)
        return Drive(*vars(command or reported).values(), *flags)

    def _compensation(self, stamp: int) -> Compensation | None:
        at, recorded = self._recorded or (stamp, None)
        self.was_calibrated = recorded is not None and bool(recorded.vector().any())
        if self._correct_sensors and not self.was_calibrated:
            found = self.calibrator.compensation
            # The feet were not moved and the targets were not led, so neither is to be taken out of the posture.
            return replace(found, stance=0 * found.stance, lead=0 * found.lead)
        return recorded if 0 < stamp - at <= COMPENSATION_LASTS_S * 1e9 else None
