"""What a task gives the stack on the robot. `evaluation/trials.py` has what it gives the simulations.

A task has two halves. Its `Actor` turns the corrected command into joint targets. Its `TaskLoop` tells the reference
adapter what that command is, and what response it should cause.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from biped_adapt.adaptation.reference.adapter import ReferenceAdapter
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.adaptation.reference.task_loop import TaskLoop
from biped_adapt.adaptation.state_file import StateFile
from biped_adapt.core.arrays import Array
from biped_adapt.core.parameters import Parameters
from biped_adapt.policy.policy import Acted, Policy, Steering
from biped_adapt.robot.models import Models
from biped_adapt.robot.payloads import Payload
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, RobotState

Say = Callable[[str], None]
"""Passes a message on to the operator."""


class PolicyLike(Protocol):
    """A `Policy`, or what stands in for one that the stack does not run."""

    steering: Steering
    scan: Array | None

    def reset(self, batch: int) -> None: ...

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array = ...) -> Acted: ...


class LoopFactory(Protocol):
    def __call__(
        self, profile: Profile, response: PolicyResponse | None = None, models: Models | None = None
    ) -> TaskLoop:
        """Without a `response`, the policy is taken to walk at the velocity that it is told.

        `models` are the robot's main ones, if the loop is to run with stored models.
        """
        ...


class Actor:
    """Runs the policy on the corrected command. A task may subclass it, to put a controller around the policy."""

    def __init__(self, profile: Profile, policy: PolicyLike | None = None) -> None:
        self.profile = profile
        self.policy = policy or Policy(profile)
        self.tunables: list[Any] = [self.policy, self.policy.steering.extras]
        """The objects whose `params` a user can set."""

    def reset(self, batch: int) -> None:
        self.policy.reset(batch)

    def start_walk(self) -> None:
        """Reset one robot for a new walk. Its sensors have run on since the last one."""
        self.policy.reset(1)

    def ask_arms(self, goal: Array) -> None:
        """Angles (B, A) for the free arms to move to. A joint with NaN keeps its goal."""
        self.policy.steering.arms.ask(goal)

    def see(self, time: float, state: RobotState) -> None:
        """Called with each state, in a walk or not."""

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array) -> Acted:
        """`correction` is the reference adapter's latest, or None if that is stale."""
        return self.policy.step(state, cmd_vel, correction, veto)


class PathFollower(Actor, ABC):
    """One robot's actor, whose operator sends paths for its hands. Poses are as in `core/poses.py`."""

    sides: list[str]
    """Of the hands. A goal that names none is for the first."""
    path_w: Array
    """(N, 3) points of the first hand's path, to show. It is replaced when the path changes."""

    @abstractmethod
    def allow(self, obstacle: str) -> None:
        """Allow paths, or with an `obstacle` say why none can be followed now."""

    @abstractmethod
    def take(self, side: str, frames: set[str], rows: Array) -> str:
        """Follow rows of (time, pose), or raise. Returns what had to be changed about them."""

    @abstractmethod
    def pose_w(self, side: str) -> Array:
        """(1, 7) where that hand is believed to be."""

    @abstractmethod
    def measure(self, side: str, time: float, pose_w: Array) -> None:
        """Take an outside measurement of that hand's pose."""

    @abstractmethod
    def status(self) -> dict[str, object]:
        """For the diagnostics."""


@dataclass(frozen=True)
class Task:
    name: str
    robot: str  # the built-in robot for it
    axes: Sequence[str]  # of the reference adapter's correction
    error: tuple[str, str]  # the column of runs.csv that scores it, and its unit
    loop: LoopFactory
    actor: Callable[[Profile], Actor] = Actor
    follower: Callable[[Profile, Say, Say], PathFollower] | None = None  # takes the profile, `warn` and `notify`
    parameters: tuple[type[Parameters], ...] = ()  # of its actor, besides the policy's
    detail: Payload[Any] | None = None
    """What its actor adds to a `PolicyCommand`. Its `shown()` is a name, and the wanted and actual pose."""
    level_ground: bool = False  # whether the estimator keeps the ground at height zero
    more_errors: Mapping[str, str] = field(default_factory=dict)  # further columns of runs.csv, with their units

    @property
    def corrects_velocity(self) -> bool:
        return self.axes == AXES

    @property
    def detail_topic(self) -> str:
        return f"{self.name}/detail"

    def reference(
        self,
        profile: Profile,
        models: Models | None,
        params: ReferenceParameters | None = None,
        response: PolicyResponse | None = None,
    ) -> ReferenceAdapter:
        """Without models it tracks with the PI loop. `step_tests.policy_response` gives the `response`."""
        return ReferenceAdapter(profile, models, self.loop(profile, response, models), params)

    def state_file(self, path: Path, profile: Profile, models: Models | None) -> StateFile:
        return StateFile(path, profile, models, self.loop(profile, models=models))
