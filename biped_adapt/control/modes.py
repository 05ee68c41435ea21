"""The modes of one robot, and what its motors are told in each. Times are sensor stamps in seconds."""

import math
from enum import Enum

import numpy as np

from biped_adapt.control.joint_pd import damping, hold
from biped_adapt.control.safety import MAX_TILT_RAD
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, MotorCommand

_FIRST_TARGETS_S = 0.5


class Mode(str, Enum):
    PASSIVE = "passive"
    STAND = "stand"
    WALK = "walk"
    FAULT = "fault"


class Refused(BipedAdaptError):
    """A request that changed nothing."""


class ModeParameters(Parameters):
    stand_time: float = parameter(2.0, "Duration of the ramp to the default pose", "s", 0.2, 30.0)
    input_timeout: float = parameter(
        0.07, "How overdue sensors, state or targets may be before a fault", "s", 0.01, 1.0
    )
    max_tilt: float = parameter(MAX_TILT_RAD, "Tilt of the base that is a fault", "rad", 0.1, 1.5)


class Modes:
    def __init__(self, profile: Profile, params: ModeParameters | None = None) -> None:
        self.params = params or ModeParameters()
        self._profile, self._damping = profile, damping(profile)
        self.mode, self.halted, self.fault_cause = Mode.PASSIVE, False, ""
        self.now = self._joints_at = self._state_at = self._targets_due = -math.inf
        self._position = self._ramp_from = profile.default_pose
        self._tilt = self._ramp = 0.0
        self._estop = False
        self._walking: MotorCommand | None = None
        self.sensor_problem = "no joint_states"
        """Why the last joint sample was unusable, or empty."""

    def step(self, now: float, position: Array | None, problem: str = "") -> MotorCommand:
        """Answer one joint sample: its (J,) positions, or None and what is wrong with it."""
        if now < self.now - self.params.input_timeout:
            self.fault(f"the stamps of joint_states jumped back by {self.now - now:.3f} s")
            self.now = self._joints_at = self._state_at = -math.inf
        elapsed, self.now = max(now - self.now, 0.0), max(now, self.now)
        if self.mode in (Mode.STAND, Mode.WALK) and (cause := self._danger() or self._late_targets()):
            self.fault(cause)
        self.sensor_problem = problem
        if position is not None:
            self._position, self._joints_at = position, self.now

        if self.mode is Mode.WALK and self._walking is not None:
            return self._walking
        if self.mode in (Mode.PASSIVE, Mode.FAULT):
            return self._damping
        self._ramp = min(1.0, self._ramp + elapsed / self.params.stand_time)
        blend = self._ramp**2 * (3 - 2 * self._ramp)
        pose = self._ramp_from + blend * (self._profile.default_pose - self._ramp_from)
        return hold(self._profile, pose, stiffness=min(1.0, 4 * self._ramp))

    def see_state(self, stamp: float, tilt: float) -> None:
        if math.isfinite(tilt):
            self._state_at, self._tilt = stamp, tilt

    def see_targets(self, stamp: float, command: MotorCommand) -> None:
        """Non-finite targets are dropped, so that a run of them times out."""
        if self.mode is Mode.WALK and np.isfinite(command.position).all():
            self._walking, self._targets_due = command, min(stamp, self.now) + self._profile.period

    def see_estop(self, pressed: bool) -> None:
        self._estop = pressed
        if pressed and self.mode is not Mode.FAULT:
            self.mode, self.fault_cause = Mode.FAULT, "estop"

    def lose_sensors(self) -> None:
        """The driver has gone silent, which no stamp can show."""
        self.fault("joint_states went silent")
        self._joints_at, self.sensor_problem = -math.inf, "no joint_states"

    def fault(self, cause: str) -> None:
        """Damp and latch. A passive robot has nothing to lose, and a faulted one keeps its first cause."""
        if self.mode in (Mode.STAND, Mode.WALK):
            self.mode, self.fault_cause = Mode.FAULT, cause

    def stand(self) -> None:
        self._require("stand", Mode.PASSIVE)
        if cause := self._danger():
            raise Refused(f"cannot stand: {cause}")
        self.mode, self._ramp, self._ramp_from = Mode.STAND, 0.0, self._position

    def walk(self) -> None:
        self._require("walk", Mode.STAND, Mode.WALK)
        if self._ramp < 1:
            raise Refused("cannot walk: the ramp to the default pose is not done")
        if self.mode is Mode.STAND:
            self.mode, self._walking, self._targets_due = Mode.WALK, None, self.now + _FIRST_TARGETS_S
        self.halted = False

    def halt(self) -> None:
        self._require("halt", Mode.WALK)
        self.halted = True

    def stop(self) -> None:
        """Missing sensors or a tilt are no fault in `passive`; they make it refuse `stand`."""
        if self._estop:
            raise Refused("cannot clear the fault: estop is still true")
        self.mode, self.halted, self.fault_cause = Mode.PASSIVE, False, ""

    def _require(self, request: str, *modes: Mode) -> None:
        if self.mode is Mode.FAULT:
            raise Refused(f"cannot {request} in a fault ({self.fault_cause}); hold the robot and call stop")
        if self.mode not in modes:
            raise Refused(f"cannot {request} in mode {self.mode.value}, only in {' or '.join(m.value for m in modes)}")

    def _danger(self) -> str:
        timeout = self.params.input_timeout
        if not self.now - self._joints_at <= timeout:
            return self.sensor_problem or f"no joint_states for {self.now - self._joints_at:.3f} s"
        if abs(self.now - self._state_at) > timeout + self._profile.period:
            return "no current odom: state_estimator is down, or imu is silent, invalid or on another clock"
        if self._tilt > self.params.max_tilt:
            return f"the base is tilted by {math.degrees(self._tilt):.0f} degrees"
        return ""

    def _late_targets(self) -> str:
        late = self.mode is Mode.WALK and self.now - self._targets_due > self.params.input_timeout
        return "no usable joint_targets from policy" if late else ""
