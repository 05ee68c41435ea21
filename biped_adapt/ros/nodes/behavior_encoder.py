"""Assesses each step for both adapters. With models it also publishes the gain adjustment that mends the gait."""

from dataclasses import replace

import numpy as np
from std_msgs.msg import Empty, Float32, Float32MultiArray

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.assessment.encoder import Encoding
from biped_adapt.adaptation.assessment.latent_map import LatentMap
from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.stage import Adapting
from biped_adapt.robot import payloads
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import GainAdjustment, Memory, PolicyCommand, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.assessment import ASSESSMENT
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.ros.runtime.adapter_node import AdapterNode
from biped_adapt.ros.runtime.inputs import Together
from biped_adapt.ros.runtime.process import run_node


class BehaviorEncoderNode(AdapterNode[Adapting[BehaviorAdapter] | None]):
    def __init__(self) -> None:
        self._advertised = False
        super().__init__("behavior_encoder", BehaviorParameters())
        names = self.profile.joint_names
        self._memories = self.advertise(topics.BEHAVIOR_MEMORY)
        self._shared: Memory = {}
        self._suspect = np.array([""])
        self._heat = np.zeros((1, len(names)))
        heats = PayloadCodec(topics.TEMPERATURES, payloads.temperatures(names))
        self.listen(topics.HEALTH, lambda status: setattr(self, "_suspect", np.array([status.name])))
        self.listen(topics.TEMPERATURES, lambda message: setattr(self, "_heat", heats.unpack(message).heat))
        self.create_subscription(Empty, topics.BEHAVIOR_RESET.name, lambda _: self.forget(), topics.RELIABLE)
        told = payloads.command(self.profile.file.policy.default_extras)
        Together(self, {topics.STATE: payloads.state(names), topics.POLICY_COMMAND: told}, self._on_step)
        self._send_assessment = self.sender(topics.ASSESSMENT, ASSESSMENT)  # last, since a simulation waits for it

    def build(self, models: Models | None, resumed: Memory) -> Adapting[BehaviorAdapter] | None:
        if models is None:
            self._assessor = Assessor(self.profile)
            return None
        adapter = BehaviorAdapter(self.profile, models)
        self._assessor = Assessor(self.profile, models)
        self._map = LatentMap.load(models)
        if not self._advertised:
            self._advertise_what_needs_models()
        self._cloud.publish(Float32MultiArray(data=self._map.nominal.ravel().tolist()))
        return Adapting(adapter, self.profile.period, resumed, self.startup.resume)

    def _advertise_what_needs_models(self) -> None:
        """Only then, since lockstep waits for each topic that has a publisher."""
        self._advertised = True
        names = self.profile.joint_names
        self._send_gait = self.sender(topics.GAIT, payloads.gait(names))
        self._send_adjustment = self.sender(topics.GAIN_ADJUSTMENT, payloads.adjustment(names))
        self._deviations, self._risks = self.advertise(topics.DEVIATION), self.advertise(topics.FALL_RISK)
        self._cloud = self.advertise(topics.NOMINAL_CLOUD)

    def share_memory(self) -> None:
        """reference_optimizer saves both adapters' memory, so that they are one file."""
        memory = self.stage.snapshots.latest if self.stage else {}
        if memory is not self._shared and (memory or self._shared):
            self._shared = memory
            self._memories.publish(Float32MultiArray(data=memory["adjustment"].tolist() if memory else []))

    def start_walk(self) -> None:
        super().start_walk()
        self._assessor.reset(1)
        self._request = GainAdjustment.none(1, len(self.profile.joint_names))

    def _on_step(self, stamp: int, state: RobotState, told: PolicyCommand) -> None:
        if not self.walking:
            self.start_walk()
        state = replace(state, suspect=self._suspect, heat=self._heat)
        previous = self._assessor.encoding
        assessment = self._assessor.step(state, told, self._request)
        self._send_assessment(stamp, assessment)
        if self.stage is not None:
            self._request = self.stage.step(state, told, assessment)
            self._send_adjustment(stamp, self._request)
        if assessment.encoding is not None and assessment.encoding is not previous:
            self._show(stamp, assessment.encoding)
        self.end_step(stamp)

    def _show(self, stamp: int, encoding: Encoding) -> None:
        self._deviations.publish(Float32(data=float(encoding.deviation[0])))
        if self._assessor.risk is not None:
            self._risks.publish(Float32(data=float(self._assessor.forecast.chance[0])))
        point = self._map.place(encoding.latent, encoding.deviation)
        self._send_gait(stamp, payloads.Gait(encoding.joint_deviation, point))

    def readings(self) -> dict[str, object]:
        assessor = self._assessor
        change = self._request
        return {
            "fall_risk": round(float(assessor.forecast.chance[0]), 3) if assessor.risk else "no risk network",
            "deviation": round(float(assessor.deviation[0]), 2),
            "kp_factors": f"{np.exp(change.log_kp.min()):.2f} to {np.exp(change.log_kp.max()):.2f}",
            "spared": ", ".join(np.array(self.profile.joint_names)[self._heat[0] > 0]),
            "largest_offset_rad": round(float(np.abs(change.offset).max()), 3),
        }


def main() -> None:
    run_node(BehaviorEncoderNode)


if __name__ == "__main__":
    main()
