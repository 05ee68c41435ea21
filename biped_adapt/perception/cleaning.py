"""What can be told of a scan from the scan alone: its noise, its stray points, and what is likely in its holes."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.scan_grid import ScanGrid

_ALONG_COST = 1.6  # of a distance along x, against one across: steps tend to lie across the way
_MEDIAN_TO_SPREAD = 1 / (0.6745 * np.sqrt(6))  # of a second difference of white noise
_CANDIDATES = 48  # nearest points, among which a hole's filling is looked for


class HoleFiller:
    def __init__(self, grid: ScanGrid) -> None:
        distances = np.linalg.norm((grid.points[:, None] - grid.points) * [_ALONG_COST, 1.0], axis=-1)
        self._by_distance = distances.argsort(axis=1, kind="stable")[:, :_CANDIDATES]

    def filled(self, scan: Array, otherwise: Array) -> Array:
        """Each NaN has the value of the nearest known point, or far from any that of the scan `otherwise`."""
        rows, holes = np.nonzero(np.isnan(scan))
        if not len(rows):
            return scan
        nearby = scan[rows[:, None], self._by_distance[holes]]
        filled = scan.copy()
        filled[rows, holes] = nearby[np.arange(len(rows)), np.isfinite(nearby).argmax(axis=1)]
        return np.where(np.isnan(filled), otherwise, filled)


def noise_level(image: Array) -> Array:
    """(B,) the standard deviation of a point, in m. A median of second differences sees neither slopes nor edges."""
    bends = np.abs(np.diff(image, 2, axis=1)).reshape(len(image), -1)
    middle = np.isfinite(bends).sum(axis=1) // 2
    return np.nan_to_num(np.sort(bends, axis=1)[np.arange(len(image)), middle]) * _MEDIAN_TO_SPREAD  # NaN sorts last


def strays(image: Array, tolerance_m: Array) -> Array:
    """Which points have fewer than two of their eight neighbors within a (B,) tolerance. An edge has three or more."""
    rows, columns = image.shape[1:]
    padded = np.pad(image, [(0, 0), (1, 1), (1, 1)], mode="reflect")
    alike = sum(
        np.abs(padded[:, y : y + rows, x : x + columns] - image) <= tolerance_m[:, None, None]
        for y in range(3)
        for x in range(3)
    )
    return np.asarray(alike < 1 + 2)  # with the point itself
