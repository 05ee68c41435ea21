"""A simulated robot behind Unitree's own topics, on loopback, to rehearse with."""

import math
import time
from functools import partial

from biped_adapt.drivers.unitree import SEALED, check_link
from biped_adapt.drivers.unitree.firmware import Firmware
from biped_adapt.drivers.unitree.messages import Family
from biped_adapt.drivers.unitree.table import load_table
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.profile import load_profile
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.delays import Delays
from biped_adapt.ros.runtime.node import OK, WARN, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import UnitreeSimStartup
from biped_adapt.ros.runtime.simulation import SimulationNode

_ANSWER_S = 0.05  # for which lockstep waits for the driver to pass a command on
_SLOW_TOPICS_EVERY_S = 0.05


class UnitreeSimNode(SimulationNode[UnitreeSimStartup]):
    """Its states reach the stack only through unitree_driver, which stamps them and publishes them as joint_states."""

    def __init__(self) -> None:
        super().__init__("unitree_sim", UnitreeSimStartup)
        startup = self.startup
        check_link(SEALED)
        body = load_profile(startup.body) if startup.body else self.profile
        table = load_table(body, startup.motor_table)
        self.simulate(body, "impedance")
        self._firmware = Firmware(table, body, startup.first_tick, startup.mode_machine)
        self.tune(self, self._firmware)
        self._connect_to_driver(table.family)

        self._answer_delays = Delays()
        self._commanded_at = -math.inf
        self._sample_sent_ns = 0  # on the wall clock, as DDS stamps a command
        self._has_heard_driver = False
        self._awaits_joint_states = False
        self.listen(topics.JOINT_STATES, self._on_joint_states)
        if startup.lockstep:
            for topic in (topics.JOINT_COMMAND, topics.JOINT_GAINS):
                self.listen(topic, partial(self._lockstep.hear, topic))
        self.every(_SLOW_TOPICS_EVERY_S, self._serve_slow_topics)

    def _connect_to_driver(self, family: Family) -> None:
        # These need cyclonedds, and `check_link` has said so if it is missing.
        from biped_adapt.drivers.unitree.link import BATTERY, COMMANDS, STATES, Link, Stream
        from biped_adapt.drivers.unitree.switcher import SwitcherServer

        link = Link(SEALED, self.startup.domain)
        self._link = link
        self._state_stream = Stream(link, STATES, family.state).offer()
        self._command_stream = Stream(link, COMMANDS, family.command).listen(wakes=True)
        self._battery_stream = None if family.battery is None else Stream(link, BATTERY, family.battery).offer()
        self._switcher = SwitcherServer(link)

    def _serve_slow_topics(self) -> None:
        if not self._firmware.params.linked:
            return
        self._switcher.serve(self._firmware.answer)
        battery_state = self._firmware.battery_state()
        if self._battery_stream is not None and battery_state:
            self._battery_stream.send(battery_state)

    def _on_joint_states(self, message: bytes) -> None:
        """Only the driver knows a sample's stamp, so lockstep and the truth go by its message."""
        self._has_heard_driver = True
        self._awaits_joint_states = False
        stamp = stamp_of(message)
        starts_period = self._lockstep.ask(stamp, self.mode == Mode.WALK)
        if starts_period:
            self._publish_truth(stamp)

    def _is_unanswered(self) -> bool:
        return self.startup.lockstep and (self._awaits_joint_states or super()._is_unanswered())

    def _step(self) -> None:
        firmware = self._firmware
        self._take_commands()
        self._driver.command(firmware.command)
        state = firmware.state(self._driver.step())

        self._awaits_joint_states = self._has_heard_driver and firmware.opens_slot
        if firmware.opens_slot:
            self._sample_sent_ns = time.time_ns()
        if firmware.params.linked:
            self._state_stream.send(state)

    def _take_commands(self) -> None:
        """A command is waited for only after a state that was a sample, and only while the driver is sending any."""
        firmware = self._firmware
        is_being_commanded = self._commanded_at >= self._sent_at - _ANSWER_S
        if firmware.opens_slot and is_being_commanded:
            half_a_period_s = 0.5e-9 * self._period_ns
            self._link.wait(_ANSWER_S if self.startup.lockstep else half_a_period_s)

        for sent_ns, data in self._command_stream.take():
            if firmware.params.linked:
                firmware.hear(data)
                self._commanded_at = time.monotonic()
                self._answer_delays.add((sent_ns - self._sample_sent_ns) * 1e-9)

    def status(self) -> Status:
        firmware = self._firmware
        values = self.readings() | {"answer_ms": self._answer_delays.median_ms(), "ignored_commands": firmware.ignored}
        joint = firmware.params.ailing_joint
        if joint and joint not in self._driver.plant.profile.joint_names:
            return WARN, f"ailing_joint: there is no {joint}", values
        return OK, "the factory's controller holds the robot" if firmware.factory_active else "simulating", values


def main() -> None:
    run_node(UnitreeSimNode)


if __name__ == "__main__":
    main()
