"""A driver to copy. Replace `SimulatedRobot` with a class that talks to your motors and IMU.

It publishes `joint_states` and `imu`, and passes `joint_command` on to the motors. With `impedance`, the motors run
the PD loop themselves, with the gains from `joint_gains`. docs/hardware.md has the whole contract.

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

WATCHDOG_S = 0.06  # without a command for this long, the joints are damped


class Driver(Node):
    def __init__(self) -> None:
        super().__init__("driver")
        self.robot = SimulatedRobot(self)
        impedance = self.declare_parameter("impedance", False).value
        rate_hz = self.declare_parameter("rate", 500).value

        self.zeros = np.zeros(len(self.robot.joint_names))
        self.command: np.ndarray | None = None  # rows of position, velocity and effort
        self.commanded_at = 0.0
        # Rows of kp and kd. Without impedance control they are zero, and the command's effort is the whole torque.
        self.gains = None if impedance else np.array([self.zeros, self.zeros])

        self.joint_publisher = self.create_publisher(JointState, "joint_states", qos_profile_sensor_data)
        self.imu_publisher = self.create_publisher(Imu, "imu", qos_profile_sensor_data)
        self.create_subscription(JointState, "joint_command", self.on_command, qos_profile_sensor_data)
        if impedance:
            self.create_subscription(JointState, "joint_gains", self.on_gains, qos_profile_sensor_data)
        self.create_timer(1 / rate_hz, self.cycle)

    def in_our_order(self, message: JointState, *fields: str) -> np.ndarray | None:
        """A row for each field, in the order of our joints. None for a message that must not reach the motors."""
        try:
            order = [message.name.index(name) for name in self.robot.joint_names]
            rows = np.array([getattr(message, field) for field in fields])[:, order]
        except (ValueError, IndexError):  # a joint or a value is missing
            return None
        return rows if np.isfinite(rows).all() else None

    def on_command(self, message: JointState) -> None:
        rows = self.in_our_order(message, "position", "velocity", "effort")
        if rows is not None:
            self.command = rows
            self.commanded_at = time.monotonic()

    def on_gains(self, message: JointState) -> None:
        rows = self.in_our_order(message, "position", "velocity")  # which hold kp and kd
        if rows is not None:
            self.gains = rows

    def cycle(self) -> None:
        self.write_motors()
        self.publish_sensors()

    def write_motors(self) -> None:
        has_expired = time.monotonic() - self.commanded_at > WATCHDOG_S
        if self.command is None or self.gains is None or has_expired:
            self.damp()
            return
        position, velocity, effort = self.command
        kp, kd = self.gains
        self.robot.write(position, velocity, effort, kp, kd)

    def damp(self) -> None:
        self.robot.write(self.zeros, self.zeros, self.zeros, kp=self.zeros, kd=self.robot.damping)

    def publish_sensors(self) -> None:
        """Both messages have the time at which the readings were taken."""
        stamp = Time(nanoseconds=self.robot.read_time()).to_msg()

        orientation, angular_velocity, acceleration = self.robot.read_imu()
        imu = Imu()
        imu.header.stamp = stamp
        imu.orientation.w, imu.orientation.x, imu.orientation.y, imu.orientation.z = orientation
        imu.angular_velocity.x, imu.angular_velocity.y, imu.angular_velocity.z = angular_velocity
        imu.linear_acceleration.x, imu.linear_acceleration.y, imu.linear_acceleration.z = acceleration

        joints = JointState(name=self.robot.joint_names)
        joints.header.stamp = stamp
        joints.position, joints.velocity, joints.effort = self.robot.read_joints()

        self.imu_publisher.publish(imu)
        self.joint_publisher.publish(joints)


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
