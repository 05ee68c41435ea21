"""Settles a map's tilt, from two measurements that are each unsure alone.

The feet measure the tilt on any ground, but roughly: odometry that sinks by 4 cm in a meter looks to them like a tilt
of 2 degrees. The map's own gradient, where it shows a plane, is exact. But it is the tilt only if the ground is
level. So the gradient counts as long as the feet do not contradict it. The price is that a ramp of less than about
4 degrees is shown as level.
"""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.scan_grid import ScanGrid

_CONTRADICTION = 0.09  # the difference in slope at which the feet contradict the gradient
_FEET_SHARE = 0.5  # of the feet's slope that is believed, where there is nothing else
_CONFIRMING_SHARE = 0.4  # of the gradient, that the feet must find too
_STRAY_M = 0.05  # from a first plane and beyond the noise, at which a point is left out of the fit
_UNEVEN_M = 0.01  # likewise from the final plane, at which a point is not on it
_ON_PLANE_SHARE = 0.88  # of the known points. With fewer, there is a step in the scan
_STEEPEST = 0.15  # a steeper plane is a ramp, or stairs under much noise
_CLEAR_MAP_M = 0.05  # the noise from which steps can no longer be told from a gradient
_MEMORY_S = 6.0  # of the gradient's mean, which bridges a flight of stairs


class MapTilt:
    """Slopes are (B, 2): by how much the map rises too much along the scan's x and y, in m per m."""

    def __init__(self, grid: ScanGrid, period: float, batch: int) -> None:
        self._period = period
        self._terms = np.column_stack([np.ones(len(grid.points)), grid.points])
        self._gradient = np.zeros((batch, 2))
        self._seen_s = np.zeros(batch)
        self.slopes = np.zeros((batch, 2))
        self.confirmed = np.zeros((batch, 2))
        """Those that both measurements show, which are sure enough to be reported. The others are zero."""

    def step(self, ground_w: Array, noise_m: Array, by_feet: Array) -> None:
        """`ground_w` (B, N) is the map's height at the scan's points, or NaN."""
        gradient, is_plane = self._plane_in(ground_w, noise_m)
        self._seen_s = np.minimum(self._seen_s + np.where(is_plane, self._period, 0.0), _MEMORY_S)
        share = np.where(is_plane, self._period / np.maximum(self._seen_s, self._period), 0.0)
        self._gradient += share[:, None] * (gradient - self._gradient)

        uncontradicted = 1 / (1 + ((self._gradient - by_feet) / _CONTRADICTION) ** 8)
        clear = 1 / (1 + (noise_m[:, None] / _CLEAR_MAP_M) ** 4)
        trust = uncontradicted * clear
        self.slopes = trust * self._gradient + (1 - trust) * _FEET_SHARE * by_feet
        confirmed = by_feet * self._gradient > _CONFIRMING_SHARE * self._gradient**2
        self.confirmed = np.where(confirmed, self.slopes, 0.0)

    def _plane_in(self, ground_w: Array, noise_m: Array) -> tuple[Array, Array]:
        """The (B, 2) gradient of the least-squares plane, and whether the ground is that plane, but for its noise."""
        known = np.isfinite(ground_w)
        heights = np.where(known, ground_w, 0.0)
        fitted = known
        for tolerance_m in (_STRAY_M + 3 * noise_m, _UNEVEN_M + 2 * noise_m):  # the second fit is without the strays
            weighted = np.where(fitted[:, None], self._terms.T, 0.0)
            plane = np.linalg.solve(weighted @ self._terms + 1e-6 * np.eye(3), weighted @ heights[..., None])[..., 0]
            fitted = known & (np.abs(heights - plane @ self._terms.T) < tolerance_m[:, None])
        gradient = plane[:, 1:]
        is_gentle = np.abs(gradient).max(axis=1) < _STEEPEST
        return gradient, is_gentle & (fitted.sum(axis=1) > _ON_PLANE_SHARE * np.maximum(known.sum(axis=1), 1))
