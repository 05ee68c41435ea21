"""Finds a robot's feet and their soles from its collision shapes."""

from collections.abc import Collection, Mapping
from itertools import product
from pathlib import Path

import mujoco
import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError, unknown
from biped_adapt.robot.spec import compiled, load_spec

Sole = list[tuple[float, float, float]]
_CLEARANCE_M = 0.01  # that every other link must have above a foot's lowest point
_FLAT_M = 0.004
_DIAGONALS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])


def _outline(model: mujoco.MjModel, geom: int, down: Array) -> Array:
    """Points of a shape in its body's frame, among them its lowest along `down`."""
    kind = model.geom_type[geom]
    size = model.geom_size[geom]
    kinds = mujoco.mjtGeom
    turn = np.zeros(9)
    radius = 0.0
    mujoco.mju_quat2Mat(turn, model.geom_quat[geom])
    if kind == kinds.mjGEOM_MESH:
        start = model.mesh_vertadr[mesh := model.geom_dataid[geom]]
        points = model.mesh_vert[start : start + model.mesh_vertnum[mesh]]
    elif kind == kinds.mjGEOM_BOX:
        points = np.array(list(product((-1, 1), repeat=3))) * size
    elif kind == kinds.mjGEOM_CYLINDER:
        rim = np.exp(2j * np.pi * np.arange(32) / 32) * size[0]
        points = np.array([[point.real, point.imag, end] for point in rim for end in (-size[1], size[1])])
    elif kind == kinds.mjGEOM_ELLIPSOID:
        points = np.vstack([np.diag(size), -np.diag(size)])
    else:
        points = np.outer([-1, 1], [0, 0, size[1] * (kind == kinds.mjGEOM_CAPSULE)])
        radius = size[0]
    return model.geom_pos[geom] + points @ turn.reshape(3, 3).T + radius * down


def find_feet(
    description: Path, pose: Mapping[str, float], fixed_joints: Collection[str] = (), links: Collection[str] = ()
) -> list[tuple[str, Sole]]:
    """The left and the right foot's link and sole, when the robot stands upright in `pose`, by joint name.

    Without `links`, they are the links that reach lowest on each side.
    """
    model = compiled(load_spec(description, fixed_joints, links or None), description)
    data = mujoco.MjData(model)
    names = [model.body(body).name for body in range(model.nbody)]
    if model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE:
        data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
    for joint in map(model.joint, range(model.njnt)):
        data.qpos[joint.qposadr[0]] = pose.get(joint.name, data.qpos[joint.qposadr[0]])
    mujoco.mj_kinematics(model, data)
    turns = data.xmat.reshape(-1, 3, 3)
    outlines = {}
    solid = (model.geom_contype | model.geom_conaffinity).astype(bool)
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    for body in set(model.geom_bodyid[solid].tolist()) - {0}:
        down = -turns[body][2]
        level = np.sign(down) * (np.abs(down) == np.abs(down).max())  # the link's own axis, if the sole is along one
        down = level if level @ down > np.cos(0.3) else down
        geoms = np.flatnonzero(solid & (model.geom_bodyid == body)).tolist()
        outlines[body] = down, np.vstack([_outline(model, geom, down) for geom in geoms])
    lowest = {body: data.xpos[body, 2] + (points @ turns[body][2]).min() for body, (_, points) in outlines.items()}

    def lowest_on(side: int) -> int:
        ranked = sorted((body for body in lowest if side * data.xpos[body, 1] > 0.005), key=lowest.__getitem__)
        rivals = [body for body in ranked[1:] if lowest[body] < lowest[ranked[0]] + _CLEARANCE_M]
        if not ranked or rivals or lowest[ranked[0]] > min(lowest.values()) + 5 * _CLEARANCE_M:
            found = " and ".join(names[body] for body in ranked[:1] + rivals) if rivals else "no collision shape"
            raise FileError(description, f"the feet are not clear: {found} could be one; name their links under feet")
        return ranked[0]

    for link in links:
        if link not in names:
            raise FileError(description, unknown("link", link, names))
        if names.index(link) not in outlines:
            raise FileError(description, f"'{link}' has no collision shape that MuJoCo can read")
    feet = []
    for body in [names.index(link) for link in links] or [lowest_on(1), lowest_on(-1)]:
        down, points = outlines[body]
        flat = points[points @ down > (points @ down).max() - _FLAT_M]
        spread = flat @ turns[body][:2].T
        corners = flat[(spread / (np.ptp(spread, axis=0) + 1e-9) @ _DIAGONALS.T).argmax(axis=0)]
        corners += np.outer((points @ down).max() - corners @ down, down)
        feet.append((names[body], list(dict.fromkeys(map(tuple, (corners.round(4) + 0.0).tolist())))))
    return feet
