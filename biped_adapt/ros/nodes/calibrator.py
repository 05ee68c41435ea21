"""Measures what is wrong with the robot, says it in words, and publishes the compensation that undoes it."""

from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.parameter import Parameter
from std_msgs.msg import Header

from biped_adapt.adaptation.calibrating import Calibrating
from biped_adapt.calibration.calibrator import CalibratorParameters
from biped_adapt.calibration.finding import Finding, worst_first
from biped_adapt.calibration.known import load_known
from biped_adapt.estimation.health import Ailment
from biped_adapt.robot import payloads
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.signals import Memory, Motion
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.memory import write_calibration_memory
from biped_adapt.ros.messages.states import read_findings, read_flag, write_ailment, write_flag
from biped_adapt.ros.runtime.inputs import Synchronizer
from biped_adapt.ros.runtime.model_choice import choose_models
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.outputs import FindingsPublisher, StatePublisher
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.scheduling import lower_priority
from biped_adapt.ros.runtime.settings import CALIBRATOR, CalibratorStartup
from biped_adapt.ros.runtime.state_keeper import open_state
from biped_adapt.tasks import TASKS

# On the sensors' clock.
_FINDINGS_EVERY_S = 1.0
_OBJECTION_EVERY_S = 0.1


class CalibratorNode(StackNode[CalibratorStartup]):
    def __init__(self) -> None:
        super().__init__(CALIBRATOR, CalibratorStartup)
        lower_priority()
        startup = self.startup
        names = self.profile.joint_names
        known = load_known(startup.calibration, self.profile) if startup.calibration else {}
        resumed = self._resume() if startup.resume else {}
        self._stage = Calibrating(self.profile, known, resumed)
        self._calibrator = self._stage.calibrator

        self._steps = 0
        self._heat = np.zeros((1, len(names)))
        self._was_ever_enabled = False
        self._enabled_by_adapter: dict[str, bool] = {}
        self._objection: Ailment | None = None
        self._map_findings: list[Finding] = []
        self._logged_findings: set[tuple[str, str]] = set()  # the kind and subject of each
        self._published_memory: Memory = {}

        self._enabled_output = StatePublisher(self, topics.CALIBRATION_ENABLED, write_flag)
        self.tune(self)
        self._send_compensation = self.sender(topics.COMPENSATION, payloads.compensation(names))
        self._findings_output = FindingsPublisher(self, topics.FINDINGS)
        self._findings_output.publish()
        self._objection_output = StatePublisher(self, topics.CALIBRATION_OBJECTION, write_ailment)
        self._objection_output.update(None)
        self._memory_publisher = self.advertise(topics.CALIBRATION_MEMORY)

        if self.profile.sees:
            self.listen(topics.MAP_FINDINGS, self._on_map_findings)
        self.listen_for_payload(topics.TEMPERATURES, payloads.temperatures(names), self._on_temperatures)
        self.create_subscription(Header, topics.BEHAVIOR_RESET.name, lambda _: self._forget(), topics.RELIABLE)
        for adapter, topic in topics.SWITCHES.items():
            self.listen(topic, partial(self._on_adapter_enabled, adapter))
        inputs: dict[topics.Topic, payloads.Payload[Any]] = {
            topics.MOTION: payloads.motion(names),
            topics.DRIVE: payloads.drive(names),
        }
        Synchronizer(self, inputs, self._on_period)

    @property
    def params(self) -> CalibratorParameters:
        return self._calibrator.params

    @params.setter
    def params(self, params: CalibratorParameters) -> None:
        self._calibrator.params = params
        self._was_ever_enabled |= params.enabled
        self._enabled_output.update(params.enabled)

    def _resume(self) -> Memory:
        models = choose_models(self.profile, TASKS[self.startup.task], self.startup.models).models
        resumed = open_state(self, models).load()
        self.log.info(f"resuming from {self.startup.state_file}")
        return resumed

    def _on_map_findings(self, message: DiagnosticArray) -> None:
        self._map_findings = read_findings(message)

    def _on_temperatures(self, temperatures: payloads.Temperatures) -> None:
        self._heat = temperatures.heat

    def _on_adapter_enabled(self, adapter: str, message: Header) -> None:
        """The adapters are trained on top of the calibration, so it comes on with the first that is switched on.

        Once the operator has switched it off, it stays off.
        """
        enabled = read_flag(message)
        was_disabled = self._enabled_by_adapter.get(adapter) is False  # None, if this is its first message
        self._enabled_by_adapter[adapter] = enabled
        if enabled and was_disabled and not self._was_ever_enabled:
            self.log.info(f"the {adapter} adapter was enabled, and works on top of the calibration")
            self.set_parameters([Parameter("enabled", value=True)])

    def _on_period(self, stamp: int, motion: Motion, drive: payloads.Drive) -> None:
        stage = self._stage
        was_powered = stage.powered
        self._send_compensation(stamp, stage.step(stamp, motion, drive, self._heat))
        self.stamp = stamp
        self._steps += 1

        if self._is_due(_OBJECTION_EVERY_S):
            self._update_objection()
        if stage.powered != was_powered or (stage.powered and self._is_due(_FINDINGS_EVERY_S)):
            self._update_findings()
        self._share_memory()
        self.count_step(stamp)

    def _is_due(self, every_s: float) -> bool:
        return self._steps % max(round(every_s / self.profile.period), 1) == 0

    def _update_objection(self) -> None:
        """There can be one only in `stand`. It binds only while the calibration is enabled."""
        is_standing = self._stage.powered and not self._stage.walking
        reason = self._calibrator.objection() if is_standing else ""
        if reason and self._objection is None:
            self.log.error(f"walk will be refused: {reason}")
        self._objection = Ailment(CALIBRATOR, reason, fatal=self.params.enabled) if reason else None
        self._objection_output.update(self._objection)

    def _update_findings(self) -> None:
        """Each is also logged, the first time that it appears."""
        findings = worst_first(self._calibrator.findings(), self._map_findings)
        self._findings_output.update(findings)
        for finding in findings:
            key = (finding.kind, finding.subject)
            if key not in self._logged_findings:
                self._logged_findings.add(key)
                self.log.warning(f"finding: {finding.text}")

    def _share_memory(self) -> None:
        """reference_optimizer saves it with the adapters', so that they are one file."""
        memory = self._stage.worth_saving
        if memory is not self._published_memory and (memory or self._published_memory):
            self._published_memory = memory
            self._memory_publisher.publish(write_calibration_memory(self.stamp, memory))

    def _forget(self) -> None:
        """`state_estimator` and `joint_controller` bound the rate of that change."""
        self._stage.forget()
        self._logged_findings.clear()
        self._update_findings()
        self._share_memory()

    def on_mode(self, mode: str) -> None:
        if mode == Mode.FAULT and self.stopping_since is None:
            self._stage.distrust_recent()
            self._share_memory()

    def status(self) -> Status:
        state = self._stage.state
        estimator = self._calibrator.estimator
        findings = self._findings_output.findings
        values: dict[str, object] = {
            "enabled": self.params.enabled,
            "state": state,
            "walked_s": round(float(estimator.walked_s[0]), 1),
            "misfit": round(float(estimator.misfit[0]), 2),
        }
        values |= {f"finding_{rank}": finding.text for rank, finding in enumerate(findings, 1)}
        if any(self._enabled_by_adapter.values()) and not self.params.enabled:
            self.warn("an adapter acts without the calibration that it needs; set the calibrator's enabled to true")

        notes = [finding.headline for finding in findings]
        if self._objection:
            notes.insert(0, f"walk will be refused: {self._objection.text}")
        level = WARN if notes or state == "holding" else OK
        return level, "; ".join([state, *notes]), values


def main() -> None:
    run_node(CalibratorNode)


if __name__ == "__main__":
    main()
