"""Publishes the latent deviation, and the gain adjustment that reduces it."""

import numpy as np
from std_msgs.msg import Empty, Float32, Float32MultiArray

from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.adaptation.latent_map import LatentMap
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import GainAdjustment, Memory, PolicyCommand, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import AdjustmentCodec, GaitCodec
from biped_adapt.ros.runtime.adapter_node import AdapterNode
from biped_adapt.ros.runtime.process import run_node


class BehaviorEncoderNode(AdapterNode):
    adapter: BehaviorAdapter

    def __init__(self) -> None:
        super().__init__("behavior_encoder")
        self._cloud, self._memories = self.advertise(topics.NOMINAL_CLOUD), self.advertise(topics.BEHAVIOR_MEMORY)
        self.build(self.models)
        self.tune(self)
        self._gait_codec = GaitCodec(topics.GAIT.name, self.profile.joint_names)
        self._gaits = self.advertise(topics.GAIT)
        self.create_subscription(Empty, topics.BEHAVIOR_RESET.name, lambda _: self.forget(), topics.RELIABLE)
        self._codec = AdjustmentCodec(topics.GAIN_ADJUSTMENT.name, self.profile.joint_names)
        self._adjustments, self._deviations = self.advertise(topics.GAIN_ADJUSTMENT), self.advertise(topics.DEVIATION)

    def build(self, models: Models) -> None:
        self._map, self.adapter = LatentMap.load(models), BehaviorAdapter(self.profile, models)
        self._cloud.publish(Float32MultiArray(data=self._map.nominal.ravel().tolist()))

    def remembered(self, memory: Memory) -> None:
        """reference_optimizer saves both adapters' memory, so that they are one file."""
        self._memories.publish(Float32MultiArray(data=memory["adjustment"].tolist() if memory else []))

    def step(self, stamp: int, state: RobotState, told: PolicyCommand) -> None:
        previous = self.adapter.encoding
        self._adjustments.publish(self._codec.write_adjustment(stamp, self.adapter.step(state, told)))
        if (encoding := self.adapter.encoding) is not previous:
            self._deviations.publish(Float32(data=float(encoding.deviation[0])))
            point = self._map.place(encoding.latent, encoding.deviation)
            self._gaits.publish(self._gait_codec.write(stamp, np.append(encoding.joint_deviation, point)))

    def readings(self) -> dict[str, object]:
        change = GainAdjustment.from_vector(self.adapter.adjustment)
        return {
            "deviation": round(float(self.adapter.encoding.deviation[0]), 2),
            "kp_factors": f"{np.exp(change.log_kp.min()):.2f} to {np.exp(change.log_kp.max()):.2f}",
            "largest_offset_rad": round(float(np.abs(change.offset).max()), 3),
        }


def main() -> None:
    run_node(BehaviorEncoderNode)


if __name__ == "__main__":
    main()
