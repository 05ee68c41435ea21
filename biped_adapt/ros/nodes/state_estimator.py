"""Listens at sensor rate, and publishes the robot's state once per policy period."""

import os
import time

from std_msgs.msg import String

from biped_adapt.control.estimator import StateEstimator
from biped_adapt.control.external_odometry import ExternalOdometry
from biped_adapt.control.imu_check import ImuCheck
from biped_adapt.control.safety import JointLimits
from biped_adapt.control.sampling import SensorBlocks
from biped_adapt.robot.signals import VELOCITY
from biped_adapt.ros import topics
from biped_adapt.ros.conversions import ImuCodec, JointCodec, OdometryCodec, PostureCodec
from biped_adapt.ros.node import OK, WARN, StackNode, Status
from biped_adapt.ros.process import run_node
from biped_adapt.ros.settings import TaskStartup
from biped_adapt.ros.wire import BadMessage, stamp_of


class StateEstimatorNode(StackNode[TaskStartup]):
    def __init__(self) -> None:
        super().__init__("state_estimator", TaskStartup)
        self._estimator, self._blocks = StateEstimator(self.profile), SensorBlocks(self.profile.period)
        self._external, self._limits, self._imu_check = ExternalOdometry(), JointLimits(self.profile), ImuCheck()
        self._estimator.level_ground = self.startup.task != VELOCITY
        self.tune(self._estimator, self._external)
        self._joint_codec = JointCodec(topics.JOINT_STATES.name, self.profile.joint_names)
        self._foot_codec = JointCodec(topics.FOOT_LOAD.name, [foot.link for foot in self.profile.feet], ["effort"])
        self._imu_codec, self._external_codec = ImuCodec(), OdometryCodec(topics.EXTERNAL_ODOM.name)
        self._odom_codec = OdometryCodec(topics.ODOM.name, self.profile.file.base_link)
        self._odom, self._joints, self._feet = map(self.advertise, (topics.ODOM, topics.JOINTS, topics.FOOT_LOAD))
        self._postures = self.advertise(topics.POSTURE)
        self._posture_codec = PostureCodec(topics.POSTURE.name, self.profile.joint_names)
        self._imu_problems, self._imu_problem = self.advertise(topics.IMU_PROBLEM), ""
        self._imu_problems.publish(String())
        self._heard: dict[str, int] = {}
        self._stepped_at = 0.0
        self.listen(topics.JOINT_STATES, self._on_joints)
        self.listen(topics.IMU, self._on_imu)
        self.listen(topics.EXTERNAL_ODOM, self._on_external)

    def _on_joints(self, message: bytes) -> None:
        stamp = self._heard[topics.JOINT_STATES.name] = stamp_of(message)
        sample = self._joint_codec.read_flat(message)
        if not self._limits.allow(sample):
            raise BadMessage(self._limits.problem(self._joint_codec.read(message)[:2]))
        self._blocks.add_joints(stamp, sample)
        self._step()

    def _on_imu(self, message: bytes) -> None:
        stamp = self._heard[topics.IMU.name] = stamp_of(message)
        self._blocks.add_imu(stamp, self._imu_codec.read(message))
        self._step()

    def _on_external(self, message: bytes) -> None:
        position_w, orientation, linear_b, _ = self._external_codec.read(message)
        self._external.measure(stamp_of(message) * 1e-9, position_w[0], orientation[0], linear_b[0])

    def _step(self) -> None:
        if (block := self._blocks.take()) is None:
            return
        stamp, sensors, after_gap = block
        if not self.profile.observes_velocity:
            attitude = self._estimator.attitude(sensors)
            self._postures.publish(self._posture_codec.write_posture(stamp, sensors, *attitude))
            os.sched_yield()  # a policy that woke on this CPU goes first
        if after_gap:
            self._estimator.reset(1)
            self._external.reset()
            self._imu_check = ImuCheck()
        state = self._external.step(stamp * 1e-9, self._estimator.step(sensors))
        base = (state.base_position_w, state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        self._odom.publish(self._odom_codec.write(stamp, *base))
        self._joints.publish(self._joint_codec.write(stamp, state.position, state.velocity, state.effort))
        self._feet.publish(self._foot_codec.write(stamp, state.foot_load))
        os.sched_yield()
        self._imu_check.step(sensors)
        if (problem := self._imu_check.problem()) != self._imu_problem:
            self._imu_problem = problem
            self._imu_problems.publish(String(data=problem))
        self._stepped_at = time.monotonic()
        self.count_step(stamp)

    def status(self) -> Status:
        heard, self._heard = self._heard, {}
        if silent := [topic.name for topic in (topics.JOINT_STATES, topics.IMU) if topic.name not in heard]:
            return WARN, f"no {' and no '.join(silent)}", {}
        skew = (heard[topics.IMU.name] - heard[topics.JOINT_STATES.name]) * 1e-9
        if time.monotonic() - self._stepped_at > 1.0:
            return (
                WARN,
                f"cannot pair the sensors: stamps must advance, and imu's are {skew:.3f} s from joint_states'",
                {},
            )
        external = self._external.status
        if doubt := self._imu_check.doubt():
            self.warn(doubt)
        elif external not in ("absent", "fused", "ignored"):
            self.warn(f"external_odom: {external}")
        return OK, "estimating", {"external_odom": external}


def main() -> None:
    run_node(StateEstimatorNode)


if __name__ == "__main__":
    main()
