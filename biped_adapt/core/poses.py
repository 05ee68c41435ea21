"""Poses as (..., 7) arrays: a position in m, and then a unit quaternion (w, x, y, z).

A small difference between two poses is (..., 6): a shift in m, and then a rotation vector in rad.
"""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array

POSE_AXES = ("x", "y", "z", "roll", "pitch", "yaw")
"""The six axes of a difference between poses."""


def pose(position: Array, orientation: Array) -> Array:
    return np.concatenate([position, orientation], axis=-1)


def compose(frame: Array, inside: Array) -> Array:
    """A pose that is given `inside` a frame, as seen from where that frame is given."""
    position = frame[..., :3] + rotations.rotate(rotations.matrix(frame[..., 3:]), inside[..., :3])
    return pose(position, rotations.multiply(frame[..., 3:], inside[..., 3:]))


def relative(frame: Array, outside: Array) -> Array:
    """The reverse of `compose`: a pose as seen from the frame."""
    position = rotations.unrotate(rotations.matrix(frame[..., 3:]), outside[..., :3] - frame[..., :3])
    return pose(position, rotations.multiply(frame[..., 3:] * rotations.CONJUGATE, outside[..., 3:]))


def difference(end: Array, start: Array) -> Array:
    """What leads from one pose to another, along the axes of the frame that both are given in."""
    turn = rotations.logarithm(rotations.multiply(end[..., 3:], start[..., 3:] * rotations.CONJUGATE))
    return np.concatenate([end[..., :3] - start[..., :3], turn], axis=-1)


def shifted(start: Array, change: Array) -> Array:
    """The reverse of `difference`."""
    orientation = rotations.multiply(rotations.exponential(change[..., 3:]), start[..., 3:])
    return pose(start[..., :3] + change[..., :3], orientation)


def turned(change: Array, yaw: Array) -> Array:
    """(B, 6) differences, turned about the vertical by (B,) angles."""
    return rotations.turned(change.reshape(-1, 2, 3), yaw[:, None]).reshape(-1, 6)


def normalized(blend: Array) -> Array:
    """The pose nearest to a weighted mean of poses."""
    return pose(blend[..., :3], blend[..., 3:] / np.linalg.norm(blend[..., 3:], axis=-1, keepdims=True))
