"""Quaternion arithmetic for hot loops, where SciPy's per-call cost would dominate.

Quaternions are (..., 4) arrays of (w, x, y, z), in Hamilton's convention. A rotation vector is the axis times the
angle in rad. Leading axes broadcast.

The cross product, the quaternion product and the rotation matrix are all bilinear in their arguments. So each is one
outer product times a constant table, which takes NumPy far fewer calls than the formula written out.
"""

import numpy as np

from biped_adapt.core.arrays import Array, norm


def _matrix_table() -> Array:
    """The constant T for which `vec(R) = vec(q q^T) T`. With q = (w, v), R = (w^2 - v.v) I + 2 v v^T + 2 w skew(v)."""
    table = np.zeros((4, 4, 3, 3))
    table[0, 0] = np.eye(3)
    for i in range(3):
        j = (i + 1) % 3
        k = (i + 2) % 3
        table[i + 1, i + 1] = -np.eye(3)
        table[i + 1, i + 1, i, i] = 1
        table[i + 1, j + 1, i, j] = 2
        table[i + 1, j + 1, j, i] = 2
        table[0, i + 1, k, j] = 2
        table[0, i + 1, j, k] = -2
    return table.reshape(16, 9)


def _hamilton_table() -> Array:
    """The constant T for which the product is `vec(a b^T) T`: (w, v) (s, u) = (w s - v.u, w u + s v + v x u)."""
    table = np.zeros((4, 4, 4))
    table[0] = np.eye(4)
    table[:, 0] = np.eye(4)
    table[1:, 1:, 0] = -np.eye(3)
    table[1:, 1:, 1:] = _CROSS.reshape(3, 3, 3)
    return table.reshape(16, 4)


IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])
CONJUGATE = np.array([1.0, -1.0, -1.0, -1.0])  # a unit quaternion times this is its inverse
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(9, 3)
_MATRIX = _matrix_table()
_HAMILTON = _hamilton_table()


def _bilinear(a: Array, b: Array, table: Array, *shape: int) -> Array:
    """`vec(a b^T) table`, with each result reshaped to `shape`."""
    outer = a[..., :, None] * b[..., None, :]
    return outer.reshape(-1, len(table)).dot(table).reshape(outer.shape[:-2] + shape)


def matrix(quaternion: Array) -> Array:
    """Rotation matrices (..., 3, 3) of unit quaternions (..., 4)."""
    return _bilinear(quaternion, quaternion, _MATRIX, 3, 3)


def multiply(a: Array, b: Array) -> Array:
    """The rotation `b` followed by `a`."""
    return _bilinear(a, b, _HAMILTON, 4)


def cross(a: Array, b: Array) -> Array:
    return _bilinear(a, b, _CROSS, 3)


def skew(vector: Array) -> Array:
    """The matrices (..., 3, 3) that take the cross product with (..., 3) vectors."""
    return (vector @ -_CROSS.reshape(3, 9)).reshape(*vector.shape, 3)


def small_turn(angles: Array) -> Array:
    """The quaternions of small (..., 3) rotation vectors."""
    turn = np.concatenate([np.ones_like(angles[..., :1]), angles / 2], axis=-1)
    return turn / np.sqrt(np.square(turn).sum(axis=-1, keepdims=True))


def turn_between(before: Array, after: Array) -> Array:
    """The body-frame rotation vector (..., 3) that leads from one quaternion to a nearby other."""
    step = multiply(before * CONJUGATE, after)
    return np.copysign(2, step[..., :1]) * step[..., 1:]  # q and -q are the same rotation


def exponential(angles: Array) -> Array:
    """The quaternions of (..., 3) rotation vectors of any size."""
    angle = _length(angles)
    return np.concatenate([np.cos(angle / 2), np.sin(angle / 2) / angle * angles], axis=-1)


def logarithm(quaternion: Array) -> Array:
    """The shortest rotation vectors (..., 3) of unit quaternions."""
    real = quaternion[..., :1]
    imaginary = quaternion[..., 1:]
    half_sine = _length(imaginary)
    angle = 2 * np.arctan2(half_sine, np.abs(real))
    return np.copysign(angle / half_sine, real) * imaginary


def _length(vector: Array) -> Array:
    """(..., 1), and never quite zero, so that it can be divided by."""
    return np.maximum(norm(vector)[..., None], 1e-15)


def about_vertical(yaw: Array) -> Array:
    """The quaternions of (...) turns about z."""
    zeros = np.zeros_like(yaw)
    return np.stack([np.cos(yaw / 2), zeros, zeros, np.sin(yaw / 2)], axis=-1)


def rotate(rotation: Array, vector: Array) -> Array:
    """`R v`, for matrices (..., 3, 3)."""
    return (rotation @ vector[..., None])[..., 0]


def unrotate(rotation: Array, vector: Array) -> Array:
    """`R^T v`, for matrices (..., 3, 3)."""
    return (vector[..., None, :] @ rotation)[..., 0, :]


def gravity_b(quaternion: Array) -> Array:
    """The unit vector that points down, in the body's frame."""
    return -matrix(quaternion)[..., 2, :]


def heading(rotation: Array) -> Array:
    """The yaw of the body's x axis."""
    return np.arctan2(rotation[..., 1, 0], rotation[..., 0, 0])


def turned(vector: Array, yaw: Array) -> Array:
    """(..., 3) vectors, turned about the vertical by (...) angles. The plane is treated as the complex numbers."""
    planar = (vector[..., 0] + 1j * vector[..., 1]) * np.exp(1j * yaw)
    vertical = vector[..., 2] + 0 * yaw  # which broadcasts it as the planar part was
    return np.stack([planar.real, planar.imag, vertical], axis=-1)


def planar_velocity(quaternion: Array, linear_b: Array, angular_b: Array) -> Array:
    """(vx, vy, yaw rate) in the heading frame: what a command asks for."""
    rotation = matrix(quaternion)
    linear_w = rotate(rotation, linear_b)
    yaw = heading(rotation)
    cos = np.cos(yaw)
    sin = np.sin(yaw)
    planar = np.empty_like(linear_w)
    planar[..., 0] = cos * linear_w[..., 0] + sin * linear_w[..., 1]
    planar[..., 1] = cos * linear_w[..., 1] - sin * linear_w[..., 0]
    planar[..., 2] = (rotation[..., 2, :] * angular_b).sum(-1)
    return planar
