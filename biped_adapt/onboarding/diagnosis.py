"""Finds out why a profile does not walk: first by reading it, then by trying it with one thing changed."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from biped_adapt.control.policy import Policy
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.onboarding.survey import survey
from biped_adapt.onboarding.suspects import Suspect, suspects, twin
from biped_adapt.onboarding.trial import Trial, try_walking
from biped_adapt.robot.description import load_model
from biped_adapt.robot.errors import FileError
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.world import needs_motor_side_pd

_CLEARLY_BETTER = 0.65
_BLAMELESS_ERROR = 0.12
_CONVINCING_ERROR = 0.2


def placeholder_gains(profile: Profile) -> str:
    """Why the gains cannot be the trained ones, or nothing. No policy walks on legs that soft."""
    kinematics, pose = Kinematics(profile), profile.default_pose[None]
    legs = kinematics.legs(pose, 0 * pose, np.array([[0, 0, GRAVITY]]))
    stiffest = profile.kp[np.abs(legs.jacobian_b[0]).sum(axis=(0, 1)) > 0].max()
    weight_times_leg = kinematics.weight * np.linalg.norm(legs.position_b[0, 0])
    if stiffest < 0.03 * weight_times_leg:
        mass = kinematics.weight / GRAVITY
        return f"placeholder gains: the stiffest leg joint has kp {stiffest:g}, for a robot of {mass:.0f} kg"
    return ""


def oddities(profile: Profile) -> Iterator[str]:
    """What is allowed, but is more often a mistake."""
    model, joints = load_model(profile), {joint.name: joint for joint in profile.file.joints}
    for name, joint in joints.items():
        place = model.joints[model.getJointId(name)].idx_q
        low, high = model.lowerPositionLimit[place], model.upperPositionLimit[place]
        if low < high and not low - 0.02 <= joint.default_rad <= high + 0.02:
            yield f"the default of {name} is outside its range of {low:.2f} to {high:.2f}: is the joint order right?"
        other = joints.get(twin(name), joint)
        if name < other.name and (joint.kp, abs(joint.default_rad)) != (other.kp, abs(other.default_rad)):
            yield f"{name} and {other.name} differ in kp or default: is the joint order right?"
    plant = Plant(profile, [NOMINAL], [0])
    dofs = [plant.nominal.joint(name).dofadr[0] for name in profile.joint_names]
    if not plant.nominal.dof_armature[dofs].any():
        yield "no joint has rotor inertia, as it most likely had in training: give each an armature_kg_m2"
    if needs_motor_side_pd(plant.nominal, profile):
        yield "kd is too high for a PD loop at 500 Hz on some light joint: use --control impedance"


def _try(suspect: Suspect, scenario: Scenario) -> Trial:
    return try_walking(suspect.profile, scenario)


def _improves(trial: Trial, own: Trial) -> bool:
    """A profile that walks is blamed only when a change removes much of its error, and adds no shaking."""
    if not own.walks:
        return trial.walks
    return trial.walks and trial.error < _CLEARLY_BETTER * own.error and trial.jitter < 1.25 * own.jitter


def likely_causes(
    profile: Profile, own: Trial, workers: Workers, scenario: Scenario = NOMINAL
) -> list[tuple[Suspect, Trial]]:
    """The changes that help, best first. The search ends soon after one that leaves no doubt."""
    if own.error < _BLAMELESS_ERROR:
        return []
    model = load_model(profile)
    depth = {name: len(model.supports[model.getJointId(name)]) for name in profile.joint_names}
    candidates = suspects(profile, survey(profile.description_path).joints, depth)
    candidates = [suspect for suspect in candidates if suspect.subtle or not own.walks]
    helped: list[tuple[Suspect, Trial]] = []
    with closing(run_jobs(partial(_try, scenario=scenario), candidates, workers)) as trials:
        for suspect, trial in zip(candidates, trials, strict=True):
            if any(found.error < _CONVINCING_ERROR and sure.cause != suspect.cause for sure, found in helped):
                break
            if _improves(trial, own):
                helped.append((suspect, trial))
    calmest = min((trial.jitter for _, trial in helped), default=1.0)
    return sorted(helped, key=lambda pair: pair[1].error * (1 + 0.2 * pair[1].jitter / calmest))


def pair_difference(profile: Profile, path: Path) -> float:
    """The largest difference between recorded `actions` and the policy's own for the recorded `obs`, in order."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            observations, actions = (np.array(arrays[key], np.float32, ndmin=2) for key in ("obs", "actions"))
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise FileError(path, f"expected an .npz file with the arrays obs and actions: {error}") from None
    policy = Policy(profile)
    expected = (len(actions), policy.network.inputs), (len(actions), len(profile.action_joints))
    if (observations.shape, actions.shape) != expected or not actions.size:
        raise FileError(path, f"obs and actions have shapes {observations.shape} and {actions.shape}, not {expected}")
    return float(np.abs(np.concatenate([policy.network.step(row[None]) for row in observations]) - actions).max())
