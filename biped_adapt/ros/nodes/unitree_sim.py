"""A simulated robot behind Unitree's own topics, on loopback, to rehearse with."""

import math
import time

from biped_adapt.drivers.unitree import SEALED, check_link
from biped_adapt.drivers.unitree.firmware import Firmware
from biped_adapt.drivers.unitree.table import load_table
from biped_adapt.motors.modes import Mode
from biped_adapt.robot.profile import load_profile
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.node import OK, WARN, Delays, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import UnitreeSimStartup
from biped_adapt.ros.runtime.simulation import SimulationNode

_ANSWER_S = 0.05  # for which lockstep waits for the driver to pass a command on
_SERVE_S = 0.05


class UnitreeSimNode(SimulationNode[UnitreeSimStartup]):
    def __init__(self) -> None:
        super().__init__("unitree_sim", UnitreeSimStartup)
        startup = self.startup
        check_link(SEALED)
        from biped_adapt.drivers.unitree.link import BATTERY, COMMANDS, STATES, Link, Stream
        from biped_adapt.drivers.unitree.switcher import SwitcherServer

        body = load_profile(startup.body) if startup.body else self.profile
        table = load_table(body, startup.motor_table)
        self.simulate(body, "impedance")
        self._firmware = Firmware(table, body, startup.first_tick, startup.mode_machine)
        self.tune(self, self._firmware)
        self._link = link = Link(SEALED, startup.domain)
        self._states = Stream(link, STATES, table.family.state).offer()
        self._commands = Stream(link, COMMANDS, table.family.command).listen(wakes=True)
        self._battery = None if table.family.battery is None else Stream(link, BATTERY, table.family.battery).offer()
        self._switcher = SwitcherServer(link)
        self._delays = Delays()
        self._commanded_at = -math.inf
        self._written_at = 0
        self._relayed = False
        self._awaited = False
        self.listen(topics.JOINT_STATES, self._on_relayed)
        if startup.lockstep:
            for topic in (topics.JOINT_COMMAND, topics.JOINT_GAINS):
                self.listen(topic, lambda message, topic=topic: self._lockstep.hear(topic, message))  # type: ignore[misc]
        self.every(_SERVE_S, self._serve)

    def _serve(self) -> None:
        if self._firmware.params.linked:
            self._switcher.serve(self._firmware.answer)
            if self._battery is not None and (state := self._firmware.battery_state()):
                self._battery.send(state)

    def _on_relayed(self, message: bytes) -> None:
        """Only the driver knows a sample's stamp."""
        self._relayed = True
        self._awaited = False
        if self._lockstep.ask(stamp := stamp_of(message), self.mode == Mode.WALK):
            self._show(stamp)

    def _unanswered(self) -> bool:
        return self.startup.lockstep and (self._awaited or super()._unanswered())

    def _step(self) -> None:
        firmware = self._firmware
        if firmware.opens_slot and self._commanded_at >= self._sent_at - _ANSWER_S:  # no other state gets an answer
            self._link.wait(_ANSWER_S if self.startup.lockstep else 0.5e-9 * self._period_ns)
        for sent, data in self._commands.take():
            if firmware.params.linked:
                firmware.hear(data)
                self._commanded_at = time.monotonic()
                self._delays.add((sent - self._written_at) * 1e-9)
        self._driver.command(firmware.command)
        state = firmware.state(self._driver.step())
        self._awaited = self._relayed and firmware.opens_slot
        if firmware.opens_slot:
            self._written_at = time.time_ns()
        if firmware.params.linked:
            self._states.send(state)

    def status(self) -> Status:
        values = self.readings() | {"answer_ms": self._delays.median_ms(), "ignored_commands": self._firmware.ignored}
        if (joint := self._firmware.params.ailing_joint) not in ("", *self._driver.plant.profile.joint_names):
            return WARN, f"ailing_joint: there is no {joint}", values
        return OK, "the factory's controller holds the robot" if self._firmware.factory_active else "simulating", values


def main() -> None:
    run_node(UnitreeSimNode)


if __name__ == "__main__":
    main()
