"""The whole stack in one process, for a batch of robots: the same objects that the nodes wrap."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from biped_adapt.control.estimator import StateEstimator
from biped_adapt.control.joint_pd import JointPD
from biped_adapt.control.policy import Policy
from biped_adapt.robot.models import Models, find_models, open_models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, Drive, GainAdjustment, Memory, MotorCommand, RobotState, Sensors


def load_models(profile: Profile, folder: Path | str | None = None) -> Models:
    """The adaptation models for the profile's policy, from `folder` or else from where they usually are."""
    fingerprint = Policy(profile).network.fingerprint()
    return open_models(Path(folder).expanduser() if folder else find_models(profile), profile, fingerprint)


class GainAdapter(Protocol):
    def reset(self, batch: int) -> None: ...

    def step(self, state: RobotState, drive: Drive) -> GainAdjustment: ...


class CommandAdapter(Protocol):
    def reset(self, batch: int) -> None: ...

    def step(self, state: RobotState, drive: Drive, adjustment: GainAdjustment) -> Array:
        """The (B, 3) correction to add to the wanted velocity."""
        ...


@runtime_checkable
class _Resumable(Protocol):
    def recall(self, memory: Memory) -> None: ...


@dataclass(frozen=True)
class Step:
    state: RobotState
    drive: Drive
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

    def step(self, sensors: Sensors, cmd_vel: Array) -> Step:
        """One policy period, from the samples since the last."""
        state = self.estimator.step(sensors)
        targets, drive = self.policy.step(state, cmd_vel, self.correction)
        motors = self.joint_pd.step(targets, self.request)
        if self.reference is not None:
            self.correction = self.reference.step(state, drive, self.request)
        if self.behavior is not None:
            self.request = self.behavior.step(state, drive)
        return Step(state, drive, targets, motors, self.joint_pd.adjustment)
