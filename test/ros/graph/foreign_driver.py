"""A robot that knows the driver contract and nothing of this package. It names its joints backwards.

    python foreign_driver.py ROBOT.xml effort|impedance realtime|lockstep

ROBOT.xml is MJCF with one torque motor per joint. The true base state goes to `truth/odom`.
"""

import sys
import time

import mujoco
import numpy as np
import rclpy
from nav_msgs.msg import Odometry
from rclpy.experimental import EventsExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

STEP_NS = 2_000_000


class Driver:
    def __init__(self, path, control, pace):
        self.model = mujoco.MjModel.from_xml_path(path)
        self.model.opt.timestep = STEP_NS * 1e-9
        self.data = mujoco.MjData(self.model)
        self.data.qpos[2] -= 0.01
        self.home = self.data.qpos[:3].copy()
        self.names = [self.model.joint(j).name for j in range(1, self.model.njnt)]
        self.impedance, self.lockstep = control == "impedance", pace == "lockstep"
        self.stamp, self.grip, self.mode, self.last = time.time_ns() // 10**9 * 10**9, 1.0, "", {}
        self.node = node = rclpy.create_node("foreign_driver")
        self.joints = node.create_publisher(JointState, "joint_states", qos_profile_sensor_data)
        self.imu = node.create_publisher(Imu, "imu", qos_profile_sensor_data)
        self.truth = node.create_publisher(Odometry, "truth/odom", 10)
        self.awaited = {"joint_command": 1, **({"joint_targets": 10} if self.lockstep else {})}
        for topic in {*self.awaited, "joint_gains"}:
            node.create_subscription(JointState, topic, lambda m, topic=topic: self.last.update({topic: m}), 10)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(String, "mode", lambda m: setattr(self, "mode", m.data), latched)

    def age(self, topic):
        stamp = self.last[topic].header.stamp
        return (self.stamp - stamp.sec * 10**9 - stamp.nanosec) // STEP_NS

    def torque(self):
        q, dq = self.data.qpos[7:], self.data.qvel[6:]
        if "joint_command" not in self.last or self.age("joint_command") > 30:
            return -dq
        command = self.last["joint_command"]
        order = [command.name.index(name) for name in self.names]
        torque = np.array(command.effort)[order]
        if self.impedance and (gains := self.last.get("joint_gains")):
            kp, kd = np.array([gains.position, gains.velocity])[:, order]
            torque += kp * (np.array(command.position)[order] - q) + kd * (np.array(command.velocity)[order] - dq)
        return torque

    def step(self):
        data, before = self.data, self.data.qvel[:3].copy()
        self.grip = max(0.0, self.grip - 0.002) if self.mode == "walk" else self.grip
        data.qfrc_applied[:3] = self.grip * (1e4 * (self.home - data.qpos[:3]) - 800 * data.qvel[:3])
        data.qfrc_applied[3:6] = self.grip * (-2000 * data.qpos[4:7] - 40 * data.qvel[3:6])
        effort = self.torque()
        data.ctrl[:] = 0.85 * effort  # tired motors, for the adapters to notice
        mujoco.mj_step(self.model, data)
        self.stamp += STEP_NS
        rotation = np.zeros(9)
        mujoco.mju_quat2Mat(rotation, data.qpos[3:7])
        to_base = rotation.reshape(3, 3).T

        joints, imu, truth = JointState(name=self.names[::-1]), Imu(), Odometry()
        joints.position, joints.velocity, joints.effort = (
            v[::-1].tolist() for v in (data.qpos[7:], data.qvel[6:], effort)
        )
        fill(imu.orientation, "wxyz", data.qpos[3:7])
        fill(imu.angular_velocity, "xyz", data.qvel[3:6])
        fill(imu.linear_acceleration, "xyz", to_base @ ((data.qvel[:3] - before) / 0.002 + [0, 0, 9.81]))
        for message in (joints, imu, truth):
            message.header.stamp.sec, message.header.stamp.nanosec = divmod(self.stamp, 10**9)
        self.joints.publish(joints)
        self.imu.publish(imu)
        if self.stamp % (10 * STEP_NS) == 0:
            truth.pose.pose.orientation, truth.twist.twist.angular = imu.orientation, imu.angular_velocity
            fill(truth.pose.pose.position, "xyz", data.qpos[:3])
            fill(truth.twist.twist.linear, "xyz", to_base @ data.qvel[:3])
            self.truth.publish(truth)

    def answered(self):
        return all(self.age(topic) < steps for topic, steps in self.awaited.items() if topic in self.last)

    def run(self):
        executor, due = EventsExecutor(), time.monotonic()
        executor.add_node(self.node)
        while rclpy.ok():
            self.step()
            due, patience = (
                max(due + 0.002, time.monotonic() - 0.05),
                time.monotonic() + (2.0 if self.lockstep else 0.0015),
            )
            executor.spin_once(timeout_sec=0.0)
            while (left := (due if self.answered() else max(due, patience)) - time.monotonic()) > 0:
                executor.spin_once(timeout_sec=left)


def fill(message, fields, values):
    for field, value in zip(fields, values.tolist(), strict=True):
        setattr(message, field, value)


if __name__ == "__main__":
    rclpy.init()
    Driver(*sys.argv[1:]).run()
