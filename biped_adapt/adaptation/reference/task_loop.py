"""What a task tells the reference adapter: its command and response, their bounds, and its own concerns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.guard import Concerns
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import PolicyCommand, RobotState


@dataclass(frozen=True)
class Loop:
    """The shape of a task's closed loop."""

    size: int  # C, the axes of its command and of its response
    block: int  # policy steps per block, the model's unit of time
    smoothing: Array  # weights on the last steps, oldest first, that make the response which counts
    context: int = 0  # how many further values the model is given


@dataclass(frozen=True)
class PIGains:
    """Each is one number, or one for each axis."""

    kp: Array | float
    ki: Array | float  # 1/s
    factor: Array | float = 1.0  # on the wanted response
    lead_s: Array | float = 0.0  # by which the wanted response is fed forward


@dataclass(frozen=True)
class Reading:
    """One step, in the task's units."""

    response: Array  # (B, C)
    command: Array  # (B, C) the one in effect
    wanted: Array  # (B, len(smoothing) + future steps, C) the wanted response, which is also the uncorrected command
    context: Array  # (B, N)
    concerns: Concerns = field(default_factory=dict)
    notices: Concerns = field(default_factory=dict)  # what the task deals with itself, for the guard to report
    idle: Array | bool = False  # (B,) whether there is nothing to track. What has been learned is then kept
    disturbed: Array | bool = False  # (B,) whether something outside moves the robot, so that nothing is to be learned
    momentum: Array | None = None  # (B, C) a correction along this drives the robot harder, and is let go of quickly
    safest: Array | float = 0.0  # (B, C) the command under which a fall is least likely
    risk_cost: Array | float = 0.0  # (B, C) of the squared distance from it, against squared error


class TaskLoop(ABC):
    loop: Loop
    pi_gains: PIGains
    """For the PI loop that stands in for the optimizer."""
    usual_torque = 0.0
    """As `PolicyResponse.torque`."""
    fragility = 0.0
    """As `PolicyResponse.fragility`."""
    folder = ""
    """The subfolder of a robot's models that has this loop's, if they are not the main ones."""
    unit = 1.0
    """The size of the task's unit in SI. Commands and errors of 0.1 should be ordinary."""

    @abstractmethod
    def reset(self, batch: int) -> None: ...

    @abstractmethod
    def step(
        self, state: RobotState, told: PolicyCommand, assessment: Assessment, params: ReferenceParameters
    ) -> Reading: ...

    @abstractmethod
    def bounds(self, wanted: Array, params: ReferenceParameters) -> tuple[Array, Array]:
        """The lowest and highest command for (B, T, C) wanted responses."""

    @abstractmethod
    def error(self, response: Array, wanted: Array) -> tuple[str, float]:
        """Its name in the diagnostics and its size, from one robot's response in SI and its wanted velocity."""

    def deliver(self, correction: Array, authority: Array) -> Array:
        """What to send in this step, for the tracker's (B, C) correction and the guard's (B,) authority."""
        return correction

    def worth_keeping(self) -> bool:
        """Whether what the first robot is learning now should outlast the walk."""
        return True
