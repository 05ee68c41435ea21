"""Measures what is wrong with the robot, says it in words, and publishes the compensation that undoes it."""

from functools import partial

import numpy as np
from rclpy.parameter import Parameter
from std_msgs.msg import Bool, Empty

from biped_adapt.adaptation.calibrating import Calibrating
from biped_adapt.calibration.calibrator import CalibratorParameters
from biped_adapt.calibration.finding import Finding, worst_first
from biped_adapt.calibration.known import load_known
from biped_adapt.estimation.health import Ailment
from biped_adapt.motors.modes import Mode
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import Memory, Motion
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.calibration import read_findings, write_findings, write_memory
from biped_adapt.ros.messages.conversions import PayloadCodec, write_health
from biped_adapt.ros.runtime.inputs import Together
from biped_adapt.ros.runtime.model_choice import choose_models
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.scheduling import lower_priority
from biped_adapt.ros.runtime.settings import CALIBRATOR, CalibratorStartup
from biped_adapt.ros.runtime.state_keeper import open_state
from biped_adapt.tasks import TASKS

_FINDINGS_S, _OBJECTION_S = 1.0, 0.1  # of the sensors' time, between two looks


class CalibratorNode(StackNode[CalibratorStartup]):
    def __init__(self) -> None:
        super().__init__(CALIBRATOR, CalibratorStartup)
        lower_priority()
        startup = self.startup
        names = self.profile.joint_names
        known = load_known(startup.calibration, self.profile) if startup.calibration else {}
        self._stage = Calibrating(self.profile, known, self._resume() if startup.resume else {})
        self._calibrator = self._stage.calibrator
        self._was_enabled = False
        self._switch = self.advertise(topics.CALIBRATION_ENABLED)
        self.tune(self)
        self._switch.publish(Bool(data=self.params.enabled))
        self._send_compensation = self.sender(topics.COMPENSATION, payloads.compensation(names))
        slow = topics.FINDINGS, topics.CALIBRATION_OBJECTION, topics.CALIBRATION_MEMORY
        self._findings_out, self._objections, self._memories = map(self.advertise, slow)
        self._findings: list[Finding] = []
        self._map_findings: list[Finding] = []
        if self.profile.sees:
            self.listen(topics.MAP_FINDINGS, lambda message: setattr(self, "_map_findings", read_findings(message)))
        self._logged: set[tuple[str, str]] = set()
        self._objection: Ailment | None = None
        self._shared: Memory = {}
        self._stamp = self._stepped = 0
        self._findings_out.publish(write_findings(0, []))
        self._objections.publish(write_health(None))
        self._heat = np.zeros((1, len(names)))
        heats = PayloadCodec(topics.TEMPERATURES, payloads.temperatures(names))
        self.listen(topics.TEMPERATURES, lambda message: setattr(self, "_heat", heats.unpack(message).heat))
        self.create_subscription(Empty, topics.BEHAVIOR_RESET.name, lambda _: self._forget(), topics.RELIABLE)
        self._adapters: dict[str, bool] = {}  # whether each is enabled
        for adapter, topic in topics.SWITCHES.items():
            self.listen(topic, partial(self._on_switch, adapter))
        Together(self, {topics.MOTION: payloads.motion(names), topics.DRIVE: payloads.drive(names)}, self._on_period)

    @property
    def params(self) -> CalibratorParameters:
        return self._calibrator.params

    @params.setter
    def params(self, params: CalibratorParameters) -> None:
        if params.enabled != self.params.enabled:
            self._switch.publish(Bool(data=params.enabled))
        self._calibrator.params = params
        self._was_enabled |= params.enabled

    def _resume(self) -> Memory:
        models = choose_models(self.profile, TASKS[self.startup.task], self.startup.models).models
        resumed = open_state(self, models).load()
        self.log.info(f"resuming from {self.startup.state_file}")
        return resumed

    def _on_switch(self, adapter: str, message: Bool) -> None:
        """The adapters are trained on top of the calibration, so it comes on with the first that is switched on.

        Once the operator has switched it off, it stays off.
        """
        switched_on = message.data and self._adapters.get(adapter) is False
        self._adapters[adapter] = message.data
        if switched_on and not self._was_enabled:
            self.log.info(f"the {adapter} adapter was enabled, and works on top of the calibration")
            self.set_parameters([Parameter("enabled", value=True)])

    def _on_period(self, stamp: int, motion: Motion, drive: payloads.Drive) -> None:
        stage = self._stage
        was_powered = self._stage.powered
        self._send_compensation(stamp, stage.step(stamp, motion, drive, self._heat))
        self._stamp = stamp
        self._stepped = self._stepped + 1
        if self._is_due(_OBJECTION_S):
            self._object(self._calibrator.objection() if stage.powered and not stage.walking else "")
        if stage.powered != was_powered or (stage.powered and self._is_due(_FINDINGS_S)):
            self._say_findings()
        self._share_memory()
        self.count_step(stamp)

    def _is_due(self, every_s: float) -> bool:
        return self._stepped % max(round(every_s / self.profile.period), 1) == 0

    def _object(self, reason: str) -> None:
        """The objection binds only while the calibration is enabled."""
        objection = Ailment(CALIBRATOR, reason, self._calibrator.params.enabled) if reason else None
        if objection != self._objection:
            if self._objection is None:
                self.log.error(f"walk will be refused: {reason}")
            self._objection = objection
            self._objections.publish(write_health(objection))

    def _say_findings(self) -> None:
        findings = worst_first(self._calibrator.findings(), self._map_findings)
        before = self._findings
        self._findings = findings
        if [finding.text for finding in findings] != [finding.text for finding in before]:
            self._findings_out.publish(write_findings(self._stamp, findings))
        for finding in findings:
            if (finding.kind, finding.subject) not in self._logged:
                self._logged.add((finding.kind, finding.subject))
                self.log.warning(f"finding: {finding.text}")

    def _share_memory(self) -> None:
        """reference_optimizer saves it with the adapters', so that they are one file."""
        memory = self._stage.worth_saving
        if memory is not self._shared and (memory or self._shared):
            self._shared = memory
            self._memories.publish(write_memory(memory))

    def _forget(self) -> None:
        """The followers bound the rate of that change."""
        self._stage.forget()
        self._logged.clear()
        self._say_findings()
        self._share_memory()

    def on_mode(self, mode: str) -> None:
        if mode == Mode.FAULT and self.stopping_since is None:
            self._stage.distrust_recent()
            self._share_memory()

    def status(self) -> Status:
        state = self._stage.state
        estimator = self._calibrator.estimator
        values: dict[str, object] = {
            "enabled": self._calibrator.params.enabled,
            "state": state,
            "walked_s": round(float(estimator.walked_s[0]), 1),
            "misfit": round(float(estimator.misfit[0]), 2),
        }
        values |= {f"finding_{rank}": finding.text for rank, finding in enumerate(self._findings, 1)}
        if any(self._adapters.values()) and not self.params.enabled:
            self.warn("an adapter acts without the calibration that it needs; set the calibrator's enabled to true")
        refusal = [f"walk will be refused: {self._objection.text}"] if self._objection else []
        notes = refusal + [finding.headline for finding in self._findings]
        return WARN if notes or state == "holding" else OK, "; ".join([state, *notes]), values


def main() -> None:
    run_node(CalibratorNode)


if __name__ == "__main__":
    main()
