"""Listens at sensor rate, and publishes the robot's state once per policy period."""

import os
import time

from biped_adapt.core.errors import BadMessage
from biped_adapt.core.recent import RecentOutputs
from biped_adapt.estimation.actual_posture import actual
from biped_adapt.estimation.health import LOST_IMU, Ailment
from biped_adapt.estimation.odometry_covariance import OdometryCovariance
from biped_adapt.estimation.sampling import SensorBlocks
from biped_adapt.estimation.stage import Estimation
from biped_adapt.motors.modes import Mode
from biped_adapt.motors.motor_control import COMPENSATION_LASTS_S
from biped_adapt.robot import payloads
from biped_adapt.robot.safety import JointLimits
from biped_adapt.robot.signals import Compensation, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import (
    EstimateCodec,
    ImuCodec,
    OdometryCodec,
    PayloadCodec,
    SensorCodec,
    write_health,
)
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import TaskStartup
from biped_adapt.tasks import TASKS

_COVARIANCE_NS = 100_000_000  # between two updates of odom's covariances, which change slowly


class StateEstimatorNode(StackNode[TaskStartup]):
    def __init__(self) -> None:
        super().__init__("state_estimator", TaskStartup)
        names = self.profile.joint_names
        self._estimation = Estimation(self.profile, TASKS[self.startup.task].level_ground, listening=True)
        self._blocks = SensorBlocks(self.profile.period)
        self._limits = JointLimits(self.profile)
        self._covariance = OdometryCovariance()
        self._covariance_at = 0
        self.tune(self._estimation.estimator, self._estimation, self._covariance)
        self._joint_codec = SensorCodec(names)
        self._imu_codec = ImuCodec()
        self._external_codec = OdometryCodec(topics.EXTERNAL_ODOM.name)
        self._odom = self.advertise(topics.ODOM)
        self._odom_codec = EstimateCodec(self.base_frame, self.startup.odom_frame)
        self._send_state = self.sender(topics.STATE, payloads.state(names))
        self._send_posture = self.sender(topics.POSTURE, payloads.posture(names))
        self._send_motion = self.sender(topics.MOTION, payloads.motion(names))
        self._send_applied = self.sender(topics.COMPENSATION_APPLIED, payloads.compensation(names))
        self._compensation_codec = PayloadCodec(topics.COMPENSATION, payloads.compensation(names))
        self._compensations = RecentOutputs[Compensation]()
        self._follower = self._estimation.follower
        self._stamp = 0
        self._followed = False
        self._state: RobotState | None = None
        self._health = self.advertise(topics.HEALTH)
        self._ailment: Ailment | None = None
        self._health.publish(write_health(None))
        self._heard: dict[str, int] = {}
        self._stepped_at = 0.0
        self.listen(topics.JOINT_STATES, self._on_joints)
        self.listen(topics.IMU, self._on_imu)
        self.listen(topics.EXTERNAL_ODOM, self._on_external)
        self.listen(topics.COMPENSATION, self._on_compensation)
        self.listen_for_estop(self.advertise(topics.ESTOP_HELD).publish)  # for a joint_controller that restarts

    def on_mode(self, mode: str) -> None:
        if mode == Mode.PASSIVE:  # a robot that has fallen and been picked up has strained every check
            self._estimation.estimator.health.reset(1)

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
        self._estimation.measure(stamp_of(message) * 1e-9, *self._external_codec.read(message)[:3])

    def _on_compensation(self, message: bytes) -> None:
        """The answer to the last step is followed at once, so that the policy need not wait for that in the next."""
        self._compensations.put(stamp := stamp_of(message), lambda: self._compensation_codec.unpack(message))
        if stamp == self._stamp:
            self._follow(stamp + 1)

    def _follow(self, stamp: int) -> None:
        """Once before each step."""
        if not self._followed:
            self._follower.step(self._compensations.before(stamp, COMPENSATION_LASTS_S))
            self._followed = True

    def _step(self) -> None:
        if (block := self._blocks.take()) is None:
            if self._blocks.imu_lost:
                self._announce(LOST_IMU)
            return
        stamp, sensors, after_gap = block
        self._follow(stamp)
        self._stamp = stamp
        self._followed = False
        last = self._state
        waits = self.profile.waits_for_filter
        early = None if waits or last is None else self._estimation.posture(sensors)
        if early is not None and last is not None:
            self._send_posture(stamp, payloads.Posture.of(early, last))
            os.sched_yield()  # a policy that woke on this CPU goes first
        state = self._state = self._estimation.step(stamp * 1e-9, sensors, after_gap)
        if early is None and not waits:
            self._send_posture(stamp, payloads.Posture.of(state, state))
        self._announce(self._estimation.estimator.health.ailment())
        self._send_state(stamp, state)
        os.sched_yield()
        self._update_covariances(stamp, state, after_gap)
        compensation = self._follower.value
        odom = actual(state, compensation) if compensation.lead[0] else state
        self._odom.publish(self._odom_codec.write_state(stamp, odom))
        self._send_motion(stamp, self._estimation.motion(sensors, state))
        if self.mode != Mode.WALK:
            self._send_applied(stamp, compensation)
        self._stepped_at = time.monotonic()
        self.count_step(stamp)

    def _update_covariances(self, stamp: int, state: RobotState, after_gap: bool) -> None:
        if after_gap:
            self._covariance.reset(1)
        if after_gap or stamp - self._covariance_at >= _COVARIANCE_NS:
            self._covariance_at = stamp
            self._odom_codec.set_covariances(*self._covariance.step(stamp * 1e-9, state, self._estimation.anchored))

    def _announce(self, ailment: Ailment | None) -> None:
        if ailment != self._ailment:
            self._ailment = ailment
            self._health.publish(write_health(ailment))

    def status(self) -> Status:
        heard = self._heard
        self._heard = {}
        if silent := [topic.name for topic in (topics.JOINT_STATES, topics.IMU) if topic.name not in heard]:
            return WARN, f"no {' and no '.join(silent)}", {}
        skew = (heard[topics.IMU.name] - heard[topics.JOINT_STATES.name]) * 1e-9
        if time.monotonic() - self._stepped_at > 1.0:
            return (
                WARN,
                f"cannot pair the sensors: stamps must advance, and imu's are {skew:.3f} s from joint_states'",
                {},
            )
        external = self._estimation.external_status
        if self._ailment is not None:
            self.warn(self._ailment.text)
        elif external not in ("absent", "fused", "ignored"):
            self.warn(f"external_odom: {external}")
        return OK, "estimating", {"external_odom": external}


def main() -> None:
    run_node(StateEstimatorNode)


if __name__ == "__main__":
    main()
