"""What the nodes that simulate a robot share: the pace, in real time or in lockstep, and the true state."""

import time
from abc import ABC, abstractmethod
from typing import TypeVar

from rclpy.executors import Executor

from biped_adapt.core import rotations
from biped_adapt.motors.modes import Mode
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import JointCodec, OdometryCodec, PoseCodec
from biped_adapt.ros.runtime.lockstep import Lockstep
from biped_adapt.ros.runtime.map_output import MapOutput
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.ros.runtime.settings import BridgeParameters, SimulationStartup
from biped_adapt.sim.catalog import load_scenario
from biped_adapt.sim.driver import SimulatedDriver, check_control
from biped_adapt.sim.rehearsal import rehearsal_scenario
from biped_adapt.sim.viewer import Viewer

S = TypeVar("S", bound=SimulationStartup)
WORLD_FRAME = "map"  # REP 105's for what does not drift
_MAX_DEBT_S = 0.1  # of wall time that is made up for after a stall


class SimulationNode(StackNode[S], ABC):
    def simulate(self, body: Profile, control: str) -> None:
        startup = self.startup
        self.params = BridgeParameters()
        self._scenario_name = startup.rehearsed or startup.scenario
        scenario = (rehearsal_scenario if startup.rehearsed else load_scenario)(self._scenario_name, body)
        scenario = scenario.with_sensors(None if startup.sensors == "scenario" else startup.sensors)
        check_control(scenario, control)
        self._period_ns = round(1e9 / startup.rate)
        self._driver = SimulatedDriver(body, scenario, startup.seed, self._period_ns * 1e-9)
        if self.profile.sees:
            MapOutput(self, self._driver, startup.seed)
        self._viewer = Viewer(self._driver.plant) if startup.viewer else None
        self._due = self._sent_at = self._reported_at = time.monotonic()
        self._samples, self._lockstep = 0, Lockstep(self, watch=startup.lockstep)
        self._state_codec = JointCodec(topics.JOINT_STATES.name, body.joint_names)
        self._odom_codec = OdometryCodec(topics.TRUE_ODOM.name, self.base_frame, WORLD_FRAME)
        self._true_odom, self._true_joints = self.advertise(topics.TRUE_ODOM), self.advertise(topics.TRUE_JOINTS)
        self._arm = ArmKinematics(body) if body.arms else None
        self._true_ee = self.advertise(topics.TRUE_EE)
        self._pose_codec = PoseCodec(topics.TRUE_EE.name, WORLD_FRAME)

    @abstractmethod
    def _step(self) -> None:
        """Advance by one sample, and send it."""

    def _unanswered(self) -> bool:
        return bool(self._lockstep.missing())

    def on_mode(self, mode: str) -> None:
        self._driver.follow(mode)
        if mode != Mode.WALK:
            self._lockstep.excuse_walkers()

    def run_once(self, executor: Executor) -> None:
        # Not spin_until_future_complete, which leaks 32 bytes a call in the events executor.
        executor.spin_once(timeout_sec=min(max(self._due - time.monotonic(), 0.0), 0.1))
        if time.monotonic() < self._due:
            return
        # Even in real time, catching up must not outrun the controller: hardware never delivers a burst.
        grace = self.params.patience if self.startup.lockstep else 0.75e-9 * self._period_ns
        deadline = min(self._sent_at + grace, time.monotonic() + 0.1)
        while self._unanswered() and (left := deadline - time.monotonic()) > 0:
            executor.spin_once(timeout_sec=left)
        if self.startup.lockstep and self._unanswered():
            if time.monotonic() < self._sent_at + grace:
                return
            missing = ", ".join(topic.name for topic in self._lockstep.give_up())
            self.warn(f"going on without {missing or topics.JOINT_STATES.name}")
        self._step()
        self.count_step()
        self._samples = self._samples + 1
        self._sent_at = time.monotonic()
        self._due = max(self._due + self._period_ns * 1e-9 / self.params.speed, self._sent_at - _MAX_DEBT_S)

    def _show(self, stamp: int) -> None:
        """Once per policy period."""
        if self._true_odom.get_subscription_count() or self._true_joints.get_subscription_count():
            self._publish_truth(stamp)
        if self._arm is not None and self._true_ee.get_subscription_count():
            self._true_ee.publish(self._pose_codec.write(stamp, self._driver.truth.hand_w(self._arm)))
        if self._viewer is not None:
            self._viewer.update()

    def _publish_truth(self, stamp: int) -> None:
        truth = self._driver.truth
        orientation = truth.orientation[0, -1]
        linear_b = rotations.unrotate(rotations.matrix(orientation), truth.linear_velocity_w[0, -1])
        base = truth.base_position_w[0, -1], orientation, linear_b, truth.angular_velocity_b[0, -1]
        self._true_odom.publish(self._odom_codec.write(stamp, *base))
        self._true_joints.publish(self._state_codec.write(stamp, truth.position, truth.velocity, truth.effort))

    def readings(self) -> dict[str, object]:
        now = time.monotonic()
        factor = self._samples * self._period_ns * 1e-9 / max(now - self._reported_at, 1e-3)
        self._samples = 0
        self._reported_at = now
        return {"real_time_factor": round(factor, 3), "scenario": self._scenario_name}

    def close(self) -> None:
        if self._viewer is not None:
            self._viewer.close()
