"""The saved state of one run. A file has one writer, reference_optimizer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from biped_adapt.adaptation.state_file import StateFile
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.robot.models import Models
from biped_adapt.robot.signals import Memory
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.tasks import TASKS


def open_state(node: StackNode[Any], models: Models | None) -> StateFile:
    """The file that a node's `AdapterStartup` names."""
    startup = node.startup
    if not startup.state_file:
        raise BipedAdaptError(f"{node.get_name()} was started with no state_file")
    state_file = TASKS[startup.task].state_file(Path(startup.state_file).expanduser(), node.profile, models)
    state_file.origin = "simulated" if startup.simulated else "real"
    return state_file


class StateKeeper:
    """Serves `save_adaptation` and `reset_adaptation`. `memory` and `forget` cover every layer that runs."""

    def __init__(
        self,
        node: StackNode[Any],
        state_file: Callable[[], StateFile],
        memory: Callable[[], Memory],
        forget: Callable[[], None],
    ) -> None:
        self._node = node
        self._state_file = state_file
        self._memory = memory
        self._forget = forget
        node.serve("save_adaptation", self._save)
        node.serve("reset_adaptation", self._reset)

    def close(self) -> None:
        if self._node.startup.state_file and self._memory():
            try:
                self._save(asked=False)
            except BipedAdaptError as error:
                self._node.log.error(str(error))

    def _save(self, asked: bool = True) -> str:
        """Returns what was done. Unless the operator has `asked`, another run's file stays where it is."""
        memory = self._memory()
        if not memory:
            raise BipedAdaptError(
                "nothing to save: neither the calibration nor an adapter has acted calmly for a few seconds yet"
            )

        state_file = self._state_file()
        saved = state_file.save(memory, asked)
        outcome = f"saved the adapted state to {saved.path}"
        if saved.earlier == state_file.path:
            outcome += f"; {saved.earlier} is another run's and stays, so name the new file as state_file to resume it"
        elif saved.earlier:
            outcome += f"; what was there is now {saved.earlier}"
        self._node.log.info(outcome)
        return outcome

    def _reset(self) -> str:
        self._forget()
        outcome = "the calibration and the adapters start afresh"
        if self._node.startup.state_file:
            state_file = self._state_file()
            if earlier := state_file.clear():
                outcome += f", now and on resume; the saved state is now {earlier}"
            elif state_file.peek(state_file.path):
                outcome += f"; {state_file.path} is a real robot's, and stays"
            else:
                outcome += ", now and on resume"
        self._node.log.info(outcome)
        return outcome
