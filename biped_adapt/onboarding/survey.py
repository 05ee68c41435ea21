"""Reads what a profile needs from a robot's URDF or MJCF."""

from collections.abc import Iterator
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
    """The mappings are by joint name, but for `poses` and `imu`."""

    base_link: str
    joints: list[str]  # in the order of the file
    parents: dict[str, str | None]  # the joint above each
    links: list[str]
    torque_limits: dict[str, float]  # N m, of the joints that have one
    kp: dict[str, float]  # of the joints with a position actuator
    kd: dict[str, float]  # of the same joints: the actuator's damping and the joint's own
    damping: dict[str, float]  # of each joint itself
    poses: dict[str, dict[str, float]]  # the joints' angles in each keyframe
    imu: dict[str, Any]  # the profile's keys for the IMU, if the description shows where it is


def survey(description: Path) -> Survey:
    if not description.is_file():
        raise FileError(description, "no such description file")
    model = compiled(load_spec(description), description)
    joint_ids = [joint for joint in range(model.njnt) if model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_FREE]
    if not joint_ids:
        raise FileError(description, "has no joints")
    whole_spec = load_spec(description, whole=True)  # with its sensors and keyframes

    names = [model.joint(joint).name for joint in joint_ids]
    if is_urdf(description):  # MuJoCo has put them in the order of the tree
        file_order = [joint.get("name") for joint in read_urdf(description).findall("joint")]
        names.sort(key=file_order.index)

    base_link = model.body(model.body_rootid[model.jnt_bodyid[joint_ids[0]]]).name
    kp, kd = _position_gains(model)
    return Survey(
        base_link=base_link,
        joints=names,
        parents={model.joint(joint).name: _joint_above(model, joint) for joint in joint_ids},
        links=_link_names(model),
        torque_limits=_torque_limits(model, joint_ids),
        kp=kp,
        kd=kd,
        damping={name: float(model.joint(name).damping[0]) for name in names},
        poses=_keyframe_poses(model, whole_spec, names),
        imu=_imu_keys(model, whole_spec, base_link),
    )


def _link_names(model: mujoco.MjModel) -> list[str]:
    return [model.body(body).name for body in range(1, model.nbody)]  # body 0 is the world


def _joint_above(model: mujoco.MjModel, joint: int) -> str | None:
    """None for a joint on the base."""
    parent_dof = model.dof_parentid[model.jnt_dofadr[joint]]
    if parent_dof < 0:
        return None
    parent = model.dof_jntid[parent_dof]
    return model.joint(parent).name if model.jnt_type[parent] == mujoco.mjtJoint.mjJNT_HINGE else None


def _joint_actuators(model: mujoco.MjModel) -> Iterator[tuple[int, Any]]:
    """Each actuator that drives a joint directly, with that joint."""
    for actuator in range(model.nu):
        if model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_JOINT:
            yield actuator, model.joint(model.actuator_trnid[actuator, 0])


def _is_torque_motor(model: mujoco.MjModel, actuator: int) -> bool:
    return bool(model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE)


def _torque_limits(model: mujoco.MjModel, joint_ids: list[int]) -> dict[str, float]:
    """A joint's own limit outranks its actuator's. In MuJoCo a range of zero is no limit."""
    limits = {}
    for actuator, joint in _joint_actuators(model):
        force = model.actuator_forcerange[actuator, 1]
        if not force and _is_torque_motor(model, actuator):  # whose control is its force
            force = model.actuator_ctrlrange[actuator, 1]
        if force:
            limits[joint.name] = float(abs(force * model.actuator_gear[actuator, 0]))

    for joint_id in joint_ids:
        if limit := model.jnt_actfrcrange[joint_id, 1]:
            limits[model.joint(joint_id).name] = float(limit)
    return limits


def _position_gains(model: mujoco.MjModel) -> tuple[dict[str, float], dict[str, float]]:
    """kp and kd by joint. A position actuator's bias parameters are (0, -kp, -kd)."""
    kp = {}
    kd = {}
    for actuator, joint in _joint_actuators(model):
        _, stiffness, damping = -model.actuator_biasprm[actuator, :3]
        if stiffness > 0 and not _is_torque_motor(model, actuator):
            kp[joint.name] = float(stiffness)
            kd[joint.name] = float(damping + joint.damping[0])
    return kp, kd


def _keyframe_poses(model: mujoco.MjModel, whole_spec: mujoco.MjSpec, names: list[str]) -> dict[str, dict[str, float]]:
    poses = {}
    for keyframe in whole_spec.keys:
        if len(keyframe.qpos) == model.nq:
            poses[keyframe.name] = {name: float(keyframe.qpos[model.joint(name).qposadr[0]]) for name in names}
    return poses


def _imu_sites(model: mujoco.MjModel, whole_spec: mujoco.MjSpec, base_link: str) -> list[Any]:
    """The sites of gyros, or else those with "imu" in their name. If any are on the base, only those."""
    sites = [model.site(site) for site in range(model.nsite)]
    gyro_sites = [sensor.objname for sensor in whole_spec.sensors if sensor.type == mujoco.mjtSensor.mjSENS_GYRO]
    candidates = [site for site in sites if site.name in gyro_sites]
    if not candidates:
        candidates = [site for site in sites if "imu" in site.name.lower()]
    on_base = [site for site in candidates if model.body(site.bodyid[0]).name == base_link]
    return on_base or candidates


def _imu_keys(model: mujoco.MjModel, whole_spec: mujoco.MjSpec, base_link: str) -> dict[str, Any]:
    """Empty unless exactly one site, or else exactly one link, looks like the IMU's."""
    sites = _imu_sites(model, whole_spec, base_link)
    if len(sites) > 1:
        return {}
    if not sites:
        links = [name for name in _link_names(model) if "imu" in name.lower()]
        return {"imu_link": links[0]} if len(links) == 1 else {}

    site = sites[0]
    keys: dict[str, Any] = {"imu_link": model.body(site.bodyid[0]).name}
    position_m = site.pos.round(6)
    if position_m.any():
        keys["imu_position_m"] = position_m.tolist()
    rpy_deg = Rotation.from_quat(np.roll(site.quat, -1)).as_euler("xyz", degrees=True).round(3)  # SciPy has w last
    if rpy_deg.any():
        keys["imu_rpy_deg"] = rpy_deg.tolist()
    return keys
