"""How each foot meets the ground at a moment."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.dynamics import RigidBodyTerms
from biped_adapt.calibration.moments import Moments
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross, rotate, unrotate
from biped_adapt.estimation.contact import ground_wrench

_HALF_WINDOW_S = 0.03  # a moment is a mean over about this long to either side

# A foot swings if it is this far above the other throughout the window, and has less than this load in body weights.
_CLEAR_M = 0.008
_UNLOADED = 0.12
# A swinging leg's inertia can pass for a small load. So a foot that is much higher may show more.
_SURELY_CLEAR_M = 0.03
_BARELY_LOADED = 0.25

_LEAST_HALF_SOLE_M = 1e-3  # keeps the center of pressure finite on a sole that is a line


@dataclass(frozen=True)
class Stance:
    """For the left and the right foot, in the base's frame."""

    load: Array  # (B, N, 2) the vertical force, in body weights
    swinging: Array  # (B, N, 2) whether it is surely off the ground
    angular_velocity: Array  # (B, N, 2, 3)
    lowest_point: Array  # (B, N, 2, 3) of its sole
    lowest_jacobian: Array  # (B, N, 2, 3, J) of that point
    center_of_pressure: Array  # (B, N, 2, 2) along and across the sole, as a share of the way to the edge


def find_stance(body: Body, moments: Moments, rigid: RigidBodyTerms, torque_from_ground: Array) -> Stance:
    """`torque_from_ground` (B, N, J) is the part of the joints' torque that only the ground can explain."""
    up = moments.up_b[:, :, None]
    base_angular_velocity = moments.angular_velocity[:, :, None]
    joint_speed = moments.velocity[:, :, None]
    jacobian = rigid.foot_jacobian[..., 6:]
    wrench = ground_wrench(jacobian, torque_from_ground / body.weight)
    load = (wrench[..., :3] * up).sum(axis=-1)

    lowest_point, lowest_jacobian = _lowest_point(body, rigid, up)
    lowest_velocity = rotate(lowest_jacobian, joint_speed) + cross(base_angular_velocity, lowest_point)
    height = (lowest_point * up).sum(axis=-1)
    climb_rate = (lowest_velocity * up).sum(axis=-1)
    return Stance(
        load=load,
        swinging=_is_swinging(height, climb_rate, load),
        angular_velocity=base_angular_velocity + rotate(jacobian[..., 3:, :], joint_speed),
        lowest_point=lowest_point,
        lowest_jacobian=lowest_jacobian,
        center_of_pressure=_center_of_pressure(body, rigid, wrench, load, up),
    )


def _lowest_point(body: Body, rigid: RigidBodyTerms, up: Array) -> tuple[Array, Array]:
    """Each sole's, and its Jacobian in the joints."""
    soles = body.soles @ rigid.foot_rotation.swapaxes(-1, -2)
    corner = rotate(soles, up).argmin(axis=-1)
    offset = np.take_along_axis(soles, corner[..., None, None], axis=-2)[..., 0, :]

    jacobian = rigid.foot_jacobian[..., 6:]
    joint_axes = jacobian[..., 3:, :].swapaxes(-1, -2)
    offset_jacobian = cross(joint_axes, offset[..., None, :]).swapaxes(-1, -2)
    return rigid.foot_position + offset, jacobian[..., :3, :] + offset_jacobian


def _is_swinging(height: Array, climb_rate: Array, load: Array) -> Array:
    """All are (B, N, 2). Each foot is judged against the other, since the ground's height is not known."""
    above_other = height - height[..., ::-1]
    change_within_window = np.abs(climb_rate - climb_rate[..., ::-1]) * _HALF_WINDOW_S
    clearance = above_other - change_within_window

    clear_and_unloaded = (clearance > _CLEAR_M) & (load < _UNLOADED)
    surely_clear = (clearance > _SURELY_CLEAR_M) & (load < _BARELY_LOADED)
    return clear_and_unloaded | surely_clear


def _center_of_pressure(body: Body, rigid: RigidBodyTerms, wrench: Array, load: Array, up: Array) -> Array:
    """It lies at `up x torque / load` from the sole's center, with the ground's torque taken about that center."""
    sole_center = rotate(rigid.foot_rotation, body.sole_center)
    torque = wrench[..., 3:] - cross(sole_center, wrench[..., :3])
    offset = unrotate(rigid.foot_rotation, cross(up, torque)) / np.maximum(load, _UNLOADED)[..., None]
    return rotate(body.sole_axes, offset) / np.maximum(body.sole_size / 2, _LEAST_HALF_SOLE_M)
