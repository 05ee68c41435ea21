"""Quaternion arithmetic for hot loops, where SciPy's per-call cost would dominate."""

import numpy as np

from biped_adapt.robot.signals import Array


def _product_table() -> Array:
    """The constant T for which `vec(R) = vec(q q^T) T`."""
    table = np.zeros((4, 4, 3, 3))
    table[0, 0] = np.eye(3)
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        table[i + 1, i + 1] = -np.eye(3)
        table[i + 1, i + 1, i, i] = 1
        table[i + 1, j + 1, i, j] = table[i + 1, j + 1, j, i] = 2
        table[0, i + 1, k, j], table[0, i + 1, j, k] = 2, -2
    return table.reshape(16, 9)


_TABLE = _product_table()


def matrix(quaternion: Array) -> Array:
    """Rotation matrices (..., 3, 3) of unit quaternions (..., 4)."""
    shape = quaternion.shape[:-1]
    outer = quaternion[..., :, None] * quaternion[..., None, :]
    return (outer.reshape(-1, 16) @ _TABLE).reshape(*shape, 3, 3)


def multiply(a: Array, b: Array) -> Array:
    """The rotation `b` followed by `a`."""
    w = a[..., :1] * b[..., :1] - (a[..., 1:] * b[..., 1:]).sum(-1, keepdims=True)
    xyz = a[..., :1] * b[..., 1:] + b[..., :1] * a[..., 1:] + cross(a[..., 1:], b[..., 1:])
    return np.concatenate([w, xyz], axis=-1)


_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def cross(a: Array, b: Array) -> Array:
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def rotate(rotation: Array, vector: Array) -> Array:
    """`R v`, for matrices (..., 3, 3)."""
    return np.einsum("...ij,...j->...i", rotation, vector)


def unrotate(rotation: Array, vector: Array) -> Array:
    """`R^T v`, for matrices (..., 3, 3)."""
    return np.einsum("...ji,...j->...i", rotation, vector)


def gravity_b(quaternion: Array) -> Array:
    """The unit vector that points down, in the body's frame."""
    return -matrix(quaternion)[..., 2, :]


def heading(rotation: Array) -> Array:
    """The yaw of the body's x axis."""
    return np.arctan2(rotation[..., 1, 0], rotation[..., 0, 0])


def planar_velocity(quaternion: Array, linear_b: Array, angular_b: Array) -> Array:
    """(vx, vy, yaw rate) in the heading frame: what a command asks for."""
    rotation = matrix(quaternion)
    linear_w, yaw = rotate(rotation, linear_b), heading(rotation)
    cos, sin = np.cos(yaw), np.sin(yaw)
    planar = np.empty_like(linear_w)
    planar[..., 0] = cos * linear_w[..., 0] + sin * linear_w[..., 1]
    planar[..., 1] = cos * linear_w[..., 1] - sin * linear_w[..., 0]
    planar[..., 2] = (rotation[..., 2, :] * angular_b).sum(-1)
    return planar
