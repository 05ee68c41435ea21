"""What the two adapters' nodes share: they step after the policy, and start afresh with each walk."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from biped_adapt.adaptation.guard import STANDING, STARTING, UNABLE, GuardParameters
from biped_adapt.adaptation.history import block_steps
from biped_adapt.adaptation.stage import Adapting
from biped_adapt.adaptation.state_file import StateFile
from biped_adapt.calibration.memory import KEYS as CALIBRATION_KEYS
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import ADAPTERS, HALTED, Memory
from biped_adapt.robot.verdict import WITHOUT_TRUST, distrust
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.states import write_flag, write_text
from biped_adapt.ros.runtime.model_choice import choose_models
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.outputs import StatePublisher
from biped_adapt.ros.runtime.scheduling import lower_priority
from biped_adapt.ros.runtime.settings import AdapterStartup
from biped_adapt.ros.runtime.state_keeper import open_state
from biped_adapt.tasks import TASKS

Stage = TypeVar("Stage", bound=Adapting[Any] | None)
_NO_MODELS = "no models"
_WAITING = "waiting"
_ORDINARY_REASONS = ("adapting", "resuming", "idle", STARTING, STANDING, HALTED)  # of a guard: they are no warning


class AdapterNode(StackNode[AdapterStartup], ABC, Generic[Stage]):
    """Its `stage` is None where the adapter needs models, and the robot has none.

    In each step a subclass sets `stamp`, calls `start_walk` unless it is `walking`, steps, and calls `end_step`.
    """

    handled_reasons: tuple[str, ...] = ()
    """The guard's reasons that this adapter deals with itself, without backing off."""

    def __init__(self, name: str, params: GuardParameters) -> None:
        super().__init__(name, AdapterStartup)
        lower_priority()
        self._adapter_name = ADAPTERS[name]
        self._params = params
        self.task = TASKS[self.startup.task]
        self.walking = False
        self._steps_walked = 0
        self._state_file: StateFile | None = None

        self.models, self._distrusted, unusable = choose_models(self.profile, self.task, self.startup.models)
        if unusable:
            self.log.warning(f"running without the models: {unusable}")
        resumed = self._resume() if self.startup.resume else {}
        self.stage = self.build(self.models, resumed)

        self.guard_output = StatePublisher(self, topics.GUARDS[self._adapter_name], write_text)
        self._enabled_output = StatePublisher(self, topics.SWITCHES[self._adapter_name], write_flag)
        self._announce_waiting()
        self.tune(self)
        self._log_verdict()

    @abstractmethod
    def build(self, models: Models | None, resumed: Memory) -> Stage:
        """Make the stage. It is called from `__init__`, and again when the parameter `models` changes."""

    @abstractmethod
    def readings(self) -> dict[str, object]:
        """For the diagnostics, in a walk."""

    def share_memory(self) -> None:
        """Called whenever the latest snapshot may have changed."""

    @property
    def params(self) -> Any:
        return self._params

    @params.setter
    def params(self, params: Any) -> None:
        self._params = params
        if self.stage is not None:
            self.stage.adapter.params = params
        self._enabled_output.update(params.enabled and self.stage is not None)

    def state_file(self) -> StateFile:
        if self._state_file is None:
            self._state_file = open_state(self, self.models)
        return self._state_file

    def start_walk(self) -> None:
        self.walking = True
        self._steps_walked = 0
        if self.stage is not None:
            self.stage.reset(1)

    def end_step(self, stamp: int) -> None:
        self._steps_walked += 1
        ends_block = self._steps_walked % block_steps(self.profile) == 0
        if self.stage is not None and ends_block and self.mode == Mode.WALK:
            self.guard_output.update(self.stage.guard)
        self.share_memory()
        self.count_step(stamp)

    def forget(self) -> None:
        """The next step is a cold start. `policy` and `joint_controller` bound the rate of that change."""
        if self.stage is not None:
            self.stage.forget()
        self.walking = False
        self.share_memory()

    def restructure(self, changes: dict[str, Any]) -> None:
        """Only `models` can change without a restart."""
        if changes.keys() != {"models"}:
            super().restructure({name: value for name, value in changes.items() if name != "models"})

        models, distrusted, _ = choose_models(self.profile, self.task, changes["models"])
        self.stage = self.build(models, {})
        self.models = models
        self._distrusted = distrusted
        self.params = self._params  # which hands them to the new adapter
        self._state_file = None  # what is learned from here on was not resumed
        self.forget()
        self._announce_waiting()
        self._log_verdict()

    def on_mode(self, mode: str) -> None:
        if mode == Mode.WALK:
            return
        # While the stack shuts down, the first node to end causes a fault that says nothing about the robot.
        walk_has_failed = self.walking and mode == Mode.FAULT and self.stopping_since is None
        if self.stage is not None and walk_has_failed:
            self.stage.snapshots.distrust_recent()
            self.share_memory()
        self.walking = False
        self._announce_waiting()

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
            axis = reason.removeprefix(f"{UNABLE}: ")
            self.warn(f"the policy cannot reach the wanted {axis}")
            return WARN, reason, values
        if reason in _ORDINARY_REASONS or reason in self.handled_reasons:
            return OK, reason, values
        return WARN, f"backing off: {reason}", values

    def _resume(self) -> Memory:
        """The saved state, less the calibrator's part."""
        state_file = self.state_file()
        resumed = {name: value for name, value in state_file.load().items() if name not in CALIBRATION_KEYS}
        if state_file.left_out:
            self.log.warning(state_file.left_out)
        if resumed:
            self.log.info(f"resuming from {self.startup.state_file}")
        return resumed

    def _announce_waiting(self) -> None:
        self.guard_output.update(_WAITING if self.stage else _NO_MODELS)

    def _log_verdict(self) -> None:
        """If it speaks against this adapter's models."""
        name = self._adapter_name
        reason = self._distrusted.get(name)
        if not reason:
            return
        is_heeded = all(getattr(self.params, key) == value for key, value in WITHOUT_TRUST[name].items())
        self.log.warning(distrust(name, reason) if is_heeded else f"this adapter's models are used although {reason}")
