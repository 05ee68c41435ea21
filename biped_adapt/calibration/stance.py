"""How each foot meets the ground at a moment."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.dynamics import Rigid
from biped_adapt.calibration.moments import Moments
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross, rotate, unrotate
from biped_adapt.estimation.contact import ground_wrench

_HALF_WINDOW_S = 0.03
_CLEAR_M = 0.008  # above the other foot throughout the window, for a foot that feels no load
_SURELY_CLEAR_M = 0.03  # a swinging leg's inertia can pass for a small load, which this height cannot
_UNLOADED, _BARELY_LOADED = 0.12, 0.25  # body weights


@dataclass(frozen=True)
class Stance:
    """(B, N, 2, ...) for the left and the right foot, in the base's frame."""

    load: Array  # the vertical force, in body weights
    swinging: Array  # whether it is surely off the ground
    spin: Array  # its angular velocity
    lowest: Array  # its lowest sole point
    lowest_jacobian: Array  # (B, N, 2, 3, J) of that point
    pressure: Array  # (B, N, 2, 2) the center of pressure along and across the sole, as a share of the way to the edge


def find_stance(body: Body, moments: Moments, rigid: Rigid, from_ground: Array) -> Stance:
    """`from_ground` (B, N, J) is the part of the joints' torque that only the ground can explain."""
    up = moments.world[:, :, None, 2]
    jacobian = rigid.foot_jacobian[..., 6:]
    wrench = ground_wrench(jacobian, from_ground / body.weight)
    load = (wrench[..., :3] * up).sum(axis=-1)

    soles = body.soles @ rigid.foot_rotation.swapaxes(-1, -2)
    corner = rotate(soles, up).argmin(axis=-1)
    offset = np.take_along_axis(soles, corner[..., None, None], axis=-2)[..., 0, :]
    swept = cross(jacobian[..., 3:, :].swapaxes(-1, -2), offset[..., None, :]).swapaxes(-1, -2)
    lowest = rigid.foot_position + offset
    lowest_jacobian = jacobian[..., :3, :] + swept

    speed = moments.velocity[:, :, None]
    height = (lowest * up).sum(axis=-1)
    climb = ((rotate(lowest_jacobian, speed) + cross(moments.spin[:, :, None], lowest)) * up).sum(axis=-1)
    clearance = height - height[..., ::-1] - np.abs(climb - climb[..., ::-1]) * _HALF_WINDOW_S
    swinging = (clearance > _CLEAR_M) & (load < _UNLOADED) | (clearance > _SURELY_CLEAR_M) & (load < _BARELY_LOADED)

    moment = wrench[..., 3:] - cross(rotate(rigid.foot_rotation, body.sole_center), wrench[..., :3])
    center = unrotate(rigid.foot_rotation, cross(up, moment)) / np.maximum(load, _UNLOADED)[..., None]
    pressure = rotate(body.sole_axes, center) / np.maximum(body.sole_size / 2, 1e-3)
    spin = moments.spin[:, :, None] + rotate(jacobian[..., 3:, :], speed)
    return Stance(load, swinging, spin, lowest, lowest_jacobian, pressure)
