"""Each task's scripts, random walks and PI baseline."""

from biped_adapt.evaluation.tasks.hand import trials as hand
from biped_adapt.evaluation.tasks.velocity import trials as velocity
from biped_adapt.evaluation.trials import Trials
from biped_adapt.tasks.interface import Task

_TRIALS = {"velocity": velocity.TRIALS, "loco_manipulation": hand.TRIALS}


def trials_of(task: Task) -> Trials:
    return _TRIALS[task.name]
