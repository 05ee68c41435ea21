"""What the checks of the sensors' health are made of."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core.arrays import Array


@dataclass(frozen=True)
class Ailment:
    """One thing that is wrong with a sensor."""

    sensor: str
    """One word, which the guard shows."""
    text: str
    fatal: bool = False
    """Whether the policy cannot walk with it."""


Sign = tuple[Ailment, Array]
"""An ailment, and the robots (B,) that show it now."""


class TimeUnchanged:
    """For how long each channel has repeated one value, to the last bit. A live sensor's noise never lets it."""

    def __init__(self) -> None:
        self._last: Array = np.full(1, np.nan)
        self._seconds: Array = np.zeros(1)

    def step(self, samples: Array, span: float) -> Array:
        """(B, C) seconds, from (B, K, C) samples."""
        is_unchanged = (samples == self._last).all(axis=1)
        self._seconds = np.where(is_unchanged, self._seconds + span, 0.0)
        self._last = samples[:, -1:]
        return self._seconds
