"""Publishes the correction that makes the robot track what its task wants, and keeps the adapted state."""

from dataclasses import replace
from typing import Any

from sensor_msgs.msg import JointState

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.assessment.risk import has_risk_network
from biped_adapt.adaptation.guard import RESISTED, RISKY
from biped_adapt.adaptation.reference.adapter import ReferenceAdapter
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.adaptation.stage import Adapting
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.recent import RecentOutputs
from biped_adapt.robot import payloads
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.models import Models
from biped_adapt.robot.payloads import Payload
from biped_adapt.robot.signals import GainAdjustment, Memory, PolicyCommand, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.assessment import ASSESSMENT
from biped_adapt.ros.messages.conversions import CommandCodec, PayloadCodec
from biped_adapt.ros.messages.memory import read_behavior_memory, read_calibration_memory
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import header_of, stamp_of
from biped_adapt.ros.runtime.adapter_node import AdapterNode
from biped_adapt.ros.runtime.inputs import Synchronizer
from biped_adapt.ros.runtime.node import WARN, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.state_keeper import StateKeeper

_ADJUSTMENT_LASTS_S = 1.0  # after which the gains are taken to be unadjusted
_NO_ASSESSMENT = "no assessment"
_UNASSESSED_STEPS = 10  # of the policy, by when its last correction is stale
_ASSESSMENT_CHECK_S = 0.2
_RESTART_S = 1.0  # without a step, after which that correction has faded and the tracker's past is void


class ReferenceOptimizerNode(AdapterNode[Adapting[ReferenceAdapter]]):
    def __init__(self) -> None:
        # `build` needs these two, and the base class calls that.
        self._response: PolicyResponse | None = None
        self._remarks: list[str] = []
        super().__init__("reference_optimizer", ReferenceParameters())
        names = self.profile.joint_names
        if self.task.corrects_velocity:
            self.handled_reasons = (RESISTED, RISKY)

        self._adjustment_codec = PayloadCodec(topics.GAIN_APPLIED, payloads.adjustment(names))
        self._adjustments = RecentOutputs[GainAdjustment]()
        self._unadjusted = GainAdjustment.none(1, len(names))
        self.listen(topics.GAIN_APPLIED, self._on_adjustment)
        self._inputs = Synchronizer(self, self._step_inputs(), self._on_step)

        # This node writes the saved state, with what the other two layers have learned.
        self._behavior_memory: Memory = {}
        self._calibration_memory: Memory = {}
        self._reset_publisher = self.advertise(topics.BEHAVIOR_RESET)
        self.listen(topics.BEHAVIOR_MEMORY, self._on_behavior_memory)
        self.listen(topics.CALIBRATION_MEMORY, self._on_calibration_memory)
        self._keeper = StateKeeper(self, self.state_file, self._memory, self._forget_all)

        self.every(_ASSESSMENT_CHECK_S, self._announce_if_unassessed)
        self._adapted_publisher = self.advertise(topics.CMD_VEL_ADAPTED)
        self._adapted_codec = CommandCodec(self.base_frame)
        # Last, since a simulation waits for it.
        self._send_correction = self.sender(topics.CORRECTION, payloads.correction(self.task.axes))

    def _step_inputs(self) -> dict[Topic, Payload[Any]]:
        """In the order of the arguments of `_on_step`."""
        inputs: dict[Topic, Payload[Any]] = {
            topics.STATE: payloads.state(self.profile.joint_names),
            topics.POLICY_COMMAND: payloads.COMMAND,
            topics.ASSESSMENT: ASSESSMENT,
        }
        if self.task.detail:
            inputs[topics.DETAILS[self.task.name]] = self.task.detail
        return inputs

    def build(self, models: Models | None, resumed: Memory) -> Adapting[ReferenceAdapter]:
        if self._response is None and self.task.corrects_velocity:
            self._response = self._policy_response(models)
            self._remarks += self._response.remarks()
            for remark in self._remarks:
                self.log.warning(remark)
        adapter = self.task.reference(self.profile, models, response=self._response)
        return Adapting(adapter, self.profile.period, resumed, self.startup.resume)

    def _policy_response(self, models: Models | None) -> PolicyResponse:
        """MuJoCo is loaded only if the models have not stored it. A robot that it cannot simulate is still helped."""
        stored = PolicyResponse.from_numbers(models.manifest.calibration) if models else None
        if stored:
            return stored
        from biped_adapt.step_tests import policy_response

        self.log.info("measuring the policy's response in simulation, which takes a few seconds")
        try:
            return policy_response(self.profile, models)
        except BipedAdaptError as error:
            self._remarks.append(f"the policy's response is unknown, and is taken to be ideal: {error}")
            return PolicyResponse()

    def _on_behavior_memory(self, message: JointState) -> None:
        if self.models is None:
            self._behavior_memory = {}
        else:
            self._behavior_memory = read_behavior_memory(message, len(self.profile.joint_names))

    def _on_calibration_memory(self, message: JointState) -> None:
        self._calibration_memory = read_calibration_memory(message)

    def _memory(self) -> Memory:
        return self._calibration_memory | self._behavior_memory | self.stage.snapshots.latest

    def _forget_all(self) -> None:
        self._reset_publisher.publish(header_of(self.stamp))
        self._calibration_memory = {}
        self._behavior_memory = {}
        self.forget()

    def close(self) -> None:
        self._keeper.close()

    def _on_adjustment(self, message: bytes) -> None:
        self._adjustments.put(stamp_of(message), lambda: self._adjustment_codec.unpack(message))

    def _on_step(
        self, stamp: int, state: RobotState, told: PolicyCommand, assessment: Assessment, detail: Any = None
    ) -> None:
        if not self.walking or stamp - self.stamp > _RESTART_S * 1e9:
            self.start_walk()
        self.stamp = stamp
        self._wanted = told.wanted[0]
        self._forecast = assessment.forecast

        adjustment = self._adjustments.before(stamp, _ADJUSTMENT_LASTS_S) or self._unadjusted
        self._correction = self.stage.step(state, replace(told, detail=detail), adjustment, assessment)[0]
        self._send_correction(stamp, payloads.Correction(self._correction))

        adapted = self._wanted + self._correction if self.task.corrects_velocity else self._wanted
        self._adapted_publisher.publish(self._adapted_codec.write(stamp, adapted))
        self.end_step(stamp)

    def _announce_if_unassessed(self) -> None:
        if self._is_unassessed:
            self.guard_output.update(_NO_ASSESSMENT)

    @property
    def _is_unassessed(self) -> bool:
        """No correction is then sent, so the policy lets the last one fade."""
        return self.mode == Mode.WALK and self._inputs.waiting_for(topics.ASSESSMENT) >= _UNASSESSED_STEPS

    def readings(self) -> dict[str, object]:
        adapter = self.stage.adapter
        knows_risk = self.models and has_risk_network(self.models)
        error_name, error = adapter.task.error(adapter.response[0] * adapter.task.unit, self._wanted)
        values: dict[str, object] = {
            "fall_risk": round(float(self._forecast.chance[0]), 3) if knows_risk else "no risk network",
            error_name: round(error, 3),
            "correction": self._correction.round(3).tolist(),
        }
        if adapter.optimizer and adapter.tracker == "optimizer":
            values["surprise"] = round(float(adapter.optimizer.model.surprise[0]), 2)
        return values

    def status(self) -> Status:
        level, message, values = super().status()
        values["tracker"] = self.stage.adapter.tracker
        values |= {f"remark_{rank}": remark for rank, remark in enumerate(self._remarks, 1)}
        if self._is_unassessed:
            message = f"backing off: {_NO_ASSESSMENT}; behavior_encoder is late or has ended"
            return WARN, message, values | {"guard": _NO_ASSESSMENT, "authority": 0.0}
        return level, message, values


def main() -> None:
    run_node(ReferenceOptimizerNode)


if __name__ == "__main__":
    main()
