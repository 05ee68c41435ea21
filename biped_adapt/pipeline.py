"""The order of a step. Batches, `Adapter` and replay run it in one process, and each node wraps one of its stages."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment, Assessor
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.arrays import Array
from biped_adapt.estimation.stage import Estimation
from biped_adapt.motors.joint_pd import JointPD
from biped_adapt.perception.maps import GroundMap
from biped_adapt.perception.scanner import Scan, Scanner
from biped_adapt.policy.policy import Policy
from biped_adapt.robot.model_folders import locate_models
from biped_adapt.robot.models import MANIFEST, Models, open_models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import (
    HALTED,
    NO_VETO,
    Compensation,
    GainAdjustment,
    Memory,
    MotorCommand,
    PolicyCommand,
    RobotState,
    Sensors,
)
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.interface import Actor, Task


def find_models(profile: Profile, part: str = "") -> Path:
    """Where the profile's models usually are, or their subfolder `part`."""
    return locate_models(profile, Policy(profile).networks.fingerprint(), part)


def has_models(profile: Profile) -> bool:
    """Whether any have been trained. Without them the stack still walks the policy, unadapted."""
    return (find_models(profile) / MANIFEST).exists()


def load_models(profile: Profile, folder: Path | str | None = None) -> Models:
    """The adaptation models for the profile's policy, from `folder` or else from where they usually are."""
    fingerprint = Policy(profile).networks.fingerprint()
    place = Path(folder).expanduser() if folder else locate_models(profile, fingerprint)
    return open_models(place, profile, fingerprint)


class GainAdapter(Protocol):
    def reset(self, batch: int) -> None: ...

    def step(self, state: RobotState, told: PolicyCommand, assessment: Assessment) -> GainAdjustment: ...


class CommandAdapter(Protocol):
    def reset(self, batch: int) -> None: ...

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        """The (B, C) correction to add to the task's command."""
        ...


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
        task: Task = VELOCITY,
        actor: Actor | None = None,
        calibrator: Calibrator | None = None,
        assessor: Assessor | None = None,
        scanner: Scanner | None = None,
    ) -> None:
        """Adapters that are given no `assessor` get one without models.

        A policy that sees, and is given no `scanner`, gets one that corrects the scan if there is a `calibrator`.
        """
        if scanner is None and profile.sees:
            scanner = Scanner(profile, corrects=calibrator is not None)
        self.scanner = scanner
        self.assessor = assessor or (Assessor(profile) if behavior or reference else None)
        self.calibrator = calibrator
        self.profile = profile
        self.task = task
        self.behavior = behavior
        self.reference = reference
        self.estimation = Estimation(profile, task.level_ground)
        self.actor = actor or task.actor(profile)
        self.joint_pd = JointPD(profile)
        self.reset(1)

    def reset(self, batch: int) -> None:
        for stage in (self.estimation, self.actor, self.joint_pd):
            stage.reset(batch)
        self.compensation: Compensation | None = None
        self.sent: MotorCommand | None = None
        """What the motors were told since the last step. A caller that tells them something else puts that here."""
        if self.calibrator is not None:
            self.calibrator.reset(batch)
            self.compensation = self.calibrator.compensation
            self.estimation.follower.reset(batch, self.compensation)
            self.joint_pd.reset(batch, self.compensation)
        if self.scanner is not None:
            self.scanner.reset(batch)
        self.ground: GroundMap | None = None
        """The map that a policy that sees is to be shown. Without one, the ground is taken to be level."""
        self.scan: Scan | None = None
        self._lost_its_map = np.zeros(batch, bool)
        self.reset_adapters(batch)
        self._steps = 0

    def reset_adapters(self, batch: int) -> None:
        for stage in (self.assessor, self.behavior, self.reference):
            if stage is not None:
                stage.reset(batch)
        self.correction: Array | None = None
        self.request = GainAdjustment.none(batch, len(self.profile.joint_names))

    def step(self, sensors: Sensors, cmd_vel: Array, veto: Array = NO_VETO) -> Step:
        """One policy period, from the samples since the last. Time counts from the reset."""
        time = self._steps * self.profile.period
        self._steps += 1

        self.estimation.follower.step(self.compensation)
        state = self.estimation.step(time, sensors)

        self.actor.see(time, state)
        if self.scan is not None:
            self.actor.policy.scan = self.scan.heights
            self._lost_its_map |= self.scan.problem != ""
            veto = np.where(self._lost_its_map, HALTED, veto)
        targets, told = self.actor.step(state, cmd_vel, self.correction, veto)

        applied = self.joint_pd.adjustment
        motors = self.joint_pd.step(targets, self.request, self.compensation, told.driven)

        # The motors have their command. The rest prepares the next step.
        if self.calibrator is not None and self._steps > 1:  # the first step ends no period
            motion = self.estimation.motion(sensors, state)
            walking = np.ones(len(targets), bool)
            self.compensation = self.calibrator.step(motion, self.sent, walking, state.heat)
        self.sent = motors
        if self.scanner is not None and self.ground is not None:
            self.scan = self.scanner.step(state, self.ground)
        self.adapt(state, told, applied)
        return Step(state, told, targets, motors, self.joint_pd.adjustment)

    def adapt(self, state: RobotState, told: PolicyCommand, applied: GainAdjustment) -> None:
        """The end of a step. `applied` is what the motors had on the way to this state."""
        if self.assessor is None:
            return
        assessment = self.assessor.step(state, told, self.request)
        if self.reference is not None:
            self.correction = self.reference.step(state, told, applied, assessment)
        if self.behavior is not None:
            self.request = self.behavior.step(state, told, assessment)


def calibrated_pipeline(
    profile: Profile,
    models: Models | None,
    behavior: GainAdapter | None = None,
    reference: CommandAdapter | None = None,
    task: Task = VELOCITY,
    known: Memory | None = None,
) -> Pipeline:
    """With all that a robot runs under its adapters: the calibration, the assessment, and any correction of a scan."""
    return Pipeline(
        profile,
        behavior,
        reference,
        task,
        calibrator=Calibrator(profile, start=[known or {}]),
        assessor=Assessor(profile, models),
        scanner=Scanner(profile, models) if profile.sees else None,
    )
