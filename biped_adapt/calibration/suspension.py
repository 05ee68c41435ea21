"""Tells whether something other than its feet, such as a gantry, carries a robot."""

import numpy as np

from biped_adapt.core.arrays import Array

_AVERAGING_S = 0.25  # the time constant of the mean load on the feet
_LEAST_FOOT_LOAD = 0.6  # body weights on a free robot's feet. A harness that leaves more is estimated as a `lift`
_RELEASE_S = 0.6  # for which the feet must carry the robot before it counts as free


class Suspension:
    """The feet's load is worked out from the torques, so motors that are far too strong also pass for a gantry.

    That does no harm: the swinging legs show their strength, and then the load is right again.
    """

    def __init__(self, batch: int, update_s: float) -> None:
        self._update_s = update_s
        self._mean_foot_load = np.ones(batch)
        self._free_s = np.full(batch, _RELEASE_S)

    @property
    def suspended(self) -> Array:
        """(B,) whether the robot hangs, or did until just now."""
        return self._free_s < _RELEASE_S

    def step(self, foot_load: Array, usable: Array) -> None:
        """Takes the (B, N, 2) load at the (B, N) `usable` moments, in the described robot's weights."""
        total_load = foot_load.sum(axis=-1)
        innovation = np.where(usable, total_load - self._mean_foot_load[:, None], 0.0).mean(axis=1)
        self._mean_foot_load = self._mean_foot_load + innovation * min(self._update_s / _AVERAGING_S, 1.0)

        hangs = self._mean_foot_load < _LEAST_FOOT_LOAD
        self._free_s = np.where(hangs, 0.0, self._free_s + self._update_s)
