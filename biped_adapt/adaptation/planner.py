"""Plans command corrections with an affine model: least squares within bounds."""

from functools import cache

import numpy as np

from biped_adapt.adaptation.closed_loop import HORIZON
from biped_adapt.control.bounded import clamp
from biped_adapt.robot.signals import Array

_PIN = 1e4
_PASSES = 3


@cache
def _smoothness(size: int) -> Array:
    difference = np.eye(size * HORIZON) - np.eye(size * HORIZON, k=-size)
    return difference.T @ difference


def plan(
    gain: Array, error: Array, last: Array, low: Array, high: Array, change_cost: Array, size_cost: Array
) -> Array:
    """Corrections c (B, C HORIZON) between `low` and `high` that minimize

        |error + gain c|^2 + change_cost |difference of c, starting from `last`|^2 + size_cost |c|^2

    with (B,) costs. A few active-set passes find the bounds that hold; the result is always within them.
    """
    transposed, size, diagonal = gain.swapaxes(1, 2), last.shape[1], np.arange(error.shape[1])
    hessian = transposed @ gain + change_cost[:, None, None] * _smoothness(size)
    hessian[:, diagonal, diagonal] += size_cost[:, None]
    pull = -(transposed @ error[..., None])
    pull[:, :size, 0] += change_cost[:, None] * last
    best = np.linalg.solve(hessian, pull)[..., 0]
    sides = np.zeros_like(best)
    for _ in range(_PASSES):
        clipped = clamp(best, low, high)
        before, sides = sides, np.sign(best - clipped)
        pins, rows = _PIN * np.abs(sides), np.flatnonzero((sides != before).any(axis=1))
        if not len(rows):
            break
        pinned = hessian[rows]
        pinned[:, diagonal, diagonal] += pins[rows]
        best[rows] = np.linalg.solve(pinned, pull[rows] + (pins * clipped)[rows, :, None])[..., 0]
    return clamp(best, low, high)
