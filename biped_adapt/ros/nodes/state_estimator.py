"""Listens at sensor rate, and publishes the robot's state once per policy period."""

import os
import time

from std_msgs.msg import Bool

from biped_adapt.core.errors import BadMessage
from biped_adapt.core.recent import RecentOutputs
from biped_adapt.estimation.actual_posture import actual
from biped_adapt.estimation.health import LOST_IMU, Ailment
from biped_adapt.estimation.odometry_covariance import OdometryCovariance
from biped_adapt.estimation.sampling import SensorBlocks
from biped_adapt.estimation.stage import Estimation
from biped_adapt.motors.motor_control import COMPENSATION_LASTS_S
from biped_adapt.robot import payloads
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.safety import JointLimits
from biped_adapt.robot.signals import Compensation, RobotState, Sensors
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import EstimateCodec, ImuCodec, OdometryCodec, PayloadCodec, SensorCodec
from biped_adapt.ros.messages.states import write_ailment, write_flag
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.outputs import StatePublisher
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import TaskStartup
from biped_adapt.tasks import TASKS

_COVARIANCE_EVERY_NS = 100_000_000  # odom's covariances change slowly
_UNPAIRED_S = 1.0  # of wall time with both sensors and no step, after which their stamps are blamed
_ORDINARY_EXTERNAL_STATES = ("absent", "fused", "ignored")


class StateEstimatorNode(StackNode[TaskStartup]):
    def __init__(self) -> None:
        super().__init__("state_estimator", TaskStartup)
        names = self.profile.joint_names
        self._estimation = Estimation(self.profile, TASKS[self.startup.task].level_ground, listening=True)
        self._blocks = SensorBlocks(self.profile.period)
        self._limits = JointLimits(self.profile)
        self._covariance = OdometryCovariance()
        self.tune(self._estimation.estimator, self._estimation, self._covariance)

        self._last_state: RobotState | None = None
        self._ailment: Ailment | None = None
        self._covariance_stamp = 0
        self._compensations = RecentOutputs[Compensation]()
        self._has_followed_compensation = False  # since the last step
        self._sensor_stamps: dict[topics.Topic, int] = {}  # the latest, of each that was heard since the last report
        self._stepped_at = 0.0

        self._odom_publisher = self.advertise(topics.ODOM)
        self._odom_codec = EstimateCodec(self.base_frame, self.startup.odom_frame)
        self._send_state = self.sender(topics.STATE, payloads.state(names))
        self._send_posture = self.sender(topics.POSTURE, payloads.posture(names))
        self._send_motion = self.sender(topics.MOTION, payloads.motion(names))
        self._send_applied = self.sender(topics.COMPENSATION_APPLIED, payloads.compensation(names))
        self._health_output = StatePublisher(self, topics.HEALTH, write_ailment)
        self._health_output.update(None)
        self._estop_relay = self.advertise(topics.ESTOP_RELAYED)

        self._joint_codec = SensorCodec(names)
        self._imu_codec = ImuCodec()
        self._external_codec = OdometryCodec(topics.EXTERNAL_ODOM.name)
        self._compensation_codec = PayloadCodec(topics.COMPENSATION, payloads.compensation(names))
        self.listen(topics.JOINT_STATES, self._on_joints)
        self.listen(topics.IMU, self._on_imu)
        self.listen(topics.EXTERNAL_ODOM, self._on_external_odom)
        self.listen(topics.COMPENSATION, self._on_compensation)
        self.listen_for_estop(self._relay_estop)

    def on_mode(self, mode: str) -> None:
        self._estimation.see_mode(mode)

    def _relay_estop(self, message: Bool) -> None:
        """Latched, for a joint_controller that restarts after an estop that was sent only once."""
        self._estop_relay.publish(write_flag(self.stamp, message.data))

    def _on_joints(self, message: bytes) -> None:
        stamp = stamp_of(message)
        self._sensor_stamps[topics.JOINT_STATES] = stamp
        sample = self._joint_codec.read_flat(message)
        if not self._limits.allow(sample):
            positions_and_velocities = self._joint_codec.read(message)[:2]
            raise BadMessage(self._limits.problem(positions_and_velocities))
        self._blocks.add_joints(stamp, sample)
        self._step_if_due()

    def _on_imu(self, message: bytes) -> None:
        stamp = stamp_of(message)
        self._sensor_stamps[topics.IMU] = stamp
        try:
            self._blocks.add_imu(stamp, self._imu_codec.read(message))
        except BadMessage as error:
            self._blocks.refuse_imu(stamp)
            self.warn(str(error))
        self._step_if_due()

    def _on_external_odom(self, message: bytes) -> None:
        position_w, orientation, linear_b, _ = self._external_codec.read(message)
        self._estimation.measure(stamp_of(message) * 1e-9, position_w, orientation, linear_b)

    def _on_compensation(self, message: bytes) -> None:
        """The answer to the last step is followed at once, so that the policy need not wait for that in the next."""
        stamp = stamp_of(message)
        self._compensations.put(stamp, lambda: self._compensation_codec.unpack(message))
        if stamp == self.stamp:
            self._follow_compensation(before=stamp + 1)

    def _follow_compensation(self, before: int) -> None:
        """Move toward the calibrator's last request before that stamp. It happens once between two steps."""
        if not self._has_followed_compensation:
            self._estimation.follower.step(self._compensations.before(before, COMPENSATION_LASTS_S))
            self._has_followed_compensation = True

    def _step_if_due(self) -> None:
        block = self._blocks.take()
        if block is not None:
            self._step(*block)
        elif self._blocks.imu_lost:
            self._set_ailment(LOST_IMU)

    def _step(self, stamp: int, sensors: Sensors, after_gap: bool) -> None:
        """What the policy waits for goes out first. Each yield lets a policy that woke on this CPU run at once."""
        self._follow_compensation(before=stamp)
        self._has_followed_compensation = False
        self.stamp = stamp

        owes_posture = not self.profile.waits_for_filter
        if owes_posture and self._send_posture_before_filter(stamp, sensors):
            owes_posture = False
            os.sched_yield()
        state = self._estimation.step(stamp * 1e-9, sensors, after_gap)
        self._last_state = state
        if owes_posture:
            self._send_posture(stamp, payloads.Posture.of(state, state))
        self._set_ailment(self._estimation.estimator.health.ailment())
        self._send_state(stamp, state)
        os.sched_yield()

        self._publish_odom(stamp, state, after_gap)
        self._send_motion(stamp, self._estimation.motion(sensors, state))
        if self.mode != Mode.WALK:
            self._send_applied(stamp, self._estimation.follower.value)
        self._stepped_at = time.monotonic()
        self.count_step(stamp)

    def _send_posture_before_filter(self, stamp: int, sensors: Sensors) -> bool:
        """Returns whether that was possible. It takes an earlier step, and an IMU with an orientation."""
        if self._last_state is None:
            return False
        posture = self._estimation.posture(sensors)
        if posture is None:
            return False
        self._send_posture(stamp, payloads.Posture.of(posture, self._last_state))
        return True

    def _publish_odom(self, stamp: int, state: RobotState, after_gap: bool) -> None:
        if after_gap:
            self._covariance.reset(1)
        if after_gap or stamp - self._covariance_stamp >= _COVARIANCE_EVERY_NS:
            self._covariance_stamp = stamp
            pose, twist = self._covariance.step(stamp * 1e-9, state, self._estimation.anchored)
            self._odom_codec.set_covariances(pose, twist)

        compensation = self._estimation.follower.value
        if compensation.lead[0]:  # only the policy should see the posture ahead of its time
            state = actual(state, compensation)
        self._odom_publisher.publish(self._odom_codec.write_state(stamp, state))

    def _set_ailment(self, ailment: Ailment | None) -> None:
        self._ailment = ailment
        self._health_output.update(ailment)

    def status(self) -> Status:
        stamps = self._sensor_stamps
        self._sensor_stamps = {}
        silent = [topic.name for topic in (topics.JOINT_STATES, topics.IMU) if topic not in stamps]
        if silent:
            return WARN, f"no {' and no '.join(silent)}", {}
        if time.monotonic() - self._stepped_at > _UNPAIRED_S:
            skew_s = (stamps[topics.IMU] - stamps[topics.JOINT_STATES]) * 1e-9
            message = f"cannot pair the sensors: stamps must advance, and imu's are {skew_s:.3f} s from joint_states'"
            return WARN, message, {}

        external = self._estimation.external_status
        if self._ailment is not None:
            self.warn(self._ailment.text)
        elif external not in _ORDINARY_EXTERNAL_STATES:
            self.warn(f"external_odom: {external}")
        return OK, "estimating", {"external_odom": external}


def main() -> None:
    run_node(StateEstimatorNode)


if __name__ == "__main__":
    main()
