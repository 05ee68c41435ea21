"""What `biped-adapt demo` needs of a task: a script, and a way to show how it was followed."""

from abc import ABC, abstractmethod
from pathlib import Path

from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile


class Demo(ABC):
    """One script of `length` steps. The policy walks alone for the `unadapted_steps`, and is then calibrated.

    The adapters join halfway through the rest.
    """

    unadapted_steps: int
    length: int
    script: Array  # a command for each step, or a path from where the end effector rests

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.truths = list[Array]()
        self.deviations = list[float]()

    @property
    def steps(self) -> int:
        return len(self.truths)

    def add(self, truth: Array, deviation: float) -> None:
        """The true velocity in one step, or the end effector's place."""
        if self.steps < self.length:
            self.truths.append(truth)
            self.deviations.append(deviation)

    @abstractmethod
    def progress(self) -> str:
        """A line on how well the robot follows now."""

    @abstractmethod
    def table(self) -> dict[str, list[str]]:
        """By label, a figure for each part: the policy alone, calibrated, and adapted."""

    @abstractmethod
    def draw(self, path: Path, title: str) -> None:
        """Saves a plot of the whole walk."""
