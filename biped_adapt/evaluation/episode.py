"""One simulated walk, as it is asked for, and how a task steps a batch of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from biped_adapt.core.arrays import Array
from biped_adapt.pipeline import Step
from biped_adapt.robot.signals import Sensors
from biped_adapt.sim.plant import Truth
from biped_adapt.sim.scenario import Scenario

Guide = Callable[[int, Sensors, Truth], tuple[Step, dict[str, Array]]]
"""Steps a pipeline along the scripts. It adds `wanted`, and under its column's name any error of the task's own."""
AXIS_ERRORS = "axis_errors"
"""Under which a guide adds the error on each axis of the task's loop, where its main error lacks some."""


@dataclass(frozen=True)
class Episode:
    scenario: Scenario
    script: Array  # rows of a time and what the task wants then
    seed: int
    tracked: bool = True  # whether motion capture sees a robot that follows a path
    sensor_seed: int | None = None  # chooses the robot's sensors, in place of `seed`
    halt_s: float = math.inf  # when the operator calls halt
    goal: Array | None = None  # a pose in the robot's frame, to which it is sent at the script's first time
    posture: Array | None = None  # a script of `sim/postures.py`
