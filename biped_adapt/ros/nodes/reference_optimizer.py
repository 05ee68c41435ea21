"""Publishes the correction that makes the robot track what its task wants, and keeps the adapted state."""

import numpy as np
from std_msgs.msg import Empty, Float32MultiArray

from biped_adapt.adaptation.reference import ReferenceAdapter
from biped_adapt.control.recent import RecentOutputs
from biped_adapt.robot import payloads
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import AXES, GainAdjustment, Memory, PolicyCommand, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import CommandCodec, PayloadCodec
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.adapter_node import AdapterNode
from biped_adapt.ros.runtime.process import run_node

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
        self._resets = self.advertise(topics.BEHAVIOR_RESET)
        self.listen(topics.BEHAVIOR_MEMORY, self._on_behavior_memory)
        self.serve("save_adaptation", self._save)
        self.serve("reset_adaptation", self._reset)

    def build(self, models: Models) -> ReferenceAdapter:
        return self.task.reference(self.profile, models)

    def _on_behavior_memory(self, message: Float32MultiArray) -> None:
        whole = len(message.data) == 3 * len(self.profile.joint_names)
        self._behavior_memory = {"adjustment": np.array(message.data, float)} if whole else {}

    def _save(self, asked: bool = True) -> str:
        if not (memory := self._behavior_memory | self.stage.snapshots.latest):
            raise BipedAdaptError("nothing to save: no adapter has acted calmly for a few seconds yet")
        state_file = self.state_file()
        saved = state_file.save(memory, asked)
        outcome = f"saved the adapted state to {saved.path}"
        if saved.earlier == state_file.path:
            outcome += f"; {saved.earlier} is another run's and stays, so name the new file as state_file to resume it"
        elif saved.earlier:
            outcome += f"; what was there is now {saved.earlier}"
        self.log.info(outcome)
        return outcome

    def _reset(self) -> str:
        self._resets.publish(Empty())
        self._behavior_memory = {}
        self.forget()
        outcome = "both adapters start afresh"
        if self.startup.state_file:
            state_file = self.state_file()
            if earlier := state_file.clear():
                outcome += f", now and on resume; the saved state is now {earlier}"
            elif state_file.peek(state_file.path):
                outcome += f"; {state_file.path} is a real robot's, and stays"
            else:
                outcome += ", now and on resume"
        self.log.info(outcome)
        return outcome

    def close(self) -> None:
        if self.startup.state_file and (self._behavior_memory or self.stage.snapshots.latest):
            try:
                self._save(asked=False)
            except BipedAdaptError as error:
                self.log.error(str(error))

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
