"""Publishes the command that makes the robot walk at the wanted velocity."""

import numpy as np

from biped_adapt.adaptation.reference import ReferenceAdapter
from biped_adapt.robot.signals import Drive, GainAdjustment, RobotState
from biped_adapt.ros import topics
from biped_adapt.ros.adapter_node import AdapterNode
from biped_adapt.ros.conversions import AdjustmentCodec, CommandCodec
from biped_adapt.ros.inputs import Recent
from biped_adapt.ros.process import run_node
from biped_adapt.ros.wire import stamp_of

_ADJUSTMENT_LASTS_S = 1.0  # about as long as joint_controller takes to fade a stale one


class ReferenceOptimizerNode(AdapterNode):
    adapter: ReferenceAdapter

    def __init__(self) -> None:
        super().__init__("reference_optimizer")
        self.adapter = ReferenceAdapter(self.profile, self.models)
        self.tune(self.adapter)
        self._codec = AdjustmentCodec(topics.GAIN_ADJUSTMENT.name, self.profile.joint_names)
        self._adjustments: Recent[GainAdjustment] = Recent()
        self._unadjusted, self._correction = GainAdjustment.none(1, len(self.profile.joint_names)), np.zeros(3)
        self._wanted = np.zeros(3)
        self.listen(topics.GAIN_ADJUSTMENT, self._on_adjustment)
        self._command_codec = CommandCodec(self.profile.file.base_link)
        self._commands = self.advertise(topics.CMD_VEL_ADAPTED)

    def _on_adjustment(self, message: bytes) -> None:
        self._adjustments.put(stamp_of(message), lambda: self._codec.read_adjustment(message))

    def step(self, stamp: int, state: RobotState, drive: Drive) -> None:
        adjustment = self._adjustments.before(stamp, _ADJUSTMENT_LASTS_S) or self._unadjusted
        self._correction = self.adapter.step(state, drive, adjustment)[0]
        self._commands.publish(self._command_codec.write(stamp, drive.wanted[0] + self._correction))
        self._wanted = drive.wanted[0]

    def readings(self) -> dict[str, object]:
        error = self.adapter.model.stride_velocity[0] - self._wanted
        return {
            "velocity_error_m_s" if self._wanted.any() else "drift_m_s": round(float(np.hypot(*error[:2])), 3),
            "correction": self._correction.round(3).tolist(),
            "surprise": round(float(self.adapter.model.surprise[0]), 2),
        }


def main() -> None:
    run_node(ReferenceOptimizerNode)


if __name__ == "__main__":
    main()
