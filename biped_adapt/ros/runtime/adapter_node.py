"""What the two adapters' nodes share: they step after the policy, and start afresh with each walk."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from std_msgs.msg import String

from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.adaptation.history import block_steps
from biped_adapt.adaptation.memory import Snapshots, StateFile
from biped_adapt.adaptation.reference import ReferenceAdapter
from biped_adapt.control.modes import Mode
from biped_adapt.pipeline import load_models
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import ADAPTERS, HALTED, NO_VETO, VELOCITY, Memory, PolicyCommand, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import DriveCodec
from biped_adapt.ros.messages.hand_messages import HandDriveCodec
from biped_adapt.ros.runtime.inputs import StateInput
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.scheduling import lower_priority
from biped_adapt.ros.runtime.settings import AdapterStartup

_CALM = ("adapting", "resuming", "starting", "standing", "observing", "waiting", "idle", HALTED)


class AdapterNode(StackNode[AdapterStartup], ABC):
    adapter: BehaviorAdapter | ReferenceAdapter

    def __init__(self, name: str, follows_hand: bool = False) -> None:
        super().__init__(name, AdapterStartup)
        lower_priority()
        self.models = load_models(self.profile, self.startup.models)
        self.resumed = self.state_file().load() if self.startup.resume else {}
        if self.resumed:
            self.log.info(f"resuming from {self.startup.state_file}")
        self.snapshots = Snapshots(self.profile.period)
        """Of this process's walks. Empty until it has adapted."""
        self._drives, self._walking = DriveCodec(topics.DRIVE.name), False
        self._walked = 0
        self._guard_publisher, self._guard = self.advertise(topics.GUARDS[ADAPTERS[name]]), ""
        self._announce("waiting")
        self._hand_codec = HandDriveCodec(topics.HAND_DRIVE.name)
        with_hand = follows_hand and self.startup.task != VELOCITY
        self._suspect = self._veto = NO_VETO
        self.listen(topics.HEALTH, lambda status: setattr(self, "_suspect", np.array([status.name])))
        self.listen(topics.VETO, lambda message: setattr(self, "_veto", np.array([message.data])))
        StateInput(self, self._on_step, [topics.DRIVE, topics.HAND_DRIVE][: 1 + with_hand])

    @abstractmethod
    def build(self, models: Models) -> None:
        """Set `adapter`."""

    @abstractmethod
    def step(self, stamp: int, state: RobotState, told: PolicyCommand) -> None: ...

    @abstractmethod
    def readings(self) -> dict[str, object]: ...

    @property
    def params(self) -> Any:
        return self.adapter.params

    @params.setter
    def params(self, params: Any) -> None:
        self.adapter.params = params

    def state_file(self) -> StateFile:
        if not self.startup.state_file:
            raise BipedAdaptError(f"{self.get_name()} was started with no state_file")
        return StateFile(Path(self.startup.state_file).expanduser(), self.profile, self.models, self.startup.task)

    def remembered(self, memory: Memory) -> None:
        """Called when the latest snapshot has changed."""

    def forget(self) -> None:
        """The next step is a cold start. `policy` and `joint_controller` bound the rate of that change."""
        self.resumed, self.snapshots, self._walking = {}, Snapshots(self.profile.period), False
        self.remembered({})

    def restructure(self, changes: dict[str, Any]) -> None:
        if changes.keys() != {"models"}:
            super().restructure({name: value for name, value in changes.items() if name != "models"})
        models, params = load_models(self.profile, changes["models"]), self.params
        self.build(models)
        self.models, self.params = models, params
        self.forget()

    def on_mode(self, mode: str) -> None:
        if mode != Mode.WALK:
            if self._walking and mode == Mode.FAULT and self.stopping_since is None:
                self.snapshots.distrust_recent()
                self.remembered(self.snapshots.latest)
            self._walking = False
            self._announce("waiting")

    def _on_step(self, stamp: int, state: RobotState, message: bytes, hand: bytes | None = None) -> None:
        if not self._walking:
            self._walking, self._walked = True, 0
            self.adapter.reset(1)
            if self.startup.resume:
                self.adapter.recall(self.snapshots.latest or self.resumed)
        state, told = replace(state, suspect=self._suspect), replace(self._drives.read_drive(message), veto=self._veto)
        self.step(stamp, state, told if hand is None else replace(told, hand=self._hand_codec.read_hand(hand)))
        self._walked += 1
        if self._walked % block_steps(self.profile) == 0 and self.mode == Mode.WALK:
            self._announce(self.adapter.authority.reason() if self.params.enabled else "observing")
        if self.snapshots.see(self.adapter):
            self.remembered(self.snapshots.latest)
        self.count_step(stamp)

    def _announce(self, guard: str) -> None:
        if guard != self._guard:
            self._guard = guard
            self._guard_publisher.publish(String(data=guard))

    def status(self) -> Status:
        enabled, reason = self.params.enabled, self.adapter.authority.reason()
        values: dict[str, object] = {"enabled": enabled, "models": self.models.folder, "resumed": bool(self.resumed)}
        if not self._walking:
            return OK, "waiting for walk", values
        values |= {"guard": reason, "authority": round(float(self.adapter.authority.level[0]), 2), **self.readings()}
        if not enabled:
            return OK, "observing", values
        return (OK, reason, values) if reason in _CALM else (WARN, f"backing off: {reason}", values)
