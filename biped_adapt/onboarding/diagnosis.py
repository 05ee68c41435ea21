"""Finds out why a profile does not walk: first by reading it, then by trying it with one thing changed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.onboarding.evidence import OSCILLATING_TERMS, InputStatistics, normalizer, recency
from biped_adapt.onboarding.survey import survey
from biped_adapt.onboarding.suspects import ACTION_SCALE, REVERSED_HISTORY, Suspect, mirrored_name, suspects
from biped_adapt.onboarding.trial import Trial, short_walk_error, try_walking
from biped_adapt.robot.description import load_model
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import undamped
from biped_adapt.robot.signals import GRAVITY
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.world import needs_motor_side_pd

_LEAST_LEG_STIFFNESS = 0.03  # kp, in body weights times leg lengths per rad. No policy walks on softer legs
_RANGE_TOLERANCE_RAD = 0.02  # by which a default angle may lie outside the joint's range
_LEAST_RECENCY = 0.8  # below it a network responds more to its oldest frame, so its history seems reversed

# Tracking errors are shares of the command, as in `Trial.error`.
_SMALL_ERROR = 0.12  # a profile that tracks better is not searched for subtle mistakes
_STANDING_ERROR = 1.0  # that of a robot which stays where it is
_TOLERANCE_WITH_EVIDENCE = 0.05  # by which a change may track worse, if the network itself speaks for it

# A change counts as smoother if it leaves less than this share of the jitter, and adds less than this error.
_SMOOTHER_JITTER_SHARE = 0.5
_SMOOTHER_ERROR_TOLERANCE = 0.02

# A change counts as more accurate if it meets all four of these.
_ACCURATE_ERROR_SHARE = 0.55  # of the original error, at most
_ACCURATE_ERROR_DROP = 0.15  # at least
_ACCURATE_ERROR = 0.3  # at most
_ACCURATE_JITTER_SHARE = 1.1  # of the original jitter, at most

_FINALISTS = 4  # how many of the best changes in the short walks get a full trial
_MOST_SERIAL_WALKS = 20  # up to this many short walks run in this process
_JITTER_WEIGHT = 0.2  # of the relative jitter, when the changes are ranked


@dataclass(frozen=True)
class Verdict:
    trial: Trial
    """Of the profile as it is."""
    causes: list[tuple[Suspect, Trial]]
    """The changes for which there is strong evidence, best first."""

    @property
    def broken(self) -> bool:
        return bool(self.causes) or not self.trial.walks


def placeholder_gains(profile: Profile) -> str:
    """Why the gains cannot be the trained ones, or an empty string."""
    kinematics = Kinematics(profile)
    pose = profile.default_pose[None]
    legs = kinematics.legs(pose, np.zeros_like(pose), np.array([[0, 0, GRAVITY]]))
    jacobian_b = legs.jacobian_b[0]  # by foot, axis of motion, and joint

    moves_a_foot = np.abs(jacobian_b).sum(axis=(0, 1)) > 0
    highest_kp = profile.kp[moves_a_foot].max()
    leg_length_m = np.linalg.norm(jacobian_b[:, :3], axis=1).max()  # the longest lever from a joint to a foot
    if highest_kp < _LEAST_LEG_STIFFNESS * (kinematics.weight * leg_length_m):
        mass_kg = kinematics.weight / GRAVITY
        return f"placeholder gains: the stiffest leg joint has kp {highest_kp:g}, for a robot of {mass_kg:.0f} kg"
    return ""


def signs_of_wrong_joint_order(profile: Profile) -> Iterator[str]:
    """Hints for a profile that is broken. One that works may show all of these signs too."""
    model = load_model(profile)
    joints = {joint.name: joint for joint in profile.file.joints}
    for name, joint in joints.items():
        index = model.joints[model.getJointId(name)].idx_q
        low = model.lowerPositionLimit[index]
        high = model.upperPositionLimit[index]
        is_in_range = low - _RANGE_TOLERANCE_RAD <= joint.default_rad <= high + _RANGE_TOLERANCE_RAD
        if low < high and not is_in_range:
            yield f"the default of {name} is outside its range of {low:.2f} to {high:.2f}: is the joint order right?"

        other = joints.get(mirrored_name(name), joint)
        is_symmetric = joint.kp == other.kp and abs(joint.default_rad) == abs(other.default_rad)
        if name < other.name and not is_symmetric:  # each pair once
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
    """Every change of the profile that `judge` may try."""
    model = load_model(profile)
    depth_in_tree = {name: len(model.supports[model.getJointId(name)]) for name in profile.joint_names}
    return suspects(profile, survey(profile.description_path).joints, depth_in_tree)


class _Evidence:
    """Decides which changes to try, and which of them point to a mistake.

    For a robot that falls, any change that makes it walk is evidence. For one that walks, a slightly better score is
    not, since almost any change gives that for some poor policy. Then the network itself must speak for the change,
    or the change must about halve the error or the jitter.
    """

    def __init__(self, profile: Profile, original: Trial, statistics: InputStatistics | None) -> None:
        self._original = original
        self._statistics = statistics
        self._outlying_terms = self._outlying_terms_in(profile, original)
        self.low_variance_terms = statistics.low_variance_terms(profile, original.inputs) if statistics else set()

        policy = profile.file.policy
        with_history = [name for name, network in (("", policy), *policy.networks.items()) if network.history]
        self._history_seems_reversed = any(recency(profile, name) < _LEAST_RECENCY for name in with_history)

    def _outlying_terms_in(self, profile: Profile, trial: Trial) -> set[str]:
        return self._statistics.outlying_terms(profile, trial.inputs) if self._statistics else set()

    def worth_trying(self, suspect: Suspect) -> bool:
        if not self._original.walks:
            return True
        if self._statistics and suspect.term in OSCILLATING_TERMS:  # the statistics say more than a score does
            return suspect.term in self._outlying_terms | self.low_variance_terms
        tracks_closely = self._original.error < _SMALL_ERROR
        return suspect.subtle and (self._history_seems_reversed or not tracks_closely)

    def supports(self, suspect: Suspect, trial: Trial) -> bool:
        """Whether the trial with this change shows that the original profile has the mistake."""
        original = self._original
        if not trial.walks or self._outlying_terms_in(suspect.profile, trial):
            return False
        if not original.walks:
            return True

        mends_history = suspect.cause == REVERSED_HISTORY and self._history_seems_reversed
        if suspect.term in self._outlying_terms or mends_history:
            return trial.error < original.error + _TOLERANCE_WITH_EVIDENCE

        is_smoother = (
            trial.jitter < _SMOOTHER_JITTER_SHARE * original.jitter
            and trial.error < original.error + _SMOOTHER_ERROR_TOLERANCE
            and suspect.term != ACTION_SCALE  # smaller actions always jitter less
        )
        error_to_beat = min(
            _ACCURATE_ERROR_SHARE * original.error, original.error - _ACCURATE_ERROR_DROP, _ACCURATE_ERROR
        )
        is_more_accurate = trial.error < error_to_beat and trial.jitter < _ACCURATE_JITTER_SHARE * original.jitter
        return is_smoother or is_more_accurate


def judge(
    profile: Profile, workers: Workers, scenario: Scenario = NOMINAL, statistics: InputStatistics | None = None
) -> Verdict:
    """Walks the profile and its likely changes. Without `statistics`, those in the network's normalizer are used."""
    original = try_walking(profile, scenario)
    evidence = _Evidence(profile, original, statistics or normalizer(profile))
    worth_trying = [suspect for suspect in candidates(profile) if evidence.worth_trying(suspect)]
    common = [suspect for suspect in worth_trying if suspect.common]
    rare = [suspect for suspect in worth_trying if not suspect.common]

    causes = _supported_changes(common, evidence, scenario, workers)
    if not any(trial.tracks for _, trial in causes):
        causes += _supported_changes(rare, evidence, scenario, workers)
    return Verdict(original, _best_first(causes))


def _supported_changes(
    changes: list[Suspect], evidence: _Evidence, scenario: Scenario, workers: Workers
) -> list[tuple[Suspect, Trial]]:
    """Each change gets one short walk, and the best of them a full trial."""
    if len(changes) <= _MOST_SERIAL_WALKS:
        workers = 1
    errors = list(run_jobs(short_walk_error, [suspect.profile for suspect in changes], workers))
    walking = [changes[index] for index in np.argsort(errors) if errors[index] < _STANDING_ERROR]

    supported = []
    for rank, suspect in enumerate(walking):
        if rank < _FINALISTS or suspect.term in evidence.low_variance_terms:
            trial = try_walking(suspect.profile, scenario)
            if evidence.supports(suspect, trial):
                supported.append((suspect, trial))
    return supported


def _best_first(causes: list[tuple[Suspect, Trial]]) -> list[tuple[Suspect, Trial]]:
    """By tracking error, with a penalty for jitter."""
    least_jitter = min((trial.jitter for _, trial in causes), default=1.0)

    def cost(cause: tuple[Suspect, Trial]) -> float:
        _, trial = cause
        return trial.error * (1 + _JITTER_WEIGHT * trial.jitter / least_jitter)

    return sorted(causes, key=cost)
