"""What a task tells the reference adapter: its command and response, its pace, and its own concerns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from biped_adapt.adaptation.guard import Concerns, GuardParameters
from biped_adapt.adaptation.risk import Forecast
from biped_adapt.robot.parameters import RETIRED, parameter
from biped_adapt.robot.signals import Array, Memory, PolicyCommand, RobotState


class ReferenceParameters(GuardParameters):
    learning: bool = parameter(True, "Tune the model online")
    memory_scale: float = parameter(1.0, "Factor on the meta-trained time over which the model forgets", "", 0.1, 20.0)
    max_correction: float = parameter(0.8, "Largest correction on each axis", "m/s, rad/s, dm", 0.0, 1.0)
    reach: float = parameter(0.35, "How far a plan may stray from the steady correction", "m/s, rad/s, dm", 0.01, 1.0)
    steady_time: float = parameter(1.0, "How fast the steady correction follows the plans", "s", 0.2, 30.0)
    strained_reach: float = parameter(
        0.3, "Share of that reach while the gait is far from the simulated one", "", 0.0, 1.0
    )
    caution: float = parameter(0.5, "How much the costs grow with the model's squared error", "", 0.0, 10.0)
    correction_slew: float = parameter(5.0, "Fastest change of the correction", "m/s^2, rad/s^2, dm/s", 0.1, 10.0)
    change_cost: float = parameter(0.03, "Cost of changing the correction, against squared error", "", 0.001, 100.0)
    size_cost: float = parameter(
        0.002, "Cost of straying from the steady correction, against squared error", "", 0.0001, 10.0
    )
    tolerated_risk: float = parameter(0.05, "Chance of a fall within 3 s that is not planned against", "", 0.0, 1.0)
    risk_cost: float = parameter(4.0, "Cost of a fall's chance beyond that, against squared error", "", 0.0, 100.0)
    lean: float = parameter(0.06, RETIRED, "rad", 0.02, 0.5)
    slip: float = parameter(0.5, RETIRED, "rad/s", 0.1, 10.0)
    slowdown: float = parameter(
        1.0, "Largest share of the wanted speed that is given up to lower the risk", "", 0.0, 1.0
    )
    ramp_time: float = parameter(0.2, "How long a ramp in the wanted velocity is expected to go on", "s", 0.001, 1.0)


@dataclass(frozen=True)
class Loop:
    """The shape of a task's closed loop."""

    size: int  # C, the axes of its command and of its response
    block: int  # policy steps per block, the model's unit of time
    smoothing: Array  # weights on the last steps, oldest first, that make the response which counts
    context: int = 0  # how many further values the model is given


@dataclass(frozen=True)
class Reading:
    """One step, in the task's units."""

    response: Array  # (B, C)
    command: Array  # (B, C) the one in effect
    wanted: Array  # (B, len(smoothing) + future steps, C) the wanted response, which is also the uncorrected command
    context: Array  # (B, N)
    concerns: Concerns
    detour: Array | float = 0.0  # the part of `wanted` that the task has changed, for safety's sake
    momentum: Array | None = None  # (B, C) a correction along this drives the robot harder, and is let go of quickly
    safest: Array | float = 0.0  # (B, C) the command under which a fall is least likely
    risk_cost: Array | float = 0.0  # (B, C) of the squared distance from it, against squared error


class TaskLoop(ABC):
    loop: Loop
    folder = ""
    """The subfolder of a robot's models that has this loop's, if they are not the main ones."""
    unit = 1.0
    """The size of the task's unit in SI. Commands and errors of 0.1 should be ordinary."""

    @abstractmethod
    def reset(self, batch: int) -> None: ...

    @abstractmethod
    def step(
        self, state: RobotState, told: PolicyCommand, params: ReferenceParameters, forecast: Forecast | None = None
    ) -> Reading:
        """There is no `forecast` from models without a risk network."""

    @abstractmethod
    def bounds(self, wanted: Array, params: ReferenceParameters) -> tuple[Array, Array]:
        """The lowest and highest command for (B, T, C) wanted responses."""

    @abstractmethod
    def error(self, response: Array, wanted: Array) -> tuple[str, float]:
        """Its name in the diagnostics and its size, from one robot's response in SI and its wanted velocity."""

    def worth_keeping(self) -> bool:
        """Whether what the first robot is learning now should outlast the walk."""
        return True

    def memory(self) -> Memory:
        """What the task itself keeps. No value may be negative."""
        return {}

    def recall(self, memory: Memory) -> None:  # noqa: B027
        """Take up what `memory` kept."""
