"""Poses on the ground, as (..., 3) arrays of x, y and heading."""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array


def planar_pose(position_w: Array, orientation: Array) -> Array:
    """Of a body at a (..., 3) position, with a (..., 4) orientation."""
    heading = rotations.heading(rotations.matrix(orientation))
    return np.concatenate([position_w[..., :2], heading[..., None]], axis=-1)


def composed(pose: Array, relative: Array) -> Array:
    """The world's pose of what lies at `relative` in the frame of `pose`."""
    return pose + rotations.turned(relative, pose[..., 2])


def wrapped(angle: Array) -> Array:
    """The same direction, between -pi and pi."""
    return (angle + np.pi) % (2 * np.pi) - np.pi
