"""Finds out why a profile does not walk: first by reading it, then by trying it with one thing changed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.onboarding.evidence import SWINGING, Usual, normalizer, recency
from biped_adapt.onboarding.survey import survey
from biped_adapt.onboarding.suspects import ACTIONS, REVERSED, Suspect, suspects, twin
from biped_adapt.onboarding.trial import Trial, glance, try_walking
from biped_adapt.robot.description import load_model
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import undamped
from biped_adapt.robot.signals import GRAVITY
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.world import needs_motor_side_pd

_BLAMELESS_ERROR = 0.12
_FINALISTS = 4


@dataclass(frozen=True)
class Verdict:
    trial: Trial
    causes: list[tuple[Suspect, Trial]]
    """The changes for which there is strong evidence, best first."""

    @property
    def broken(self) -> bool:
        return bool(self.causes) or not self.trial.walks


def placeholder_gains(profile: Profile) -> str:
    """Why the gains cannot be the trained ones, or nothing. No policy walks on legs that soft."""
    kinematics = Kinematics(profile)
    pose = profile.default_pose[None]
    legs = kinematics.legs(pose, 0 * pose, np.array([[0, 0, GRAVITY]]))
    stiffest = profile.kp[np.abs(legs.jacobian_b[0]).sum(axis=(0, 1)) > 0].max()
    weight_times_leg = kinematics.weight * np.linalg.norm(legs.jacobian_b[0, :, :3], axis=1).max()
    if stiffest < 0.03 * weight_times_leg:
        mass = kinematics.weight / GRAVITY
        return f"placeholder gains: the stiffest leg joint has kp {stiffest:g}, for a robot of {mass:.0f} kg"
    return ""


def signs_of_disorder(profile: Profile) -> Iterator[str]:
    """Hints for a profile that is broken. One that works may have them all."""
    model = load_model(profile)
    joints = {joint.name: joint for joint in profile.file.joints}
    for name, joint in joints.items():
        place = model.joints[model.getJointId(name)].idx_q
        low = model.lowerPositionLimit[place]
        high = model.upperPositionLimit[place]
        if low < high and not low - 0.02 <= joint.default_rad <= high + 0.02:
            yield f"the default of {name} is outside its range of {low:.2f} to {high:.2f}: is the joint order right?"
        other = joints.get(twin(name), joint)
        if name < other.name and (joint.kp, abs(joint.default_rad)) != (other.kp, abs(other.default_rad)):
            yield f"{name} and {other.name} differ in kp or default: is the joint order right?"


def cautions(profile: Profile) -> Iterator[str]:
    """What matters later, even if the robot walks here."""
    if warning := undamped(profile):
        yield f"on hardware, {warning}"
    plant = Plant(profile, [NOMINAL], [0])
    dofs = [plant.nominal.joint(name).dofadr[0] for name in profile.joint_names]
    if not plant.nominal.dof_armature[dofs].any():
        yield "no joint has rotor inertia, as it most likely had in training: give each an armature_kg_m2"
    if needs_motor_side_pd(plant.nominal, profile):
        yield "kd is too high for a PD loop at 500 Hz on some light joint: use --control impedance"


def candidates(profile: Profile) -> list[Suspect]:
    model = load_model(profile)
    depth = {name: len(model.supports[model.getJointId(name)]) for name in profile.joint_names}
    return suspects(profile, survey(profile.description_path).joints, depth)


class _Evidence:
    def __init__(self, profile: Profile, own: Trial, usual: Usual | None) -> None:
        policy = profile.file.policy
        self._own = own
        self._usual = usual
        self.odd = self._odd(profile, own)
        self.quiet = usual.quiet_terms(profile, own.inputs) if usual else set()
        stacked = [name for name, inputs in (("", policy), *policy.networks.items()) if inputs.history]
        self.backwards = any(recency(profile, name) < 0.8 for name in stacked)

    def _odd(self, profile: Profile, trial: Trial) -> set[str]:
        return self._usual.odd_terms(profile, trial.inputs) if self._usual else set()

    def worth_trying(self, suspect: Suspect) -> bool:
        if not self._own.walks:
            return True
        if self._usual and suspect.term in SWINGING:  # the normalizer knows better than a score
            return suspect.term in self.odd | self.quiet
        return suspect.subtle and (self.backwards or not self._own.error < _BLAMELESS_ERROR)

    def supports(self, suspect: Suspect, trial: Trial) -> bool:
        """That a change tracks a little better is no evidence: almost any does so for some poor policy."""
        own = self._own
        if not trial.walks or self._odd(suspect.profile, trial):
            return False
        if not own.walks:
            return True
        if suspect.term in self.odd or (suspect.cause == REVERSED and self.backwards):
            return trial.error < own.error + 0.05
        calmer = trial.jitter < 0.5 * own.jitter and trial.error < own.error + 0.02 and suspect.term != ACTIONS
        truer = trial.error < min(0.55 * own.error, own.error - 0.15, 0.3) and trial.jitter < 1.1 * own.jitter
        return calmer or truer


def judge(profile: Profile, workers: Workers, scenario: Scenario = NOMINAL, usual: Usual | None = None) -> Verdict:
    """`usual` is from saved pairs. Rare mistakes are looked for only if no common one explains a good walk."""
    own = try_walking(profile, scenario)
    evidence = _Evidence(profile, own, usual or normalizer(profile))
    tried = list(filter(evidence.worth_trying, candidates(profile)))
    helped = list[tuple[Suspect, Trial]]()
    for common in (True, False):
        if not any(trial.tracks for _, trial in helped):
            group = [suspect for suspect in tried if suspect.common == common]
            errors = list(run_jobs(glance, [suspect.profile for suspect in group], workers if len(group) > 20 else 1))
            walked = [group[index] for index in np.argsort(errors) if errors[index] < 1]
            best = [each for rank, each in enumerate(walked) if rank < _FINALISTS or each.term in evidence.quiet]
            trials = [(suspect, try_walking(suspect.profile, scenario)) for suspect in best]
            helped += [pair for pair in trials if evidence.supports(*pair)]
    calmest = min((trial.jitter for _, trial in helped), default=1.0)
    return Verdict(own, sorted(helped, key=lambda pair: pair[1].error * (1 + 0.2 * pair[1].jitter / calmest)))
