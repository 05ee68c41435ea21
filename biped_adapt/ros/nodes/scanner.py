"""For a policy that sees: samples its height scan from the robot's elevation map, and corrects it."""

from dataclasses import replace

import numpy as np
from std_msgs.msg import Header

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.perception.scanner import MISSING, STALE, Scanner, scan_payload
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.states import read_flag
from biped_adapt.ros.runtime.inputs import Synchronizer
from biped_adapt.ros.runtime.map_input import MapInput
from biped_adapt.ros.runtime.model_choice import choose_models
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.outputs import FindingsPublisher
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import SCANNER, ScannerStartup
from biped_adapt.tasks import VELOCITY

_FINDINGS_EVERY_S = 1.0


class ScannerNode(StackNode[ScannerStartup]):
    """It corrects the scan only while the calibrator is enabled, and leaves it to that node to tell its findings."""

    def __init__(self) -> None:
        super().__init__(SCANNER, ScannerStartup)
        if not self.profile.sees:
            raise BipedAdaptError(f"{self.profile.name}'s policy has no height_scan, and needs no scanner")
        models = choose_models(self.profile, VELOCITY, self.startup.models).models
        self._scanner = Scanner(self.profile, models, corrects=False)
        self._maps = MapInput(self, self._scanner.grid)
        self._problem = MISSING  # why the map is of no use, or empty
        self.listen(topics.CALIBRATION_ENABLED, self._on_calibration_enabled)
        self.tune(self._maps, self._scanner)

        self._send_scan = self.sender(topics.SCAN, scan_payload(self.profile))
        self._findings_output = FindingsPublisher(self, topics.MAP_FINDINGS)
        Synchronizer(self, {topics.STATE: payloads.state(self.profile.joint_names)}, self._on_state)
        self.every(_FINDINGS_EVERY_S, lambda: self._findings_output.update(self._scanner.findings()))

    def _on_calibration_enabled(self, message: Header) -> None:
        self._scanner.corrects = read_flag(message)

    def _on_state(self, stamp: int, state: RobotState) -> None:
        self.stamp = stamp
        self._maps.step(stamp, state.base_position_w[0])
        scan = self._scanner.step(state, self._maps.latest)
        self._problem = self._with_cause(str(scan.problem[0]))
        self._send_scan(stamp, replace(scan, problem=np.array([self._problem])))
        self.count_step(stamp)

    def _with_cause(self, problem: str) -> str:
        """The scanner sees only that it has no current map. This node may know why."""
        refusal = self._maps.latest.refusal
        if problem in (MISSING, STALE) and refusal:
            return refusal
        if problem == MISSING:
            return f"{problem} on {self._maps.sources}"
        return problem

    def status(self) -> Status:
        scanner = self._scanner
        map_offset_m = scanner.alignment.mean[0, 0]
        values: dict[str, object] = {
            "corrects": scanner.corrects,
            "translator": scanner.translator is not None,
            "map_age_s": round(float(self._maps.latest.age_s[0]), 2),
            "map_too_high_m": round(float(map_offset_m), 3),
            "map_noise_m": round(float(scanner.noise_m[0]), 3),
        }

        warnings = [finding.headline for finding in self._findings_output.findings]
        if self._problem:
            warnings.insert(0, self._problem)
        if warnings:
            return WARN, "; ".join(warnings), values
        return OK, "scanning", values


def main() -> None:
    run_node(ScannerNode)


if __name__ == "__main__":
    main()
