"""Where the feet stand, and where they stood in the last steps."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.scan_grid import Viewpoint

KEPT = 3  # of each foot
_CARRYING = 0.3  # body weights, from which a foot is on the ground
_SETTLED_S = 0.06  # after it has landed
_LEAST_STRIDE_M = 0.3  # the odometry drifts as much in a stride on the spot as in one of this length


class Footprints:
    """Arrays are (B, 2 KEPT): the left foot's from the newest to the oldest, and then the right one's."""

    def __init__(self, batch: int, period: float) -> None:
        self._period = period
        self._places_w = np.zeros((batch, 2, KEPT, 3))
        self._made = np.zeros((batch, 2, KEPT), bool)
        self._loaded_s = np.zeros((batch, 2))

    def step(self, viewpoint: Viewpoint, foot_load: Array) -> None:
        stood = self._loaded_s >= _SETTLED_S
        self._loaded_s = np.where(foot_load > _CARRYING, self._loaded_s + self._period, 0.0)
        stands = self._loaded_s >= _SETTLED_S
        has_landed = stands & ~stood
        for history in (self._places_w, self._made):
            history[has_landed] = np.roll(history[has_landed], 1, axis=1)
        self._places_w[stands, 0] = viewpoint.soles_w[stands]
        self._made[stands, 0] = True

        batch = len(stands)
        self.places_w = self._places_w.reshape(batch, -1, 3)
        self.made = self._made.reshape(batch, -1)
        self.standing = (stands[..., None] & (np.arange(KEPT) == 0)).reshape(batch, -1)
        distance = np.linalg.norm(self.places_w - viewpoint.soles_w.mean(axis=1, keepdims=True), axis=-1)
        age = np.tile(np.arange(KEPT) + 0.5, 2)  # in strides
        self.way_m = np.where(self.standing, 0.0, np.maximum(distance, _LEAST_STRIDE_M * age))
        """How far the odometry has gone since each."""
