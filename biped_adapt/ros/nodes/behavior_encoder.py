"""Assesses each step for both adapters. With models it also publishes the gain adjustment that mends the gait."""

from dataclasses import replace

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Float32, Header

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
from biped_adapt.ros.messages.elevation import write_cloud
from biped_adapt.ros.messages.memory import write_behavior_memory
from biped_adapt.ros.messages.states import read_ailment
from biped_adapt.ros.runtime.adapter_node import AdapterNode
from biped_adapt.ros.runtime.inputs import Synchronizer
from biped_adapt.ros.runtime.process import run_node

_LATENT_FRAME = "latent"  # the nominal cloud is in the latent map, which is no place in the world


class BehaviorEncoderNode(AdapterNode[Adapting[BehaviorAdapter] | None]):
    def __init__(self) -> None:
        self._has_model_topics = False  # `build` needs it, and the base class calls that
        super().__init__("behavior_encoder", BehaviorParameters())
        names = self.profile.joint_names
        self._memory_publisher = self.advertise(topics.BEHAVIOR_MEMORY)
        self._published_memory: Memory = {}

        # The parts of a `RobotState` that come on topics of their own.
        self._suspect_sensor = np.array([""])
        self._heat = np.zeros((1, len(names)))
        self.listen(topics.HEALTH, self._on_health)
        self.listen_for_payload(topics.TEMPERATURES, payloads.temperatures(names), self._on_temperatures)

        self.create_subscription(Header, topics.BEHAVIOR_RESET.name, lambda _: self.forget(), topics.RELIABLE)
        command = payloads.command(self.profile.file.policy.default_extras)
        Synchronizer(self, {topics.STATE: payloads.state(names), topics.POLICY_COMMAND: command}, self._on_step)
        self._send_assessment = self.sender(topics.ASSESSMENT, ASSESSMENT)  # last, since a simulation waits for it

    def build(self, models: Models | None, resumed: Memory) -> Adapting[BehaviorAdapter] | None:
        if models is None:
            self._assessor = Assessor(self.profile)
            return None

        adapter = BehaviorAdapter(self.profile, models)
        self._assessor = Assessor(self.profile, models)
        self._latent_map = LatentMap.load(models)
        if not self._has_model_topics:
            self._advertise_model_topics()
        self._cloud_publisher.publish(write_cloud(self.stamp, _LATENT_FRAME, self._latent_map.nominal))
        return Adapting(adapter, self.profile.period, resumed, self.startup.resume)

    def _advertise_model_topics(self) -> None:
        """Only once there are models, since lockstep waits for each topic that has a publisher."""
        self._has_model_topics = True
        names = self.profile.joint_names
        self._send_gait = self.sender(topics.GAIT, payloads.gait(names))
        self._send_adjustment = self.sender(topics.GAIN_ADJUSTMENT, payloads.adjustment(names))
        self._deviation_publisher = self.advertise(topics.DEVIATION)
        self._risk_publisher = self.advertise(topics.FALL_RISK)
        self._cloud_publisher = self.advertise(topics.NOMINAL_CLOUD)

    def share_memory(self) -> None:
        """reference_optimizer saves both adapters' memory, so that they are one file."""
        memory = self.stage.snapshots.latest if self.stage else {}
        if memory is not self._published_memory and (memory or self._published_memory):
            self._published_memory = memory
            self._memory_publisher.publish(write_behavior_memory(self.stamp, memory))

    def start_walk(self) -> None:
        super().start_walk()
        self._assessor.reset(1)
        self._request = GainAdjustment.none(1, len(self.profile.joint_names))

    def _on_health(self, message: DiagnosticArray) -> None:
        ailment = read_ailment(message)
        self._suspect_sensor = np.array([ailment.sensor if ailment else ""])

    def _on_temperatures(self, temperatures: payloads.Temperatures) -> None:
        self._heat = temperatures.heat

    def _on_step(self, stamp: int, state: RobotState, told: PolicyCommand) -> None:
        self.stamp = stamp
        if not self.walking:
            self.start_walk()
        state = replace(state, suspect=self._suspect_sensor, heat=self._heat)

        previous_encoding = self._assessor.encoding
        assessment = self._assessor.step(state, told, self._request)
        self._send_assessment(stamp, assessment)
        if self.stage is not None:
            self._request = self.stage.step(state, told, assessment)
            self._send_adjustment(stamp, self._request)

        if assessment.encoding is not None and assessment.encoding is not previous_encoding:
            self._publish_encoding(stamp, assessment.encoding)
        self.end_step(stamp)

    def _publish_encoding(self, stamp: int, encoding: Encoding) -> None:
        """For the operator and the monitor, once a block."""
        self._deviation_publisher.publish(Float32(data=float(encoding.deviation[0])))
        if self._assessor.risk is not None:
            self._risk_publisher.publish(Float32(data=float(self._assessor.forecast.chance[0])))
        point = self._latent_map.place(encoding.latent, encoding.deviation)
        self._send_gait(stamp, payloads.Gait(encoding.joint_deviation, point))

    def readings(self) -> dict[str, object]:
        assessor = self._assessor
        request = self._request
        warm_joints = np.array(self.profile.joint_names)[self._heat[0] > 0]
        return {
            "fall_risk": round(float(assessor.forecast.chance[0]), 3) if assessor.risk else "no risk network",
            "deviation": round(float(assessor.deviation[0]), 2),
            "kp_factors": f"{np.exp(request.log_kp.min()):.2f} to {np.exp(request.log_kp.max()):.2f}",
            "spared": ", ".join(warm_joints),
            "largest_offset_rad": round(float(np.abs(request.offset).max()), 3),
        }


def main() -> None:
    run_node(BehaviorEncoderNode)


if __name__ == "__main__":
    main()
