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
from biped_adapt.motors.stall import StallTimer
from biped_adapt.motors.wind_down import WindDown
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import MAX_TILT_RAD, is_too_tilted
from biped_adapt.robot.signals import MotorCommand

_FIRST_TARGETS_S = 0.5  # that the policy has to hear of a walk, and to answer
_FIRST_TORQUE_SHARE = 0.5  # of the limit, that the motors may use as the policy takes over
_STIFFENING_SPEED = 4  # the stiffness rises this much faster than the pose moves, in the ramp to the default pose
_RECOVERY_RATE = 0.25  # how much of an unusable sample a good one makes up for
_MOST_LATE_SAMPLES = 15  # this many in a row are no late messages, but a clock that stopped or went back

_NO_STATE = "no current odom: state_estimator is down, or imu is silent, invalid or on another clock"
_NO_SCAN = "policy has not yet said that it has a height scan"
_NO_TARGETS = "no usable joint_targets from policy"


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


class _Input(NamedTuple):
    """One of the inputs that must keep coming."""

    name: str
    overdue_s: float
    period_s: float
    fault_text: str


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
    """`step` answers each joint sample. The `see_` methods take the other inputs.

    `stand`, `walk`, `halt` and `stop` are an operator's requests, and raise `Refused` if they cannot be followed.
    """

    def __init__(self, profile: Profile, params: ModeParameters | None = None) -> None:
        self.params = params or ModeParameters()
        self._profile = profile
        self._damping_command = damping(profile)

        self.mode = Mode.PASSIVE
        self.halted = False
        self.halt_reason = ""
        """While `halted`: why, unless an operator asked."""
        self.latched: Fault | None = None
        """In the mode `fault`: its first cause."""
        self.ending: WindDown | None = None
        """Once the stack is shutting down."""

        self.sensor_problem = "no joint_states"
        """Why the last joint sample was unusable, or empty."""
        self.stall = ""
        """The input that is being waited for, or empty."""
        self.ailment: Ailment | None = None
        """What is wrong with the sensors. It refuses a start, and ends a walk only if the policy cannot go on."""
        self.objection: Ailment | None = None
        """The driver's. It refuses a start and halts a walk. If it is fatal, it ends a stand or a walk."""
        self.blindness = Ailment("scanner", _NO_SCAN, False) if profile.sees else None
        """Why a policy that sees has no scan. It refuses a walk and halts one, and is never a fault."""

        # When things have happened.
        self.now = -math.inf
        """The newest stamp of a joint sample."""
        self._joints_at = -math.inf
        self._state_at = -math.inf
        self._targets_due = -math.inf
        self._stray_stamp = math.inf  # of the last sample, if that was too far ahead to be believed
        self._late_samples = 0  # in a row, whose stamps have not advanced
        self._unusable_s = 0.0  # of bad samples, less what good ones have made up for
        self._stall_timers = self._new_stall_timers()

        # The latest inputs.
        self._position = profile.default_pose
        self._tilt = 0.0
        self._estop = False
        self._policy_command: MotorCommand | None = None

        # The two transitions, each from 0 to 1.
        self._ramp = 0.0  # to the default pose
        self._ramp_from = profile.default_pose
        self._blend = 0.0  # from that pose to the policy's command

    @property
    def damping(self) -> bool:
        return self.mode is Mode.PASSIVE or self.mode is Mode.FAULT

    @property
    def powered(self) -> bool:
        """Whether the robot stands or walks, and is not being let down."""
        return not (self.damping or self._is_being_let_down)

    @property
    def torque_share(self) -> float:
        """The share of their limit that the motors may use now."""
        if self.mode is not Mode.WALK:
            return 1.0
        return _FIRST_TORQUE_SHARE + (1 - _FIRST_TORQUE_SHARE) * self._blend

    @property
    def _is_being_let_down(self) -> bool:
        return self.ending is not None and self.ending.holding

    def step(self, now: float, position: Array | None, problem: str = "") -> MotorCommand:
        """Answer one joint sample: its (J,) positions, or None and what is wrong with it."""
        elapsed = self._advance_clock(now)
        if not self.damping and self._late_samples == 0:
            self._supervise(elapsed, problem)
        self.sensor_problem = problem
        if position is not None:
            self._position = position
            self._joints_at = self.now

        if self.damping:
            return self._damping_command
        command = self._command(elapsed)
        if self.ending is None:
            return command

        ending_command = self.ending.step(self.now, command)
        if self.ending.holding:
            self.mode = Mode.PASSIVE if ending_command is None else Mode.STAND
            self.halted = False
        return ending_command or self._damping_command

    def _advance_clock(self, stamp: float) -> float:
        """Returns the time since the last sample. A stamp far ahead is a stray one, unless the next one follows it."""
        is_stray = self.now + LEAP_S < stamp < self._stray_stamp and not self.damping
        self._stray_stamp = stamp if is_stray else math.inf
        if is_stray:
            stamp = self.now

        self._late_samples = self._late_samples + 1 if stamp <= self.now else 0
        if self._late_samples >= _MOST_LATE_SAMPLES:
            event = f"jumped back by {self.now - stamp:.3f} s" if stamp < self.now else "stopped advancing"
            self.fault(Cause.SENSOR, f"the stamps of joint_states {event}")
            # Start over on the new clock.
            self.now = -math.inf
            self._joints_at = -math.inf
            self._state_at = -math.inf

        elapsed = max(stamp - self.now, 0.0)
        self.now = max(stamp, self.now)
        return elapsed

    def _supervise(self, elapsed: float, problem: str) -> None:
        """Faults or halts a robot that stands or walks, if there is cause to."""
        if problem:
            self._unusable_s += elapsed
        else:
            self._unusable_s = max(self._unusable_s - _RECOVERY_RATE * elapsed, 0.0)

        fault = self._check_inputs(elapsed) or self._check_tilt() or self._check_health()
        reason_to_halt = self.objection or self.blindness
        if fault:
            self.fault(fault.cause, fault.text)
        elif self._unusable_s > self.params.input_timeout:
            self.fault(Cause.SENSOR, problem)
        elif reason_to_halt and self.mode is Mode.WALK and not self.ending:  # the end of a run halts already
            self.halt(reason_to_halt.text)

    def _command(self, elapsed: float) -> MotorCommand:
        """A walk goes on standing until the policy's first targets have come."""
        if self.mode is Mode.WALK and self._policy_command is not None:
            return self._blended_into(self._policy_command, elapsed)
        return self._standing_command(elapsed)

    def _blended_into(self, command: MotorCommand, elapsed: float) -> MotorCommand:
        if self._blend == 1:
            return command
        self._blend = min(1.0, self._blend + elapsed / max(self.params.blend_time, 1e-9))
        return between(hold(self._profile, self._profile.default_pose), command, self._blend)

    def _standing_command(self, elapsed: float) -> MotorCommand:
        self._ramp = min(1.0, self._ramp + elapsed / self.params.stand_time)
        progress = self._ramp**2 * (3 - 2 * self._ramp)  # a smoothstep, which starts and ends at rest
        pose = self._ramp_from + progress * (self._profile.default_pose - self._ramp_from)
        return hold(self._profile, pose, stiffness=min(1.0, _STIFFENING_SPEED * self._ramp))

    def see_state(self, stamp: float, tilt: float) -> None:
        """`tilt` is the base's angle from upright, in rad."""
        if math.isfinite(tilt):
            self._state_at = stamp
            self._tilt = tilt

    def see_targets(self, stamp: float, command: MotorCommand) -> None:
        """Non-finite targets are dropped, so that a run of them times out."""
        if self.mode is Mode.WALK and np.isfinite([command.position, command.effort, command.kp, command.kd]).all():
            self._policy_command = command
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
        if self.damping:
            return
        if self._is_being_let_down or (self.ending and cause is Cause.SHUTDOWN):
            self.mode = Mode.PASSIVE  # where it was headed anyway
            self.halted = False
        else:
            self.mode = Mode.FAULT
            self.latched = Fault(cause, text)

    def stand(self) -> None:
        self._require("stand", Mode.PASSIVE)
        reason = self._why_not_stand()
        if reason:
            raise Refused(f"cannot stand: {reason}")
        self._stall_timers = self._new_stall_timers()
        self.mode = Mode.STAND
        self._ramp = 0.0
        self._ramp_from = self._position
        self._unusable_s = 0.0

    def walk(self) -> None:
        """Start a walk, or end a halt."""
        self._require("walk", Mode.STAND, Mode.WALK)
        if self._ramp < 1:
            raise Refused("cannot walk: the ramp to the default pose is not done")
        objection = self.objection or self.blindness
        if objection:
            raise Refused(f"cannot walk: {objection.text}")
        if self.mode is Mode.STAND:
            if self.ailment:
                raise Refused(f"cannot walk: {self.ailment.text}")
            self.mode = Mode.WALK
            self._policy_command = None
            self._targets_due = self.now + _FIRST_TARGETS_S
            self._blend = 0.0
        self.halted = False
        self.halt_reason = ""

    def halt(self, reason: str = "") -> None:
        self._require("halt", Mode.WALK)
        self.halted = True
        self.halt_reason = reason or self.halt_reason

    def wind_down(self) -> None:
        """Let the robot down for a shutdown. Nothing starts it again."""
        self.ending = self.ending or WindDown(self._profile, self.now, self.mode is Mode.WALK)
        if self.mode is Mode.WALK:
            self.halted = True

    def stop(self) -> None:
        """Damp, and clear a fault. Missing sensors or a tilt are no fault in `passive`: they only refuse `stand`."""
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
            allowed = " or ".join(mode.value for mode in modes)
            raise Refused(f"cannot {request} in mode {self.mode.value}, only in {allowed}")

    def _why_not_stand(self) -> str:
        """The first reason, or empty."""
        if self.sensor_problem:
            return self.sensor_problem
        if self.objection and self.objection.text:
            return self.objection.text
        if self.ailment and self.ailment.text and self.ailment.sensor != DOWN:  # a robot may start folded
            return self.ailment.text
        for source in self._inputs():
            if not source.overdue_s <= self.params.input_timeout:  # NaN, before the first sample, is overdue too
                return source.fault_text
        tilt_fault = self._check_tilt()
        return tilt_fault.text if tilt_fault else ""

    def _inputs(self) -> tuple[_Input, _Input, _Input]:
        period = self._profile.period
        silence_s = self.now - self._joints_at
        no_joints = self.sensor_problem or f"no joint_states for {silence_s:.3f} s"
        targets_overdue_s = self.now - self._targets_due if self.mode is Mode.WALK else 0.0
        return (
            _Input("joint_states", silence_s, 0.0, no_joints),
            _Input("odom", abs(self.now - self._state_at) - period, period, _NO_STATE),
            _Input("joint_targets", targets_overdue_s, period, _NO_TARGETS),
        )

    @staticmethod
    def _new_stall_timers() -> tuple[StallTimer, StallTimer, StallTimer]:
        """One for each of `_inputs`."""
        return StallTimer(), StallTimer(), StallTimer()

    def _check_inputs(self, elapsed: float) -> Fault | None:
        """A short stall is no fault: holding the last targets for a moment can save a walk that damping would end."""
        params = self.params
        self.stall = ""
        for timer, source in zip(self._stall_timers, self._inputs(), strict=True):
            stalled_s = timer.step(source.overdue_s, elapsed, params.input_timeout)
            if stalled_s == 0:
                continue
            self.stall = self.stall or source.name
            if source.overdue_s + source.period_s > params.stall_timeout:
                cause = Cause.SENSOR if source.fault_text == self.sensor_problem else Cause.INPUT
                return Fault(cause, source.fault_text)
            if stalled_s > params.stall_timeout:
                return Fault(Cause.INPUT, f"{source.name} keeps stalling")
        return None

    def _check_tilt(self) -> Fault | None:
        if not is_too_tilted(self._tilt, self.params.max_tilt):
            return None
        return Fault(Cause.TILT, f"the base is tilted by {math.degrees(self._tilt):.0f} degrees")

    def _check_health(self) -> Fault | None:
        """Standing needs no sensor but the joints', and ends only if the IMU is lost altogether."""
        if self.objection and self.objection.fatal:
            return Fault(Cause.DRIVER, self.objection.text)
        if self.ailment == LOST_IMU:
            return Fault(Cause.INPUT, LOST_IMU.text)
        if self.ailment and self.ailment.fatal and self.mode is Mode.WALK:
            return Fault(Cause.SENSOR, self.ailment.text)
        return None
