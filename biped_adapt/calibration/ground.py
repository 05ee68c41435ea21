"""The ground under the last few footholds, which changes much faster than the robot does.

The soles and the line between the feet give an apparent slope g, by least squares over about a stride. It is the sum of
two things that no foothold tells apart:

    g = the ground's slope + the error of the estimated vertical

That error wanders by about half a degree, which is enough to topple some policies. Floors are far more level than
that, and ramps are far steeper. So g is taken for the error while all footholds are nearly level, and else for a slope.
"""

import numpy as np

from biped_adapt.calibration.footholds import Equations
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import rotate, unrotate

_FITTING_S = 0.35  # about one step: longer would lag behind a ramp, and shorter would follow single stones
_JUDGING_S = 1.0  # over which the ground is judged level, and even
_USUAL_ERROR_RAD, _USUAL_SLOPE_RAD = 0.012, 0.04  # the priors. Without footholds they bring each estimate back to zero
_PRIORS = np.array([np.eye(2) / usual**2 for usual in (_USUAL_ERROR_RAD, _USUAL_SLOPE_RAD)])[:, None]
_LEVEL_TO_NOT = 2.5, 6.0  # mean squares of the footholds' rises, each over its error: 1.1 and 1.7 degrees for a sole
_LEVEL_RISES = 10  # that show level ground: a step or two
_STEEPEST_RAD = 0.18  # a steeper slope is undone only this far
_LARGEST_ERROR_RAD = 0.022  # of the estimated vertical


class Ground:
    """`slope_b` and `vertical_error_b` are (B, 3) small turns in the base's frame, from the vertical to a normal."""

    def __init__(self, batch: int, update_s: float) -> None:
        self._fit_decay, self._judging_decay = np.exp(-update_s / np.array([_FITTING_S, _JUDGING_S]))
        self._information = np.zeros((batch, 2, 2))
        self._score = np.zeros((batch, 2))
        self._count, self._rise_squares, self._scatter_squares = np.zeros((3, batch))
        self._level_count = np.zeros(batch)
        self.left_level = np.zeros(batch)
        """(B,) from 0 to 1: how surely the robot has stood on level ground, and does so no more."""
        self.slope_b, self.vertical_error_b = np.zeros((2, batch, 3))

    def update(self, rises: Equations, world: Array) -> None:
        """`rises` are (B, R) equations `residual + slope g = 0`. `world` (B, 3, 3) is as in `Moments`."""
        across = rises.slope.swapaxes(1, 2)
        self._information = self._fit_decay * self._information + across @ rises.slope
        self._score = self._fit_decay * self._score - rotate(across, rises.residual)
        error_w, slope_w = np.linalg.solve(self._information + _PRIORS, self._score[None, ..., None])[..., 0]

        scatter = rises.residual + rotate(rises.slope, slope_w)
        decay = self._judging_decay
        count = rises.slope.any(axis=-1).sum(axis=1)
        self._count = decay * self._count + count
        self._rise_squares = decay * self._rise_squares + np.square(rises.residual).sum(axis=1)
        self._scatter_squares = decay * self._scatter_squares + np.square(scatter).sum(axis=1)
        level = np.interp(self._rise_squares / np.maximum(self._count, 1.0), _LEVEL_TO_NOT, (1.0, 0.0))
        planar = np.maximum(1 - self._scatter_squares / np.maximum(self._rise_squares, 1.0), 0.0)  # low on stones
        self._level_count += level * count
        self.left_level = np.where(self._level_count > _LEVEL_RISES, 1 - level, 0.0)

        self.vertical_error_b = level[:, None] * _turn_b(error_w, world, _LARGEST_ERROR_RAD)
        self.slope_b = ((1 - level) * planar)[:, None] * _turn_b(slope_w, world, _STEEPEST_RAD)


def _turn_b(slope_w: Array, world: Array, largest_rad: float) -> Array:
    """The turn from the vertical to the normal of a plane with that (B, 2) slope."""
    bounded = slope_w * largest_rad / np.maximum(np.linalg.norm(slope_w, axis=-1, keepdims=True), largest_rad)
    return unrotate(world[:, :2], bounded[:, ::-1] * [1, -1])
