"""What a description says that a profile needs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from biped_adapt.core.errors import FileError
from biped_adapt.robot.spec import compiled, load_spec
from biped_adapt.robot.urdf import is_urdf, read_urdf


@dataclass(frozen=True)
class Survey:
    base_link: str
    joints: list[str]  # in the order of the file
    parents: dict[str, str | None]  # the joint above each
    links: list[str]
    torque_limits: dict[str, float]  # of the joints that have one
    kp: dict[str, float]  # of those with a position actuator
    kd: dict[str, float]  # of those, with the joint's own damping
    damping: dict[str, float]  # of each joint itself
    poses: dict[str, dict[str, float]]  # by keyframe
    imu: dict[str, Any]  # the profile's keys, if the description shows where it is


def _joint_above(model: mujoco.MjModel, joint: int) -> str | None:
    dof = model.dof_parentid[model.jnt_dofadr[joint]]
    hinged = dof >= 0 and model.jnt_type[model.dof_jntid[dof]] == mujoco.mjtJoint.mjJNT_HINGE
    return model.joint(model.dof_jntid[dof]).name if hinged else None


def _imu(model: mujoco.MjModel, whole: mujoco.MjSpec, base: str) -> dict[str, Any]:
    """The site of a gyro, or else a site or link that is named so. Of several, the one on the base."""
    sites = list(map(model.site, range(model.nsite)))
    bodies = map(model.body, range(1, model.nbody))
    gyros = [sensor.objname for sensor in whole.sensors if sensor.type == mujoco.mjtSensor.mjSENS_GYRO]
    found = [site for site in sites if site.name in gyros] or [site for site in sites if "imu" in site.name.lower()]
    found = [site for site in found if model.body(site.bodyid[0]).name == base] or found
    if len(found) != 1:
        links = [body.name for body in bodies if "imu" in body.name.lower() and not found]
        return {"imu_link": links[0]} if len(links) == 1 else {}
    turn = Rotation.from_quat(np.roll(found[0].quat, -1)).as_euler("xyz", degrees=True).round(3)
    pose = {"imu_position_m": found[0].pos.round(6).tolist(), "imu_rpy_deg": turn.tolist()}
    return {"imu_link": model.body(found[0].bodyid[0]).name} | {key: value for key, value in pose.items() if any(value)}


def survey(description: Path) -> Survey:
    if not description.is_file():
        raise FileError(description, "no such description file")
    model = compiled(load_spec(description), description)
    hinges = [joint for joint in range(model.njnt) if model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_FREE]
    if not hinges:
        raise FileError(description, "has no joints")
    names = [model.joint(joint).name for joint in hinges]
    limits = {}
    kp = {}
    kd = {}
    whole = load_spec(description, whole=True)
    for actuator in range(model.nu):
        motor = model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE
        force = model.actuator_forcerange[actuator, 1] or motor * model.actuator_ctrlrange[actuator, 1]
        if model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_JOINT:
            driven = model.joint(model.actuator_trnid[actuator, 0])
            (_, stiffness, damping) = -model.actuator_biasprm[actuator, :3]
            if force:
                limits[driven.name] = abs(force * model.actuator_gear[actuator, 0])
            if not motor and stiffness > 0:
                kp[driven.name] = float(stiffness)
                kd[driven.name] = float(damping + driven.damping[0])
    limits |= {
        name: limit for name, joint in zip(names, hinges, strict=True) if (limit := model.jnt_actfrcrange[joint, 1])
    }
    if is_urdf(description):
        written = [joint.get("name") for joint in read_urdf(description).findall("joint")]
        names.sort(key=written.index)
    base = model.body(model.body_rootid[model.jnt_bodyid[hinges[0]]]).name
    parents = {model.joint(joint).name: _joint_above(model, joint) for joint in hinges}
    links = [model.body(body).name for body in range(1, model.nbody)]
    keys = [key for key in whole.keys if len(key.qpos) == model.nq]
    poses = {key.name: {name: float(key.qpos[model.joint(name).qposadr[0]]) for name in names} for key in keys}
    dampings = {name: float(model.joint(name).damping[0]) for name in names}
    torques = {name: float(limit) for name, limit in limits.items()}
    return Survey(base, names, parents, links, torques, kp, kd, dampings, poses, _imu(model, whole, base))
