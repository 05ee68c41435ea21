"""Reads a robot's URDF or MJCF description into a Pinocchio model.

Pinocchio's q starts with the base's position and its quaternion (x, y, z, w), and its v with the base's linear and
angular velocity. The hinges follow in the description's order, which need not be the profile's.
"""

import os
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError, unknown
from biped_adapt.core.rotations import matrix
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.urdf import is_urdf, urdf_text

IMU_FRAME = "imu"
BASE_JOINT = 1  # Pinocchio's index of the floating base, which comes after the universe
_FIRST_HINGE = 2
_STDERR_LOCK = threading.Lock()


def joint_of(frame: pin.Frame) -> int:
    """The index of the joint that a frame moves with."""
    return frame.parentJoint if hasattr(frame, "parentJoint") else frame.parent  # renamed in Pinocchio 3


def q_indices(model: pin.Model, profile: Profile) -> Array:
    """(J,) where each of the profile's joints is in Pinocchio's q."""
    return np.array([model.joints[model.getJointId(name)].idx_q for name in profile.joint_names])


def v_indices(model: pin.Model, profile: Profile) -> Array:
    """(J,) where each of the profile's joints is in Pinocchio's v."""
    return np.array([model.joints[model.getJointId(name)].idx_v for name in profile.joint_names])


def default_coordinates(model: pin.Model, profile: Profile) -> Array:
    """Pinocchio's q of the default pose, with the base in the origin."""
    q = pin.neutral(model)
    q[q_indices(model, profile)] = profile.default_pose
    return q


def link_frame(model: pin.Model, profile: Profile, link: str) -> int:
    """The index of a link's frame."""
    links = [frame.name for frame in model.frames if frame.type == pin.FrameType.BODY]
    if link not in links:
        raise FileError(profile.path, unknown("link", link, links))
    return model.getFrameId(link, pin.FrameType.BODY)


def named_frame(model: pin.Model, profile: Profile, name: str) -> int:
    """The index of the frame of a link, or else of a site."""
    frames = {}
    for kind in (pin.FrameType.OP_FRAME, pin.FrameType.BODY):  # a link replaces a site of the same name
        for index, frame in enumerate(model.frames):
            if frame.type == kind and frame.name:
                frames[frame.name] = index

    if name not in frames:
        raise FileError(profile.path, unknown("frame", name, [IMU_FRAME, *frames]))
    return frames[name]


def _read_urdf(text: str) -> pin.Model:
    """The parser prints the cause of a failure instead of raising it, so its output is caught."""
    sys.stderr.flush()
    with _STDERR_LOCK, tempfile.TemporaryFile() as complaints:
        terminal = os.dup(2)
        os.dup2(complaints.fileno(), 2)
        try:
            return pin.buildModelFromXML(text, pin.JointModelFreeFlyer())
        except ValueError as error:
            complaints.seek(0)
            cause = complaints.readline().decode(errors="replace").removeprefix("Error:")
            raise ValueError(cause or error) from None
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)


def _pose(quaternion: Array, position: Array) -> pin.SE3:
    return pin.SE3(matrix(quaternion), np.array(position))


def _add_hinge(model: pin.Model, parent: int, body_pose: pin.SE3, joint: Any) -> int:
    """Adds one of MuJoCo's hinges, and returns its index. `body_pose` is its body's, in the frame of `parent`."""
    reference_angle = joint.qpos0[0]  # at which the body is where the description draws it
    anchor = pin.SE3(pin.exp3(-reference_angle * joint.axis), np.array(joint.pos))
    index = model.addJoint(parent, pin.JointModelRevoluteUnaligned(*joint.axis), body_pose * anchor, joint.name)

    # `addJoint` has appended a default to each of these.
    low, high = joint.range if joint.limited[0] else (-np.inf, np.inf)
    model.damping = np.append(model.damping[:-1], joint.damping[0])
    model.friction = np.append(model.friction[:-1], joint.frictionloss[0])
    model.rotorInertia = np.append(model.rotorInertia[:-1], joint.armature[0])
    model.lowerPositionLimit = np.append(model.lowerPositionLimit[:-1], low)
    model.upperPositionLimit = np.append(model.upperPositionLimit[:-1], high)
    return index


def _read_mjcf(path: Path, fixed_joints: list[str]) -> pin.Model:
    """Builds the model from what MuJoCo compiles.

    Pinocchio's own parser is absent from the last wheel for NumPy 1, and builds one robot per `worldbody` element.
    """
    import mujoco

    from biped_adapt.robot.spec import compiled, load_spec

    source = compiled(load_spec(path, fixed_joints), path)
    model = pin.Model()
    placements = {0: (0, pin.SE3.Identity())}  # by MuJoCo's body: its joint, and its pose in that joint's frame

    for body in map(source.body, range(1, source.nbody)):
        joint_id, parent_pose = placements[body.parentid[0]]
        pose = parent_pose * _pose(body.quat, body.pos)
        for offset in range(body.jntnum[0]):
            joint = source.joint(body.jntadr[0] + offset)
            if joint.type[0] == mujoco.mjtJoint.mjJNT_FREE:
                pose = pin.SE3.Identity()
                joint_id = model.addJoint(joint_id, pin.JointModelFreeFlyer(), pose, joint.name or "floating_base")
            elif joint.type[0] == mujoco.mjtJoint.mjJNT_HINGE:
                joint_id = _add_hinge(model, joint_id, pose, joint)
                pose = pin.SE3(np.eye(3), -joint.pos)
            else:
                raise ValueError(f"joint '{joint.name}' is not a hinge")
        placements[body.id] = joint_id, pose

        if joint_id != 0:  # what is fixed to the world is no part of the robot
            inertia = pin.Inertia(body.mass[0], np.zeros(3), np.diag(body.inertia))
            model.appendBodyToJoint(joint_id, inertia, pose * _pose(body.iquat, body.ipos))
            model.addBodyFrame(body.name or f"body{body.id}", joint_id, pose, 0)

    for site in map(source.site, range(source.nsite)):
        joint_id, pose = placements[site.bodyid[0]]
        model.addFrame(pin.Frame(site.name, joint_id, 0, pose * _pose(site.quat, site.pos), pin.FrameType.OP_FRAME))
    return model


def load_model(profile: Profile) -> pin.Model:
    """The free-floating model of a profile's description, checked against the profile."""
    path = profile.description_path
    fixed = profile.file.fixed_joints
    try:
        model = _read_urdf(urdf_text(path, fixed)) if is_urdf(path) else _read_mjcf(path, fixed)
    except (ValueError, RuntimeError, OSError) as error:
        raise FileError(path, error) from None

    if model.njoints < _FIRST_HINGE or model.joints[BASE_JOINT].nv != 6:
        raise FileError(path, "the robot needs a free-floating base")

    joints = list(model.names)[_FIRST_HINGE:]
    for name in profile.joint_names:
        if name not in joints:
            raise FileError(profile.path, unknown("joint", name, joints))
    if unlisted := [name for name in joints if name not in profile.joint_names]:
        raise FileError(profile.path, f"joint '{unlisted[0]}' of {path.name} is in neither joints nor fixed_joints")
    if model.nq != 7 + len(joints):  # a position and a quaternion, and then one angle each
        raise FileError(path, "every joint must be a hinge, or be in fixed_joints")
    return model


def own_kd(profile: Profile) -> Array:
    """The profile's kd, less what stands for the description's damping. Stored files know a controller by this."""
    if not profile.file.damping_is_kd:
        return profile.kd
    model = load_model(profile)
    damping = model.damping[v_indices(model, profile)]
    return (profile.kd - damping).round(4) + 0.0  # adding zero turns -0.0 into 0.0
