"""What a task tells the reference adapter: its command and response, their bounds, and its own concerns.

The adapter itself knows nothing of velocities or hands. `tasks/velocity/loop.py` and `tasks/hand/loop.py` implement
this interface. In each step the adapter calls `step`, then `correction_bounds` if it needs them, and last `deliver`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.guard import Concerns
from biped_adapt.adaptation.history import flatten
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.signals import PolicyCommand, RobotState


@dataclass(frozen=True)
class Loop:
    """The dimensions of a task's closed loop."""

    size: int
    """C, the number of axes of its command and of its response."""
    block: int
    """Policy steps per block, the model's unit of time."""
    smoothing: Array
    """Weights on the responses of the last steps, oldest first. Their weighted sum is the smoothed response."""
    context: int = 0
    """How many further inputs the task gives the model."""


@dataclass(frozen=True)
class PIGains:
    """Of `PITracker`. Each is one number, or (C,)."""

    kp: Array | float
    ki: Array | float  # 1/s
    factor: Array | float = 1.0  # of the feed-forward, on the wanted response
    lead_s: Array | float = 0.0  # by which the feed-forward anticipates the wanted response


@dataclass(frozen=True)
class Reading:
    """A task's signals in one step, in its unit."""

    response: Array
    """(B, C) as measured in this step, not smoothed."""
    command: Array
    """(B, C) the command in effect, with its correction."""
    wanted: Array
    """(B, len(smoothing) + future steps, C) the wanted response, which is also the uncorrected command.

    The first `len(smoothing)` steps are the past, and end with this step. The others are what the task expects.
    """
    context: Array
    """(B, Loop.context) further inputs of the model."""
    concerns: Concerns = field(default_factory=dict)
    """The task's own reasons for the guard to take authority away."""
    notices: Concerns = field(default_factory=dict)
    """What the task deals with itself. The guard only reports them."""
    idle: Array | bool = False
    """(B,) whether there is nothing to track. The correction then fades, and what has been learned is kept."""
    disturbed: Array | bool = False
    """(B,) whether something outside moves the robot, so that the model must not learn from it."""
    motion: Array | None = None
    """(B, C) how the robot moves. A correction along this drives it harder, and one against this brakes it."""
    safest: Array | float = 0.0
    """(B, C) the command under which a fall is least likely."""
    risk_cost: Array | float = 0.0
    """(B, C) the cost of the squared distance from that command, relative to that of squared tracking error."""


class TaskLoop(ABC):
    loop: Loop
    pi_gains: PIGains
    """For the PI loop that stands in for the optimizer."""
    usual_torque = 0.0
    """The largest RMS torque of any motor in a healthy walk, as a share of its limit. The guard tolerates it."""
    fragility = 0.0
    """From 0 to 1: how badly the policy bears sharp commands. See `PolicyResponse.fragility`."""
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
        """The lowest and the highest command for (B, T, C) wanted responses, in the same shape."""

    @abstractmethod
    def error(self, response: Array, wanted: Array) -> tuple[str, float]:
        """The tracking error's name in the diagnostics, and its size.

        It is for one robot, from its (C,) response in SI units and its (3,) wanted velocity.
        """

    def correction_bounds(self, wanted: Array, params: ReferenceParameters) -> tuple[Array, Array]:
        """The lowest and the highest correction, each (B, C T), for (B, T, C) wanted responses.

        They keep the command within `bounds`, and the correction within `max_correction`.
        """
        lowest_command, highest_command = self.bounds(wanted, params)
        limit = params.max_correction
        lowest = clamp(flatten(lowest_command - wanted), -limit, limit)
        highest = clamp(flatten(highest_command - wanted), -limit, limit)
        return lowest, highest

    def deliver(self, correction: Array, authority: Array) -> Array:
        """What to send in this step, for the tracker's (B, C) correction and the guard's (B,) authority."""
        return correction

    def worth_keeping(self) -> bool:
        """Whether what the first robot is learning now should outlast the walk."""
        return True
