"""What suites and `prepare` need of a task: its scripts, its random walks and its PI baseline."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.exploration import Exploration
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.pipeline import CommandAdapter
from biped_adapt.robot.profile import Profile


@dataclass(frozen=True)
class Trials:
    suite: str
    """The name of the task's shipped suite."""
    key: str
    """Under which a suite's file has this task's scripts."""
    script: Any
    """The type of one script in that file."""
    rows: Callable[[Any, float], Array]
    """Turns such a script into an episode's rows, for a duration in s."""
    draw_episodes: Callable[[np.random.Generator, Profile, int, float, float], list[Episode]]
    """Random walks, given their number, their duration in s and the severity of the mismatch."""
    draw_gentle: Callable[[np.random.Generator, Profile, float], Array]
    """A random script of a duration in s, for the real-time graph."""
    explore: Callable[[Exploration], Trace]
    """Makes the walks that the task's model is trained on."""
    pi: Callable[[Profile, Array], CommandAdapter]
    """Builds the PI baseline from its (2, C) gains."""
    pi_start: tuple[float, float] = (1.0, 0.7)
    """The kp and ki at which the search for those starts."""
    pi_walk_s: tuple[float, float] = (16.0, 5.0)
    """How long the walks of that search are, and from when they count."""
