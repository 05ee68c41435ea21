"""Publishes the correction that makes the robot track what its task wants, and keeps the adapted state."""

import numpy as np
from std_msgs.msg import Empty, Float32MultiArray, Float64MultiArray

from biped_adapt.adaptation.reference.adapter import ReferenceAdapter
from biped_adapt.control.recent import RecentOutputs
from biped_adapt.robot import payloads
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import AXES, GainAdjustment, Memory, PolicyCommand, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.calibration import read_memory
from biped_adapt.ros.messages.conversions import CommandCodec, PayloadCodec
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.adapter_node import AdapterNode
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.state_keeper import StateKeeper

_ADJUSTMENT_LASTS_S = 1.0


class ReferenceOptimizerNode(AdapterNode[ReferenceAdapter]):
    def __init__(self) -> None:
        super().__init__("reference_optimizer", reads_detail=True)
        names = self.profile.joint_names
        self._codec = PayloadCodec(topics.GAIN_APPLIED, payloads.adjustment(names))
        self._adjustments, self._unadjusted = RecentOutputs[GainAdjustment](), GainAdjustment.none(1, len(names))
        self._correction, self._wanted = np.zeros(len(self.task.axes)), np.zeros(len(AXES))
        self.listen(topics.GAIN_APPLIED, self._on_adjustment)
        self._commands = self.advertise(topics.CMD_VEL_ADAPTED)
        self._command_codec = CommandCodec(self.base_frame)
        self._send_correction = self.sender(topics.CORRECTION, payloads.correction(self.task.axes))
        self._behavior_memory: Memory = {}
        self._calibration_memory: Memory = {}
        self._resets = self.advertise(topics.BEHAVIOR_RESET)
        self.listen(topics.BEHAVIOR_MEMORY, self._on_behavior_memory)
        self.listen(topics.CALIBRATION_MEMORY, self._on_calibration_memory)
        self._keeper = StateKeeper(self, self.state_file, self._memory, self._forget_all)

    def build(self, models: Models) -> ReferenceAdapter:
        return self.task.reference(self.profile, models)

    def _on_behavior_memory(self, message: Float32MultiArray) -> None:
        whole = len(message.data) == 3 * len(self.profile.joint_names)
        self._behavior_memory = {"adjustment": np.array(message.data, float)} if whole else {}

    def _on_calibration_memory(self, message: Float64MultiArray) -> None:
        self._calibration_memory = read_memory(message)

    def _memory(self) -> Memory:
        return self._calibration_memory | self._behavior_memory | self.stage.snapshots.latest

    def _forget_all(self) -> None:
        self._resets.publish(Empty())
        self._calibration_memory, self._behavior_memory = {}, {}
        self.forget()

    def close(self) -> None:
        self._keeper.close()

    def _on_adjustment(self, message: bytes) -> None:
        self._adjustments.put(stamp_of(message), lambda: self._codec.unpack(message))

    def step(self, stamp: int, state: RobotState, told: PolicyCommand) -> None:
        adjustment = self._adjustments.before(stamp, _ADJUSTMENT_LASTS_S) or self._unadjusted
        self._correction = self.stage.step(state, told, adjustment)[0]
        self._wanted = command = told.wanted[0]
        if self.task.corrects_velocity:
            command = command + self._correction
        else:
            self._send_correction(stamp, payloads.Correction(self._correction))
        self._commands.publish(self._command_codec.write(stamp, command))

    def readings(self) -> dict[str, object]:
        adapter = self.stage.adapter
        name, error = adapter.task.error(adapter.model.response[0] * adapter.task.unit, self._wanted)
        return {
            name: round(error, 3),
            "correction": self._correction.round(3).tolist(),
            "surprise": round(float(adapter.model.surprise[0]), 2),
        }


def main() -> None:
    run_node(ReferenceOptimizerNode)


if __name__ == "__main__":
    main()
