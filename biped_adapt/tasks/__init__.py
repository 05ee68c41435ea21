"""What the robot can be asked to track. Each task is a folder with a `TASK`; `docs/architecture.md` has the rest."""

from typing import TYPE_CHECKING, Literal

from biped_adapt.core.errors import BipedAdaptError, unknown
from biped_adapt.tasks import hand, velocity
from biped_adapt.tasks.interface import Task

TASKS: dict[str, Task] = {task.name: task for task in (velocity.TASK, hand.TASK)}
VELOCITY = TASKS["velocity"]
"""The policy's own task, for which the main models are trained."""

# The command line and users' files get the names as choices. A type checker cannot read such a computed Literal.
if TYPE_CHECKING:
    TaskName = str
else:
    TaskName = Literal[tuple(TASKS)]


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise BipedAdaptError(unknown("task", name, TASKS))
    return TASKS[name]
