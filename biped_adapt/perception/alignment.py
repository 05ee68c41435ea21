"""Measures a map's offset and tilt against the feet.

At the point (x, y) of the scan, the map has the ground too high by

    error = offset + slope_x x + slope_y y

A standing foot measures that error where it stands. So do the last footprints, less surely the further the odometry
has carried them. A Kalman filter follows the three numbers as random walks.
"""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.perception.footprints import Footprints
from biped_adapt.robot.scan_grid import ScanGrid, Viewpoint

_START_SPREAD = np.array([0.2, 0.025, 0.025])  # m, and the slopes
_WANDER = np.array([0.015, 0.002, 0.002])  # the same, in a second
_LARGEST = np.array([0.6, 0.12, 0.12])  # a map that seems further off shows something else than the ground
_SOLE_M = 0.012  # how well the legs know a sole's height
_ODOMETRY_SHARE = 0.04  # of the way from a footprint, by which its height may have drifted
_INDEPENDENT_S = 0.2  # a foot meets the same cells for about this long
_OUTLIER = 2.5  # standard deviations, from which a measurement counts for less
_JUMP_S = 0.6  # about a stride
_JUMP_SHARE = 0.6  # a foot that disagrees to one side for this share of that time shows a jump of the map
_EDGE_NOISES = 1.5  # cells that spread by more than this many times the map's noise lie across an edge
_EDGE_VARIANCE_FACTOR = 9  # the foot is on only one side of that edge, so the excess counts threefold
_JUMP_M = 0.1  # by which the offset may then wander in a second


class MapAlignment:
    def __init__(self, grid: ScanGrid, period: float) -> None:
        self._grid = grid
        self._period = period
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.mean = np.zeros((batch, len(_START_SPREAD)))
        """(B, 3) the offset and both slopes."""
        self.covariance = np.tile(np.diag(_START_SPREAD**2), (batch, 1, 1))
        self._one_sided = np.zeros(batch)

    def step(self, ground_w: Array, viewpoint: Viewpoint, footprints: Footprints, noise_m: Array) -> None:
        """`ground_w` (B, N) is the map's height at the scan's points, or NaN, and `noise_m` (B,) that of one cell."""
        places = viewpoint.from_world(footprints.places_w)
        mapped_w, spread_m, counts = self._around(ground_w, places)
        measurement = np.concatenate([np.ones_like(places[..., :1]), places], axis=-1)  # (B, F, 3): 1, x and y
        innovation = mapped_w - footprints.places_w[..., 2] - (measurement @ self.mean[..., None])[..., 0]
        usable = footprints.made & (counts > 0)
        innovation = np.where(usable, innovation, 0.0)

        noise_m = noise_m[:, None]
        edge_m = np.maximum(spread_m - _EDGE_NOISES * noise_m, 0)
        variance = _SOLE_M**2 + noise_m**2 / np.maximum(counts, 1) + _EDGE_VARIANCE_FACTOR * edge_m**2
        variance += np.square(_ODOMETRY_SHARE * footprints.way_m)
        innovation_variance = variance + (measurement @ self.covariance * measurement).sum(axis=-1)
        normalized = innovation / (_OUTLIER * np.sqrt(innovation_variance))  # beyond 1 it is an outlier
        weight = np.where(usable, self._period / _INDEPENDENT_S / variance / (1 + normalized**4), 0.0)

        self._predict(normalized, footprints.standing & usable)
        weighted = measurement.swapaxes(1, 2) * weight[:, None]
        self.covariance = np.linalg.inv(np.linalg.inv(self.covariance) + weighted @ measurement)
        change = self.covariance @ weighted @ innovation[..., None]
        self.mean = clamp(self.mean + change[..., 0], -_LARGEST, _LARGEST)

    def _predict(self, normalized: Array, standing: Array) -> None:
        """A map jumps when its odometry closes a loop. The filter would go on taking the feet for outliers."""
        side = np.where(standing, clamp(normalized, -1, 1), 0.0).sum(axis=1) / np.maximum(standing.sum(axis=1), 1)
        self._one_sided += np.where(standing.any(axis=1), side - self._one_sided, 0.0) * self._period / _JUMP_S
        has_jumped = np.abs(self._one_sided) > _JUMP_SHARE
        self.covariance = self.covariance + np.diag(_WANDER**2) * self._period
        self.covariance[:, 0, 0] += np.where(has_jumped, _JUMP_M**2 * self._period, 0.0)

    def _around(self, ground_w: Array, places: Array) -> tuple[Array, Array, Array]:
        """The mean, spread and count of the known points among the four around each of (B, F, 2) places."""
        grid = self._grid
        corner = np.floor((places - grid.corner) / grid.resolution_m).astype(int)
        last = np.array(grid.shape[::-1]) - 2
        inside = ((corner >= 0) & (corner <= last)).all(axis=-1, keepdims=True)
        x, y = np.moveaxis(clamp(corner, 0, last), -1, 0)
        index = grid.places[y[..., None] + [0, 0, 1, 1], x[..., None] + [0, 1, 0, 1]]
        heights = ground_w[np.arange(len(places))[:, None, None], index]
        known = inside & np.isfinite(heights)
        counts = known.sum(axis=-1)
        mean = np.where(known, heights, 0.0).sum(axis=-1) / np.maximum(counts, 1)
        squares = np.where(known, np.square(heights - mean[..., None]), 0.0).sum(axis=-1)
        return mean, np.sqrt(squares / np.maximum(counts, 1)), counts
