"""Plans command corrections with an affine model: least squares within bounds."""

from functools import cache

import daqp
import numpy as np

from biped_adapt.adaptation.reference.closed_loop import HORIZON
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp


@cache
def _smoothness(size: int) -> Array:
    difference = np.eye(size * HORIZON) - np.eye(size * HORIZON, k=-size)
    return difference.T @ difference


def plan(
    gain: Array, error: Array, last: Array, low: Array, high: Array, change_cost: Array, size_cost: Array, rest: Array
) -> Array:
    """Corrections c (B, C HORIZON) between `low` and `high` that minimize

        |error + gain c|^2 + change_cost |difference of c, starting from `last`|^2 + size_cost |c - rest|^2

    with a (B,) `change_cost`, and a `size_cost` for each value.
    The result is within the bounds even where the solver fails.
    """
    transposed = gain.swapaxes(1, 2)
    size = last.shape[1]
    length = error.shape[1]
    hessian = transposed @ gain + change_cost[:, None, None] * _smoothness(size)
    hessian += size_cost[..., None] * np.eye(length)
    slope = (transposed @ error[..., None])[..., 0] - size_cost * rest
    slope[:, :size] -= change_cost[:, None] * last
    problems = zip(hessian, slope, high, low, strict=True)
    no_rows = np.empty((0, length))
    best = [daqp.solve(quadratic, linear, no_rows, upper, lower)[0] for quadratic, linear, upper, lower in problems]
    return clamp(np.where(np.isnan(best), 0.0, best), low, high)
