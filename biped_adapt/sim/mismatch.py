"""Applies a scenario to a compiled model."""

from collections.abc import Iterable

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError, unknown
from biped_adapt.core.rotations import matrix
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.scenario import Landscape, Scenario
from biped_adapt.sim.world import chain_joints

# The arrays of a model that a scenario may change.
_RESTORED = (
    "body_mass", "body_inertia", "body_ipos", "body_iquat", "dof_armature",
    "dof_frictionloss", "dof_damping", "geom_friction", "pair_friction", "geom_solref", "pair_solref",
)  # fmt: skip
_LIMP_STRENGTH = 1e-6  # next to none, and it has a logarithm
# These lock a joint. MuJoCo's dry friction is soft, so a joint would creep under any amount of it.
_LOCK_ARMATURE_KG_M2 = 1e3
_LOCK_DAMPING_NM_S = 1e5


def per_joint(profile: Profile, values: dict[str, float], default: float) -> Array:
    """A (J,) array from values given by joint name."""
    for name in values:
        if name not in profile.joint_names:
            raise BipedAdaptError(unknown("joint", name, profile.joint_names))
    return np.array([values.get(name, default) for name in profile.joint_names])


def listed(profile: Profile, names: Iterable[str]) -> Array:
    """(J,) whether each joint is among those names."""
    return per_joint(profile, dict.fromkeys(names, 1.0), 0.0) > 0


def hand_loads(profile: Profile, scenario: Scenario) -> dict[str, float]:
    """Kilograms by side. One number is shared equally by the free arms, or by all hands if none is free.

    A robot's only hand serves as its left and as its right.
    """
    loads = scenario.hand_payload_kg
    if not loads:
        return {}
    sides = [hand.side for hand in profile.hands]
    if not sides:
        raise BipedAdaptError(f"hand_payload_kg needs a hand, and {profile.name} has none")
    if not isinstance(loads, dict):
        sharing = list(profile.arms) or sides
        return dict.fromkeys(sharing, loads / len(sharing))
    if len(sides) == 1 and loads.keys() <= {"left", "right", *sides}:
        return {sides[0]: sum(loads.values())}
    for side in loads:
        if side not in sides:
            raise BipedAdaptError(f"hand_payload_kg: {unknown('hand', side, sides)}")
    return loads


def arm_joints(profile: Profile) -> Array:
    """(J,) those of the free arms, or of all arms if none is free."""
    if not profile.hands:
        raise BipedAdaptError(f"arm_strength needs an arm, and {profile.name} has none")
    if profile.arms:
        return profile.in_arm
    return listed(profile, (name for hand in profile.hands for name in hand.arm.joints))


OUTSIDE_AXES = 9
"""How many of the last values of `summarize` call for another gait: the pull, the IMU's tilt, and the ground."""


def summarize(scenario: Scenario, slope: complex = 0j) -> list[float]:
    """A scenario as a target for training, but for strength and encoder error. Each factor makes a value of order one.

    `slope` is the ground's rise ahead of the robot, plus i times that to its left.
    """
    landscape = scenario.landscape or Landscape()
    pull = 25 * scenario.pull_fraction * np.exp(1j * np.radians(scenario.pull_direction_deg))
    return [
        5 * scenario.payload_fraction,
        *25 * np.array(scenario.com_shift_m),
        *70 * scenario.payload_fraction * np.array(scenario.payload_offset_m),
        50 * scenario.delay_s,
        60 * scenario.joint_friction_fraction,
        80 * scenario.joint_damping_s,
        0.0 if scenario.ground_friction is None else 1.0,
        0.0 if scenario.ground_friction is None else 0.5 / scenario.ground_friction - 0.7,
        pull.real,
        pull.imag,
        *np.array(scenario.imu_tilt_deg) / 3,
        12 * (scenario.ground_softness_s or 0.0),
        25 * landscape.roughness_m,
        35 * landscape.step_m,
        8 * slope.real,
        8 * slope.imag,
    ]


class Mismatch:
    """Rewrites copies of one nominal model in place."""

    def __init__(self, profile: Profile, nominal: mujoco.MjModel) -> None:
        self._profile = profile
        self._nominal = nominal
        self._scratch = mujoco.MjData(nominal)
        self._base = nominal.body(profile.file.base_link).id
        self._dofs = [nominal.joint(name).dofadr[0] for name in profile.joint_names]
        chains = chain_joints(nominal, profile)
        self.legs = chains & ~chains.all(axis=0)
        """(2, J) masks of the left and the right leg. A waist belongs to neither."""
        self.mass = float(nominal.body_subtreemass[self._base])

    def strength(self, scenario: Scenario) -> Array:
        """The factor from the torque that each motor reports to the one that it applies, (J,)."""
        sides = np.array([[scenario.left_leg_strength], [scenario.right_leg_strength]])
        by_limb = np.where(self.legs, sides, 1.0).prod(axis=0)
        if scenario.arm_strength != 1:
            by_limb = by_limb * np.where(arm_joints(self._profile), scenario.arm_strength, 1.0)

        strength = scenario.motor_strength * by_limb * per_joint(self._profile, scenario.joint_strength, 1.0)
        return np.where(listed(self._profile, scenario.limp_joints), _LIMP_STRENGTH, strength)

    def apply(self, model: mujoco.MjModel, scenario: Scenario) -> None:
        """Give `model` the scenario's masses, joints, ground and gravity."""
        for field in _RESTORED:
            getattr(model, field)[:] = getattr(self._nominal, field)
        self._change_masses(model, scenario)
        self._change_joints(model, scenario)
        _change_contacts(model, scenario)
        model.opt.gravity[:] = [0, 0, -scenario.gravity_m_s2] if scenario.gravity_m_s2 else self._nominal.opt.gravity
        mujoco.mj_setConst(model, self._scratch)

    def _change_masses(self, model: mujoco.MjModel, scenario: Scenario) -> None:
        model.body_mass[:] *= scenario.link_mass_scale
        model.body_inertia[:] *= scenario.link_mass_scale * scenario.link_inertia_scale

        model.body_ipos[self._base] += scenario.com_shift_m
        model.body_sameframe[self._base] = 0  # or MuJoCo would ignore a moved center of mass
        payload_share = scenario.payload_share(self.mass)
        if payload_share:
            _add_mass(model, self._base, payload_share * self.mass, np.array(scenario.payload_offset_m))

        for side, load_kg in hand_loads(self._profile, scenario).items():
            arm = next(hand.arm for hand in self._profile.hands if hand.side == side)
            link = model.body(arm.hand_link)
            _add_mass(model, link.id, load_kg, arm.hand_position_m - link.ipos)
            model.body_sameframe[link.id] = 0

    def _change_joints(self, model: mujoco.MjModel, scenario: Scenario) -> None:
        profile = self._profile
        model.dof_armature[self._dofs] *= scenario.armature_scale
        model.dof_damping[self._dofs] += scenario.joint_damping_s * profile.kp
        model.dof_frictionloss[self._dofs] += scenario.joint_friction_fraction * profile.torque_limit
        model.dof_frictionloss[self._dofs] += per_joint(profile, scenario.joint_friction_nm, 0.0)

        locked = np.array(self._dofs)[listed(profile, scenario.locked_joints)]
        model.dof_armature[locked] = _LOCK_ARMATURE_KG_M2
        model.dof_damping[locked] = _LOCK_DAMPING_NM_S


def _change_contacts(model: mujoco.MjModel, scenario: Scenario) -> None:
    """Of every shape and every explicit pair, so that it does not matter whose settings MuJoCo takes for a contact."""
    if scenario.ground_friction is not None:
        model.geom_friction[:, 0] = scenario.ground_friction
        model.pair_friction[:, :2] = scenario.ground_friction
    if scenario.ground_softness_s is not None:
        time_constant_and_damping_ratio = scenario.ground_softness_s, 1.0
        model.geom_solref[:] = time_constant_and_damping_ratio
        model.pair_solref[:] = time_constant_and_damping_ratio


def _add_mass(model: mujoco.MjModel, body: int, mass: float, offset: Array) -> None:
    """Adds a point mass m at an offset r from the center of mass of a body of mass M.

    By the parallel axis theorem, the inertia about the new center grows by M m / (M + m) (r.r I - r r^T).
    """
    total = model.body_mass[body] + mass
    if total <= 0:
        raise BipedAdaptError("the payload takes away more than the base weighs")

    axes = matrix(model.body_iquat[body])
    reduced_mass = model.body_mass[body] * mass / total
    inertia = axes @ np.diag(model.body_inertia[body]) @ axes.T
    inertia += reduced_mass * (offset @ offset * np.eye(3) - np.outer(offset, offset))

    # MuJoCo keeps an inertia as its principal moments, and the rotation to their axes.
    moments, axes = np.linalg.eigh(inertia)
    axes *= np.sign(np.linalg.det(axes))  # a reflection has no quaternion
    model.body_mass[body] = total
    model.body_inertia[body] = moments
    model.body_ipos[body] += offset * mass / total
    model.body_iquat[body] = np.roll(Rotation.from_matrix(axes).as_quat(), 1)
