"""Stands in for a vendor's SDK in `driver.py`, so that the example runs without a robot."""

import numpy as np
from rclpy.node import Node
from std_msgs.msg import String

from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.signals import MotorCommand
from biped_adapt.ros.messages import topics
from biped_adapt.sim.driver import SimulatedDriver
from biped_adapt.sim.scenario import NOMINAL

SAMPLE_PERIOD_NS = 2_000_000  # each `write` simulates this long, so a driver at under 500 Hz runs in slow motion


class SimulatedRobot:
    def __init__(self, node: Node) -> None:
        profile = load_profile(node.declare_parameter("robot", "strider").value)
        self.joint_names = profile.joint_names
        self.damping = profile.passive_kd
        self._robot = SimulatedDriver(profile, NOMINAL, seed=0, sample_period=SAMPLE_PERIOD_NS / 1e9)
        self._sensors = self._robot.step()
        self._time_ns = node.get_clock().now().nanoseconds
        # A person holds a real robot upright until it walks. The simulator does that, and so needs the mode.
        node.create_subscription(String, "mode", self._on_mode, topics.LATCHED)

    def _on_mode(self, mode: String) -> None:
        self._robot.follow(mode.data)

    def write(
        self, position: np.ndarray, velocity: np.ndarray, effort: np.ndarray, kp: np.ndarray, kd: np.ndarray
    ) -> None:
        """The motors apply `kp (position - q) + kd (velocity - dq) + effort`, clamped to their limit."""
        self._robot.command(MotorCommand(position[None], velocity[None], effort[None], kp[None], kd[None]))
        self._sensors = self._robot.step()
        self._time_ns += SAMPLE_PERIOD_NS

    def read_time(self) -> int:
        """When the readings were taken, in nanoseconds. Without a clock in the robot, use the node's."""
        return self._time_ns

    def read_joints(self) -> list[list[float]]:
        """Positions in rad, velocities in rad/s, torques in N m."""
        sensors = self._sensors
        return [signal[0, -1].tolist() for signal in (sensors.position, sensors.velocity, sensors.effort)]

    def read_imu(self) -> list[list[float]]:
        """Orientation (w, x, y, z); then, in the IMU's frame, rad/s and m/s^2 with gravity left in."""
        sensors = self._sensors
        return [signal[0, -1].tolist() for signal in (sensors.orientation, sensors.gyro, sensors.specific_force)]
