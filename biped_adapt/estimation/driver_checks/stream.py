"""The messages that were heard on one topic."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core.arrays import Array

_WINDOW_S = 0.1  # signals are compared by their means over windows of this length, which takes out most of the noise
_FEWEST_WINDOWS = 3
_FEWEST_MESSAGES = 10
_STRAY_STAMP_S = 1e4  # a stamp that is this far from the others is of another clock


@dataclass(frozen=True)
class Stream:
    """N messages, which fall into W windows of time. Times are in seconds."""

    name: str
    arrivals: Array
    """(N,) on the wall clock."""
    stamps: Array
    """(N,) as the driver has set them."""
    values: Array
    """For the joints, (N, 3, J) positions, velocities and efforts, with NaN for what is missing.

    For the IMU, (N, 10): the orientation's 4, the gyro's 3 and the specific force's 3.
    """

    def windows(self) -> tuple[Array, Array]:
        """The first and the last row of each window, both (W,). A window starts with the row that ends the last."""
        edge_times = np.arange(self.stamps[0], self.stamps[-1], _WINDOW_S)
        edges = np.unique(np.searchsorted(self.stamps, edge_times))
        return edges[:-1], edges[1:]

    def window_means(self, signal: Array) -> Array:
        """(W, C) from an (N, C) signal."""
        first, last = self.windows()
        total = np.cumsum(signal, axis=0)
        return (total[last] - total[first]) / (last - first)[:, None]

    def window_durations(self) -> Array:
        """(W, 1)."""
        first, last = self.windows()
        return (self.stamps[last] - self.stamps[first])[:, None]

    def usable(self) -> "Stream | None":
        """The finite messages in the order of their stamps, one for each stamp. It is None if they are too few."""
        is_finite = np.isfinite(self.values).reshape(len(self.values), -1).all(axis=1)
        rows = np.flatnonzero(is_finite)
        _, first_of_each_stamp = np.unique(self.stamps[rows], return_index=True)
        rows = rows[first_of_each_stamp]
        rows = rows[np.abs(self.stamps[rows] - np.median(self.stamps)) < _STRAY_STAMP_S]

        if len(rows) < _FEWEST_MESSAGES or np.ptp(self.stamps[rows]) < _FEWEST_WINDOWS * _WINDOW_S:
            return None
        return Stream(self.name, self.arrivals[rows], self.stamps[rows], self.values[rows])
