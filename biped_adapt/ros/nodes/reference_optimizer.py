"""Publishes the correction that makes the robot track its velocity or its hand's path, and keeps the adapted state."""

import numpy as np
from std_msgs.msg import Empty, Float32MultiArray

from biped_adapt.adaptation.reference import ReferenceAdapter
from biped_adapt.pipeline import TASKS
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import VELOCITY, GainAdjustment, Memory, PolicyCommand, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import AdjustmentCodec, CommandCodec
from biped_adapt.ros.messages.hand_messages import PointCodec
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.adapter_node import AdapterNode
from biped_adapt.ros.runtime.inputs import Recent
from biped_adapt.ros.runtime.process import run_node

_ADJUSTMENT_LASTS_S = 1.0


class ReferenceOptimizerNode(AdapterNode):
    adapter: ReferenceAdapter

    def __init__(self) -> None:
        super().__init__("reference_optimizer", follows_hand=True)
        self.build(self.models)
        self.tune(self)
        self._codec = AdjustmentCodec(topics.GAIN_APPLIED.name, self.profile.joint_names)
        self._adjustments: Recent[GainAdjustment] = Recent()
        self._unadjusted, self._correction = GainAdjustment.none(1, len(self.profile.joint_names)), np.zeros(3)
        self._wanted = np.zeros(3)
        self.listen(topics.GAIN_APPLIED, self._on_adjustment)
        self._command_codec = CommandCodec(self.profile.file.base_link)
        self._commands = self.advertise(topics.CMD_VEL_ADAPTED)
        self._shift_codec, self._shifts = (
            PointCodec(topics.HAND_CORRECTION.name),
            self.advertise(topics.HAND_CORRECTION),
        )
        self._behavior_memory: Memory = {}
        self._resets = self.advertise(topics.BEHAVIOR_RESET)
        self.listen(topics.BEHAVIOR_MEMORY, self._on_behavior_memory)
        self.serve("save_adaptation", self._save)
        self.serve("reset_adaptation", self._reset)

    def build(self, models: Models) -> None:
        self.adapter = ReferenceAdapter(self.profile, models, task=TASKS[self.startup.task](self.profile))

    def _on_behavior_memory(self, message: Float32MultiArray) -> None:
        whole = len(message.data) == 3 * len(self.profile.joint_names)
        self._behavior_memory = {"adjustment": np.array(message.data, float)} if whole else {}

    def _save(self) -> str:
        if not (memory := self._behavior_memory | self.snapshots.latest):
            raise BipedAdaptError("nothing to save: no adapter has acted calmly for a few seconds yet")
        state_file = self.state_file()
        if aside := state_file.save(memory):
            self.log.warning(f"{state_file.path} was no state of this robot, and is now {aside}")
        self.log.info(outcome := f"saved the adapted state to {state_file.path}")
        return outcome

    def _reset(self) -> str:
        self._resets.publish(Empty())
        self._behavior_memory = {}
        self.forget()
        if self.startup.state_file:
            self.state_file().clear()
        self.log.info(outcome := "both adapters start afresh, now and on resume")
        return outcome

    def close(self) -> None:
        if self.startup.state_file and (self._behavior_memory or self.snapshots.latest):
            try:
                self._save()
            except BipedAdaptError as error:
                self.log.error(str(error))

    def _on_adjustment(self, message: bytes) -> None:
        self._adjustments.put(stamp_of(message), lambda: self._codec.read_adjustment(message))

    def step(self, stamp: int, state: RobotState, told: PolicyCommand) -> None:
        adjustment = self._adjustments.before(stamp, _ADJUSTMENT_LASTS_S) or self._unadjusted
        self._correction = self.adapter.step(state, told, adjustment)[0]
        self._wanted = command = told.wanted[0]
        if told.hand is None:
            command = command + self._correction
        else:
            self._shifts.publish(self._shift_codec.write(stamp, self._correction))
        self._commands.publish(self._command_codec.write(stamp, command))

    def readings(self) -> dict[str, object]:
        response = self.adapter.model.response[0] * self.adapter.task.unit
        name, error = "velocity_error_m_s" if self._wanted.any() else "drift_m_s", (response - self._wanted)[:2]
        if self.startup.task != VELOCITY:
            name, error = "hand_error_m", response
        return {
            name: round(float(np.linalg.norm(error)), 3),
            "correction": self._correction.round(3).tolist(),
            "surprise": round(float(self.adapter.model.surprise[0]), 2),
        }


def main() -> None:
    run_node(ReferenceOptimizerNode)


if __name__ == "__main__":
    main()
