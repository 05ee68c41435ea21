"""Decides what goes to the robot, and when nothing may. Times are the host's, in seconds."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.drivers.unitree.battery import Battery
from biped_adapt.drivers.unitree.commands import KP_ROW, Commands
from biped_adapt.drivers.unitree.factory import FactoryController
from biped_adapt.drivers.unitree.messages import Record
from biped_adapt.drivers.unitree.motor_errors import MotorErrors
from biped_adapt.drivers.unitree.remote import Reading, Remote
from biped_adapt.drivers.unitree.states import Sample, States
from biped_adapt.drivers.unitree.table import leg_joints
from biped_adapt.estimation.health import Ailment
from biped_adapt.robot.safety import WATCHDOG_S

_RIVAL_S = 0.5  # for which another program's command is remembered
_DAMP_EVERY_S = 0.002  # as often as the stack would send commands


class DriverParameters(Parameters):
    wall_timeout: float = parameter(
        WATCHDOG_S,
        "Wall time without a command after which the driver damps; 60 ms by the robot's tick always do",
        "s",
        0.02,
        60.0,
    )
    min_battery: int = parameter(20, "Charge below which the robot halts, and will not start", "%", 0, 100)


class Driver:
    """It is silent until the stack's first stiff command, and again once it damps and something else takes over.

    A command is stiff if it has any kp. The factory's controller and other programs are the driver's rivals.
    """

    def __init__(self, states: States, send: Callable[[bytes], None]) -> None:
        table = states.table
        profile = states.profile
        self.params = DriverParameters()
        self.states = states
        self.factory = FactoryController()
        self.errors = MotorErrors(table.family.error_bits, len(table.motors))
        self.battery = Battery()
        self._table = table
        self._send = send
        self._commands = Commands(table, profile)
        self._remote = Remote()
        self._battery_record = None if table.family.battery is None else Record(table.family.battery)
        self._in_profile = np.isin(table.names, profile.joint_names)
        self._in_leg = np.isin(table.names, leg_joints(profile))

        self.engaged = False
        """Whether commands go to the robot."""
        self.stiff = False
        """Whether the last command was stiff, and went to the robot."""
        self.timed_out = False
        """Whether the watchdog is damping."""
        self.errors_have_changed = False
        """Since `objection` was last asked."""
        self._refused_start = False

        self.heard_at = -math.inf
        """When the last sample came."""
        self._first_heard_at = math.inf
        self._commanded_at = -math.inf
        self._damped_at = -math.inf
        self._rival_at = -math.inf
        # On the robot's clock, in nanoseconds: of the last sample, and of the last one before the last command.
        self._stamp = 0
        self._commanded_stamp = 0

    def receive(self, data: bytes, now: float) -> tuple[Sample | None, Reading | None]:
        """What to publish for one state, of the sensors and of the remote. Errors and buttons count in every state."""
        states = self.states
        bad_crcs_before = states.bad_crcs
        sample = states.read(data, round(now * 1e9))
        if states.bad_crcs > bad_crcs_before:
            return None, None

        self.errors_have_changed |= self.errors.see(states.error_words, states.clock.latest * 1e-9, self.engaged)
        self.battery.hear(states.battery_percent, now)
        if sample is not None:
            self._stamp = sample.stamp
            self.heard_at = now
            self._first_heard_at = min(self._first_heard_at, now)
            if not self.stiff:
                self._commands.see_limp_position(sample.joints[0])
        return sample, self._remote.hear(states.remote, now)

    def receive_battery(self, data: bytes, now: float) -> None:
        """For a family whose battery has a topic of its own."""
        if self._battery_record is not None:
            self._battery_record.read(data)
            self.battery.hear(int(self._battery_record.fields["soc"]), now)

    def see_rival(self, now: float) -> None:
        """Another program has sent a command."""
        self._rival_at = now

    def command(self, rows: Array, now: float) -> None:
        """`rows` are the (5, J) position, velocity, effort, kp and kd of the profile's joints."""
        gains = rows[KP_ROW:]
        if gains.min() < 0:
            raise BadMessage("joint_gains holds a negative gain")
        stiff = bool(rows[KP_ROW].any())
        elapsed_s = min((self._stamp - self._commanded_stamp) * 1e-9, WATCHDOG_S)
        self._commanded_at = now
        self._commanded_stamp = self._stamp
        self.timed_out = False

        if not stiff:
            self._refused_start = False
        elif not self.engaged and not self._refused_start:
            # Once it has refused, it waits for a new `stand`, and not for the reason to pass.
            self.engaged = self._stamp != 0 and self.objection(now) is None
            self._refused_start = not self.engaged
        self._write(rows, elapsed_s, now, stiff)

    def watch(self, now: float) -> None:
        """The watchdog. Call it every few milliseconds, whether states come or not."""
        late_by_robots_clock = (self._stamp - self._commanded_stamp) * 1e-9 >= WATCHDOG_S
        late_by_wall_clock = now - self._commanded_at >= self.params.wall_timeout
        self.timed_out = self.engaged and (late_by_robots_clock or late_by_wall_clock)
        if self.timed_out and now - self._damped_at >= _DAMP_EVERY_S:
            self.damp(now)

    def damp(self, now: float) -> None:
        self._damped_at = now
        self._write(self._commands.damping, 0.0, now, stiff=False)

    def _write(self, rows: Array, elapsed_s: float, now: float, stiff: bool) -> None:
        if self.engaged and not stiff and self._rival(now):
            self.engaged = False
        self.stiff = stiff and self.engaged
        if self.engaged:
            moving_s = elapsed_s if stiff else 0.0
            self._send(self._commands.write(rows, moving_s, self.states.machine))

    def _rival(self, now: float) -> str:
        """What else commands the motors, in words, or empty."""
        if self.factory.mode:
            return (
                f"the factory's controller is active ({self.factory.mode}); "
                "hold the robot, and call release_factory_controller"
            )
        if now - self._rival_at < _RIVAL_S:
            return "another program sends commands on rt/lowcmd"
        return ""

    def objection(self, now: float) -> Ailment | None:
        """Why the robot must not start, and must halt if it walks. A fatal one damps it.

        A leg without its motor is fatal, and so is a start that was refused. The robot can balance with a limp arm, and
        may with a limp waist.
        """
        self.errors_have_changed = False
        disabled_in_leg = self.errors.disabled & self._in_leg
        if disabled_in_leg.any():
            return Ailment("motor", self._error_text(int(disabled_in_leg.argmax())), fatal=True)
        if reason := next(self._reasons(now), ""):
            return Ailment("driver", reason, fatal=self._refused_start)
        return None

    def _reasons(self, now: float) -> Iterator[str]:
        """For an objection. Only the first is told."""
        states = self.states
        names = self._table.names
        for motor in np.flatnonzero(self.errors.recent):
            yield self._error_text(int(motor))
        for motor in np.flatnonzero(self._in_profile & ~states.present):
            yield f"this robot, of mode_machine {states.machine}, has no {names[motor]}"
        if rival := self._rival(now):
            yield rival
        if self.factory.asking:
            yield "still asking whether the factory's controller is active"
        _, heat = states.heat()
        for motor in np.flatnonzero(heat >= 1):
            yield f"{names[motor]} is too hot; let it cool"
        if self.battery.percent is not None and self.battery.percent < self.params.min_battery:
            yield f"the battery is down to {self.battery.percent}%; change it"
        if self._refused_start:
            yield "the driver refused the first command"

    def _error_text(self, motor: int) -> str:
        error = self._table.family.error_bits.describe(int(self.errors.recent[motor]))
        return f"the motor of {self._table.names[motor]} reports error {error}"

    def warnings(self) -> list[str]:
        """Besides the objection."""
        notes = []
        degrees, heat = self.states.heat()
        hottest = heat.argmax()
        if heat[hottest] > 0:
            notes.append(f"{self._table.names[hottest]} is hot: {degrees[hottest]} C")
        if self._remote.lost:
            notes.append("the remote is off or out of range, so it cannot damp the robot")
        if self.battery.is_silent(self.heard_at, self._first_heard_at):
            notes.append("the robot does not report its battery: watch the charge yourself")
        if self.timed_out:
            notes.append("no joint_command: damping")

        has_heard_robot = self._stamp != 0
        if has_heard_robot and not self.states.clock.ticking:
            notes.append("tick stays zero, so stamps are from the host's clock")
        if has_heard_robot and self.factory.mode is None and not self.factory.asking:
            notes.append("the motion switcher does not answer: make sure that the factory's controller is released")
        return notes
