"""What a description says that a profile needs."""

from dataclasses import dataclass
from pathlib import Path

import mujoco

from biped_adapt.robot.errors import FileError
from biped_adapt.robot.spec import compiled, load_spec
from biped_adapt.robot.urdf import is_urdf, read_urdf


@dataclass(frozen=True)
class Survey:
    base_link: str
    joints: list[str]  # in the order of the file
    parents: dict[str, str | None]  # the joint above each
    links: list[str]
    torque_limits: dict[str, float]  # of the joints that have one


def _joint_above(model: mujoco.MjModel, joint: int) -> str | None:
    dof = model.dof_parentid[model.jnt_dofadr[joint]]
    hinged = dof >= 0 and model.jnt_type[model.dof_jntid[dof]] == mujoco.mjtJoint.mjJNT_HINGE
    return model.joint(model.dof_jntid[dof]).name if hinged else None


def survey(description: Path) -> Survey:
    if not description.is_file():
        raise FileError(description, "no such description file")
    model = compiled(load_spec(description), description)
    hinges = [joint for joint in range(model.njnt) if model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_FREE]
    if not hinges:
        raise FileError(description, "has no joints")
    names, limits = [model.joint(joint).name for joint in hinges], {}
    for actuator in range(model.nu):
        motor = model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE
        force = model.actuator_forcerange[actuator, 1] or motor * model.actuator_ctrlrange[actuator, 1]
        if force and model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_JOINT:
            limits[model.joint(model.actuator_trnid[actuator, 0]).name] = abs(force * model.actuator_gear[actuator, 0])
    limits |= {
        name: limit for name, joint in zip(names, hinges, strict=True) if (limit := model.jnt_actfrcrange[joint, 1])
    }
    if is_urdf(description):
        written = [joint.get("name") for joint in read_urdf(description).findall("joint")]
        names.sort(key=written.index)
    base = model.body(model.body_rootid[model.jnt_bodyid[hinges[0]]]).name
    parents = {model.joint(joint).name: _joint_above(model, joint) for joint in hinges}
    links = [model.body(body).name for body in range(1, model.nbody)]
    return Survey(base, names, parents, links, {name: float(limit) for name, limit in limits.items()})
