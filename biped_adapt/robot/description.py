"""Reads a robot's URDF or MJCF description into a Pinocchio model."""

import os
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import pinocchio as pin

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError, unknown
from biped_adapt.core.rotations import matrix
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.urdf import is_urdf, urdf_text

IMU_FRAME = "imu"
_FIRST_JOINT = 2  # after the universe and the floating base
_STDERR = threading.Lock()


def joint_of(frame: pin.Frame) -> int:
    return frame.parentJoint if hasattr(frame, "parentJoint") else frame.parent  # renamed in Pinocchio 3


def link_frame(model: pin.Model, profile: Profile, link: str) -> int:
    links = [frame.name for frame in model.frames if frame.type == pin.FrameType.BODY]
    if link not in links:
        raise FileError(profile.path, unknown("link", link, links))
    return model.getFrameId(link, pin.FrameType.BODY)


def named_frame(model: pin.Model, profile: Profile, name: str) -> int:
    """A link, or else a site."""
    kinds = (pin.FrameType.OP_FRAME, pin.FrameType.BODY)
    frames = {
        each.name: at for kind in kinds for at, each in enumerate(model.frames) if each.type == kind and each.name
    }
    if name not in frames:
        raise FileError(profile.path, unknown("frame", name, [IMU_FRAME, *frames]))
    return frames[name]


def _read_urdf(text: str) -> pin.Model:
    """The parser prints the cause of a failure instead of raising it, so its output is caught."""
    sys.stderr.flush()
    with _STDERR, tempfile.TemporaryFile() as complaints:
        terminal = os.dup(2)
        os.dup2(complaints.fileno(), 2)
        try:
            return pin.buildModelFromXML(text, pin.JointModelFreeFlyer())
        except ValueError as error:
            complaints.seek(0)
            raise ValueError(complaints.readline().decode(errors="replace").removeprefix("Error:") or error) from None
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)


def _pose(quaternion: Array, position: Array) -> pin.SE3:
    return pin.SE3(matrix(quaternion), np.array(position))


def _read_mjcf(path: Path, fixed_joints: list[str]) -> pin.Model:
    """From what MuJoCo compiles.

    Pinocchio's own parser is absent from the last wheel for NumPy 1, and builds one robot per
    `worldbody` element.
    """
    import mujoco

    from biped_adapt.robot.spec import compiled, load_spec

    source = compiled(load_spec(path, fixed_joints), path)
    model = pin.Model()
    placed = {0: (0, pin.SE3.Identity())}  # each body's joint, and its pose in that joint's frame
    for body in map(source.body, range(1, source.nbody)):
        joint_id, pose = placed[body.parentid[0]]
        pose = pose * _pose(body.quat, body.pos)
        for joint in (source.joint(body.jntadr[0] + index) for index in range(body.jntnum[0])):
            if joint.type[0] == mujoco.mjtJoint.mjJNT_FREE:
                pose = pin.SE3.Identity()
                joint_id = model.addJoint(joint_id, pin.JointModelFreeFlyer(), pose, joint.name or "floating_base")
            elif joint.type[0] == mujoco.mjtJoint.mjJNT_HINGE:
                anchor = pin.SE3(pin.exp3(-joint.qpos0[0] * joint.axis), np.array(joint.pos))
                joint_id = model.addJoint(
                    joint_id, pin.JointModelRevoluteUnaligned(*joint.axis), pose * anchor, joint.name
                )
                model.damping = np.append(model.damping[:-1], joint.damping[0])
                model.friction = np.append(model.friction[:-1], joint.frictionloss[0])
                model.rotorInertia = np.append(model.rotorInertia[:-1], joint.armature[0])
                low, high = joint.range if joint.limited[0] else (-np.inf, np.inf)
                model.lowerPositionLimit = np.append(model.lowerPositionLimit[:-1], low)
                model.upperPositionLimit = np.append(model.upperPositionLimit[:-1], high)
                pose = pin.SE3(np.eye(3), -joint.pos)
            else:
                raise ValueError(f"joint '{joint.name}' is not a hinge")
        inertia = pin.Inertia(body.mass[0], np.zeros(3), np.diag(body.inertia))
        if joint_id:
            model.appendBodyToJoint(joint_id, inertia, pose * _pose(body.iquat, body.ipos))
            model.addBodyFrame(body.name or f"body{body.id}", joint_id, pose, 0)
        placed[body.id] = joint_id, pose
    for site in map(source.site, range(source.nsite)):
        joint_id, pose = placed[site.bodyid[0]]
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
    if model.njoints < _FIRST_JOINT or model.joints[1].nv != 6:
        raise FileError(path, "the robot needs a free-floating base")
    joints = list(model.names)[_FIRST_JOINT:]
    for name in profile.joint_names:
        if name not in joints:
            raise FileError(profile.path, unknown("joint", name, joints))
    if unlisted := [name for name in joints if name not in profile.joint_names]:
        raise FileError(profile.path, f"joint '{unlisted[0]}' of {path.name} is in neither joints nor fixed_joints")
    if model.nq != 7 + len(joints):
        raise FileError(path, "every joint must be a hinge, or be in fixed_joints")
    return model


def own_kd(profile: Profile) -> Array:
    """The profile's kd, less what stands for the description's damping. Stored files know a controller by this."""
    if not profile.file.damping_is_kd:
        return profile.kd
    model = load_model(profile)
    damping = [model.damping[model.joints[model.getJointId(name)].idx_v] for name in profile.joint_names]
    return (profile.kd - damping).round(4) + 0.0
