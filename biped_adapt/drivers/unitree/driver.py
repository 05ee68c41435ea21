"""Decides what goes to the robot, and when nothing may. Times are the host's, in seconds."""

import math
from collections.abc import Callable

import numpy as np

from biped_adapt.control.health import Ailment
from biped_adapt.control.safety import WATCHDOG_S
from biped_adapt.drivers.unitree.commands import Commands
from biped_adapt.drivers.unitree.factory import FactoryController
from biped_adapt.drivers.unitree.states import Sample, States
from biped_adapt.robot.errors import BadMessage
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.signals import Array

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


class Driver:
    """It is silent until the stack's first stiff command, and again once it damps and something else takes over."""

    def __init__(self, states: States, send: Callable[[bytes], None]) -> None:
        table, profile = states.table, states.profile
        self.params, self._table, self._send = DriverParameters(), table, send
        self.states, self._commands = states, Commands(table, profile)
        self.factory, self._needed = FactoryController(), np.isin(table.names, profile.joint_names)
        self.engaged = self.stiff = self.timed_out = self._refused = False
        self.heard_at = self._commanded_at = self._damped_at = self._rival_at = -math.inf
        self._stamp = self._commanded_stamp = 0

    def receive(self, data: bytes, now: float) -> Sample | None:
        if (sample := self.states.read(data, round(now * 1e9))) is not None:
            self._stamp, self.heard_at = sample.stamp, now
            if not self.stiff:
                self._commands.rest(sample.joints[0])
        return sample

    def see_rival(self, now: float) -> None:
        self._rival_at = now

    def command(self, rows: Array, now: float) -> None:
        """`rows` are the position, velocity, effort, kp and kd of the profile's joints."""
        if rows[3:].min() < 0:
            raise BadMessage("joint_gains holds a negative gain")
        stiff, elapsed = bool(rows[3].any()), min((self._stamp - self._commanded_stamp) * 1e-9, WATCHDOG_S)
        self._commanded_at, self._commanded_stamp, self.timed_out = now, self._stamp, False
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
        """Why the robot must not start. A fatal one ends what it is doing."""
        states, names = self.states, self._table.names
        if states.error_words.any():
            motor = int(states.error_words.nonzero()[0][0])
            return Ailment("motor", f"the motor of {names[motor]} reports error {states.error_words[motor]:#x}", True)
        reasons = [
            *(f"this robot, of mode_machine {states.machine}, has no {names[m]}" for m in self._absent()),
            self._contested(now),
            "still asking whether the factory's controller is active" * self.factory.asking,
            *(f"{names[motor]} is too hot; let it cool" for motor in (states.heat()[1] >= 1).nonzero()[0]),
        ]
        reason = next(filter(None, reasons), "the driver refused the first command" * self._refused)
        return Ailment("driver", reason, self._refused) if reason else None

    def _absent(self) -> Array:
        return (self._needed & ~self.states.present).nonzero()[0]

    def warnings(self) -> list[str]:
        """Besides the objection."""
        (degrees, heat), notes = self.states.heat(), []
        if heat.max() > 0:
            notes.append(f"{self._table.names[heat.argmax()]} is hot: {degrees[heat.argmax()]} C")
        if self.timed_out:
            notes.append("no joint_command: damping")
        if self._stamp and not self.states.clock.ticking:
            notes.append("tick stays zero, so stamps are from the host's clock")
        if self._stamp and self.factory.mode is None and not self.factory.asking:
            notes.append("the motion switcher does not answer: make sure that the factory's controller is released")
        return notes
