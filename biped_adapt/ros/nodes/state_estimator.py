"""Listens at sensor rate, and publishes the robot's state once per policy period."""

import time

from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

from biped_adapt.control.estimator import StateEstimator
from biped_adapt.control.external_odometry import ExternalOdometry
from biped_adapt.control.imu_check import ImuCheck
from biped_adapt.control.safety import JointLimits
from biped_adapt.control.sampling import SensorBlocks
from biped_adapt.ros import topics
from biped_adapt.ros.conversions import BadMessage, JointCodec, read_imu, read_odometry, stamp_of, write_odometry
from biped_adapt.ros.node import OK, WARN, StackNode, Status
from biped_adapt.ros.process import run_node
from biped_adapt.ros.settings import Startup


class StateEstimatorNode(StackNode[Startup]):
    def __init__(self) -> None:
        super().__init__("state_estimator", Startup)
        self._estimator, self._blocks = StateEstimator(self.profile), SensorBlocks(self.profile.period)
        self._external, self._limits, self._imu_check = ExternalOdometry(), JointLimits(self.profile), ImuCheck()
        self.tune(self._estimator, self._external)
        self._joint_codec = JointCodec(topics.JOINT_STATES.name, self.profile.joint_names)
        self._foot_codec = JointCodec(topics.FOOT_LOAD.name, [foot.link for foot in self.profile.feet])
        self._odom, self._joints, self._feet = map(self.advertise, (topics.ODOM, topics.JOINTS, topics.FOOT_LOAD))
        self._imu_problems, self._imu_problem = self.advertise(topics.IMU_PROBLEM), ""
        self._imu_problems.publish(String())
        self._heard: dict[str, int] = {}
        self._stepped_at = 0.0
        self.listen(topics.JOINT_STATES, self._on_joints)
        self.listen(topics.IMU, self._on_imu)
        self.listen(topics.EXTERNAL_ODOM, self._on_external)

    def _on_joints(self, message: JointState) -> None:
        stamp = self._heard[topics.JOINT_STATES.name] = stamp_of(message)
        sample = self._joint_codec.read(message)
        if problem := self._limits.problem(sample[:2]):
            raise BadMessage(problem)
        self._blocks.add_joints(stamp, sample.ravel())
        self._step()

    def _on_imu(self, message: Imu) -> None:
        stamp = self._heard[topics.IMU.name] = stamp_of(message)
        self._blocks.add_imu(stamp, read_imu(message))
        self._step()

    def _on_external(self, message: Odometry) -> None:
        position_w, orientation, linear_b, _ = read_odometry(message, topics.EXTERNAL_ODOM.name)
        self._external.measure(stamp_of(message) * 1e-9, position_w[0], orientation[0], linear_b[0])

    def _step(self) -> None:
        if (block := self._blocks.take()) is None:
            return
        stamp, sensors, after_gap = block
        if after_gap:
            self._estimator.reset(1)
            self._external.reset()
            self._imu_check = ImuCheck()
        state = self._external.step(stamp * 1e-9, self._estimator.step(sensors))
        base = (state.base_position_w, state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        self._odom.publish(write_odometry(stamp, self.profile.file.base_link, *(part[0] for part in base)))
        self._joints.publish(self._joint_codec.write(stamp, state.position[0], state.velocity[0], state.effort[0]))
        nothing = state.foot_load[0, :0]
        self._feet.publish(self._foot_codec.write(stamp, nothing, nothing, state.foot_load[0]))
        self._imu_check.step(sensors)
        if (problem := self._imu_check.problem()) != self._imu_problem:
            self._imu_problem = problem
            self._imu_problems.publish(String(data=problem))
        self._stepped_at = time.monotonic()
        self.count_step()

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
