"""A simulated robot behind the driver contract, in real time or in lockstep."""

import time

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.executors import Executor
from rosgraph_msgs.msg import Clock

from biped_adapt.control.modes import Mode
from biped_adapt.robot import rotations
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.signals import Array, Capture, MotorCommand, Sensors
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec, OdometryCodec, PointCodec
from biped_adapt.ros.runtime.autostart import Autostart
from biped_adapt.ros.runtime.lockstep import Lockstep
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import BridgeParameters, BridgeStartup
from biped_adapt.sim.catalog import load_scenario
from biped_adapt.sim.driver import SimulatedDriver, check_control
from biped_adapt.sim.motion_capture import MotionCapture
from biped_adapt.sim.viewer import Viewer

_MAX_DEBT_S = 0.1  # of wall time that is made up for after a stall


class MujocoBridgeNode(StackNode[BridgeStartup]):
    def __init__(self) -> None:
        super().__init__("mujoco_bridge", BridgeStartup)
        startup, names = self.startup, self.profile.joint_names
        self.params = BridgeParameters()
        self.tune(self)
        scenario = load_scenario(startup.scenario, self.profile)
        scenario = scenario.with_sensors(None if startup.sensors == "scenario" else startup.sensors)
        check_control(scenario, startup.control)
        self._period_ns = round(1e9 / startup.rate)
        self._driver = SimulatedDriver(self.profile, scenario, startup.seed, self._period_ns * 1e-9)
        self._viewer = Viewer(self._driver.plant) if startup.viewer else None
        simulated = startup.lockstep or startup.publish_clock
        self._stamp = 0 if simulated else time.time_ns() // self._period_ns * self._period_ns
        self._due = self._sent_at = self._reported_at = time.monotonic()
        self._reported_stamp = self._stamp

        self._command_codec = JointCodec(topics.JOINT_COMMAND.name, names)
        self._gain_codec = JointCodec(topics.JOINT_GAINS.name, names, ["position", "velocity"])
        self._state_codec = JointCodec(topics.JOINT_STATES.name, names)
        self._imu_codec = ImuCodec(self.profile.file.imu_link)
        self._odom_codec = OdometryCodec(topics.TRUE_ODOM.name, self.profile.file.base_link)
        self._gains = np.zeros((2, len(names))) if startup.control == "effort" else None
        self._joint_states, self._imu = self.advertise(topics.JOINT_STATES), self.advertise(topics.IMU)
        self._true_odom, self._true_joints = self.advertise(topics.TRUE_ODOM), self.advertise(topics.TRUE_JOINTS)
        self._arm = ArmKinematics(self.profile) if self.profile.file.arm else None
        self._true_ee, self._point_codec = self.advertise(topics.TRUE_EE), PointCodec(topics.TRUE_EE.name)
        self._tracker = MotionCapture(self.profile, [startup.seed]) if startup.motion_capture else None
        if self._tracker is not None:
            self._external_odom, self._external_ee = map(self.advertise, (topics.EXTERNAL_ODOM, topics.EXTERNAL_EE))
        self._first_stamp = self._stamp
        self._clock_publisher = self.advertise(topics.CLOCK) if startup.publish_clock else None
        self._lockstep = Lockstep(self, watch=startup.lockstep)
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

    def on_mode(self, mode: str) -> None:
        self._driver.follow(mode)
        if mode != Mode.WALK:
            self._lockstep.excuse_walkers()

    def run_once(self, executor: Executor) -> None:
        # Not spin_until_future_complete, which leaks 32 bytes a call in the events executor.
        executor.spin_once(timeout_sec=min(max(self._due - time.monotonic(), 0.0), 0.1))
        if time.monotonic() < self._due:
            return
        # Even in real time, catching up must not outrun the controller: hardware never delivers a burst.
        grace = self.params.patience if self.startup.lockstep else 0.75e-9 * self._period_ns
        deadline = min(self._sent_at + grace, time.monotonic() + 0.1)
        while self._lockstep.missing() and (left := deadline - time.monotonic()) > 0:
            executor.spin_once(timeout_sec=left)
        if self.startup.lockstep and self._lockstep.missing():
            if time.monotonic() < self._sent_at + grace:
                return
            self.warn(f"going on without {', '.join(topic.name for topic in self._lockstep.give_up())}")
        self._step()
        self._sent_at = time.monotonic()
        self._due = max(self._due + self._period_ns * 1e-9 / self.params.speed, self._sent_at - _MAX_DEBT_S)

    def _step(self) -> None:
        if self._command is not None and self._gains is not None:
            command, gains = self._command, self._gains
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
        self.count_step()

    def _publish_capture(self, capture: Capture) -> None:
        stamp, pose = self._first_stamp + round(capture.time * 1e9), (capture.base_position_w, capture.orientation)
        self._external_odom.publish(self._odom_codec.write(stamp, *pose, np.zeros(6)))
        if capture.ee_w is not None:
            self._external_ee.publish(self._point_codec.write(stamp, capture.ee_w))

    def _publish_sensors(self, stamp: int, sensors: Sensors) -> None:
        self._imu.publish(self._imu_codec.write(stamp, sensors.orientation, sensors.gyro, sensors.specific_force))
        self._publish_joints(self._state_codec.write(stamp, sensors.position, sensors.velocity, sensors.effort))

    def _publish_joints(self, message: bytes) -> None:
        self._joint_states.publish(message)

    def _show(self, stamp: int) -> None:
        """Once per policy period."""
        if self._true_odom.get_subscription_count() or self._true_joints.get_subscription_count():
            self._publish_truth(stamp)
        if self._arm is not None and self._true_ee.get_subscription_count():
            self._true_ee.publish(self._point_codec.write(stamp, self._driver.truth.ee_w(self._arm)))
        if self._viewer is not None:
            self._viewer.update()

    def _publish_truth(self, stamp: int) -> None:
        truth = self._driver.truth
        orientation = truth.orientation[0, -1]
        linear_b = rotations.unrotate(rotations.matrix(orientation), truth.linear_velocity_w[0, -1])
        base = truth.base_position_w[0, -1], orientation, linear_b, truth.angular_velocity_b[0, -1]
        self._true_odom.publish(self._odom_codec.write(stamp, *base))
        self._true_joints.publish(self._state_codec.write(stamp, truth.position, truth.velocity, truth.effort))

    def status(self) -> Status:
        now = time.monotonic()
        factor = (self._stamp - self._reported_stamp) * 1e-9 / max(now - self._reported_at, 1e-3)
        self._reported_stamp, self._reported_at = self._stamp, now
        values: dict[str, object] = {"real_time_factor": round(factor, 3), "scenario": self.startup.scenario}
        if self._driver.timed_out:
            return WARN, "no joint_command: damping", values
        if self._autostart is not None and self._autostart.waiting_for:
            return OK, f"starting: {self._autostart.waiting_for}", values
        return OK, "simulating", values

    def close(self) -> None:
        if self._viewer is not None:
            self._viewer.close()


def main() -> None:
    run_node(MujocoBridgeNode)


if __name__ == "__main__":
    main()
