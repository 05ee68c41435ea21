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

from biped_adapt.core.errors import BadMessage, BipedAdaptError
from biped_adapt.drivers.unitree import check_link
from biped_adapt.drivers.unitree.driver import Driver
from biped_adapt.drivers.unitree.remote import Reading
from biped_adapt.drivers.unitree.states import Sample, States
from biped_adapt.drivers.unitree.table import load_table
from biped_adapt.robot import payloads
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec, write_health
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.node import ERROR, OK, WARN, Delays, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import UnitreeStartup

_WAKE_S = 0.005
_CHORES_S = 0.05
_HEAT_S = 0.5
_SILENT_S = 0.5
_RELEASE_S = 10.0
_LAST_WORDS = 10  # damping commands at the exit, in case some are lost


class UnitreeDriverNode(StackNode[UnitreeStartup]):
    def __init__(self) -> None:
        super().__init__("unitree_driver", UnitreeStartup)
        startup = self.startup
        names = self.profile.joint_names
        check_link(startup.interface)
        from biped_adapt.drivers.unitree.link import BATTERY, COMMANDS, STATES, Link, Stream
        from biped_adapt.drivers.unitree.switcher import SwitcherClient

        self._table = table = load_table(self.profile, startup.motor_table)
        self._link = link = Link(startup.interface, startup.domain)
        self._states = Stream(link, STATES, table.family.state).listen(wakes=True)
        self._switcher = SwitcherClient(link)
        self._commands = Stream(link, COMMANDS, table.family.command).listen(depth=1).offer()
        battery = table.family.battery
        self._battery = None if battery is None else Stream(link, BATTERY, battery).listen(depth=1)
        states = States(table, self.profile, startup.check_crc, time.time_ns() - time.monotonic_ns())
        self._driver = Driver(states, self._commands.send)
        self._lock = threading.Lock()
        self.tune(self._driver)
        self._state_codec = JointCodec("", table.names)
        self._imu_codec = ImuCodec(self.profile.imu_frame)
        self._command_codec = JointCodec(topics.JOINT_COMMAND.name, names)
        self._gain_codec = JointCodec(topics.JOINT_GAINS.name, names, ["position", "velocity"])
        published = topics.JOINT_STATES, topics.IMU, topics.JOY, topics.OBJECTION
        self._joint_states, self._imu, self._joy, self._objections = map(self.advertise, published)
        self._send_heat = self.sender(topics.TEMPERATURES, payloads.temperatures(names))
        self._own = [table.names.index(name) for name in names]
        self._halves: dict[Topic, bytes] = {}
        self._objection = self._driver.objection(time.monotonic())
        self._objections.publish(write_health(self._objection))
        self._stamp = 0
        self._delays = Delays()
        self._cpu = (time.process_time(), time.monotonic())
        self._chores_at = self._heat_at = self._sent_at = -math.inf
        for topic in (topics.JOINT_COMMAND, topics.JOINT_GAINS):
            self.listen(topic, partial(self._on_half, topic))
        self.serve("release_factory_controller", self._release)
        self._ended = threading.Event()
        self._serving = ThreadPoolExecutor(1).submit(self._serve_robot)

    def _serve_robot(self) -> None:
        driver = self._driver
        while not self._ended.is_set() and threading.main_thread().is_alive():
            self._link.wait(_WAKE_S)
            with self._lock:
                for _, data in self._states.take():
                    try:
                        self._on_state(data, time.monotonic())
                    except BadMessage as error:
                        self.warn(str(error))
                driver.watch(now := time.monotonic())
                if now - self._chores_at >= _CHORES_S:
                    self._do_chores(now)

    def _on_state(self, data: bytes, now: float) -> None:
        sample, remote = self._driver.receive(data, now)
        if sample is not None:
            self._publish(sample, now)
        if remote is not None:
            self._publish_remote(remote)
        if self._driver.has_news:
            self._publish_objection(now)

    def _publish(self, sample: Sample, now: float) -> None:
        if not self._stamp:  # so that no sample is ever without its verdict
            self._do_chores(now)
        self._stamp = sample.stamp
        self._imu.publish(self._imu_codec.write(sample.stamp, *sample.imu))
        joints = self._state_codec.write(sample.stamp, *sample.joints)
        self._sent_at = time.monotonic()
        self._joint_states.publish(joints)
        self.count_step()

    def _publish_remote(self, remote: Reading) -> None:
        joy = Joy()
        joy.header.stamp.sec, joy.header.stamp.nanosec = divmod(self._stamp, 10**9)
        joy.axes, joy.buttons = remote
        self._joy.publish(joy)

    def _do_chores(self, now: float) -> None:
        driver = self._driver
        self._chores_at = now
        if self._commands.take():
            driver.see_rival(now)
        self._read_battery(now)
        for answer in self._switcher.answers():
            driver.factory.hear(*answer)
        if now - driver.heard_at < _SILENT_S:
            for request in driver.factory.requests(now):
                self._switcher.ask(request)
            if now - self._heat_at >= _HEAT_S:
                self._heat_at = now
                heat = (part[None, self._own] for part in driver.states.heat())
                self._send_heat(self._stamp, payloads.Temperatures(*heat))
        self._publish_objection(now)

    def _read_battery(self, now: float) -> None:
        for _, data in self._battery.take() if self._battery else ():
            try:
                self._driver.receive_battery(data, now)
            except BadMessage as error:
                self.warn(f"the battery's state: {error}")

    def _publish_objection(self, now: float) -> None:
        if (objection := self._driver.objection(now)) != self._objection:
            self._objection = objection
            self._objections.publish(write_health(objection))

    def _on_half(self, topic: Topic, message: bytes) -> None:
        """A command goes out once its gains have come too, in either order."""
        self._halves[topic] = message
        now = time.monotonic()
        command, gains = (self._halves.get(each) for each in (topics.JOINT_COMMAND, topics.JOINT_GAINS))
        if command and gains and (stamp := stamp_of(command)) == stamp_of(gains):
            self._halves.clear()
            rows = np.array(self._command_codec.read_flat(command) + self._gain_codec.read_flat(gains)).reshape(5, -1)
            with self._lock:
                self._driver.command(rows, now)
            if stamp == self._stamp:
                self._delays.add(now - self._sent_at)

    def _release(self) -> str:
        factory = self._driver.factory
        deadline = time.monotonic() + _RELEASE_S
        if self._driver.stiff:
            raise BipedAdaptError("the stack has the motors already")
        if time.monotonic() - self._driver.heard_at > _SILENT_S:
            raise BipedAdaptError(f"no robot is heard on {self.startup.interface}")
        factory.releasing = True
        while factory.mode != "" and (factory.mode or factory.asking) and time.monotonic() < deadline:
            time.sleep(0.02)
        factory.releasing = False
        if factory.mode != "":
            cause = f"it stays in mode {factory.mode}" if factory.mode else "the motion switcher does not answer"
            raise BipedAdaptError(f"the factory's controller was not released: {cause}; try L2+R2 on the remote")
        return "released"

    def on_mode(self, mode: str) -> None:
        (gc.disable if self.moving else gc.enable)()

    def run_once(self, executor: Executor) -> None:
        super().run_once(executor)
        if self._serving.done():
            self._serving.result()

    def status(self) -> Status:
        driver = self._driver
        startup = self.startup
        (spent, since) = self._cpu
        self._cpu = time.process_time(), time.monotonic()
        with self._lock:
            degrees, heat = driver.states.heat()
            notes = [*([self._objection.text] if self._objection else []), *driver.warnings()]
        values: dict[str, object] = {
            "commanding": driver.engaged,
            "bad_crcs": driver.states.bad_crcs,
            "answer_ms": self._delays.median_ms(),
            "cpu_cores": round((self._cpu[0] - spent) / max(self._cpu[1] - since, 1e-3), 3),
        }
        if self._cpu[1] - driver.heard_at > _SILENT_S:
            where = f"on {startup.interface}, domain {startup.domain}"
            notes.insert(0, f"no usable {self._table.messages} state {where}: see bad_crcs, the cable and the address")
        else:
            values |= {"mode_machine": driver.states.machine, "hottest": self._table.names[heat.argmax()]}
            values["battery_percent"] = driver.battery.percent
            for name, each, word in zip(self._table.names, degrees, driver.errors.recent, strict=True):
                values[name] = f"{each} C" + f", error {word:#x}" * bool(word)
        if self._objection and self._objection.fatal:
            return ERROR, "; ".join(notes), values
        if notes:
            self.warn("; ".join(notes))
        return WARN if notes else OK, "commanding" if driver.engaged else "listening", values

    def close(self) -> None:
        self._ended.set()
        with self._lock:
            for _ in range(_LAST_WORDS):
                self._driver.damp(time.monotonic())
                time.sleep(0.004)
        self._serving.exception()


def main() -> None:
    run_node(UnitreeDriverNode)


if __name__ == "__main__":
    main()
