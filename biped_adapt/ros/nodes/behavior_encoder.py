"""Publishes the latent deviation, and the gain adjustment that reduces it."""

import numpy as np
from std_msgs.msg import Float32

from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.robot.signals import Drive, GainAdjustment, RobotState
from biped_adapt.ros import topics
from biped_adapt.ros.adapter_node import AdapterNode
from biped_adapt.ros.conversions import AdjustmentCodec
from biped_adapt.ros.process import run_node


class BehaviorEncoderNode(AdapterNode):
    adapter: BehaviorAdapter

    def __init__(self) -> None:
        super().__init__("behavior_encoder")
        self.adapter = BehaviorAdapter(self.profile, self.models)
        self.tune(self.adapter)
        self._codec = AdjustmentCodec(topics.GAIN_ADJUSTMENT.name, self.profile.joint_names)
        self._adjustments, self._deviations = self.advertise(topics.GAIN_ADJUSTMENT), self.advertise(topics.DEVIATION)

    def step(self, stamp: int, state: RobotState, drive: Drive) -> None:
        previous = self.adapter.encoding
        self._adjustments.publish(self._codec.write_adjustment(stamp, self.adapter.step(state, drive)))
        if self.adapter.encoding is not previous:
            self._deviations.publish(Float32(data=float(self.adapter.encoding.deviation[0])))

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
