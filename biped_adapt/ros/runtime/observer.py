"""Keeps the latest of what the other nodes say, for the monitor and the web view."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.serialization import deserialize_message

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.display.scene import Readings
from biped_adapt.estimation.actual_posture import actual
from biped_adapt.motors.modes import Mode
from biped_adapt.motors.motor_control import credible
from biped_adapt.perception.scanner import scan_payload
from biped_adapt.robot import payloads
from biped_adapt.robot.scan_grid import ScanGrid
from biped_adapt.robot.signals import ADAPTERS, Compensation, GainAdjustment, PolicyCommand, RobotState
from biped_adapt.robot.verdict import CALIBRATION
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.calibration import read_findings
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import native, stamp_of
from biped_adapt.ros.runtime.inbox import Inbox
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.ros.runtime.settings import CALIBRATOR
from biped_adapt.tasks import TASKS

_STALE_NS = 1_000_000_000
_SILENT_S = 5.0  # every node reports once a second
LAYERS = {CALIBRATOR: CALIBRATION, **ADAPTERS}
"""The nodes that can be switched, and their short names."""


class Observer:
    def __init__(self, node: StackNode[Any]) -> None:
        self._node = node
        names = node.profile.joint_names
        self.readings = Readings()
        self.stamp = 0
        self._readers: dict[Topic, tuple[PayloadCodec[Any], Callable[[Any], None]]] = {}
        self._state: RobotState | None = None
        self._compensation = Compensation.none(1, len(names))
        for topic in (topics.COMPENSATION, topics.COMPENSATION_APPLIED):
            self._read(topic, payloads.compensation(names), partial(setattr, self, "_compensation"))
        self._read(topics.STATE, payloads.state(names), self._on_state)
        self._read(topics.POLICY_COMMAND, payloads.COMMAND, self._on_command)
        self._read(topics.GAIT, payloads.gait(names), self._on_gait)
        self._read(topics.GAIN_ADJUSTMENT, payloads.adjustment(names), self._on_adjustment)
        self._read(topics.TEMPERATURES, payloads.temperatures(names), partial(setattr, self.readings, "temperatures"))
        for name, topic in topics.DETAILS.items():
            self._read(topic, TASKS[name].detail, lambda detail: setattr(self.readings, "follower", detail.shown()))
        if node.profile.sees:
            grid = ScanGrid(node.profile)
            scans = scan_payload(node.profile)
            self._read(topics.SCAN, scans, lambda scan: setattr(self.readings, "scan", scan.points_w(grid)))
        self._motion: deque[tuple[Array, ...]] = deque(maxlen=node.profile.stride_steps)
        self._stamps: dict[Topic, int] = {}
        self._guards = dict.fromkeys(ADAPTERS.values(), "waiting")
        self.enabled: dict[str, bool] = {}
        """By layer, as its node last reported."""
        self._reports: dict[str, tuple[float, DiagnosticStatus]] = {}
        self._inbox = Inbox(node)
        for topic in self._readers:
            self._inbox.add(topic, node.profile.stride_steps if topic is topics.STATE else 1)
        for name, topic in topics.GUARDS.items():
            node.listen(topic, lambda message, name=name: self._guards.update({name: message.data}))  # type: ignore[misc]
        node.listen(topics.NOMINAL_CLOUD, lambda m: setattr(self.readings, "nominal", np.reshape(m.data, (-1, 3))))
        node.listen(topics.FOLLOWED_PATH, lambda m: setattr(self.readings, "path", np.reshape(m.data, (-1, 3))))
        node.listen(topics.GOAL, lambda m: setattr(self.readings, "goal", np.array(m.data) if m.data else None))
        node.listen(topics.FINDINGS, self._on_findings)
        self._inbox.add(topics.DIAGNOSTICS, 50)
        self._inbox.add(topics.FALL_RISK, 1)

    def update(self) -> None:
        for topic, (codec, take) in self._readers.items():
            for _, _, data in self._inbox.take(topic):
                try:
                    take(codec.unpack(data := native(data, topic.type)))
                    self._stamps[topic] = stamp_of(data)
                except BadMessage as error:
                    self._node.warn(str(error))
        readings = self.readings
        self.stamp = self._stamps.get(topics.STATE, 0)
        if self._state is not None:
            state = actual(self._state, self._compensation)
            self._state = None
            readings.base = state.base_position_w[0], state.orientation[0] / np.linalg.norm(state.orientation)
            readings.joints = state.position[0]
        if self._motion:
            readings.velocities["estimated"] = planar_velocity(*map(np.vstack, zip(*self._motion, strict=True))).mean(0)
        if not self._fresh(topics.POLICY_COMMAND):
            readings.velocities = {name: value for name, value in readings.velocities.items() if name == "estimated"}
        for _, _, data in self._inbox.take(topics.FALL_RISK):
            readings.fall_risk = deserialize_message(data, topics.FALL_RISK.type).data
        if not self._fresh(topics.GAIT):  # the risk has no stamp, and comes with it
            readings.latent = readings.joint_deviation = readings.fall_risk = None
        if not self._fresh(topics.GAIN_ADJUSTMENT):
            readings.adjustment = None
        if abs(self.stamp - self._stamps.get(topics.SCAN, -_STALE_NS)) >= _STALE_NS:  # it also comes outside a walk
            readings.scan = None
        if not any(map(self._fresh, topics.DETAILS.values())):
            readings.follower = None
        if self._node.mode != Mode.WALK:  # a policy that has died cannot take its goal back
            readings.goal = None
        self._read_reports()

    def close(self) -> None:
        self._inbox.close()

    def _fresh(self, topic: Topic) -> bool:
        return self._node.mode == Mode.WALK and abs(self.stamp - self._stamps.get(topic, -_STALE_NS)) < _STALE_NS

    def _read_reports(self) -> None:
        now = time.monotonic()
        prefix = self._node.get_namespace().rstrip("/") + "/"
        for _, _, data in self._inbox.take(topics.DIAGNOSTICS):
            for status in deserialize_message(data, DiagnosticArray).status:
                self._reports[status.name.removeprefix(prefix)] = now, status
        alive = {name: status for name, (at, status) in self._reports.items() if now - at < _SILENT_S}
        readings = self.readings
        controller = alive.get("joint_controller")
        readings.guards = {name: self._guards[name] if n in alive else "not running" for n, name in ADAPTERS.items()}
        said = {LAYERS[node]: {v.key: v.value for v in alive[node].values} for node in LAYERS.keys() & alive.keys()}
        readings.calibration = said.get(CALIBRATION, {}).get("state", "not running")
        readings.tracker = said.get("reference", {}).get("tracker", "")
        self.enabled |= {layer: values.get("enabled") == "True" for layer, values in said.items()}
        readings.mode = self._node.mode if controller else "unknown"
        drivers = [status for name, status in alive.items() if name.endswith("_driver") and "/" not in name]
        readings.warning = "; ".join(status.message for status in drivers if status.level != DiagnosticStatus.OK)
        if controller is None:
            readings.trouble = "no word from joint_controller"
        else:
            readings.trouble = controller.message if controller.level != DiagnosticStatus.OK else ""

    def _read(self, topic: Topic, payload: Any, take: Callable[[Any], None]) -> None:
        self._readers[topic] = PayloadCodec(topic, payload), take

    def _on_state(self, state: RobotState) -> None:
        self._state = state
        self._motion.append((state.orientation, state.linear_velocity_b, state.angular_velocity_b))

    def _on_findings(self, message: DiagnosticArray) -> None:
        self.readings.findings = [(finding.headline, finding.text) for finding in read_findings(message)]

    def _on_command(self, told: PolicyCommand) -> None:
        self.readings.velocities.update(wanted=told.wanted[0], adapted=told.command[0])

    def _on_gait(self, gait: payloads.Gait) -> None:
        self.readings.latent = gait.point[0]
        self.readings.joint_deviation = gait.joint_deviation[0]

    def _on_adjustment(self, change: GainAdjustment) -> None:
        self.readings.adjustment = np.vstack([np.exp(credible(change).log_kp), np.exp(change.log_kd), change.offset])
