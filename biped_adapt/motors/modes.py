"""The modes of one robot, and what its motors are told in each. Times are sensor stamps in seconds.

    passive --stand--> stand --walk--> walk          `halt` and `walk` switch `halted`, within the mode `walk`
    any mode --stop--> passive                       stand, walk --a failed check--> fault --stop--> passive

`passive` and `fault` damp the joints. `docs/faults.md` lists the checks.
"""

import math
from enum import Enum
from typing import NamedTuple

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.estimation.health import DOWN, LOST_IMU, Ailment
from biped_adapt.estimation.sampling import LEAP_S
from biped_adapt.motors.joint_pd import between, damping, hold
from biped_adapt.motors.stall import Stall
from biped_adapt.motors.wind_down import WindDown
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import MAX_TILT_RAD
from biped_adapt.robot.signals import MotorCommand

_FIRST_TARGETS_S = 0.5  # that the policy has to hear of a walk, and to answer
_FORGIVENESS = 0.25  # how much of an unusable sample a good one makes up for
_STALE_SAMPLES = 15  # this many in a row are a clock that stopped or went back, and no late messages
_FIRST_TORQUE = 0.5  # share of the limit
_NO_STATE = "no current odom: state_estimator is down, or imu is silent, invalid or on another clock"
_NO_SCAN = "policy has not yet said that it has a height scan"
_NO_TARGETS = "no usable joint_targets from policy"


class Mode(str, Enum):
    PASSIVE = "passive"
    STAND = "stand"
    WALK = "walk"
    FAULT = "fault"


class Cause(str, Enum):
    """Of a fault."""

    ESTOP = "estop"
    TILT = "tilt"
    SENSOR = "sensor"  # its values, its clock, or a driver that has long been silent
    INPUT = "input"  # that has stopped coming, as when its node ends
    DRIVER = "driver"  # it reports a motor's error, or will not pass commands on
    SHUTDOWN = "shutdown"


class Fault(NamedTuple):
    cause: Cause
    text: str


class Refused(BipedAdaptError):
    """A request that changed nothing."""


class ModeParameters(Parameters):
    stand_time: float = parameter(2.0, "Duration of the ramp to the default pose", "s", 0.2, 30.0)
    blend_time: float = parameter(
        0.2, "Time over which the policy's first targets, gains and torques fade in", "s", 0.0, 1.0
    )
    input_timeout: float = parameter(
        0.07,
        "How long sensors may be invalid before a fault, and an input overdue before it counts as stalled",
        "s",
        0.01,
        1.0,
    )
    stall_timeout: float = parameter(
        0.24, "Age of the sensors, the state or the targets that is a fault; stalls add up toward it", "s", 0.0, 1.0
    )
    max_tilt: float = parameter(MAX_TILT_RAD, "Tilt of the base that is a fault", "rad", 0.1, 1.5)


class Modes:
    def __init__(self, profile: Profile, params: ModeParameters | None = None) -> None:
        self.params = params or ModeParameters()
        self._profile = profile
        self._damping = damping(profile)
        self.mode = Mode.PASSIVE
        self.halted = False
        self.halt_reason = ""
        """While `halted`: why, unless an operator asked."""
        self.latched: Fault | None = None
        self.now = self._joints_at = self._state_at = self._targets_due = -math.inf
        self._position = self._ramp_from = profile.default_pose
        self._tilt = 0.0
        self._ramp = 0.0  # from 0 to 1, on the way to the default pose
        self._blend = 0.0  # from 0 to 1, from that pose to the policy's command
        self._unusable_s = 0.0  # of bad samples, less what good ones have made up for
        self._estop = False
        self._late_samples = 0  # in a row, whose stamps have not advanced
        self._walking: MotorCommand | None = None
        self.sensor_problem = "no joint_states"
        """Why the last joint sample was unusable, or empty."""
        self.ailment: Ailment | None = None
        """What is wrong with the sensors. It refuses a start, and ends a walk only if the policy cannot go on."""
        self.objection: Ailment | None = None
        """The driver's. It refuses a start and halts a walk. If it is fatal, it ends a stand or a walk."""
        self.blindness = Ailment("scanner", _NO_SCAN, False) if profile.sees else None
        """Why a policy that sees has no scan. It refuses a walk and halts one, and is never a fault."""
        self.ending: WindDown | None = None
        self.stall = ""
        """The input that is being waited for, or empty."""
        self._stalls = Stall(), Stall(), Stall()  # one for each of `_inputs`
        self._stray_stamp = math.inf

    @property
    def damping(self) -> bool:
        return self.mode is Mode.PASSIVE or self.mode is Mode.FAULT

    @property
    def powered(self) -> bool:
        """Whether the robot stands or walks, and is not being let down."""
        return not (self.damping or (self.ending and self.ending.holding))

    @property
    def torque_share(self) -> float:
        """Of the limit, that the motors may use now."""
        return _FIRST_TORQUE + (1 - _FIRST_TORQUE) * self._blend if self.mode is Mode.WALK else 1.0

    def step(self, now: float, position: Array | None, problem: str = "") -> MotorCommand:
        """Answer one joint sample: its (J,) positions, or None and what is wrong with it."""
        elapsed = self._advance_clock(now)
        if not (self.damping or self._late_samples):
            self._supervise(elapsed, problem)
        self.sensor_problem = problem
        if position is not None:
            self._position = position
            self._joints_at = self.now

        if self.damping:
            return self._damping
        if self.ending is None:
            return self._command(elapsed)
        motors = self.ending.step(self.now, self._command(elapsed))
        if self.ending.holding:
            self.mode = Mode.PASSIVE if motors is None else Mode.STAND
            self.halted = False
        return motors or self._damping

    def _advance_clock(self, stamp: float) -> float:
        """Returns the time since the last sample. A stamp far ahead is a stray one, unless the next one follows it."""
        is_stray = self.now + LEAP_S < stamp < self._stray_stamp and not self.damping
        self._stray_stamp = stamp if is_stray else math.inf
        if is_stray:
            stamp = self.now
        self._late_samples = self._late_samples + 1 if stamp <= self.now else 0
        if self._late_samples >= _STALE_SAMPLES:
            event = f"jumped back by {self.now - stamp:.3f} s" if stamp < self.now else "stopped advancing"
            self.fault(Cause.SENSOR, f"the stamps of joint_states {event}")
            self.now = self._joints_at = self._state_at = -math.inf
        elapsed = max(stamp - self.now, 0.0)
        self.now = max(stamp, self.now)
        return elapsed

    def _supervise(self, elapsed: float, problem: str) -> None:
        """Faults or halts a robot that stands or walks, if there is cause to."""
        self._unusable_s = max(self._unusable_s + (elapsed if problem else -_FORGIVENESS * elapsed), 0.0)
        if fault := self._stalled(elapsed) or self._tilted() or self._ailing():
            self.fault(*fault)
        elif self._unusable_s > self.params.input_timeout:
            self.fault(Cause.SENSOR, problem)
        elif (objection := self.objection or self.blindness) and self.mode is Mode.WALK:
            self.halt(objection.text)

    def _command(self, elapsed: float) -> MotorCommand:
        if self.mode is Mode.WALK and self._walking is not None:
            if self._blend == 1:
                return self._walking
            self._blend = min(1.0, self._blend + elapsed / max(self.params.blend_time, 1e-9))
            return between(hold(self._profile, self._profile.default_pose), self._walking, self._blend)
        self._ramp = min(1.0, self._ramp + elapsed / self.params.stand_time)
        blend = self._ramp**2 * (3 - 2 * self._ramp)
        pose = self._ramp_from + blend * (self._profile.default_pose - self._ramp_from)
        return hold(self._profile, pose, stiffness=min(1.0, 4 * self._ramp))

    def see_state(self, stamp: float, tilt: float) -> None:
        if math.isfinite(tilt):
            self._state_at = stamp
            self._tilt = tilt

    def see_targets(self, stamp: float, command: MotorCommand) -> None:
        """Non-finite targets are dropped, so that a run of them times out."""
        if self.mode is Mode.WALK and np.isfinite([command.position, command.effort, command.kp, command.kd]).all():
            self._walking = command
            self._targets_due = min(stamp, self.now) + self._profile.period

    def see_estop(self, pressed: bool) -> None:
        self._estop = pressed
        if pressed and self.mode is not Mode.FAULT:
            self.mode = Mode.FAULT
            self.latched = Fault(Cause.ESTOP, "estop")

    def lose_sensors(self) -> None:
        """The driver has gone silent, which no stamp can show."""
        self.fault(Cause.SENSOR, "joint_states went silent")
        self._joints_at = -math.inf
        self.sensor_problem = "no joint_states"

    def fault(self, cause: Cause, text: str) -> None:
        """Damp and latch. A passive robot has nothing to lose, and a faulted one keeps its first cause."""
        if self.ending and not self.damping and (self.ending.holding or cause is Cause.SHUTDOWN):
            self.mode, self.halted = Mode.PASSIVE, False  # it was on its way down
        elif not self.damping:
            self.mode = Mode.FAULT
            self.latched = Fault(cause, text)

    def stand(self) -> None:
        self._require("stand", Mode.PASSIVE)
        unwell = self.ailment.text if self.ailment and self.ailment.sensor != DOWN else ""  # it may start folded
        tilted = fault.text if (fault := self._tilted()) else ""
        objection = self.objection.text if self.objection else ""
        if reason := self.sensor_problem or objection or unwell or self._missing() or tilted:
            raise Refused(f"cannot stand: {reason}")
        self._stalls = Stall(), Stall(), Stall()
        self.mode = Mode.STAND
        self._ramp = 0.0
        self._ramp_from = self._position
        self._unusable_s = 0.0

    def walk(self) -> None:
        self._require("walk", Mode.STAND, Mode.WALK)
        if self._ramp < 1:
            raise Refused("cannot walk: the ramp to the default pose is not done")
        if objection := self.objection or self.blindness:
            raise Refused(f"cannot walk: {objection.text}")
        if self.mode is Mode.STAND:
            if self.ailment:
                raise Refused(f"cannot walk: {self.ailment.text}")
            self.mode = Mode.WALK
            self._walking = None
            self._targets_due = self.now + _FIRST_TARGETS_S
            self._blend = 0.0
        self.halted = False
        self.halt_reason = ""

    def halt(self, reason: str = "") -> None:
        self._require("halt", Mode.WALK)
        self.halted = True
        self.halt_reason = reason or self.halt_reason

    def wind_down(self) -> None:
        """For good: nothing starts the robot again."""
        self.ending = self.ending or WindDown(self._profile, self.now, self.mode is Mode.WALK)
        self.halted |= self.mode is Mode.WALK

    def stop(self) -> None:
        """Missing sensors or a tilt are no fault in `passive`; they make it refuse `stand`."""
        if self._estop:
            raise Refused("cannot clear the fault: estop is still true")
        self.mode = Mode.PASSIVE
        self.halted = False
        self.latched = None

    def _require(self, request: str, *modes: Mode) -> None:
        if self.ending:
            raise Refused(f"cannot {request}: the stack is shutting down")
        if self.latched:
            raise Refused(f"cannot {request} in a fault ({self.latched.text}); hold the robot and call stop")
        if self.mode not in modes:
            raise Refused(f"cannot {request} in mode {self.mode.value}, only in {' or '.join(m.value for m in modes)}")

    def _inputs(self) -> tuple[tuple[str, float, float, str], ...]:
        """Each one's name, how overdue it is, its period, and the text of a fault."""
        period = self._profile.period
        silence = self.now - self._joints_at
        return (
            ("joint_states", silence, 0.0, self.sensor_problem or f"no joint_states for {silence:.3f} s"),
            ("odom", abs(self.now - self._state_at) - period, period, _NO_STATE),
            ("joint_targets", self.now - self._targets_due if self.mode is Mode.WALK else 0.0, period, _NO_TARGETS),
        )

    def _missing(self) -> str:
        return next((text for _, overdue, _, text in self._inputs() if not overdue <= self.params.input_timeout), "")

    def _stalled(self, elapsed: float) -> Fault | None:
        """Holding the last targets for a moment can save a walk that damping would end."""
        self.stall = ""
        params = self.params
        for stall, (name, overdue, period, text) in zip(self._stalls, self._inputs(), strict=True):
            if stalled := stall.step(overdue, elapsed, params.input_timeout):
                self.stall = self.stall or name
                if overdue + period > params.stall_timeout:
                    return Fault(Cause.SENSOR if text == self.sensor_problem else Cause.INPUT, text)
                if stalled > params.stall_timeout:
                    return Fault(Cause.INPUT, f"{name} keeps stalling")
        return None

    def _tilted(self) -> Fault | None:
        if self._tilt <= self.params.max_tilt:
            return None
        return Fault(Cause.TILT, f"the base is tilted by {math.degrees(self._tilt):.0f} degrees")

    def _ailing(self) -> Fault | None:
        """Standing needs no sensor but the joints', and ends only if the IMU is lost altogether."""
        if self.objection and self.objection.fatal:
            return Fault(Cause.DRIVER, self.objection.text)
        if self.ailment == LOST_IMU:
            return Fault(Cause.INPUT, LOST_IMU.text)
        fatal = self.ailment and self.ailment.fatal and self.mode is Mode.WALK
        return Fault(Cause.SENSOR, self.ailment.text) if self.ailment and fatal else None
