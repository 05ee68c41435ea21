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
    suite: str  # the shipped one
    key: str  # under which a suite's file has this task's scripts
    script: Any  # the type of one there
    rows: Callable[[Any, float], Array]  # of such a script, for a duration
    draw_episodes: Callable[[np.random.Generator, Profile, int, float, float], list[Episode]]  # count, s, severity
    draw_gentle: Callable[[np.random.Generator, Profile, float], Array]  # a script for the real-time graph
    explore: Callable[[Exploration], Trace]  # the walks that its model is trained on
    pi: Callable[[Profile, Array], CommandAdapter]  # the baseline, with (2, C) gains
    pi_start: tuple[float, float] = (1.0, 0.7)  # kp and ki at which the search starts
    pi_walk_s: tuple[float, float] = (16.0, 5.0)  # how long its walks are, and from when they count
