"""The state estimator and the calibrator, stepped over a recording as their nodes step on a robot."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from biped_adapt.adaptation.calibrating import Calibrating
from biped_adapt.estimation.stage import Estimation
from biped_adapt.motors.motor_control import COMPENSATION_LASTS_S
from biped_adapt.recording.steps import RecordedStep
from biped_adapt.robot.mode import Mode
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
        """The seconds of walking, in all bags so far, that the calibrator could use."""
        self.given: tuple[Motion, Drive] | None = None
        """What the calibrator was given in the last step, if the robot stood or walked."""
        self.was_calibrated = False
        """Whether the robot itself was being corrected in the last step."""
        self._begin_bag()

    def _begin_bag(self) -> None:
        self.commanded = False
        """Whether the bag has told the motors' commands. Until it does, their reported torque counts."""
        self._has_drives = False  # whether the bag has calibration/command
        self._mode = ""
        self._recorded: Compensation | None = None  # the latest in the bag
        self._recorded_at = 0  # its stamp

    def run(self, steps: Iterable[RecordedStep]) -> Iterator[tuple[RecordedStep, RobotState]]:
        """Through one more bag, until it ends or has had `LONGEST_WALK_S` of walking."""
        self._begin_bag()
        enough_s = self.walked_s + LONGEST_WALK_S
        for step in steps:
            yield step, self.step(step)
            if self.walked_s >= enough_s:
                return

    def step(self, step: RecordedStep) -> RobotState:
        if step.mode != self._mode:
            self.estimation.see_mode(step.mode)
        self.estimation.follower.step(self._compensation(step.stamp))
        state = self.estimation.step(step.stamp * 1e-9, step.sensors, step.after_gap)
        motion = self.estimation.motion(step.sensors, state)

        if step.mode == Mode.FAULT and self._mode != Mode.FAULT:
            self._stage.distrust_recent()
        self._mode = step.mode

        self.given = None
        drive = self._drive(step, motion)
        if drive is not None:
            before_s = self.calibrator.estimator.walked_s[0]
            self._stage.step(step.stamp, motion, drive, state.heat)
            # The calibrator's own count starts anew at a stand.
            self.walked_s += max(float(self.calibrator.estimator.walked_s[0] - before_s), 0.0)
            if self._stage.powered:
                self.given = motion, drive

        if step.compensation is not None:
            if self._recorded is None:  # a bag may start in mid-walk, with the corrections fully applied
                self.estimation.follower.reset(1, step.compensation)
            self._recorded = step.compensation
            self._recorded_at = step.stamp
        return state

    def _drive(self, step: RecordedStep, motion: Motion) -> Drive | None:
        """What the motors were told, from the best source that the bag has. None for a period that this source lacks.

        The sources are, best first: the calibrator's own input, `joint_command`, and the torque in `joint_states`.
        """
        if step.drive is not None:
            self._has_drives = True
        if not self.commanded and (self._has_drives or step.sent is not None):
            self.commanded = True
            self.calibrator.estimator.interrupt()  # the torques that were reported so far are no earlier commands
        if self._has_drives:
            return step.drive

        zeros = np.zeros_like(motion.effort)
        reported = MotorCommand(zeros, zeros, motion.effort, zeros, zeros)
        command = step.sent
        if not self.commanded and motion.effort.any():
            command = reported

        powered = step.mode in (Mode.STAND, Mode.WALK)
        walking = step.mode == Mode.WALK
        if powered and (command is None or step.after_gap):
            return None
        command = command or reported
        flags = np.array([[powered], [walking], [True]], float)  # the last says that the period is evidence
        return Drive(command.position, command.velocity, command.effort, command.kp, command.kd, *flags)

    def _compensation(self, stamp: int) -> Compensation | None:
        """What the state estimator is to correct the sensors with at this stamp."""
        self.was_calibrated = self._recorded is not None and bool(self._recorded.vector().any())
        if self._correct_sensors and not self.was_calibrated:
            found = self.calibrator.compensation
            # The feet were not moved and the targets were not led, so neither is to be taken out of the posture.
            return replace(found, stance=0 * found.stance, lead=0 * found.lead)
        is_current = 0 < stamp - self._recorded_at <= COMPENSATION_LASTS_S * 1e9
        return self._recorded if is_current else None
