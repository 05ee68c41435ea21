"""What a task gives the simulations: the `TRIALS` of its `trials.py`, and the `Comparison` of its `demo.py`.

They are loaded by name, so that a robot never imports the simulator with its task.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from biped_adapt.pipeline import CommandAdapter, Pipeline, Step
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, Sensors
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.tasks.interface import Task

if TYPE_CHECKING:
    from biped_adapt.evaluation.exploration import Exploration
    from biped_adapt.evaluation.rollout import Episode, Trace

Guide = Callable[[int, Sensors, Truth], tuple[Step, dict[str, Array]]]
"""Steps a pipeline along the scripts. It adds `wanted`, and under its column's name any error of the task's own."""
AXIS_ERRORS = "axis_errors"
"""Under which a guide adds the error on each axis of the task's loop, where its main error lacks some."""


@dataclass(frozen=True)
class Trials:
    suite: str  # the shipped one
    key: str  # under which a suite's file has this task's scripts
    script: Any  # the type of one there
    rows: Callable[[Any, float], Array]  # of such a script, for a duration
    guide: Callable[[Pipeline, Sequence["Episode"], int, Plant], Guide]  # for so many steps
    draw_episodes: Callable[[np.random.Generator, Profile, int, float, float], list["Episode"]]  # count, s, severity
    draw_gentle: Callable[[np.random.Generator, Profile, float], Array]  # a script for the real-time graph
    explore: Callable[["Exploration"], "Trace"]  # the walks that its model is trained on
    pi: Callable[[Profile, Array], CommandAdapter]  # the baseline, with (2, C) gains
    pi_start: tuple[float, float] = (1.0, 0.7)  # kp and ki at which the search starts
    pi_walk_s: tuple[float, float] = (16.0, 5.0)  # how long its walks are, and from when they count


class Demo(ABC):
    """One script: `half` steps alone, then calibrated until `length`. The adapters join halfway through that."""

    half: int
    length: int
    script: Array  # a command for each step, or a path from where the end effector rests

    def __init__(self, profile: Profile) -> None:
        self.profile, self.truths, self.deviations = profile, list[Array](), list[float]()

    @property
    def steps(self) -> int:
        return len(self.truths)

    def add(self, truth: Array, deviation: float) -> None:
        """The true velocity in one step, or the end effector's place."""
        if self.steps < self.length:
            self.truths.append(truth)
            self.deviations.append(deviation)

    @abstractmethod
    def progress(self) -> str: ...

    @abstractmethod
    def table(self, adapted: bool) -> dict[str, str]: ...

    @abstractmethod
    def draw(self, path: Path, title: str) -> None: ...


def trials_of(task: Task) -> Trials:
    return import_module(".trials", task.package).TRIALS


def comparison_of(task: Task, profile: Profile) -> Demo:
    return import_module(".demo", task.package).Comparison(profile)
