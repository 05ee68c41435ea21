"""Keeps the latest of what the other nodes publish, for the monitor and the web view."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState, PointCloud2
from std_msgs.msg import Header

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.display.readings import Readings
from biped_adapt.estimation.actual_posture import actual
from biped_adapt.motors.motor_control import credible
from biped_adapt.perception.scanner import Scan, scan_payload
from biped_adapt.robot import payloads
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.scan_grid import ScanGrid
from biped_adapt.robot.signals import ADAPTERS, Compensation, GainAdjustment, PolicyCommand, RobotState
from biped_adapt.robot.verdict import CALIBRATION
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.ros.messages.elevation import read_cloud
from biped_adapt.ros.messages.states import read_findings, read_goal, read_text
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import little_endian, stamp_of
from biped_adapt.ros.runtime.inbox import Inbox
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.ros.runtime.settings import CALIBRATOR
from biped_adapt.tasks import TASKS

_STALE_NS = 1_000_000_000  # behind the latest state, at which a stream is no longer shown
_SILENT_S = 5.0  # without a report, after which a node counts as not running. Each reports once a second
_WAITING_REPORTS = 50
_NOT_RUNNING = "not running"
LAYERS = {CALIBRATOR: CALIBRATION, **ADAPTERS}
"""The nodes that can be switched, and their short names."""


class Observer:
    """Call `update`, and then look at `readings`. The streams wait in an inbox, so that they never wake the node."""

    def __init__(self, node: StackNode[Any]) -> None:
        self.readings = Readings()
        self.stamp = 0
        """Of the latest state."""
        self.enabled: dict[str, bool] = {}
        """By layer, as its node last reported."""
        self._node = node
        self._new_state: RobotState | None = None
        self._compensation = Compensation.none(1, len(node.profile.joint_names))
        self._last_stride: deque[tuple[Array, ...]] = deque(maxlen=node.profile.stride_steps)
        self._guards = dict.fromkeys(ADAPTERS.values(), "waiting")
        self._reports: dict[str, tuple[float, DiagnosticStatus]] = {}  # by node, with the time of arrival
        self._streams: dict[Topic, tuple[PayloadCodec[Any], Callable[[Any], None]]] = {}
        self._stamps: dict[Topic, int] = {}

        self._inbox = Inbox(node)
        self._inbox.add(topics.DIAGNOSTICS, _WAITING_REPORTS)
        self._inbox.add(topics.FALL_RISK, 1)
        self._add_streams()
        for adapter, topic in topics.GUARDS.items():
            node.listen(topic, partial(self._on_guard, adapter))
        node.listen(topics.NOMINAL_CLOUD, self._on_nominal_cloud)
        node.listen(topics.FOLLOWED_PATH, self._on_path)
        node.listen(topics.GOAL, self._on_goal)
        node.listen(topics.FINDINGS, self._on_findings)

    def update(self) -> None:
        self._read_streams()
        self.stamp = self._stamps.get(topics.STATE, 0)
        self._update_motion()
        self._drop_stale_readings()
        self._update_node_states(self._read_reports())

    def close(self) -> None:
        self._inbox.close()

    def _add_streams(self) -> None:
        profile = self._node.profile
        names = profile.joint_names
        self._add_stream(topics.COMPENSATION, payloads.compensation(names), self._on_compensation)
        self._add_stream(topics.COMPENSATION_APPLIED, payloads.compensation(names), self._on_compensation)
        self._add_stream(topics.STATE, payloads.state(names), self._on_state, depth=profile.stride_steps)
        self._add_stream(topics.POLICY_COMMAND, payloads.COMMAND, self._on_command)
        self._add_stream(topics.GAIT, payloads.gait(names), self._on_gait)
        self._add_stream(topics.GAIN_ADJUSTMENT, payloads.adjustment(names), self._on_adjustment)
        self._add_stream(topics.TEMPERATURES, payloads.temperatures(names), self._on_temperatures)
        for task, topic in topics.DETAILS.items():
            self._add_stream(topic, TASKS[task].detail, self._on_detail)
        if profile.sees:
            self._add_stream(topics.SCAN, scan_payload(profile), partial(self._on_scan, ScanGrid(profile)))

    def _add_stream(self, topic: Topic, payload: Any, callback: Callable[[Any], None], depth: int = 1) -> None:
        self._streams[topic] = (PayloadCodec(topic, payload), callback)
        self._inbox.add(topic, depth)

    def _read_streams(self) -> None:
        for topic, (codec, callback) in self._streams.items():
            for _, _, received in self._inbox.take(topic):
                try:
                    data = little_endian(received, topic.type)
                    callback(codec.unpack(data))
                    self._stamps[topic] = stamp_of(data)
                except BadMessage as error:
                    self._node.warn(str(error))
        for _, _, data in self._inbox.take(topics.FALL_RISK):
            self.readings.fall_risk = deserialize_message(data, topics.FALL_RISK.type).data

    def _update_motion(self) -> None:
        """The robot's pose as it really is, and its mean velocity over the last stride."""
        readings = self.readings
        if self._new_state is not None:
            state = actual(self._new_state, self._compensation)
            self._new_state = None
            readings.base = (state.base_position_w[0], state.orientation[0] / np.linalg.norm(state.orientation))
            readings.joints = state.position[0]
        if self._last_stride:
            orientations, linear_b, angular_b = map(np.vstack, zip(*self._last_stride, strict=True))
            readings.velocities["estimated"] = planar_velocity(orientations, linear_b, angular_b).mean(axis=0)

    def _drop_stale_readings(self) -> None:
        readings = self.readings
        walking = self._node.mode == Mode.WALK
        if not (walking and self._is_fresh(topics.POLICY_COMMAND)):
            readings.velocities = {name: value for name, value in readings.velocities.items() if name == "estimated"}
        if not (walking and self._is_fresh(topics.GAIT)):
            readings.latent = None
            readings.joint_deviation = None
            readings.fall_risk = None  # which has no stamp, and comes with the gait
        if not (walking and self._is_fresh(topics.GAIN_ADJUSTMENT)):
            readings.adjustment = None
        if not (walking and any(map(self._is_fresh, topics.DETAILS.values()))):
            readings.follower = None
        if not walking:  # a policy that has died cannot take its goal back
            readings.goal = None
        if not self._is_fresh(topics.SCAN):
            readings.scan = None

    def _is_fresh(self, topic: Topic) -> bool:
        return abs(self.stamp - self._stamps.get(topic, -_STALE_NS)) < _STALE_NS

    def _read_reports(self) -> dict[str, DiagnosticStatus]:
        """The last report of each node that is running, by its name within the namespace."""
        now = time.monotonic()
        prefix = self._node.get_namespace().rstrip("/") + "/"
        for _, _, data in self._inbox.take(topics.DIAGNOSTICS):
            for status in deserialize_message(data, DiagnosticArray).status:
                self._reports[status.name.removeprefix(prefix)] = (now, status)
        return {node: status for node, (heard_at, status) in self._reports.items() if now - heard_at < _SILENT_S}

    def _update_node_states(self, reports: dict[str, DiagnosticStatus]) -> None:
        readings = self.readings
        values_by_layer = {}
        for node, layer in LAYERS.items():
            if node in reports:
                values_by_layer[layer] = {entry.key: entry.value for entry in reports[node].values}
                self.enabled[layer] = values_by_layer[layer].get("enabled") == "True"
        readings.calibration = values_by_layer.get(CALIBRATION, {}).get("state", _NOT_RUNNING)
        readings.tracker = values_by_layer.get("reference", {}).get("tracker", "")
        readings.guards = {
            adapter: self._guards[adapter] if node in reports else _NOT_RUNNING for node, adapter in ADAPTERS.items()
        }

        drivers = [status for node, status in reports.items() if node.endswith("_driver") and "/" not in node]
        readings.warning = "; ".join(status.message for status in drivers if status.level != DiagnosticStatus.OK)

        controller = reports.get("joint_controller")
        if controller is None:
            readings.mode = "unknown"
            readings.fault_text = "no word from joint_controller"
        else:
            readings.mode = self._node.mode
            readings.fault_text = "" if controller.level == DiagnosticStatus.OK else controller.message

    def _on_compensation(self, compensation: Compensation) -> None:
        self._compensation = compensation

    def _on_state(self, state: RobotState) -> None:
        self._new_state = state
        self._last_stride.append((state.orientation, state.linear_velocity_b, state.angular_velocity_b))

    def _on_command(self, told: PolicyCommand) -> None:
        self.readings.velocities.update(wanted=told.wanted[0], adapted=told.command[0])

    def _on_gait(self, gait: payloads.Gait) -> None:
        self.readings.latent = gait.point[0]
        self.readings.joint_deviation = gait.joint_deviation[0]

    def _on_adjustment(self, received: GainAdjustment) -> None:
        change = credible(received)
        self.readings.adjustment = np.vstack([np.exp(change.log_kp), np.exp(change.log_kd), change.offset])

    def _on_temperatures(self, temperatures: payloads.Temperatures) -> None:
        self.readings.temperatures = temperatures

    def _on_detail(self, detail: Any) -> None:
        self.readings.follower = detail.shown()

    def _on_scan(self, grid: ScanGrid, scan: Scan) -> None:
        self.readings.scan = scan.points_w(grid)

    def _on_guard(self, adapter: str, message: Header) -> None:
        self._guards[adapter] = read_text(message)

    def _on_nominal_cloud(self, message: PointCloud2) -> None:
        self.readings.nominal = read_cloud(message)

    def _on_path(self, message: PointCloud2) -> None:
        self.readings.path = read_cloud(message)

    def _on_goal(self, message: JointState) -> None:
        self.readings.goal = read_goal(message)

    def _on_findings(self, message: DiagnosticArray) -> None:
        self.readings.findings = [(finding.headline, finding.text) for finding in read_findings(message)]
