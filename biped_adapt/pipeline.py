"""The whole stack in one process, for a batch of robots: the same objects that the nodes wrap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from biped_adapt.adaptation.hand_task import HandTask
from biped_adapt.adaptation.task import Task
from biped_adapt.adaptation.velocity_task import VelocityTask
from biped_adapt.control.estimator import StateEstimator
from biped_adapt.control.external_odometry import ExternalOdometry
from biped_adapt.control.hand_controller import HandController
from biped_adapt.control.hand_estimator import HandEstimator
from biped_adapt.control.joint_pd import JointPD
from biped_adapt.control.policy import Policy
from biped_adapt.robot.models import MANIFEST, Models, find_models, open_models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import (
    NO_VETO,
    Array,
    Capture,
    GainAdjustment,
    Memory,
    MotorCommand,
    PolicyCommand,
    RobotState,
    Sensors,
    TaskName,
)

TASKS: dict[TaskName, Callable[[Profile], Task]] = {task.name: task for task in (VelocityTask, HandTask)}


def has_models(profile: Profile) -> bool:
    """Whether any have been trained. Without them the stack still walks the policy, unadapted."""
    return (find_models(profile) / MANIFEST).exists()


def load_models(profile: Profile, folder: Path | str | None = None) -> Models:
    """The adaptation models for the profile's policy, from `folder` or else from where they usually are."""
    fingerprint = Policy(profile).network.fingerprint()
    return open_models(Path(folder).expanduser() if folder else find_models(profile), profile, fingerprint)


class GainAdapter(Protocol):
    def reset(self, batch: int) -> None: ...

    def step(self, state: RobotState, told: PolicyCommand) -> GainAdjustment: ...


class CommandAdapter(Protocol):
    def reset(self, batch: int) -> None: ...

    def step(self, state: RobotState, told: PolicyCommand, adjustment: GainAdjustment) -> Array:
        """The (B, 3) correction to add to the wanted velocity."""
        ...


@runtime_checkable
class _Resumable(Protocol):
    def recall(self, memory: Memory) -> None: ...


@dataclass(frozen=True)
class Step:
    state: RobotState
    told: PolicyCommand
    targets: Array
    motors: MotorCommand
    adjustment: GainAdjustment  # the one in `motors`


class Pipeline:
    """As on the graph, what an adapter makes of one step takes effect in the next."""

    def __init__(
        self,
        profile: Profile,
        behavior: GainAdapter | None = None,
        reference: CommandAdapter | None = None,
        memory: Memory | None = None,
    ) -> None:
        self.memory = memory
        """What the adapters start from after each reset."""
        self.profile, self.behavior, self.reference = profile, behavior, reference
        self.estimator, self.policy, self.joint_pd = StateEstimator(profile), Policy(profile), JointPD(profile)
        self.reset(1)

    def reset(self, batch: int) -> None:
        for part in (self.estimator, self.policy, self.joint_pd, self.behavior, self.reference):
            if part is not None:
                part.reset(batch)
            if self.memory and isinstance(part, _Resumable):
                part.recall(self.memory)
        self.correction: Array | None = None
        self.request = GainAdjustment.none(batch, len(self.profile.joint_names))

    def step(self, sensors: Sensors, cmd_vel: Array, veto: Array = NO_VETO) -> Step:
        """One policy period, from the samples since the last."""
        state = self.estimator.step(sensors)
        return self._finish(state, *self.policy.step(state, cmd_vel, self.correction, veto))

    def _finish(self, state: RobotState, targets: Array, told: PolicyCommand) -> Step:
        applied = self.joint_pd.adjustment
        motors = self.joint_pd.step(targets, self.request)
        if self.reference is not None:
            self.correction = self.reference.step(state, told, applied)
        if self.behavior is not None:
            self.request = self.behavior.step(state, told)
        return Step(state, told, targets, motors, self.joint_pd.adjustment)


class HandPipeline(Pipeline):
    """Loco-manipulation. `reference` corrects the hand's goal, and not the velocity."""

    def __init__(
        self, profile: Profile, behavior: GainAdapter | None = None, reference: CommandAdapter | None = None
    ) -> None:
        self.controller = HandController(profile)
        self._hand = HandEstimator(self.controller.kinematics)
        super().__init__(profile, behavior, reference)
        self.estimator.level_ground = True

    def reset(self, batch: int) -> None:
        super().reset(batch)
        self.controller.reset(batch)
        self._hand.reset(batch)
        self._external: list[ExternalOdometry] = []

    def measure(self, capture: Capture) -> None:
        self._external = self._external or [ExternalOdometry() for _ in capture.orientation]
        for fusion, *pose in zip(self._external, capture.base_position_w, capture.orientation, strict=True):
            fusion.measure(capture.time, pose[0], pose[1], np.zeros(3))
        if capture.hand_w is not None:
            self._hand.measure(capture.time, capture.hand_w)

    def follow(self, time: float, sensors: Sensors, ahead_w: Array) -> Step:
        """One policy period, toward the hand's goal at the times `AHEAD_S`."""
        state = self.estimator.step(sensors)
        if self._external:
            rows = (RobotState(*row) for row in zip(*(part[:, None] for part in vars(state).values()), strict=True))
            fused = [vars(fusion.step(time, row)).values() for fusion, row in zip(self._external, rows, strict=True)]
            state = RobotState(*map(np.concatenate, zip(*fused, strict=True)))
        command, arm, hand = self.controller.step(state, self._hand.step(time, state), ahead_w, self.correction)
        targets, told = self.policy.step(state, command, None)
        targets[:, self.profile.in_arm] = arm
        return self._finish(state, targets, replace(told, hand=hand))
