"""The maps that a scan is sampled from, and the one that a robot has heard last. The stack builds none."""

import math
from typing import Protocol

import numpy as np

from biped_adapt.core.arrays import Array

_SAME_CLOCK_S = 600.0  # a stamp that is further from the robot's is of another clock, and says nothing of its age


class GroundMap(Protocol):
    age_s: Array
    """(B,) infinite if there is none."""

    def heights(self, points_w: Array) -> Array:
        """The ground's height in odom at (B, N, 2) points, with NaN where the map has a hole or ends."""
        ...


class Cells:
    """A regular grid. Its (X, Y) heights start at the `corner` with the lowest x and y."""

    def __init__(self, heights: Array, corner_w: Array, resolution_m: float) -> None:
        self._heights = heights
        self._corner_w = corner_w
        self._resolution_m = resolution_m

    def heights(self, points_w: Array) -> Array:
        index = np.floor((points_w - self._corner_w) / self._resolution_m)
        inside = ((index >= 0) & (index < self._heights.shape)).all(axis=-1)
        x, y = np.moveaxis(np.where(inside[..., None], index, 0).astype(int), -1, 0)
        return np.where(inside, self._heights[x, y], np.nan)


class Points:
    """A map as (P, 3) points, one for each cell. The nearest counts, if it is within `reach_m`."""

    def __init__(self, points_w: Array, reach_m: float) -> None:
        from scipy.spatial import KDTree

        points_w = points_w[np.isfinite(points_w).all(axis=1)]
        self._tree = KDTree(points_w[:, :2], balanced_tree=False, compact_nodes=False)  # which is quicker to build
        self._heights = np.append(points_w[:, 2], np.nan)
        self._reach_m = reach_m

    def heights(self, points_w: Array) -> Array:
        _, nearest = self._tree.query(points_w, distance_upper_bound=self._reach_m)
        return self._heights[nearest]


class LatestMap:
    """One robot's. Times are in seconds on the clock of its sensors."""

    def __init__(self) -> None:
        self._map: Cells | Points | None = None
        self._stamp = math.nan
        self._made_at = -math.inf
        self.age_s = np.array([math.inf])
        self.refusal = ""
        """Why the last message was not taken, or empty."""

    def take(self, heard: Cells | Points, stamp: float, now: float) -> None:
        """A map that is sent again with its old stamp is no newer for that."""
        if abs(now - stamp) < _SAME_CLOCK_S and stamp:
            self._made_at = min(stamp, now)
        elif stamp != self._stamp or not stamp:
            self._made_at = now
        self._map = heard
        self._stamp = stamp
        self.refusal = ""

    def step(self, now: float) -> None:
        self.age_s = np.array([abs(now - self._made_at)])  # a clock that was set back makes it old too

    def heights(self, points_w: Array) -> Array:
        return np.full(points_w.shape[:-1], np.nan) if self._map is None else self._map.heights(points_w)
