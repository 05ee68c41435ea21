"""What the robot can be asked to track. Each task is a folder with a `TASK`; `docs/architecture.md` has the rest."""

from importlib import import_module
from typing import TYPE_CHECKING, Literal

from biped_adapt.robot.errors import BipedAdaptError, unknown
from biped_adapt.tasks.interface import Task

_FOLDERS = ("velocity", "hand")

TASKS: dict[str, Task] = {task.name: task for task in (import_module(f".{name}", __name__).TASK for name in _FOLDERS)}
VELOCITY = TASKS["velocity"]
"""The policy's own task, for which the main models are trained."""

if TYPE_CHECKING:
    TaskName = str
else:
    TaskName = Literal[tuple(TASKS)]


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise BipedAdaptError(unknown("task", name, TASKS))
    return TASKS[name]
