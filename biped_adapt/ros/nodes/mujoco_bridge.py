"""A simulated robot behind the driver contract, in real time or in lockstep."""

import time

import numpy as np
from builtin_interfaces.msg import Time
from rosgraph_msgs.msg import Clock

from biped_adapt.core.arrays import Array
from biped_adapt.motors.modes import Mode
from biped_adapt.robot.signals import Capture, MotorCommand, Sensors
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec
from biped_adapt.ros.runtime.autostart import Autostart
from biped_adapt.ros.runtime.node import OK, WARN, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import BridgeStartup
from biped_adapt.ros.runtime.simulation import SimulationNode
from biped_adapt.sim.motion_capture import MotionCapture


class MujocoBridgeNode(SimulationNode[BridgeStartup]):
    def __init__(self) -> None:
        super().__init__("mujoco_bridge", BridgeStartup)
        startup = self.startup
        names = self.profile.joint_names
        self.simulate(self.profile, startup.control)
        self.tune(self)
        simulated = startup.lockstep or startup.publish_clock
        self._stamp = 0 if simulated else time.time_ns() // self._period_ns * self._period_ns
        self._command_codec = JointCodec(topics.JOINT_COMMAND.name, names)
        self._gain_codec = JointCodec(topics.JOINT_GAINS.name, names, ["position", "velocity"])
        self._imu_codec = ImuCodec(self.profile.imu_frame)
        self._gains = np.zeros((2, len(names))) if startup.control == "effort" else None
        self._joint_states, self._imu = self.advertise(topics.JOINT_STATES), self.advertise(topics.IMU)
        self._tracker = MotionCapture(self.profile, [startup.seed]) if startup.motion_capture else None
        if self._tracker is not None:
            self._external_odom, self._external_ee = map(self.advertise, (topics.EXTERNAL_ODOM, topics.EXTERNAL_EE))
        self._first_stamp = self._stamp
        self._clock_publisher = self.advertise(topics.CLOCK) if startup.publish_clock else None
        self._command: Array | None = None
        self.listen(topics.JOINT_COMMAND, self._on_command)
        if startup.control == "impedance":
            self.listen(topics.JOINT_GAINS, self._on_gains)
        self._autostart = autostart = Autostart(self, startup.await_adapters) if startup.autostart else None
        if autostart is not None:
            self.every(0.1, lambda: autostart.poll(self.mode))

    def _on_command(self, message: bytes) -> None:
        self._lockstep.hear(topics.JOINT_COMMAND, message)
        self._command = self._command_codec.read(message)

    def _on_gains(self, message: bytes) -> None:
        self._lockstep.hear(topics.JOINT_GAINS, message)
        self._gains = self._gain_codec.read(message)

    def _step(self) -> None:
        if self._command is not None and self._gains is not None:
            command = self._command
            gains = self._gains
            self._driver.command(MotorCommand(command[:1], command[1:2], command[2:], gains[:1], gains[1:]))
        self._command = None
        sensors = self._driver.step()
        self._stamp = stamp = self._stamp + self._period_ns
        policy_steps = self._lockstep.ask(stamp, self.mode == Mode.WALK)
        if self._clock_publisher is not None:
            self._clock_publisher.publish(Clock(clock=Time(sec=stamp // 10**9, nanosec=stamp % 10**9)))
        if self._tracker is not None:
            for capture in self._tracker.step(np.array([(stamp - self._first_stamp) * 1e-9]), self._driver.truth):
                self._publish_capture(capture)
        self._publish_sensors(stamp, sensors)
        if policy_steps:
            self._show(stamp)

    def _publish_capture(self, capture: Capture) -> None:
        stamp = self._first_stamp + round(capture.time * 1e9)
        pose = (capture.base_position_w, capture.orientation)
        self._external_odom.publish(self._odom_codec.write(stamp, *pose, np.zeros(6)))
        if capture.hand_w is not None:
            self._external_ee.publish(self._pose_codec.write(stamp, capture.hand_w))

    def _publish_sensors(self, stamp: int, sensors: Sensors) -> None:
        self._imu.publish(self._imu_codec.write(stamp, sensors.orientation, sensors.gyro, sensors.specific_force))
        self._publish_joints(self._state_codec.write(stamp, sensors.position, sensors.velocity, sensors.effort))

    def _publish_joints(self, message: bytes) -> None:
        self._joint_states.publish(message)

    def status(self) -> Status:
        values = self.readings()
        if self._driver.timed_out:
            return WARN, "no joint_command: damping", values
        if self._autostart is not None and self._autostart.waiting_for:
            return OK, f"starting: {self._autostart.waiting_for}", values
        return OK, "simulating", values


def main() -> None:
    run_node(MujocoBridgeNode)


if __name__ == "__main__":
    main()
