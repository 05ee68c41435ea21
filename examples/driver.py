"""A driver to copy. Replace `SimulatedRobot` with a class that talks to your motors and IMU.

python examples/driver.py --ros-args -p impedance:=true
"""

import contextlib
import time

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import Imu, JointState
from simulated_robot import SimulatedRobot

WATCHDOG_S = 0.06


class Driver(Node):
    def __init__(self) -> None:
        super().__init__("driver")
        self.robot = SimulatedRobot(self)
        self.zeros = np.zeros(len(self.robot.joint_names))
        self.impedance = self.declare_parameter("impedance", False).value
        self.command: np.ndarray | None = None
        self.gains = None if self.impedance else np.array([self.zeros, self.zeros])
        self.commanded_at = 0.0
        self.joint_states = self.create_publisher(JointState, "joint_states", qos_profile_sensor_data)
        self.imu = self.create_publisher(Imu, "imu", qos_profile_sensor_data)
        self.create_subscription(JointState, "joint_command", self.on_command, qos_profile_sensor_data)
        if self.impedance:
            self.create_subscription(JointState, "joint_gains", self.on_gains, qos_profile_sensor_data)
        self.create_timer(1 / self.declare_parameter("rate", 500).value, self.cycle)

    def in_our_order(self, message: JointState, *fields: str) -> np.ndarray | None:
        """None for a message that must not reach the motors."""
        try:
            order = [message.name.index(name) for name in self.robot.joint_names]
            rows = np.array([getattr(message, field) for field in fields])[:, order]
        except (ValueError, IndexError):
            return None
        return rows if np.isfinite(rows).all() else None

    def on_command(self, message: JointState) -> None:
        if (rows := self.in_our_order(message, "position", "velocity", "effort")) is not None:
            self.command = rows
            self.commanded_at = time.monotonic()

    def on_gains(self, message: JointState) -> None:
        if (rows := self.in_our_order(message, "position", "velocity")) is not None:
            self.gains = rows

    def damp(self) -> None:
        self.robot.write(self.zeros, self.zeros, self.zeros, kp=self.zeros, kd=self.robot.damping)

    def cycle(self) -> None:
        if self.command is None or self.gains is None or time.monotonic() - self.commanded_at > WATCHDOG_S:
            self.damp()
        else:
            self.robot.write(*self.command, *self.gains)

        joints = JointState(name=self.robot.joint_names)
        imu = Imu()
        joints.header.stamp = imu.header.stamp = Time(nanoseconds=self.robot.read_time()).to_msg()
        joints.position, joints.velocity, joints.effort = self.robot.read_joints()
        turn = imu.orientation
        spin = imu.angular_velocity
        force = imu.linear_acceleration
        (turn.w, turn.x, turn.y, turn.z), (spin.x, spin.y, spin.z), (force.x, force.y, force.z) = self.robot.read_imu()
        self.imu.publish(imu)
        self.joint_states.publish(joints)


def main() -> None:
    rclpy.init()
    driver = Driver()
    try:
        with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
            rclpy.spin(driver)
    finally:
        driver.damp()


if __name__ == "__main__":
    main()
