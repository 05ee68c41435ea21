"""What the nodes that simulate a robot share: when to send a sample, in real time or in lockstep, and the truth."""

import time
from abc import ABC, abstractmethod
from typing import TypeVar

from rclpy.executors import Executor

from biped_adapt.core import rotations
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.profile import Profile
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import JointCodec, OdometryCodec, PoseCodec
from biped_adapt.ros.runtime.lockstep import Lockstep
from biped_adapt.ros.runtime.map_output import MapOutput
from biped_adapt.ros.runtime.node import SPIN_S, StackNode
from biped_adapt.ros.runtime.settings import BridgeParameters, SimulationStartup
from biped_adapt.sim.catalog import load_scenario
from biped_adapt.sim.driver import SimulatedDriver, check_control
from biped_adapt.sim.rehearsal import rehearsal_scenario
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.viewer import Viewer

S = TypeVar("S", bound=SimulationStartup)
WORLD_FRAME = "map"  # REP 105's for what does not drift
_LONGEST_CATCH_UP_S = 0.1  # of wall time that is made up for after a stall
_REAL_TIME_WAIT = 0.75  # share of a sample's period for which real time waits for the last sample's answer


class SimulationNode(StackNode[S], ABC):
    """A subclass calls `simulate` in its `__init__`, and `_publish_truth` once in each policy period."""

    def simulate(self, body: Profile, control: str) -> None:
        """Set up the simulated robot. `body` may have more joints than the stack's profile."""
        startup = self.startup
        self.params = BridgeParameters()
        self._scenario_name = startup.rehearsed or startup.scenario
        scenario = self._load_scenario(body)
        check_control(scenario, control)
        self._period_ns = round(1e9 / startup.rate)
        self._driver = SimulatedDriver(body, scenario, startup.seed, self._period_ns * 1e-9)
        if self.profile.sees:
            MapOutput(self, self._driver, startup.seed)
        self._viewer = Viewer(self._driver.plant) if startup.viewer else None

        now = time.monotonic()
        self._next_sample_at = now
        self._sent_at = now
        self._samples_counted_from = now
        self._samples = 0
        self._lockstep = Lockstep(self, whole_stack=startup.lockstep)

        self._joint_codec = JointCodec(topics.JOINT_STATES.name, body.joint_names)
        self._odom_codec = OdometryCodec(topics.TRUE_ODOM.name, self.base_frame, WORLD_FRAME)
        self._pose_codec = PoseCodec(topics.TRUE_EE.name, WORLD_FRAME)
        self._true_odom = self.advertise(topics.TRUE_ODOM)
        self._true_joints = self.advertise(topics.TRUE_JOINTS)
        self._true_ee = self.advertise(topics.TRUE_EE)
        self._arm = ArmKinematics(body) if body.arms else None

    def _load_scenario(self, body: Profile) -> Scenario:
        startup = self.startup
        load = rehearsal_scenario if startup.rehearsed else load_scenario
        sensors = None if startup.sensors == "scenario" else startup.sensors
        return load(self._scenario_name, body).with_sensors(sensors)

    @abstractmethod
    def _step(self) -> None:
        """Advance by one sample, and send it."""

    def _is_unanswered(self) -> bool:
        """Whether the stack still owes an answer to the last sample."""
        return bool(self._lockstep.missing())

    def on_mode(self, mode: str) -> None:
        self._driver.follow(mode)
        if mode != Mode.WALK:
            self._lockstep.end_walk()

    def run_once(self, executor: Executor) -> None:
        """Take messages, and send the next sample if it is due and the last one has had its answers."""
        until_due_s = max(self._next_sample_at - time.monotonic(), 0.0)
        # Not spin_until_future_complete, which leaks 32 bytes a call in the events executor.
        executor.spin_once(timeout_sec=min(until_due_s, SPIN_S))
        if time.monotonic() < self._next_sample_at or not self._wait_for_answers(executor):
            return

        self._step()
        self.count_step()
        self._samples += 1
        self._sent_at = time.monotonic()
        on_schedule_at = self._next_sample_at + self._period_ns * 1e-9 / self.params.speed
        self._next_sample_at = max(on_schedule_at, self._sent_at - _LONGEST_CATCH_UP_S)

    def _wait_for_answers(self, executor: Executor) -> bool:
        """For a moment. Returns whether to go on, with the answers or without.

        Even in real time, catching up must not outrun the controller: hardware never delivers a burst.
        """
        timeout_s = self.params.patience if self.startup.lockstep else _REAL_TIME_WAIT * 1e-9 * self._period_ns
        give_up_at = self._sent_at + timeout_s
        spin_until = min(give_up_at, time.monotonic() + SPIN_S)
        while self._is_unanswered() and (left_s := spin_until - time.monotonic()) > 0:
            executor.spin_once(timeout_sec=left_s)

        if self.startup.lockstep and self._is_unanswered():
            if time.monotonic() < give_up_at:
                return False
            missing = ", ".join(topic.name for topic in self._lockstep.give_up())
            self.warn(f"going on without {missing or topics.JOINT_STATES.name}")
        return True

    def _publish_truth(self, stamp: int) -> None:
        """To whoever listens, and to the viewer."""
        if self._true_odom.get_subscription_count() or self._true_joints.get_subscription_count():
            self._publish_true_motion(stamp)
        if self._arm is not None and self._true_ee.get_subscription_count():
            self._true_ee.publish(self._pose_codec.write(stamp, self._driver.truth.hand_w(self._arm)))
        if self._viewer is not None:
            self._viewer.update()

    def _publish_true_motion(self, stamp: int) -> None:
        truth = self._driver.truth
        position_w = truth.base_position_w[0, -1]
        orientation = truth.orientation[0, -1]
        linear_b = rotations.unrotate(rotations.matrix(orientation), truth.linear_velocity_w[0, -1])
        angular_b = truth.angular_velocity_b[0, -1]
        self._true_odom.publish(self._odom_codec.write(stamp, position_w, orientation, linear_b, angular_b))
        self._true_joints.publish(self._joint_codec.write(stamp, truth.position, truth.velocity, truth.effort))

    def readings(self) -> dict[str, object]:
        """For the diagnostics, since the last call."""
        now = time.monotonic()
        simulated_s = self._samples * self._period_ns * 1e-9
        wall_s = max(now - self._samples_counted_from, 1e-3)
        self._samples = 0
        self._samples_counted_from = now
        return {"real_time_factor": round(simulated_s / wall_s, 3), "scenario": self._scenario_name}

    def close(self) -> None:
        if self._viewer is not None:
            self._viewer.close()
