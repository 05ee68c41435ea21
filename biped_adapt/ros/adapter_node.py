"""What the two adapters' nodes share: they step after the policy, and start afresh with each walk."""

from abc import ABC, abstractmethod

from std_msgs.msg import String

from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.adaptation.reference import ReferenceAdapter
from biped_adapt.control.modes import Mode
from biped_adapt.pipeline import load_models
from biped_adapt.robot.signals import Drive, RobotState
from biped_adapt.ros import topics
from biped_adapt.ros.conversions import DriveCodec
from biped_adapt.ros.inputs import StateInput
from biped_adapt.ros.node import OK, WARN, StackNode, Status
from biped_adapt.ros.scheduling import give_way
from biped_adapt.ros.settings import AdapterStartup

_CALM = ("adapting", "resuming", "starting", "standing")


class AdapterNode(StackNode[AdapterStartup], ABC):
    adapter: BehaviorAdapter | ReferenceAdapter

    def __init__(self, name: str) -> None:
        super().__init__(name, AdapterStartup)
        give_way()
        self.models = load_models(self.profile, self.startup.models)
        self._drives, self._walking = DriveCodec(topics.DRIVE.name), False
        self.listen(topics.MODE, self._on_mode)
        StateInput(self, self._on_step, [topics.DRIVE])

    @abstractmethod
    def step(self, stamp: int, state: RobotState, drive: Drive) -> None: ...

    @abstractmethod
    def readings(self) -> dict[str, object]: ...

    def _on_mode(self, message: String) -> None:
        if message.data != Mode.WALK:
            self._walking = False

    def _on_step(self, stamp: int, state: RobotState, message: bytes) -> None:
        if not self._walking:
            self._walking = True
            self.adapter.reset(1)
        self.step(stamp, state, self._drives.read_drive(message))
        self.count_step()

    def status(self) -> Status:
        enabled, reason = self.adapter.params.enabled, self.adapter.authority.reason()
        values: dict[str, object] = {"enabled": enabled, "models": self.models.folder}
        if not self._walking:
            return OK, "waiting for walk", values
        values |= {"guard": reason, "authority": round(float(self.adapter.authority.level[0]), 2), **self.readings()}
        if not enabled:
            return OK, "observing", values
        return (OK, reason, values) if reason in _CALM else (WARN, f"backing off: {reason}", values)
