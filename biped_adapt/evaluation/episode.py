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
"""Steps a pipeline along the episodes' scripts, given the step's index, the sensors and the truth.

It returns the step, and signals for the trace: `wanted`, and any error of the task's own under its metric's name.
"""

AXIS_ERRORS = "axis_errors"
"""The signal in which a guide gives the error on each axis of the task's loop, if its main error lacks some."""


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

    @property
    def seed_of_sensors(self) -> int:
        return self.seed if self.sensor_seed is None else self.sensor_seed
