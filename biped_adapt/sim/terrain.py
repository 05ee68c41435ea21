"""Ground that changes along world x, as a field of heights."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from biped_adapt.robot.signals import Array
from biped_adapt.sim.scenario import MAX_STRETCH_M, Stretch

HALF_SIZE_M = MAX_STRETCH_M + 10.0
_X = np.linspace(-HALF_SIZE_M, HALF_SIZE_M, round(2 * HALF_SIZE_M / 0.05) + 1)  # fine enough for a step's edge
_Y = np.linspace(-HALF_SIZE_M, HALF_SIZE_M, round(2 * HALF_SIZE_M / 0.2) + 1)
_BUMP_CELLS, _TREAD_M, _TWIST_M = 3, 0.7, 1.5


@lru_cache(maxsize=2)
def heights(stretches: tuple[Stretch, ...]) -> Array:
    """(Y, X) on a square around the origin, which is at height zero."""

    def along(name: str) -> Array:
        values = np.array([0.0, *(getattr(stretch, name) for stretch in stretches)])
        return values[np.searchsorted([stretch.from_m for stretch in stretches], _X, side="right")]

    spacing = _X[1] - _X[0]
    rise = np.cumsum(np.tan(np.radians(along("slope_deg")))) * spacing
    twist = round(_TWIST_M / spacing)
    across = np.convolve(np.tan(np.radians(along("cross_slope_deg"))), np.ones(twist) / twist)[: len(_X)]
    steps = along("step_m") * (_X // _TREAD_M % 2)
    knots = np.random.default_rng(0).uniform(-0.5, 0.5, (len(_Y), len(_X[::_BUMP_CELLS])))
    bumps = along("roughness_m") * np.array([np.interp(_X, _X[::_BUMP_CELLS], row) for row in knots])
    return np.asarray(rise + steps + _Y[:, None] * across + bumps, np.float32)


def height_at(stretches: Sequence[Stretch], position_w: Array) -> Array:
    """Of the ground near (N, 3) points."""
    field = heights(tuple(stretches))
    column, row = (np.searchsorted(grid[:-1], position_w[:, axis]) for axis, grid in enumerate((_X, _Y)))
    return field[row, column]
