"""Finds a robot's feet and their soles from its collision shapes."""

from collections.abc import Collection, Mapping
from itertools import product
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError, unknown
from biped_adapt.robot.spec import compiled, load_spec

Sole = list[tuple[float, float, float]]
"""Up to four corners in the foot's frame, in m."""

_CLEARANCE_M = 0.01  # that every other link on its side must have above a foot's lowest point
_HIGHEST_FOOT_M = 5 * _CLEARANCE_M  # above the robot's lowest point
_OFF_CENTER_M = 0.005  # a link nearer than this to the middle is on neither side
_FLAT_M = 0.004  # points this close to the lowest belong to the sole
_ALIGNED_RAD = 0.3  # a link's axis this close to the vertical is taken for the sole's normal
_RIM_POINTS = 32  # on each end of a cylinder
_DIAGONALS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])  # a sole's corners are its furthest points along these
_LEFT = 1  # the sign of y
_RIGHT = -1


class _Outline(NamedTuple):
    """Of a link's collision shapes, in its own frame."""

    down: Array  # (3,) the normal that its sole would have
    points: Array  # (N, 3), among them the lowest along `down`


def find_feet(
    description: Path, pose: Mapping[str, float], fixed_joints: Collection[str] = (), links: Collection[str] = ()
) -> list[tuple[str, Sole]]:
    """The left and the right foot's link and sole, when the robot stands upright in `pose`, by joint name.

    Without `links`, they are the links that reach lowest on each side.
    """
    model = compiled(load_spec(description, fixed_joints, links or None), description)
    data = _upright(model, pose)
    outlines = _outlines(model, data)
    names = [model.body(body).name for body in range(model.nbody)]

    for link in links:
        if link not in names:
            raise FileError(description, unknown("link", link, names))
        if names.index(link) not in outlines:
            raise FileError(description, f"'{link}' has no collision shape that MuJoCo can read")

    if links:
        feet = [names.index(link) for link in links]
    else:
        feet = [_lowest_link(side, data, outlines, names, description) for side in (_LEFT, _RIGHT)]
        for foot in feet:
            _require_end_of_leg(foot, model, outlines, description)
    return [(names[body], _sole(outlines[body], _rotation(data, body))) for body in feet]


def _upright(model: mujoco.MjModel, pose: Mapping[str, float]) -> mujoco.MjData:
    data = mujoco.MjData(model)
    if model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE:
        data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
    for joint in map(model.joint, range(model.njnt)):
        if joint.name in pose:
            data.qpos[joint.qposadr[0]] = pose[joint.name]
    mujoco.mj_kinematics(model, data)
    return data


def _rotation(data: mujoco.MjData, body: int) -> Array:
    """(3, 3). Its rows are the world's axes in the body's frame."""
    return data.xmat[body].reshape(3, 3)


def _outlines(model: mujoco.MjModel, data: mujoco.MjData) -> dict[int, _Outline]:
    """By body, for those that can collide."""
    collides = (model.geom_contype | model.geom_conaffinity).astype(bool)
    collides[model.pair_geom1] = True
    collides[model.pair_geom2] = True

    outlines = {}
    for body in set(model.geom_bodyid[collides].tolist()) - {0}:  # without the world
        down = _sole_normal(-_rotation(data, body)[2])
        geoms = np.flatnonzero(collides & (model.geom_bodyid == body)).tolist()
        outlines[body] = _Outline(down, np.vstack([_shape_points(model, geom, down) for geom in geoms]))
    return outlines


def _sole_normal(down: Array) -> Array:
    """The link's own axis if one points nearly down, since the pose need not put the sole quite flat."""
    nearest_axis = np.where(np.abs(down) == np.abs(down).max(), np.sign(down), 0.0)
    return nearest_axis if nearest_axis @ down > np.cos(_ALIGNED_RAD) else down


def _shape_points(model: mujoco.MjModel, geom: int, down: Array) -> Array:
    """(N, 3) points of a shape in its body's frame, among them its lowest along `down`."""
    kind = model.geom_type[geom]
    size = model.geom_size[geom]
    radius = 0.0
    if kind == mujoco.mjtGeom.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        start = model.mesh_vertadr[mesh]
        points = model.mesh_vert[start : start + model.mesh_vertnum[mesh]]
    elif kind == mujoco.mjtGeom.mjGEOM_BOX:
        points = np.array(list(product((-1, 1), repeat=3))) * size
    elif kind == mujoco.mjtGeom.mjGEOM_CYLINDER:
        rim = np.exp(2j * np.pi * np.arange(_RIM_POINTS) / _RIM_POINTS) * size[0]
        points = np.array([[point.real, point.imag, end] for point, end in product(rim, (-size[1], size[1]))])
    elif kind == mujoco.mjtGeom.mjGEOM_ELLIPSOID:
        points = np.vstack([np.diag(size), -np.diag(size)])
    else:  # a capsule, or a sphere as one of no length
        half_length = size[1] if kind == mujoco.mjtGeom.mjGEOM_CAPSULE else 0.0
        points = np.outer([-1, 1], [0, 0, half_length])
        radius = size[0]

    rotation = np.zeros(9)
    mujoco.mju_quat2Mat(rotation, model.geom_quat[geom])
    return model.geom_pos[geom] + points @ rotation.reshape(3, 3).T + radius * down


def _lowest_link(
    side: int, data: mujoco.MjData, outlines: dict[int, _Outline], names: list[str], description: Path
) -> int:
    """The body that reaches lowest on one side. Raises unless that is clearly a foot."""
    heights = {
        body: data.xpos[body, 2] + (outline.points @ _rotation(data, body)[2]).min()
        for body, outline in outlines.items()
    }
    on_this_side = [body for body in heights if side * data.xpos[body, 1] > _OFF_CENTER_M]
    ranked = sorted(on_this_side, key=lambda body: heights[body])
    candidates = [body for body in ranked if heights[body] < heights[ranked[0]] + _CLEARANCE_M]
    if len(candidates) == 1 and heights[candidates[0]] <= min(heights.values()) + _HIGHEST_FOOT_M:
        return candidates[0]

    found = " and ".join(names[body] for body in candidates) if len(candidates) > 1 else "no collision shape"
    raise FileError(description, f"the feet are not clear: {found} could be one; name their links under feet")


def _require_end_of_leg(foot: int, model: mujoco.MjModel, outlines: dict[int, _Outline], description: Path) -> None:
    """A shin reaches lowest if the foot beyond it has no shape, as when the foot's mesh is missing."""
    beyond: list[int] = []
    for body in range(foot + 1, model.nbody):  # a parent always comes before its children
        if model.body_parentid[body] in (foot, *beyond):
            beyond.append(body)

    moving = [body for body in beyond if model.body_jntnum[body]]
    if moving and not any(body in outlines for body in beyond):
        lowest = model.body(foot).name
        last = model.body(moving[-1]).name
        raise FileError(
            description,
            f"'{last}' ends the leg, but has no collision shape that MuJoCo can read. If that is a mesh, it must be "
            f"there as STL or OBJ. If '{lowest}' is the foot, name it under feet",
        )


def _sole(outline: _Outline, rotation: Array) -> Sole:
    """The corners of a link's lowest face, each put into the plane of its lowest point."""
    down, points = outline
    depths = points @ down
    on_sole = points[depths > depths.max() - _FLAT_M]

    horizontal = on_sole @ rotation[:2].T
    in_unit_square = horizontal / (np.ptp(horizontal, axis=0) + 1e-9)
    corners = on_sole[(in_unit_square @ _DIAGONALS.T).argmax(axis=0)]
    corners += np.outer(depths.max() - corners @ down, down)

    rounded = corners.round(4) + 0.0  # adding zero turns -0.0 into 0.0
    return list(dict.fromkeys(map(tuple, rounded.tolist())))  # a narrow foot has fewer than four
