"""Listens at sensor rate, and publishes the robot's state once per policy period."""

import os
import time

from biped_adapt.control.estimator import StateEstimator
from biped_adapt.control.external_odometry import ExternalOdometry
from biped_adapt.control.health import LOST_IMU, Ailment
from biped_adapt.control.modes import Mode
from biped_adapt.control.safety import JointLimits
from biped_adapt.control.sampling import SensorBlocks
from biped_adapt.robot.signals import VELOCITY
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import (
    EstimateCodec,
    ImuCodec,
    JointCodec,
    OdometryCodec,
    PostureCodec,
    SensorCodec,
    write_health,
)
from biped_adapt.ros.messages.wire import BadMessage, stamp_of
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import TaskStartup


class StateEstimatorNode(StackNode[TaskStartup]):
    def __init__(self) -> None:
        super().__init__("state_estimator", TaskStartup)
        self._estimator, self._blocks = StateEstimator(self.profile), SensorBlocks(self.profile.period)
        self._external, self._limits = ExternalOdometry(), JointLimits(self.profile)
        self._estimator.level_ground = self.startup.task != VELOCITY
        self.tune(self._estimator, self._external)
        self._joint_codec = SensorCodec(self.profile.joint_names)
        self._foot_codec = JointCodec(topics.FOOT_LOAD.name, [foot.link for foot in self.profile.feet], ["effort"])
        self._imu_codec, self._external_codec = ImuCodec(), OdometryCodec(topics.EXTERNAL_ODOM.name)
        self._odom_codec = EstimateCodec(self.profile.file.base_link)
        self._odom, self._joints, self._feet = map(self.advertise, (topics.ODOM, topics.JOINTS, topics.FOOT_LOAD))
        self._postures = self.advertise(topics.POSTURE)
        self._posture_codec = PostureCodec(topics.POSTURE.name, self.profile.joint_names)
        self._health = self.advertise(topics.HEALTH)
        self._ailment: Ailment | None = None
        self._health.publish(write_health(None))
        self._heard: dict[str, int] = {}
        self._stepped_at = 0.0
        self.listen(topics.JOINT_STATES, self._on_joints)
        self.listen(topics.IMU, self._on_imu)
        self.listen(topics.EXTERNAL_ODOM, self._on_external)
        self.listen_for_estop(self.advertise(topics.ESTOP_HELD).publish)  # for a joint_controller that restarts

    def on_mode(self, mode: str) -> None:
        if mode == Mode.PASSIVE:  # a robot that has fallen and been picked up has strained every check
            self._estimator.health.reset(1)

    def _on_joints(self, message: bytes) -> None:
        stamp = self._heard[topics.JOINT_STATES.name] = stamp_of(message)
        sample = self._joint_codec.read_flat(message)
        if not self._limits.allow(sample):
            raise BadMessage(self._limits.problem(self._joint_codec.read(message)[:2]))
        self._blocks.add_joints(stamp, sample)
        self._step()

    def _on_imu(self, message: bytes) -> None:
        stamp = self._heard[topics.IMU.name] = stamp_of(message)
        try:
            self._blocks.add_imu(stamp, self._imu_codec.read(message))
        except BadMessage as error:
            self._blocks.refuse_imu(stamp)
            self.warn(str(error))
        self._step()

    def _on_external(self, message: bytes) -> None:
        position_w, orientation, linear_b, _ = self._external_codec.read(message)
        self._external.measure(stamp_of(message) * 1e-9, position_w[0], orientation[0], linear_b[0])

    def _step(self) -> None:
        if (block := self._blocks.take()) is None:
            if self._blocks.imu_lost:
                self._announce(LOST_IMU)
            return
        stamp, sensors, after_gap = block
        early = not self.profile.observes_velocity and sensors.oriented[0]
        if early:
            self._postures.publish(
                self._posture_codec.write_posture(stamp, sensors, *self._estimator.attitude(sensors))
            )
            os.sched_yield()  # a policy that woke on this CPU goes first
        if after_gap:
            self._estimator.reset(1)
            self._external.reset()
        own = self._estimator.step(sensors)
        if not (early or self.profile.observes_velocity):
            self._postures.publish(
                self._posture_codec.write_posture(stamp, sensors, own.orientation, own.angular_velocity_b)
            )
        self._announce(self._estimator.health.ailment())
        state = self._external.step(stamp * 1e-9, own)
        self._odom.publish(self._odom_codec.write_state(stamp, state))
        self._joints.publish(self._joint_codec.write(stamp, state.position, state.velocity, state.effort))
        self._feet.publish(self._foot_codec.write(stamp, state.foot_load))
        os.sched_yield()
        self._stepped_at = time.monotonic()
        self.count_step(stamp)

    def _announce(self, ailment: Ailment | None) -> None:
        if ailment != self._ailment:
            self._ailment = ailment
            self._health.publish(write_health(ailment))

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
        if self._ailment is not None:
            self.warn(self._ailment.text)
        elif external not in ("absent", "fused", "ignored"):
            self.warn(f"external_odom: {external}")
        return OK, "estimating", {"external_odom": external}


def main() -> None:
    run_node(StateEstimatorNode)


if __name__ == "__main__":
    main()
