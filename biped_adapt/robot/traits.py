"""All that decides a robot's closed loop, besides the weights of its policy. Stored models are tied to these.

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
from biped_adapt.robot.description import IMU_FRAME, load_model, own_kd
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY
from biped_adapt.robot.terms import Term
from biped_adapt.robot.urdf import is_urdf

ARM_JOINTS = "arm's joints"
_TOLERANCE, _ROUNDING = 0.01, 1e-4  # a share of the largest value of a kind, and the last stored digit
_DIGITS = 5  # significant, of a setting
_COMPARED_APART = ("file", "period_s", "stride_s")  # a network by its outputs, and the times within a tolerance


def physical_traits(profile: Profile) -> dict[str, Array]:
    """The motors and the body, in SI units. Places are in the base frame, in the default pose."""
    kinematics = Kinematics(profile)
    pose = profile.default_pose[None]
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
    q = pin.neutral(model)
    hinges = [model.getJointId(name) for name in profile.joint_names]
    q_rows = [model.joints[joint].idx_q for joint in hinges]
    v_rows = [model.joints[joint].idx_v for joint in hinges]
    q[q_rows] = profile.default_pose
    jacobian = pin.computeJointJacobians(model, data, q)
    inertias_b = [data.oMi[joint].act(model.inertias[joint]) for joint in (1, *hinges)]
    gyration = [np.sqrt(np.abs(np.diag(each.inertia)) / max(each.mass, 1e-9)) for each in inertias_b]
    limits = [model.lowerPositionLimit[q_rows], model.upperPositionLimit[q_rows]]
    return {
        "description's link masses": np.array([each.mass for each in inertias_b]),
        "description's centers of mass": np.ravel(
            [each.lever - data.oMi[joint].translation for each, joint in zip(inertias_b, (1, *hinges), strict=True)]
        ),
        "description's inertias": np.ravel(gyration),
        "description's joint positions": np.ravel([data.oMi[joint].translation for joint in hinges]),
        "description's joint axes": jacobian[3:, v_rows].T.ravel(),
        "description's joint limits": np.clip(limits, -np.pi, np.pi).ravel(),
    }


def _joint_losses(profile: Profile) -> dict[str, Array]:
    """As the simulator has them, where the profile overrides the description."""
    path = profile.description_path
    names = profile.joint_names
    contact = {}
    if is_urdf(path):
        model = load_model(profile)
        rows = [model.joints[model.getJointId(name)].idx_v for name in names]
        armature = np.zeros(len(names))
        damping = model.damping[rows]
        friction = model.friction[rows]
    else:
        from biped_adapt.robot.spec import compiled, load_spec  # which loads MuJoCo

        source = compiled(load_spec(path, profile.file.fixed_joints), path)
        rows = [source.joint(name).dofadr[0] for name in names]
        armature = source.dof_armature[rows]
        damping = source.dof_damping[rows]
        friction = source.dof_frictionloss[rows]
        contact["description's joint springs"] = np.array([source.joint(name).stiffness[0] for name in names])
        on_feet = np.isin(source.geom_bodyid, [source.body(foot.link).id for foot in profile.feet])
        touching = (source.geom_contype | source.geom_conaffinity) > 0
        sliding = [*source.geom_friction[on_feet & touching, 0], *source.pair_friction[:, 0]]
        contact["description's contact friction"] = np.unique(sliding)
    given = [joint.armature_kg_m2 for joint in profile.file.joints]
    return contact | {
        "armature": np.array([own if value is None else value for value, own in zip(given, armature, strict=True)]),
        "description's joint damping": damping,
        "description's joint friction": friction,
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
    if not profile.arms:
        return {ARM_JOINTS: profile.in_arm * 1.0}
    first = ArmKinematics(profile)
    return {
        ARM_JOINTS: profile.in_arm * 1.0,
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
    policy = _keys(profile.file.policy, profile)
    command = _keys(profile.file.command, profile)
    return {f"policy.{key}": value for key, value in policy.items()} | {"command range": command}


def changed_setting(stored: dict[str, Any], now: dict[str, Any]) -> str:
    """The first that differs, or empty."""
    return next((key for key in now | stored if stored.get(key) != now.get(key)), "")


def _keys(section: BaseModel, profile: Profile) -> dict[str, Any]:
    """Without those at their defaults, so that a release which adds a key leaves stored models valid."""
    keys = {}
    for key, field in type(section).model_fields.items():
        value = _plain(getattr(section, key), profile)
        is_default = not field.is_required() and value == _plain(field.get_default(call_default_factory=True), profile)
        is_every_joint = key in ("joints", "action_joints") and value == profile.joint_names
        if not (is_default or is_every_joint or key in _COMPARED_APART):
            keys[key] = value
    if isinstance(section, Term) and section.term == "python":
        keys["name"] = _code_digest(section.name, profile)
    return keys


def _plain(value: Any, profile: Profile) -> Any:
    if isinstance(value, BaseModel):
        return _keys(value, profile)
    if isinstance(value, dict):
        return {key: _plain(each, profile) for key, each in value.items()}
    if isinstance(value, list | tuple):
        items = [_plain(each, profile) for each in value]
        is_one_number = bool(items) and isinstance(items[0], float) and all(each == items[0] for each in items)
        return items[0] if is_one_number else items
    return float(f"{value:.{_DIGITS}g}") if isinstance(value, float) else value


def _code_digest(name: str, profile: Profile) -> str:
    """Of a term's FILE.py:FUNCTION, by the syntax tree's kinds and values, which comments and layout leave alone."""
    file, _, function = name.rpartition(":")
    path = profile.existing("term", file)
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError) as error:
        raise FileError(path, error) from None
    words = [
        [type(node).__name__, *(value for _, value in ast.iter_fields(node) if isinstance(value, str | int | float))]
        for node in nodes
    ]
    return f"{function}:{hashlib.sha256(repr(words).encode()).hexdigest()}"
