"""What the two adapters' nodes share: they step after the policy, and start afresh with each walk."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Generic

import numpy as np
from std_msgs.msg import String

from biped_adapt.adaptation.history import block_steps
from biped_adapt.adaptation.stage import A, Adapting
from biped_adapt.adaptation.state_file import StateFile
from biped_adapt.calibration.memory import KEYS as CALIBRATION_KEYS
from biped_adapt.control.modes import Mode
from biped_adapt.pipeline import load_models
from biped_adapt.robot import payloads
from biped_adapt.robot.models import Models
from biped_adapt.robot.payloads import Payload
from biped_adapt.robot.signals import ADAPTERS, HALTED, NO_VETO, PolicyCommand, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.runtime.inputs import Together
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.scheduling import lower_priority
from biped_adapt.ros.runtime.settings import AdapterStartup
from biped_adapt.ros.runtime.state_keeper import open_state
from biped_adapt.tasks import TASKS

_CALM = ("adapting", "resuming", "starting", "standing", "observing", "waiting", "idle", HALTED)


class AdapterNode(StackNode[AdapterStartup], ABC, Generic[A]):
    def __init__(self, name: str, reads_detail: bool = False) -> None:
        super().__init__(name, AdapterStartup)
        lower_priority()
        self._adapter_name = ADAPTERS[name]
        self.task, self.models = TASKS[self.startup.task], load_models(self.profile, self.startup.models)
        self._task_models = self.models.of_task(self.task.loop(self.profile).folder)
        self._state_file: StateFile | None = None
        resumed = self.state_file().load() if self.startup.resume else {}
        resumed = {name: value for name, value in resumed.items() if name not in CALIBRATION_KEYS}
        if self.startup.resume and self.state_file().left_out:
            self.log.warning(self.state_file().left_out)
        if resumed:
            self.log.info(f"resuming from {self.startup.state_file}")
        self.stage: Adapting[A] = Adapting(self.build(self.models), self.profile.period, resumed, self.startup.resume)
        self._walking, self._walked, self._suspect, self._veto = False, 0, NO_VETO, NO_VETO
        self._guard_publisher, self._guard = self.advertise(topics.GUARDS[ADAPTERS[name]]), ""
        self._announce("waiting")
        self.tune(self)
        if distrust := self._distrust():
            state = "is enabled although" if self.params.enabled else "is disabled until you set `enabled`:"
            self.log.warning(f"this adapter {state} {distrust}")
        self.listen(topics.HEALTH, lambda status: setattr(self, "_suspect", np.array([status.name])))
        self.listen(topics.VETO, lambda message: setattr(self, "_veto", np.array([message.data])))
        carried: dict[Topic, Payload[Any]] = {topics.STATE: payloads.state(self.profile.joint_names)}
        carried[topics.POLICY_COMMAND] = payloads.COMMAND
        if reads_detail and self.task.detail:
            carried[topics.DETAILS[self.task.name]] = self.task.detail
        Together(self, carried, self._on_step)

    @abstractmethod
    def build(self, models: Models) -> A: ...

    @abstractmethod
    def step(self, stamp: int, state: RobotState, told: PolicyCommand) -> None: ...

    @abstractmethod
    def readings(self) -> dict[str, object]: ...

    @property
    def params(self) -> Any:
        return self.stage.adapter.params

    @params.setter
    def params(self, params: Any) -> None:
        self.stage.adapter.params = params

    def _distrust(self) -> str:
        return self._task_models.distrusted.get(self._adapter_name, "")

    def state_file(self) -> StateFile:
        if self._state_file is None:
            self._state_file = open_state(self, self.models)
        return self._state_file

    def share_memory(self) -> None:
        """Called whenever the latest snapshot may have changed."""

    def forget(self) -> None:
        """The next step is a cold start. `policy` and `joint_controller` bound the rate of that change."""
        self.stage.forget()
        self._walking = False
        self.share_memory()

    def restructure(self, changes: dict[str, Any]) -> None:
        if changes.keys() != {"models"}:
            super().restructure({name: value for name, value in changes.items() if name != "models"})
        models, params = load_models(self.profile, changes["models"]), self.params
        task_models = models.of_task(self.task.loop(self.profile).folder)
        self.stage.adapter = self.build(models)
        self.models, self.params = models, params
        self._task_models = task_models
        self._state_file = None  # what is learned from here on was not resumed
        self.forget()

    def on_mode(self, mode: str) -> None:
        if mode != Mode.WALK:
            if self._walking and mode == Mode.FAULT and self.stopping_since is None:
                self.stage.snapshots.distrust_recent()
                self.share_memory()
            self._walking = False
            self._announce("waiting")

    def _on_step(self, stamp: int, state: RobotState, told: PolicyCommand, detail: Any = None) -> None:
        if not self._walking:
            self._walking, self._walked = True, 0
            self.stage.reset(1)
        self.step(stamp, replace(state, suspect=self._suspect), replace(told, veto=self._veto, detail=detail))
        self._walked += 1
        if self._walked % block_steps(self.profile) == 0 and self.mode == Mode.WALK:
            self._announce(self.stage.guard)
        self.share_memory()
        self.count_step(stamp)

    def _announce(self, guard: str) -> None:
        if guard != self._guard:
            self._guard = guard
            self._guard_publisher.publish(String(data=guard))

    def status(self) -> Status:
        enabled, reason = self.params.enabled, self.stage.adapter.authority.reason()
        values: dict[str, object] = {
            "enabled": enabled,
            "models": self.models.folder,
            "resumed": bool(self.stage.resumed),
            "distrusted": self._distrust(),
        }
        if not self._walking:
            return OK, "waiting for walk", values
        risk = self.stage.adapter.risk
        values |= {
            "guard": reason,
            "authority": round(float(self.stage.adapter.authority.level[0]), 2),
            "fall_risk": round(float(risk.forecast.chance[0]), 3) if risk else "no risk network",
            **self.readings(),
        }
        if not enabled:
            return OK, "observing", values
        return (OK, reason, values) if reason in _CALM else (WARN, f"backing off: {reason}", values)
