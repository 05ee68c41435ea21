"""Tells whether something other than its feet, such as a gantry, holds a robot up."""

import numpy as np

from biped_adapt.core.arrays import Array

_AVERAGING_S = 0.25
_HELD_BELOW = 0.6  # of the weight on the feet. A harness that carries less than the rest is estimated as a lift
_RELEASE_S = 0.6  # for which the feet must carry the robot before it counts as free


class Support:
    """The feet's load is worked out from the torques, so motors that are far too strong also pass for a gantry.

    That does no harm: the swinging legs show their strength, and then the load is right again.
    """

    def __init__(self, batch: int, update_s: float) -> None:
        self._update_s = update_s
        self.carried = np.ones(batch)
        """(B,) the share of the robot's weight that is on its feet."""
        self._free_s = np.full(batch, _RELEASE_S)

    @property
    def held(self) -> Array:
        return self._free_s < _RELEASE_S

    def step(self, foot_load: Array, usable: Array) -> None:
        """Takes the (B, N, 2) load at the (B, N) `usable` moments, in the described robot's weights."""
        surprise = np.where(usable, foot_load.sum(axis=-1) - self.carried[:, None], 0.0).mean(axis=1)
        self.carried = self.carried + surprise * min(self._update_s / _AVERAGING_S, 1.0)
        self._free_s = np.where(self.carried < _HELD_BELOW, 0.0, self._free_s + self._update_s)
