"""The optimizer's quadratic program: least squares within bounds, solved by DAQP."""

from functools import cache

import daqp
import numpy as np

from biped_adapt.adaptation.reference.closed_loop import HORIZON
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp


def plan(
    gain: Array, error: Array, last: Array, low: Array, high: Array, change_cost: Array, size_cost: Array, center: Array
) -> Array:
    """For each robot, the x between `low` and `high` that minimizes

        |error + gain x|^2 + change_cost |D x - E last|^2 + size_cost |x - center|^2

    D takes from each block of x the block before it. The first has `last` before it, which E puts in its place.
    Multiplied out and halved, that is the solver's form, x' H x / 2 + f' x:

        H = gain' gain + change_cost D' D + diag(size_cost)
        f = gain' error - change_cost E last - size_cost center

    `gain` is (B, C HORIZON, C HORIZON), `last` is (B, C), and `change_cost` is (B,). The other arguments and the result
    are (B, C HORIZON). The result is within the bounds even where the solver fails.
    """
    axes = last.shape[1]
    length = error.shape[1]
    gain_transposed = gain.swapaxes(1, 2)

    hessian = gain_transposed @ gain + change_cost[:, None, None] * _squared_difference_matrix(axes)
    hessian += size_cost[..., None] * np.eye(length)
    gradient = (gain_transposed @ error[..., None])[..., 0] - size_cost * center
    gradient[:, :axes] -= change_cost[:, None] * last

    no_constraints = np.empty((0, length))  # besides the bounds on x
    solutions = []
    for robot in range(len(error)):
        solution, *_ = daqp.solve(hessian[robot], gradient[robot], no_constraints, high[robot], low[robot])
        solutions.append(solution)
    return clamp(np.where(np.isnan(solutions), 0.0, solutions), low, high)


@cache
def _squared_difference_matrix(axes: int) -> Array:
    """D' D, (C HORIZON, C HORIZON)."""
    difference = np.eye(axes * HORIZON) - np.eye(axes * HORIZON, k=-axes)
    return difference.T @ difference
