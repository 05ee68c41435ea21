"""Builds a MuJoCo model of a robot on its ground, from its URDF or MJCF description."""

from itertools import pairwise
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError, unknown
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.spec import load_spec
from biped_adapt.robot.urdf import is_urdf
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.terrain import HALF_SIZE_M, ROUGH_HALF_SIZE_M, heights, stair_levels, unit_bumps

PLAY_SUFFIX = "/backlash"  # of the name of the extra hinge that gives a joint its backlash
GROUND = "biped_adapt/ground"
_FEWEST_SOLVER_ITERATIONS = 20
_LARGEST_DAMPING_STEP = 1.5  # kd timestep / inertia. Explicit damping is unstable from 2
_HIDDEN_GROUP = 3  # of shapes, which MuJoCo's viewer does not show

# The contact settings of a shape and of an explicit pair, which stairs copy from the floor.
_CONTACT_KEYS = ("contype", "conaffinity", "condim", "priority", "friction", "solref", "solimp", "margin", "gap")
_PAIR_KEYS = ("condim", "friction", "solref", "solimp", "margin", "gap")


class _Tread(NamedTuple):
    """One level of the stairs, from one x to another."""

    start_m: float
    end_m: float
    top_m: float


_BURIED = _Tread(0.0, 0.1, -1000.0)


def build_model(
    profile: Profile, scenario: Scenario, timestep: float, painted: bool = False, boxes: int = 0
) -> mujoco.MjModel:
    """Compile the robot with one PD actuator per joint, in the profile's order.

    Only the scenario's `structure` and `ground_shape` are built in; `sim.mismatch` applies the rest.
    `painted` adds what only a viewer needs. `boxes` is the least number of boxes for stairs.
    """
    path = profile.description_path
    try:
        spec = load_spec(path, profile.file.fixed_joints, [foot.link for foot in profile.feet], painted)
        _check_names(spec, profile)
        if is_urdf(path):
            _complete_urdf(spec, profile)
        for leftover in list(spec.actuators):
            spec.delete(leftover)

        spec.option.timestep = timestep
        # A batch step starts without a warm start, which a tight iteration limit relies on.
        spec.option.iterations = max(spec.option.iterations, _FEWEST_SOLVER_ITERATIONS)
        spec.option.ls_iterations = max(spec.option.ls_iterations, _FEWEST_SOLVER_ITERATIONS)

        _add_motors(spec, profile, scenario.backlash_rad)
        _shape_ground(spec, scenario)
        _build_stairs(spec, scenario, max(boxes, stair_boxes(scenario)))
        if painted:
            _paint(spec)
        model = spec.compile()
    except ValueError as error:
        raise FileError(path, error) from None

    base = model.body(profile.file.base_link)
    if model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE or model.jnt_bodyid[0] != base.id:
        raise FileError(path, f"the first joint must be a free joint of the base link '{base.name}'")
    if model.opt.integrator == mujoco.mjtIntegrator.mjINT_EULER and needs_motor_side_pd(model, profile):
        model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    return model


def needs_motor_side_pd(model: mujoco.MjModel, profile: Profile) -> bool:
    """Whether damping that is computed once per physics step would make a joint oscillate."""
    dofs = [model.joint(name).dofadr[0] for name in profile.joint_names]
    damping_steps = profile.kd * model.opt.timestep * model.dof_invweight0[dofs]
    return bool((damping_steps > _LARGEST_DAMPING_STEP).any())


def _check_names(spec: mujoco.MjSpec, profile: Profile) -> None:
    links = [profile.file.base_link, profile.file.imu_link, *(foot.link for foot in profile.feet)]
    links += [arm.hand_link for arm in profile.file.listed_arms.values()]
    for kind, names, elements in (("link", links, spec.bodies), ("joint", profile.joint_names, spec.joints)):
        present = [element.name for element in elements if element.name]
        for name in names:
            if name not in present:
                raise FileError(profile.path, unknown(kind, name, present))


def _complete_urdf(spec: mujoco.MjSpec, profile: Profile) -> None:
    """URDF has no floating base and no collision filter: links touch the ground, not each other."""
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    base = spec.body(profile.file.base_link)
    if not base.joints:
        base.add_freejoint()
    has_visuals = any(not geom.contype for geom in spec.geoms)
    for geom in spec.geoms:
        geom.conaffinity = 0
        if geom.contype and has_visuals:
            geom.group = _HIDDEN_GROUP


def _add_motors(spec: mujoco.MjSpec, profile: Profile, backlash: float) -> None:
    """Each actuator's force is its input plus a factor on the angle and one on the speed, which `Plant` sets."""
    for entry in profile.file.joints:
        joint = spec.joint(entry.name)
        joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE  # the actuator has the profile's limit
        if profile.file.damping_is_kd:
            joint.damping = 0 * joint.damping
        if entry.armature_kg_m2 is not None:
            joint.armature = entry.armature_kg_m2
        spec.add_actuator(
            name=entry.name,
            target=entry.name,
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            biastype=mujoco.mjtBias.mjBIAS_AFFINE,
            ctrllimited=mujoco.mjtLimited.mjLIMITED_FALSE,
            forcelimited=mujoco.mjtLimited.mjLIMITED_TRUE,
            forcerange=[-entry.torque_limit_nm, entry.torque_limit_nm],
        )
        if backlash:
            _add_backlash(spec, joint, backlash)


def _add_backlash(spec: mujoco.MjSpec, joint: mujoco.MjsJoint, backlash_rad: float) -> None:
    """A second hinge on the same axis, with no motor, that moves freely between two stiff stops."""
    width = np.degrees(backlash_rad) if spec.compiler.degree else backlash_rad
    joint.parent.add_joint(
        name=joint.name + PLAY_SUFFIX,
        pos=joint.pos,
        axis=joint.axis,
        limited=mujoco.mjtLimited.mjLIMITED_TRUE,
        range=np.array([-0.5, 0.5]) * width,
        armature=0.002,
        frictionloss=0.0,
        solref_limit=[2.5 * spec.option.timestep, 1.0],
        solimp_limit=[0.99, 0.999, 0.001, 0.5, 2.0],
    )


def _shape_ground(spec: mujoco.MjSpec, scenario: Scenario) -> None:
    ground = _floor(spec)
    ground.quat = np.roll(Rotation.from_euler("y", -scenario.slope_deg, degrees=True).as_quat(), 1)

    field = heights(scenario)
    if scenario.ground_roughness_m:
        _make_height_field(spec, ground, scenario.ground_roughness_m * unit_bumps(), ROUGH_HALF_SIZE_M)
    elif field is not None and np.ptp(field) > 0:
        _make_height_field(spec, ground, field, HALF_SIZE_M)


def _floor(spec: mujoco.MjSpec) -> mujoco.MjsGeom:
    """Named `GROUND`. The description's own is kept, since the policy was trained with its contact settings."""
    planes = [geom for geom in spec.worldbody.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
    floor = planes[0] if planes else spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 0.5])
    if floor.name:
        for pair in spec.pairs:
            if pair.geomname1 == floor.name:
                pair.geomname1 = GROUND
            if pair.geomname2 == floor.name:
                pair.geomname2 = GROUND
    floor.name = GROUND
    return floor


def stair_boxes(scenario: Scenario) -> int:
    """How many boxes its stairs may need: one for each level."""
    return len(stair_levels(scenario)[1]) if scenario.stairs else 0


def _build_stairs(spec: mujoco.MjSpec, scenario: Scenario, boxes: int) -> None:
    """Of boxes, since a height field has no upright risers. They touch the feet as the floor does.

    The models of one batch must have the same number of shapes, so the boxes that are not needed are buried.
    """
    ground = spec.geom(GROUND)
    pairs = [pair for pair in spec.pairs if GROUND in (pair.geomname1, pair.geomname2)]
    edges_m, levels_m = stair_levels(scenario)
    floor_m = levels_m.min()
    if scenario.stairs:
        ground.pos = [0, 0, floor_m]

    ends_m = [-HALF_SIZE_M, *edges_m, edges_m.max(initial=0) + HALF_SIZE_M]
    treads = [_Tread(start, end, top) for (start, end), top in zip(pairwise(ends_m), levels_m, strict=True)]
    treads = [tread for tread in treads if tread.top_m > floor_m]  # the floor is the lowest level
    treads += [_BURIED] * (boxes - len(treads))

    for index, (start_m, end_m, top_m) in enumerate(treads):
        half_height_m = max(top_m - floor_m, 0) / 2 + 0.1  # it reaches into the floor, so that it is never thin
        step = spec.worldbody.add_geom(
            name=f"{GROUND}/{index}",
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=[(end_m - start_m) / 2, HALF_SIZE_M, half_height_m],
            pos=[(start_m + end_m) / 2, 0, top_m - half_height_m],
            **{key: getattr(ground, key) for key in _CONTACT_KEYS},
        )
        for pair in pairs:
            other = pair.geomname2 if pair.geomname1 == GROUND else pair.geomname1
            spec.add_pair(geomname1=step.name, geomname2=other, **{key: getattr(pair, key) for key in _PAIR_KEYS})


def _make_height_field(spec: mujoco.MjSpec, ground: mujoco.MjsGeom, field: Array, half_size: float) -> None:
    size = [half_size, half_size, np.ptp(field), 0.5]  # the last is the thickness under the lowest point
    spec.add_hfield(name=GROUND, nrow=len(field), ncol=field.shape[1], size=size, userdata=field.ravel())
    ground.type = mujoco.mjtGeom.mjGEOM_HFIELD
    ground.hfieldname = GROUND
    ground.pos = [0, 0, field.min()]


def _paint(spec: mujoco.MjSpec) -> None:
    """A light, and a checkered ground that shows the robot's progress."""
    spec.worldbody.add_light(dir=[0.3, 0.3, -1], type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, castshadow=False)
    spec.add_texture(
        name=GROUND,
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        width=128,
        height=128,
        rgb1=[0.75, 0.75, 0.75],
        rgb2=[0.6, 0.6, 0.62],
    )
    material = spec.add_material(name=GROUND, texrepeat=[2, 2], texuniform=True)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = GROUND
    spec.geom(GROUND).material = GROUND


def chain_joints(model: mujoco.MjModel, profile: Profile) -> np.ndarray:
    """(2, J) masks of the joints between the base and the left foot, and the right."""
    joint_bodies = [model.joint(name).bodyid[0] for name in profile.joint_names]
    masks = []
    for foot in profile.feet:
        chain = [model.body(foot.link).id]
        while chain[-1] != 0:  # the world
            chain.append(model.body_parentid[chain[-1]])
        masks.append(np.isin(joint_bodies, chain))
    return np.array(masks)
