"""Decides what goes to the robot, and when nothing may. Times are the host's, in seconds."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.drivers.unitree.battery import Battery
from biped_adapt.drivers.unitree.commands import Commands
from biped_adapt.drivers.unitree.factory import FactoryController
from biped_adapt.drivers.unitree.messages import Record
from biped_adapt.drivers.unitree.motor_errors import MotorErrors
from biped_adapt.drivers.unitree.remote import Reading, Remote
from biped_adapt.drivers.unitree.states import Sample, States
from biped_adapt.drivers.unitree.table import leg_joints
from biped_adapt.estimation.health import Ailment
from biped_adapt.robot.safety import WATCHDOG_S

_RIVAL_S = 0.5  # for which another program's command is remembered
_DAMP_EVERY_S = 0.002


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
    """It is silent until the stack's first stiff command, and again once it damps and something else takes over."""

    def __init__(self, states: States, send: Callable[[bytes], None]) -> None:
        table = states.table
        profile = states.profile
        self.params = DriverParameters()
        self._table = table
        self._send = send
        self.states = states
        self._commands = Commands(table, profile)
        self.factory = FactoryController()
        self._needed = np.isin(table.names, profile.joint_names)
        self.engaged = self.stiff = self.timed_out = self._refused = False
        self.heard_at = self._commanded_at = self._damped_at = self._rival_at = -math.inf
        self._stamp = self._commanded_stamp = 0
        self.errors = MotorErrors(table.family.error_bits, len(table.motors))
        self.battery = Battery()
        self._remote = Remote()
        self._battery_message = None if table.family.battery is None else Record(table.family.battery)
        self._in_leg = np.isin(table.names, leg_joints(profile))
        self._first_heard_at = math.inf
        self.has_news = False
        """Whether the motors' errors have changed since `objection` was last asked."""

    def receive(self, data: bytes, now: float) -> tuple[Sample | None, Reading | None]:
        """What to publish for one state, of the sensors and of the remote. Errors and buttons count in every state."""
        states = self.states
        bad_crcs = self.states.bad_crcs
        sample = states.read(data, round(now * 1e9))
        if states.bad_crcs > bad_crcs:
            return None, None
        self.has_news |= self.errors.see(states.error_words, states.clock.latest * 1e-9, self.engaged)
        self.battery.hear(states.battery_percent, now)
        if sample is not None:
            self._stamp = sample.stamp
            self.heard_at = now
            self._first_heard_at = min(self._first_heard_at, now)
            if not self.stiff:
                self._commands.rest(sample.joints[0])
        return sample, self._remote.hear(states.remote, now)

    def receive_battery(self, data: bytes, now: float) -> None:
        """For a family whose battery has a topic of its own."""
        if self._battery_message is not None:
            self._battery_message.read(data)
            self.battery.hear(int(self._battery_message.fields["soc"]), now)

    def see_rival(self, now: float) -> None:
        self._rival_at = now

    def command(self, rows: Array, now: float) -> None:
        """`rows` are the position, velocity, effort, kp and kd of the profile's joints."""
        if rows[3:].min() < 0:
            raise BadMessage("joint_gains holds a negative gain")
        stiff = bool(rows[3].any())
        elapsed = min((self._stamp - self._commanded_stamp) * 1e-9, WATCHDOG_S)
        self._commanded_at = now
        self._commanded_stamp = self._stamp
        self.timed_out = False
        if stiff and not self.engaged:  # once refused, it waits for a new `stand` and not for the reason to pass
            self._refused = self._refused or not self._stamp or self.objection(now) is not None
            self.engaged = not self._refused
        elif not stiff:
            self._refused = False
        self._write(rows, elapsed, now, stiff)

    def watch(self, now: float) -> None:
        """The watchdog. Call it every few milliseconds, whether states come or not."""
        waited = (self._stamp - self._commanded_stamp) * 1e-9
        self.timed_out = self.engaged and (waited >= WATCHDOG_S or now - self._commanded_at >= self.params.wall_timeout)
        if self.timed_out and now - self._damped_at >= _DAMP_EVERY_S:
            self.damp(now)

    def damp(self, now: float) -> None:
        self._damped_at = now
        self._write(self._commands.damping, 0.0, now, False)

    def _write(self, rows: Array, elapsed: float, now: float, stiff: bool) -> None:
        self.engaged = self.engaged and (stiff or not self._contested(now))
        self.stiff = stiff and self.engaged
        if self.engaged:
            self._send(self._commands.write(rows, elapsed * stiff, self.states.machine))

    def _contested(self, now: float) -> str:
        if self.factory.mode:
            return (
                f"the factory's controller is active ({self.factory.mode}); "
                "hold the robot, and call release_factory_controller"
            )
        return "another program sends commands on rt/lowcmd" if now - self._rival_at < _RIVAL_S else ""

    def objection(self, now: float) -> Ailment | None:
        """Why the robot must not start, and must halt if it walks. A fatal one damps it.

        Only a leg without its motor is fatal. The robot can balance with a limp arm, and may with a limp waist.
        """
        self.has_news = False
        if (lame := self.errors.disabled & self._in_leg).any():
            return Ailment("motor", self._error_of(int(lame.argmax())), True)
        if reason := next(self._reasons(now), ""):
            return Ailment("driver", reason, self._refused)
        return None

    def _reasons(self, now: float) -> Iterator[str]:
        states = self.states
        names = self._table.names
        for motor in self.errors.recent.nonzero()[0]:
            yield self._error_of(int(motor))
        for motor in self._absent():
            yield f"this robot, of mode_machine {states.machine}, has no {names[motor]}"
        if contested := self._contested(now):
            yield contested
        if self.factory.asking:
            yield "still asking whether the factory's controller is active"
        for motor in (states.heat()[1] >= 1).nonzero()[0]:
            yield f"{names[motor]} is too hot; let it cool"
        if self.battery.percent is not None and self.battery.percent < self.params.min_battery:
            yield f"the battery is down to {self.battery.percent}%; change it"
        if self._refused:
            yield "the driver refused the first command"

    def _error_of(self, motor: int) -> str:
        error = self._table.family.error_bits.describe(int(self.errors.recent[motor]))
        return f"the motor of {self._table.names[motor]} reports error {error}"

    def _absent(self) -> Array:
        return (self._needed & ~self.states.present).nonzero()[0]

    def warnings(self) -> list[str]:
        """Besides the objection."""
        (degrees, heat) = self.states.heat()
        notes = []
        if heat.max() > 0:
            notes.append(f"{self._table.names[heat.argmax()]} is hot: {degrees[heat.argmax()]} C")
        if self._remote.lost:
            notes.append("the remote is off or out of range, so it cannot damp the robot")
        if self.battery.is_silent(self.heard_at, self._first_heard_at):
            notes.append("the robot does not report its battery: watch the charge yourself")
        if self.timed_out:
            notes.append("no joint_command: damping")
        if self._stamp and not self.states.clock.ticking:
            notes.append("tick stays zero, so stamps are from the host's clock")
        if self._stamp and self.factory.mode is None and not self.factory.asking:
            notes.append("the motion switcher does not answer: make sure that the factory's controller is released")
        return notes
