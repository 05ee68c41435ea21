"""What the two adapters' nodes share: they step after the policy, and start afresh with each walk."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from std_msgs.msg import Bool, String

from biped_adapt.adaptation.guard import STANDING, STARTING, UNABLE, GuardParameters
from biped_adapt.adaptation.history import block_steps
from biped_adapt.adaptation.stage import Adapting
from biped_adapt.adaptation.state_file import StateFile
from biped_adapt.calibration.memory import KEYS as CALIBRATION_KEYS
from biped_adapt.motors.modes import Mode
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import ADAPTERS, HALTED, Memory
from biped_adapt.robot.verdict import WITHOUT_TRUST, distrust
from biped_adapt.ros.messages import topics
from biped_adapt.ros.runtime.model_choice import choose_models
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.scheduling import lower_priority
from biped_adapt.ros.runtime.settings import AdapterStartup
from biped_adapt.ros.runtime.state_keeper import open_state
from biped_adapt.tasks import TASKS

Stage = TypeVar("Stage", bound=Adapting[Any] | None)
NO_MODELS = "no models"
_WAITING = "waiting"
_CALM = ("adapting", "resuming", "idle", STARTING, STANDING, HALTED)


class AdapterNode(StackNode[AdapterStartup], ABC, Generic[Stage]):
    """Its `stage` is None where the adapter needs models, and the robot has none."""

    notices: tuple[str, ...] = ()
    """The guard's reasons that this adapter deals with itself, without backing off."""

    def __init__(self, name: str, params: GuardParameters) -> None:
        super().__init__(name, AdapterStartup)
        lower_priority()
        self._adapter_name = ADAPTERS[name]
        self._params = params
        self.task = TASKS[self.startup.task]
        self.models, self._distrusted, unusable = choose_models(self.profile, self.task, self.startup.models)
        if unusable:
            self.log.warning(f"running without the models: {unusable}")
        self._state_file: StateFile | None = None
        self.stage = self.build(self.models, self._resume() if self.startup.resume else {})
        self.walking = False
        self._walked = 0
        self._guard_publisher = self.advertise(topics.GUARDS[self._adapter_name])
        self._guard = ""
        self._switch_publisher = self.advertise(topics.SWITCHES[self._adapter_name])
        self._said_enabled: bool | None = None
        self.announce(_WAITING if self.stage else NO_MODELS)
        self.tune(self)
        self._say_distrust()

    @abstractmethod
    def build(self, models: Models | None, resumed: Memory) -> Stage: ...

    @abstractmethod
    def readings(self) -> dict[str, object]:
        """For the diagnostics, in a walk."""

    @property
    def params(self) -> Any:
        return self._params

    @params.setter
    def params(self, params: Any) -> None:
        self._params = params
        if self.stage is not None:
            self.stage.adapter.params = params
        if (acts := params.enabled and self.stage is not None) != self._said_enabled:
            self._said_enabled = acts
            self._switch_publisher.publish(Bool(data=acts))

    def _resume(self) -> Memory:
        resumed = {name: value for name, value in self.state_file().load().items() if name not in CALIBRATION_KEYS}
        if self.state_file().left_out:
            self.log.warning(self.state_file().left_out)
        if resumed:
            self.log.info(f"resuming from {self.startup.state_file}")
        return resumed

    def _say_distrust(self) -> None:
        name = self._adapter_name
        if why := self._distrusted.get(name):
            heeded = all(getattr(self.params, key) == value for key, value in WITHOUT_TRUST[name].items())
            self.log.warning(distrust(name, why) if heeded else f"this adapter's models are used although {why}")

    def state_file(self) -> StateFile:
        if self._state_file is None:
            self._state_file = open_state(self, self.models)
        return self._state_file

    def share_memory(self) -> None:
        """Called whenever the latest snapshot may have changed."""

    def forget(self) -> None:
        """The next step is a cold start. `policy` and `joint_controller` bound the rate of that change."""
        if self.stage is not None:
            self.stage.forget()
        self.walking = False
        self.share_memory()

    def restructure(self, changes: dict[str, Any]) -> None:
        if changes.keys() != {"models"}:
            super().restructure({name: value for name, value in changes.items() if name != "models"})
        models, distrusted, _ = choose_models(self.profile, self.task, changes["models"])
        self.stage = self.build(models, {})
        self.models = models
        self._distrusted = distrusted
        self.params = self._params
        self._state_file = None  # what is learned from here on was not resumed
        self.forget()
        self.announce(_WAITING if self.stage else NO_MODELS)
        self._say_distrust()

    def on_mode(self, mode: str) -> None:
        if mode != Mode.WALK:
            if self.stage is not None and self.walking and mode == Mode.FAULT and self.stopping_since is None:
                self.stage.snapshots.distrust_recent()
                self.share_memory()
            self.walking = False
            self.announce(_WAITING if self.stage else NO_MODELS)

    def start_walk(self) -> None:
        """Call it before a step that finds the node not `walking`."""
        self.walking = True
        self._walked = 0
        if self.stage is not None:
            self.stage.reset(1)

    def end_step(self, stamp: int) -> None:
        self._walked += 1
        if self.stage is not None and self._walked % block_steps(self.profile) == 0 and self.mode == Mode.WALK:
            self.announce(self.stage.guard)
        self.share_memory()
        self.count_step(stamp)

    def announce(self, guard: str) -> None:
        if guard != self._guard:
            self._guard = guard
            self._guard_publisher.publish(String(data=guard))

    def status(self) -> Status:
        stage = self.stage
        enabled = self.params.enabled
        values: dict[str, object] = {
            "enabled": enabled,
            "models": self.models.folder if self.models else "none",
            "resumed": stage is not None and bool(stage.resumed),
            "distrusted": self._distrusted.get(self._adapter_name, ""),
        }
        if stage is None and enabled:
            self.warn("there are no models, so no gain is adapted; `biped-adapt prepare` trains them")
        if not self.walking:
            return OK, "waiting for walk", values
        if stage is None:
            return OK, "assessing", values
        guard = stage.adapter.guard
        reason = guard.reason()
        values |= {"guard": reason, "authority": round(float(guard.authority[0]), 2), **self.readings()}
        if not enabled:
            return OK, "observing", values
        if reason.startswith(UNABLE):
            self.warn(f"the policy cannot reach the wanted {reason.removeprefix(f'{UNABLE}: ')}")
            return WARN, reason, values
        return (OK, reason, values) if reason in (*_CALM, *self.notices) else (WARN, f"backing off: {reason}", values)
