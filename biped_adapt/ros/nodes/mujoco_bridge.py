"""A simulated robot behind the driver contract, in real time or in lockstep."""

import time

import numpy as np
from rosgraph_msgs.msg import Clock

from biped_adapt.core.arrays import Array
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.signals import Capture, MotorCommand, Sensors
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec
from biped_adapt.ros.messages.wire import time_of
from biped_adapt.ros.runtime.autostart import Autostart
from biped_adapt.ros.runtime.node import OK, WARN, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import BridgeStartup
from biped_adapt.ros.runtime.simulation import SimulationNode
from biped_adapt.sim.motion_capture import MotionCapture

_AUTOSTART_POLL_S = 0.1


class MujocoBridgeNode(SimulationNode[BridgeStartup]):
    def __init__(self) -> None:
        super().__init__("mujoco_bridge", BridgeStartup)
        startup = self.startup
        names = self.profile.joint_names
        self.simulate(self.profile, startup.control)
        self.tune(self)
        if not (startup.lockstep or startup.publish_clock):  # then time starts at the wall clock's, and not at zero
            self.stamp = time.time_ns() // self._period_ns * self._period_ns
        self._first_stamp = self.stamp

        self._imu_codec = ImuCodec(self.profile.imu_frame)
        self._joint_publisher = self.advertise(topics.JOINT_STATES)
        self._imu_publisher = self.advertise(topics.IMU)
        self._motion_capture = MotionCapture(self.profile, [startup.seed]) if startup.motion_capture else None
        if self._motion_capture is not None:
            self._external_odom = self.advertise(topics.EXTERNAL_ODOM)
            self._external_ee = self.advertise(topics.EXTERNAL_EE)
        self._clock_publisher = self.advertise(topics.CLOCK) if startup.publish_clock else None

        self._command_codec = JointCodec(topics.JOINT_COMMAND.name, names)
        self._gain_codec = JointCodec(topics.JOINT_GAINS.name, names, ["position", "velocity"])
        self._new_command: Array | None = None  # (3, J) position, velocity and effort
        self._gains: Array | None = None  # (2, J) kp and kd
        self.listen(topics.JOINT_COMMAND, self._on_command)
        if startup.control == "impedance":
            self.listen(topics.JOINT_GAINS, self._on_gains)
        else:
            self._gains = np.zeros((2, len(names)))

        self._autostart: Autostart | None = None
        if startup.autostart:
            autostart = Autostart(self, startup.await_adapters)
            self.every(_AUTOSTART_POLL_S, lambda: autostart.poll(self.mode))
            self._autostart = autostart

    def _on_command(self, message: bytes) -> None:
        self._lockstep.hear(topics.JOINT_COMMAND, message)
        self._new_command = self._command_codec.read(message)

    def _on_gains(self, message: bytes) -> None:
        self._lockstep.hear(topics.JOINT_GAINS, message)
        self._gains = self._gain_codec.read(message)

    def _step(self) -> None:
        if self._new_command is not None and self._gains is not None:
            position, velocity, effort = self._new_command[:, None]
            kp, kd = self._gains[:, None]
            self._driver.command(MotorCommand(position, velocity, effort, kp, kd))
        self._new_command = None
        sensors = self._driver.step()

        self.stamp += self._period_ns
        starts_period = self._lockstep.ask(self.stamp, self.mode == Mode.WALK)
        if self._clock_publisher is not None:
            self._clock_publisher.publish(Clock(clock=time_of(self.stamp)))
        if self._motion_capture is not None:
            elapsed_s = np.array([(self.stamp - self._first_stamp) * 1e-9])
            for capture in self._motion_capture.step(elapsed_s, self._driver.truth):
                self._publish_capture(capture)
        self._publish_sensors(self.stamp, sensors)
        if starts_period:
            self._publish_truth(self.stamp)

    def _publish_capture(self, capture: Capture) -> None:
        stamp = self._first_stamp + round(capture.time * 1e9)
        no_twist = np.zeros(6)
        odom = self._odom_codec.write(stamp, capture.base_position_w, capture.orientation, no_twist)
        self._external_odom.publish(odom)
        if capture.hand_w is not None:
            self._external_ee.publish(self._pose_codec.write(stamp, capture.hand_w))

    def _publish_sensors(self, stamp: int, sensors: Sensors) -> None:
        imu = self._imu_codec.write(stamp, sensors.orientation, sensors.gyro, sensors.specific_force)
        self._imu_publisher.publish(imu)
        self._publish_joints(self._joint_codec.write(stamp, sensors.position, sensors.velocity, sensors.effort))

    def _publish_joints(self, message: bytes) -> None:
        """A method of its own, so that `TimedBridge` can start its stopwatch here."""
        self._joint_publisher.publish(message)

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
