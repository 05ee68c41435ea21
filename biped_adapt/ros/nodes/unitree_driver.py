"""Keeps the driver contract for a Unitree humanoid. A thread of its own serves the robot's side, and the watchdog."""

import gc
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from rclpy.executors import Executor
from sensor_msgs.msg import Joy

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage, BipedAdaptError
from biped_adapt.drivers.unitree import check_link
from biped_adapt.drivers.unitree.commands import FIELDS
from biped_adapt.drivers.unitree.driver import Driver
from biped_adapt.drivers.unitree.remote import Reading
from biped_adapt.drivers.unitree.states import Sample, States
from biped_adapt.drivers.unitree.table import load_table
from biped_adapt.robot import payloads
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec
from biped_adapt.ros.messages.states import write_ailment
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import header_of, stamp_of
from biped_adapt.ros.runtime.delays import Delays
from biped_adapt.ros.runtime.node import ERROR, OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.outputs import StatePublisher
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import UnitreeStartup

_WATCHDOG_EVERY_S = 0.005  # at least, when no state comes
_SLOW_TOPICS_EVERY_S = 0.05
_TEMPERATURES_EVERY_S = 0.5
_SILENT_S = 0.5  # without a usable state, after which the robot counts as not heard
_RELEASE_TIMEOUT_S = 10.0
_RELEASE_POLL_S = 0.02
_DAMPING_COMMANDS_AT_EXIT = 10  # in case some are lost
_DAMPING_INTERVAL_S = 0.004


class UnitreeDriverNode(StackNode[UnitreeStartup]):
    """The main thread takes the stack's commands, and the robot's thread its states. `_lock` guards the `Driver`."""

    def __init__(self) -> None:
        super().__init__("unitree_driver", UnitreeStartup)
        startup = self.startup
        names = self.profile.joint_names
        check_link(startup.interface)
        self._table = load_table(self.profile, startup.motor_table)
        self._connect_to_robot()
        states = States(self._table, self.profile, startup.check_crc, epoch=time.time_ns() - time.monotonic_ns())
        self._driver = Driver(states, self._command_stream.send)
        self._lock = threading.Lock()
        self.tune(self._driver)

        self._profile_motors = [self._table.names.index(name) for name in names]
        self._answer_delays = Delays()
        self._sample_sent_at = -math.inf
        self._slow_topics_served_at = -math.inf
        self._temperatures_sent_at = -math.inf
        self._cpu_s_at_report = time.process_time()
        self._wall_s_at_report = time.monotonic()

        self._joint_codec = JointCodec(topics.JOINT_STATES.name, self._table.names)
        self._imu_codec = ImuCodec(self.profile.imu_frame)
        self._joint_publisher = self.advertise(topics.JOINT_STATES)
        self._imu_publisher = self.advertise(topics.IMU)
        self._joy_publisher = self.advertise(topics.JOY)
        self._objection_output = StatePublisher(self, topics.OBJECTION, write_ailment)
        self._send_temperatures = self.sender(topics.TEMPERATURES, payloads.temperatures(names))
        self._update_objection(time.monotonic())

        self._command_codec = JointCodec(topics.JOINT_COMMAND.name, names)
        self._gain_codec = JointCodec(topics.JOINT_GAINS.name, names, ["position", "velocity"])
        self._command_parts: dict[Topic, bytes] = {}
        for topic in (topics.JOINT_COMMAND, topics.JOINT_GAINS):
            self.listen(topic, partial(self._on_command_part, topic))
        self.serve("release_factory_controller", self._release_factory_controller)

        self._is_closing = threading.Event()
        self._robot_thread = ThreadPoolExecutor(1).submit(self._serve_robot)

    def _connect_to_robot(self) -> None:
        # These need cyclonedds, and `check_link` has said so if it is missing.
        from biped_adapt.drivers.unitree.link import BATTERY, COMMANDS, STATES, Link, Stream
        from biped_adapt.drivers.unitree.switcher import SwitcherClient

        family = self._table.family
        link = Link(self.startup.interface, self.startup.domain)
        self._link = link
        self._state_stream = Stream(link, STATES, family.state).listen(wakes=True)
        self._switcher = SwitcherClient(link)
        self._command_stream = Stream(link, COMMANDS, family.command).listen(depth=1).offer()
        self._battery_stream = None if family.battery is None else Stream(link, BATTERY, family.battery).listen(depth=1)

    # The robot's thread.

    def _serve_robot(self) -> None:
        while not self._is_closing.is_set() and threading.main_thread().is_alive():
            self._link.wait(_WATCHDOG_EVERY_S)
            with self._lock:
                for _, data in self._state_stream.take():
                    try:
                        self._on_state(data, time.monotonic())
                    except BadMessage as error:
                        self.warn(str(error))

                now = time.monotonic()
                self._driver.watch(now)
                if now - self._slow_topics_served_at >= _SLOW_TOPICS_EVERY_S:
                    self._serve_slow_topics(now)

    def _on_state(self, data: bytes, now: float) -> None:
        sample, remote = self._driver.receive(data, now)
        if sample is not None:
            self._publish_sample(sample, now)
        if remote is not None:
            self._publish_remote(remote)
        if self._driver.errors_have_changed:
            self._update_objection(now)

    def _publish_sample(self, sample: Sample, now: float) -> None:
        if not self.stamp:  # so that the stack never has a sample without the driver's objection
            self._serve_slow_topics(now)
        self.stamp = sample.stamp
        self._imu_publisher.publish(self._imu_codec.write(sample.stamp, *sample.imu))
        joints = self._joint_codec.write(sample.stamp, *sample.joints)
        self._sample_sent_at = time.monotonic()
        self._joint_publisher.publish(joints)
        self.count_step()

    def _publish_remote(self, remote: Reading) -> None:
        axes, buttons = remote
        self._joy_publisher.publish(Joy(header=header_of(self.stamp), axes=axes, buttons=buttons))

    def _serve_slow_topics(self, now: float) -> None:
        """Other programs' commands, the battery, the motion switcher and the temperatures."""
        driver = self._driver
        self._slow_topics_served_at = now
        if self._command_stream.take():  # it does not hear its own
            driver.see_rival(now)
        self._read_battery(now)
        for request, code, text in self._switcher.answers():
            driver.factory.hear(request, code, text)

        if now - driver.heard_at < _SILENT_S:
            for request in driver.factory.requests(now):
                self._switcher.ask(request)
            if now - self._temperatures_sent_at >= _TEMPERATURES_EVERY_S:
                self._temperatures_sent_at = now
                self._publish_temperatures()
        self._update_objection(now)

    def _read_battery(self, now: float) -> None:
        if self._battery_stream is None:
            return
        for _, data in self._battery_stream.take():
            try:
                self._driver.receive_battery(data, now)
            except BadMessage as error:
                self.warn(f"the battery's state: {error}")

    def _publish_temperatures(self) -> None:
        degrees, heat = self._driver.states.heat()
        motors = self._profile_motors
        self._send_temperatures(self.stamp, payloads.Temperatures(degrees[None, motors], heat[None, motors]))

    def _update_objection(self, now: float) -> None:
        self._objection = self._driver.objection(now)
        self._objection_output.update(self._objection)

    # The main thread.

    def _on_command_part(self, topic: Topic, message: bytes) -> None:
        """A command goes out once its gains have come too, in either order."""
        now = time.monotonic()
        self._command_parts[topic] = message
        command = self._command_parts.get(topics.JOINT_COMMAND)
        gains = self._command_parts.get(topics.JOINT_GAINS)
        if not (command and gains):
            return
        stamp = stamp_of(command)
        if stamp != stamp_of(gains):
            return

        self._command_parts.clear()
        values = self._command_codec.read_flat(command) + self._gain_codec.read_flat(gains)
        rows = np.array(values).reshape(len(FIELDS), -1)
        with self._lock:
            self._driver.command(rows, now)
        if stamp == self.stamp:
            self._answer_delays.add(now - self._sample_sent_at)

    def _release_factory_controller(self) -> str:
        """The robot's thread sends the requests. This one waits for the outcome."""
        factory = self._driver.factory
        deadline = time.monotonic() + _RELEASE_TIMEOUT_S
        if self._driver.stiff:
            raise BipedAdaptError("the stack has the motors already")
        if time.monotonic() - self._driver.heard_at > _SILENT_S:
            raise BipedAdaptError(f"no robot is heard on {self.startup.interface}")

        factory.releasing = True
        while not factory.is_released and (factory.mode or factory.asking) and time.monotonic() < deadline:
            time.sleep(_RELEASE_POLL_S)
        factory.releasing = False
        if not factory.is_released:
            cause = f"it stays in mode {factory.mode}" if factory.mode else "the motion switcher does not answer"
            raise BipedAdaptError(f"the factory's controller was not released: {cause}; try L2+R2 on the remote")
        return "released"

    def on_mode(self, mode: str) -> None:
        if self.moving:
            gc.disable()  # a collection would delay a sample or a command
        else:
            gc.enable()

    def run_once(self, executor: Executor) -> None:
        super().run_once(executor)
        if self._robot_thread.done():
            self._robot_thread.result()  # which raises what has ended it

    def status(self) -> Status:
        driver = self._driver
        with self._lock:
            degrees, heat = driver.states.heat()
            objection = self._objection
            notes = driver.warnings()
        if objection:
            notes.insert(0, objection.text)

        values: dict[str, object] = {
            "commanding": driver.engaged,
            "bad_crcs": driver.states.bad_crcs,
            "answer_ms": self._answer_delays.median_ms(),
            "cpu_cores": round(self._cores_since_last_report(), 3),
        }
        if time.monotonic() - driver.heard_at > _SILENT_S:
            where = f"on {self.startup.interface}, domain {self.startup.domain}"
            notes.insert(0, f"no usable {self._table.messages} state {where}: see bad_crcs, the cable and the address")
        else:
            values |= self._robot_readings(degrees, heat)

        if objection and objection.fatal:
            return ERROR, "; ".join(notes), values
        message = "commanding" if driver.engaged else "listening"
        if notes:
            self.warn("; ".join(notes))
            return WARN, message, values
        return OK, message, values

    def _cores_since_last_report(self) -> float:
        cpu_s = time.process_time()
        wall_s = time.monotonic()
        cores = (cpu_s - self._cpu_s_at_report) / max(wall_s - self._wall_s_at_report, 1e-3)
        self._cpu_s_at_report = cpu_s
        self._wall_s_at_report = wall_s
        return cores

    def _robot_readings(self, degrees: Array, heat: Array) -> dict[str, object]:
        driver = self._driver
        values: dict[str, object] = {
            "mode_machine": driver.states.machine,
            "hottest": self._table.names[heat.argmax()],
            "battery_percent": driver.battery.percent,
        }
        for name, temperature, error_word in zip(self._table.names, degrees, driver.errors.recent, strict=True):
            values[name] = f"{temperature} C, error {error_word:#x}" if error_word else f"{temperature} C"
        return values

    def close(self) -> None:
        self._is_closing.set()
        with self._lock:
            for _ in range(_DAMPING_COMMANDS_AT_EXIT):
                self._driver.damp(time.monotonic())
                time.sleep(_DAMPING_INTERVAL_S)
        self._robot_thread.exception()  # only to wait for its end


def main() -> None:
    run_node(UnitreeDriverNode)


if __name__ == "__main__":
    main()
