"""All that decides a robot's closed loop, besides the weights of its policy. Stored models are tied to these.

A trait is an array of physical values, compared within a tolerance. A setting is a key of the profile that says how the
policy is run, compared exactly. The names of both are stored in manifests, and read well in "a change to the ...".

Only meaning counts, and not how a file is written: not its path, its comments, or a default that is spelled out.
"""

import ast
import hashlib
from typing import Any

import numpy as np
import pinocchio as pin
from pydantic import BaseModel

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.core.rotations import matrix
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.description import (
    BASE_JOINT,
    IMU_FRAME,
    default_coordinates,
    load_model,
    own_kd,
    q_indices,
    v_indices,
)
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY
from biped_adapt.robot.terms import Term
from biped_adapt.robot.urdf import is_urdf

ARM_JOINTS = "arm's joints"
_TOLERANCE = 0.01  # as a share of a trait's largest value
_ROUNDING = 1e-4  # the last digit of a stored trait
_DIGITS = 5  # significant, of a setting
_COMPARED_APART = ("file", "period_s", "stride_s")  # a network by its outputs, and the times within a tolerance


def physical_traits(profile: Profile) -> dict[str, Array]:
    """The motors and the body, in SI units. Places are in the base frame, in the default pose."""
    kinematics = Kinematics(profile)
    pose = profile.default_pose[None]
    # With a force along every axis, the joints' torques depend on each limb's mass in any pose.
    legs = kinematics.legs(pose, 0 * pose, np.full((1, 3), GRAVITY))
    soles_b = [
        legs.position_b[0, side] + np.array(foot.sole_m) @ legs.rotation_b[0, side].T
        for side, foot in enumerate(profile.feet)
    ]
    return {
        "profile's kp": profile.kp,
        "profile's kd": own_kd(profile),
        "profile's default pose": profile.default_pose,
        "description's mass": np.array([kinematics.weight / GRAVITY]),
        "description's limbs": legs.unloaded_effort[0],
        "description's legs": legs.position_b.ravel(),
        "profile's torque limits": profile.torque_limit,
        "soles of the feet": np.ravel([[sole.min(axis=0), sole.max(axis=0)] for sole in soles_b]),
        **_links(profile),
        **_joint_losses(profile),
        **_observed_frames(profile, kinematics),
    }


def _links(profile: Profile) -> dict[str, Array]:
    """Of the base and of what each joint moves."""
    model = load_model(profile)
    data = model.createData()
    jacobian = pin.computeJointJacobians(model, data, default_coordinates(model, profile))
    hinges = [model.getJointId(name) for name in profile.joint_names]

    masses = []
    centers = []
    radii_of_gyration = []
    for joint in (BASE_JOINT, *hinges):
        link_b = data.oMi[joint].act(model.inertias[joint])
        masses.append(link_b.mass)
        centers.append(link_b.lever - data.oMi[joint].translation)
        radii_of_gyration.append(np.sqrt(np.abs(np.diag(link_b.inertia)) / max(link_b.mass, 1e-9)))

    in_q = q_indices(model, profile)
    limits = [model.lowerPositionLimit[in_q], model.upperPositionLimit[in_q]]
    return {
        "description's link masses": np.array(masses),
        "description's centers of mass": np.ravel(centers),
        "description's inertias": np.ravel(radii_of_gyration),
        "description's joint positions": np.ravel([data.oMi[joint].translation for joint in hinges]),
        "description's joint axes": jacobian[3:, v_indices(model, profile)].T.ravel(),
        "description's joint limits": np.clip(limits, -np.pi, np.pi).ravel(),
    }


def _joint_losses(profile: Profile) -> dict[str, Array]:
    """As the simulator has them, where the profile overrides the description."""
    traits = _urdf_losses(profile) if is_urdf(profile.description_path) else _mjcf_losses(profile)
    for index, joint in enumerate(profile.file.joints):
        if joint.armature_kg_m2 is not None:
            traits["armature"][index] = joint.armature_kg_m2
    return traits


def _urdf_losses(profile: Profile) -> dict[str, Array]:
    model = load_model(profile)
    dofs = v_indices(model, profile)
    return {
        "armature": np.zeros(len(dofs)),
        "description's joint damping": model.damping[dofs],
        "description's joint friction": model.friction[dofs],
    }


def _mjcf_losses(profile: Profile) -> dict[str, Array]:
    """MJCF also gives the joints springs and the feet their friction."""
    from biped_adapt.robot.spec import compiled, load_spec  # which loads MuJoCo

    path = profile.description_path
    model = compiled(load_spec(path, profile.file.fixed_joints), path)
    joints = [model.joint(name) for name in profile.joint_names]
    dofs = [joint.dofadr[0] for joint in joints]

    on_feet = np.isin(model.geom_bodyid, [model.body(foot.link).id for foot in profile.feet])
    collides = (model.geom_contype | model.geom_conaffinity) > 0
    sliding_friction = [*model.geom_friction[on_feet & collides, 0], *model.pair_friction[:, 0]]
    return {
        "description's joint springs": np.array([joint.stiffness[0] for joint in joints]),
        "description's contact friction": np.unique(sliding_friction),
        "armature": model.dof_armature[dofs],
        "description's joint damping": model.dof_damping[dofs],
        "description's joint friction": model.dof_frictionloss[dofs],
    }


def _observed_frames(profile: Profile, kinematics: Kinematics) -> dict[str, Array]:
    """The estimator undoes where the IMU is mounted, so that only counts for a policy that reads it there."""
    terms = profile.file.policy.terms
    pose = profile.default_pose[None]
    frames = [IMU_FRAME if term.term == "accelerometer" else term.frame for term in terms]
    mounts = [kinematics.mount(frame)(pose, 0 * pose) for frame in frames if frame]
    poses = [np.append(mount.position_b, mount.rotation_b) for mount in mounts]
    return {"frames that the policy observes": np.ravel(poses)} if poses else {}


def arm_traits(profile: Profile) -> dict[str, Array]:
    """What only a task's models depend on."""
    joints = {ARM_JOINTS: profile.in_arm.astype(float)}
    if not profile.arms:
        return joints

    first = ArmKinematics(profile)
    return joints | {
        "arm's end effector": first.rest_b[:3],
        "arm's workspace": first.workspace.ravel(),
        "arm's driven_kp": profile.driven_kp[first.own],
        "arm's driven_kd": profile.driven_kd[first.own],
        "hand's orientation": matrix(first.rest_b[3:]).ravel(),
    }


def changed_trait(stored: dict[str, list[float]], traits: dict[str, Array]) -> str:
    """The first that differs, or empty. One that was not stored, as by an earlier release, cannot be compared."""
    for name, now in traits.items():
        then = np.array(stored.get(name, now))
        allowed = _TOLERANCE * np.abs(then).max(initial=0) + _ROUNDING
        if then.shape != now.shape or (np.abs(now - then) > allowed).any():
            return name
    return ""


def settings(profile: Profile) -> dict[str, Any]:
    """The keys that say how the policy is run, as JSON. A key that the policy section gains is among them."""
    policy = _meaningful_keys(profile.file.policy, profile)
    command = _meaningful_keys(profile.file.command, profile)
    return {f"policy.{key}": value for key, value in policy.items()} | {"command range": command}


def changed_setting(stored: dict[str, Any], now: dict[str, Any]) -> str:
    """The first that differs, or empty."""
    return next((key for key in now | stored if stored.get(key) != now.get(key)), "")


def _meaningful_keys(section: BaseModel, profile: Profile) -> dict[str, Any]:
    """Without those at their defaults, so that a release which adds a key leaves stored models valid."""
    keys = {}
    for key, field in type(section).model_fields.items():
        value = _normalized(getattr(section, key), profile)
        is_default = False
        if not field.is_required():
            is_default = value == _normalized(field.get_default(call_default_factory=True), profile)
        is_every_joint = key in ("joints", "action_joints") and value == profile.joint_names
        if not (is_default or is_every_joint or key in _COMPARED_APART):
            keys[key] = value
    if isinstance(section, Term) and section.term == "python":
        keys["name"] = _code_digest(section.name, profile)
    return keys


def _normalized(value: Any, profile: Profile) -> Any:
    """As JSON, in one form for all ways to write it. A list that repeats one number becomes that number."""
    if isinstance(value, BaseModel):
        return _meaningful_keys(value, profile)
    if isinstance(value, dict):
        return {key: _normalized(each, profile) for key, each in value.items()}
    if isinstance(value, list | tuple):
        items = [_normalized(each, profile) for each in value]
        is_one_number = bool(items) and isinstance(items[0], float) and all(each == items[0] for each in items)
        return items[0] if is_one_number else items
    if isinstance(value, float):
        return float(f"{value:.{_DIGITS}g}")
    return value


def _code_digest(name: str, profile: Profile) -> str:
    """Of a term's FILE.py:FUNCTION, by the syntax tree's kinds and values, which comments and layout leave alone."""
    file, _, function = name.rpartition(":")
    path = profile.existing("term", file)
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError) as error:
        raise FileError(path, error) from None

    words = []
    for node in nodes:
        literals = [value for _, value in ast.iter_fields(node) if isinstance(value, str | int | float)]
        words.append([type(node).__name__, *literals])
    return f"{function}:{hashlib.sha256(repr(words).encode()).hexdigest()}"
