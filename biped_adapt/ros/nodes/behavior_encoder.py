"""Publishes the latent deviation, the gain adjustment that reduces it, and the risk of a fall."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from rclpy.publisher import Publisher
from std_msgs.msg import Empty, Float32, Float32MultiArray

from biped_adapt.adaptation.assessment.latent_map import LatentMap
from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.robot import payloads
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.ros.runtime.adapter_node import AdapterNode
from biped_adapt.ros.runtime.process import run_node


class BehaviorEncoderNode(AdapterNode[BehaviorAdapter]):
    def __init__(self) -> None:
        super().__init__("behavior_encoder")
        names = self.profile.joint_names
        self._send_gait = self.sender(topics.GAIT, payloads.gait(names))
        self._send_adjustment = self.sender(topics.GAIN_ADJUSTMENT, payloads.adjustment(names))
        self._deviations, self._memories = self.advertise(topics.DEVIATION), self.advertise(topics.BEHAVIOR_MEMORY)
        self._risks = self.advertise(topics.FALL_RISK)
        self._shared = self.stage.snapshots.latest
        self._heat, heats = np.zeros((1, len(names))), PayloadCodec(topics.TEMPERATURES, payloads.temperatures(names))
        self.listen(topics.TEMPERATURES, lambda message: setattr(self, "_heat", heats.unpack(message).heat))
        self.create_subscription(Empty, topics.BEHAVIOR_RESET.name, lambda _: self.forget(), topics.RELIABLE)

    @cached_property
    def _cloud(self) -> Publisher:
        return self.advertise(topics.NOMINAL_CLOUD)

    def build(self, models: Models) -> BehaviorAdapter:
        self._map, adapter = LatentMap.load(models), BehaviorAdapter(self.profile, models)
        self._cloud.publish(Float32MultiArray(data=self._map.nominal.ravel().tolist()))
        return adapter

    def share_memory(self) -> None:
        """reference_optimizer saves both adapters' memory, so that they are one file."""
        if (memory := self.stage.snapshots.latest) is not self._shared:
            self._shared = memory
            self._memories.publish(Float32MultiArray(data=memory["adjustment"].tolist() if memory else []))

    def step(self, stamp: int, state: RobotState, told: PolicyCommand) -> None:
        previous = self.stage.adapter.encoding
        self._send_adjustment(stamp, self.stage.step(replace(state, heat=self._heat), told))
        if (encoding := self.stage.adapter.encoding) is not previous:
            self._deviations.publish(Float32(data=float(encoding.deviation[0])))
            if (risk := self.stage.adapter.risk) is not None:
                self._risks.publish(Float32(data=float(risk.forecast.chance[0])))
            point = self._map.place(encoding.latent, encoding.deviation)
            self._send_gait(stamp, payloads.Gait(encoding.joint_deviation, point))

    def readings(self) -> dict[str, object]:
        change = GainAdjustment.from_vector(self.stage.adapter.adjustment)
        return {
            "deviation": round(float(self.stage.adapter.encoding.deviation[0]), 2),
            "kp_factors": f"{np.exp(change.log_kp.min()):.2f} to {np.exp(change.log_kp.max()):.2f}",
            "spared": ", ".join(np.array(self.profile.joint_names)[self._heat[0] > 0]),
            "largest_offset_rad": round(float(np.abs(change.offset).max()), 3),
        }


def main() -> None:
    run_node(BehaviorEncoderNode)


if __name__ == "__main__":
    main()
