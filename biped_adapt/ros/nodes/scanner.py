"""For a policy that sees: samples its height scan from the robot's elevation map, and corrects it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from biped_adapt.calibration.finding import Finding
from biped_adapt.core.errors import BadMessage, BipedAdaptError
from biped_adapt.perception.maps import Cells, LatestMap, Points
from biped_adapt.perception.scanner import MISSING, STALE, Scanner, scan_payload
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.calibration import write_findings
from biped_adapt.ros.messages.elevation import read_cloud, read_grid_map, require_frame, require_small
from biped_adapt.ros.runtime.inputs import Together
from biped_adapt.ros.runtime.model_choice import choose_models
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import SCANNER, MapParameters, ScannerStartup
from biped_adapt.tasks import VELOCITY

_FINDINGS_S = 1.0
_MARGIN_M = 2.0  # around the scan, within which a cloud's points are kept: the robot walks on until the next


class ScannerNode(StackNode[ScannerStartup]):
    def __init__(self) -> None:
        super().__init__(SCANNER, ScannerStartup)
        if not self.profile.sees:
            raise BipedAdaptError(f"{self.profile.name}'s policy has no height_scan, and needs no scanner")
        self.params = MapParameters()
        models = choose_models(self.profile, VELOCITY, self.startup.models).models
        self._scanner = Scanner(self.profile, models, corrects=False)
        self.listen(topics.CALIBRATION_ENABLED, lambda message: setattr(self._scanner, "corrects", message.data))
        self.tune(self, self._scanner)
        self._kept_m = np.linalg.norm(self._scanner.grid.points, axis=1).max() + _MARGIN_M
        self._map = LatestMap()
        self._last_heard = b""
        self._state: RobotState | None = None
        self._stamp = 0
        self._problem = MISSING
        self._findings: list[Finding] = []
        self._send_scan = self.sender(topics.SCAN, scan_payload(self.profile))
        self._findings_out = self.advertise(topics.MAP_FINDINGS)
        self._listen_for_maps(topics.ELEVATION_CLOUD, self._read_cloud)
        try:
            from grid_map_msgs.msg import GridMap
        except ImportError:
            self._hears_grid_maps = False
        else:
            self._hears_grid_maps = True
            grid_maps = topics.Topic(topics.ELEVATION_MAP_NAME, GridMap)
            self._listen_for_maps(grid_maps, lambda message: read_grid_map(message, self.params.layer))
        Together(self, {topics.STATE: payloads.state(self.profile.joint_names)}, self._on_state)
        self.every(_FINDINGS_S, self._say_findings)

    def _listen_for_maps(self, topic: topics.Topic, read: Callable[[Any], Cells | Points]) -> None:
        """Reliably, since a large message is lost with any of its fragments; and from those who offer no more."""
        for reliability in (ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT):
            qos = QoSProfile(depth=1, reliability=reliability)
            self.create_subscription(topic.type, topic.name, partial(self._on_map, topic, read), qos, raw=True)

    def _on_map(self, topic: topics.Topic, read: Callable[[Any], Cells | Points], data: bytes) -> None:
        if self._state is None:
            return
        try:
            require_small(data)
            message = deserialize_message(data, topic.type)
            stamp = message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec
            if data != self._last_heard or not stamp:  # or else the other subscription has brought it
                require_frame(message, self.startup.odom_frame)
                self._map.take(read(message), stamp, 1e-9 * self._stamp)
                self._last_heard = data
        except BadMessage as refusal:
            self._map.refusal = str(refusal)
            self.warn(str(refusal))

    def _read_cloud(self, message: Any) -> Points:
        assert self._state is not None
        points_w = read_cloud(message)
        near = (np.abs(points_w[:, :2] - self._state.base_position_w[0, :2]) < self._kept_m).all(axis=1)
        return Points(points_w[near], self.params.cloud_reach)

    def _on_state(self, stamp: int, state: RobotState) -> None:
        self._stamp = stamp
        self._state = state
        self._map.step(1e-9 * stamp)
        scan = self._scanner.step(state, self._map)
        self._problem = str(scan.problem[0])
        if self._problem in (MISSING, STALE) and self._map.refusal:
            self._problem = self._map.refusal
        elif self._problem == MISSING:
            self._problem += f" on {topics.ELEVATION_CLOUD.name}" + (
                f" or {topics.ELEVATION_MAP_NAME}" if self._hears_grid_maps else ", and grid_map_msgs is not installed"
            )
        self._send_scan(stamp, replace(scan, problem=np.array([self._problem])))
        self.count_step(stamp)

    def _say_findings(self) -> None:
        findings = self._scanner.findings()
        before = self._findings
        self._findings = findings
        if [finding.text for finding in findings] != [finding.text for finding in before]:
            self._findings_out.publish(write_findings(self._stamp, findings))

    def status(self) -> Status:
        scanner = self._scanner
        values: dict[str, object] = {
            "corrects": scanner.corrects,
            "translator": scanner.translator is not None,
            "map_age_s": round(float(self._map.age_s[0]), 2),
            "map_too_high_m": round(float(scanner.alignment.mean[0, 0]), 3),
            "map_noise_m": round(float(scanner.noise_m[0]), 3),
        }
        notes = [self._problem] * bool(self._problem) + [finding.headline for finding in self._findings]
        return (WARN, "; ".join(notes), values) if notes else (OK, "scanning", values)


def main() -> None:
    run_node(ScannerNode)


if __name__ == "__main__":
    main()
