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

# g is fitted twice, under a prior for each of its readings. Without footholds they bring each fit back to zero.
_USUAL_ERROR_RAD = 0.012
_USUAL_SLOPE_RAD = 0.04
_PRIOR_INFORMATION = np.array([np.eye(2) / _USUAL_ERROR_RAD**2, np.eye(2) / _USUAL_SLOPE_RAD**2])[:, None]

# Mean squares of the footholds' rises, each over its standard deviation.
_SURELY_LEVEL = 2.5  # 1.1 degrees for a sole
_SURELY_NOT_LEVEL = 6.0  # 1.7 degrees
_LEAST_LEVEL_RISES = 10  # that show that the robot has been on level ground: a step or two

_STEEPEST_RAD = 0.18  # a steeper slope is undone only this far
_LARGEST_ERROR_RAD = 0.022  # likewise for the error of the estimated vertical


class Ground:
    """Recursive least squares for g, with exponential forgetting."""

    def __init__(self, batch: int, update_s: float) -> None:
        self._fitting_decay = np.exp(-update_s / _FITTING_S)
        self._information = np.zeros((batch, 2, 2))
        self._score = np.zeros((batch, 2))

        self._judging_decay = np.exp(-update_s / _JUDGING_S)
        self._rise_count = np.zeros(batch)
        self._squares_from_level = np.zeros(batch)
        self._squares_from_plane = np.zeros(batch)
        self._level_rise_count = np.zeros(batch)  # which does not decay

        self.off_level = np.zeros(batch)
        """(B,) from 0 to 1: how surely the robot has stood on level ground, and does so no more."""
        self.slope_b = np.zeros((batch, 3))
        """The small turn from the vertical to the ground's normal, in rad."""
        self.vertical_error_b = np.zeros((batch, 3))
        """The same turn where the ground is level, so that it shows the error of the estimated vertical."""

    def update(self, rises: Equations, world_axes_b: Array) -> None:
        """`rises` are (B, R) equations `residual + slope g = 0`. `world_axes_b` (B, 3, 3) is as in `Moments`."""
        error_w, slope_w = self._fit(rises)
        levelness, planarity = self._judge(rises, slope_w)
        self.vertical_error_b = levelness[:, None] * _turn_b(error_w, world_axes_b, _LARGEST_ERROR_RAD)
        self.slope_b = ((1 - levelness) * planarity)[:, None] * _turn_b(slope_w, world_axes_b, _STEEPEST_RAD)

    def _fit(self, rises: Equations) -> tuple[Array, Array]:
        """(B, 2) g if it is an error of the vertical, and g if it is a slope."""
        transposed = rises.slope.swapaxes(1, 2)
        self._information = self._fitting_decay * self._information + transposed @ rises.slope
        self._score = self._fitting_decay * self._score - rotate(transposed, rises.residual)
        fits = np.linalg.solve(self._information + _PRIOR_INFORMATION, self._score[None, ..., None])[..., 0]
        return fits[0], fits[1]

    def _judge(self, rises: Equations, slope_w: Array) -> tuple[Array, Array]:
        """(B,) from 0 to 1: how level the ground is, and how well a plane fits it. On stones both are low."""
        decay = self._judging_decay
        new_rises = rises.slope.any(axis=-1).sum(axis=1)
        from_plane = rises.residual + rotate(rises.slope, slope_w)
        self._rise_count = decay * self._rise_count + new_rises
        self._squares_from_level = decay * self._squares_from_level + np.square(rises.residual).sum(axis=1)
        self._squares_from_plane = decay * self._squares_from_plane + np.square(from_plane).sum(axis=1)

        mean_square = self._squares_from_level / np.maximum(self._rise_count, 1.0)
        levelness = np.interp(mean_square, (_SURELY_LEVEL, _SURELY_NOT_LEVEL), (1.0, 0.0))
        planarity = np.maximum(1 - self._squares_from_plane / np.maximum(self._squares_from_level, 1.0), 0.0)

        self._level_rise_count += levelness * new_rises
        self.off_level = np.where(self._level_rise_count > _LEAST_LEVEL_RISES, 1 - levelness, 0.0)
        return levelness, planarity


def _turn_b(slope_w: Array, world_axes_b: Array, largest_rad: float) -> Array:
    """(B, 3) the turn from the vertical to the normal of a plane with that (B, 2) slope."""
    steepness = np.linalg.norm(slope_w, axis=-1, keepdims=True)
    bounded_w = slope_w * largest_rad / np.maximum(steepness, largest_rad)
    turn_w = bounded_w[:, ::-1] * [1, -1]
    return unrotate(world_axes_b[:, :2], turn_w)
