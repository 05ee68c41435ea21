"""What the checks of the sensors' health are made of."""

import math
from dataclasses import dataclass

import numpy as np

from biped_adapt.robot.signals import Array


@dataclass(frozen=True)
class Ailment:
    sensor: str
    """One word, which the guard shows."""
    text: str
    fatal: bool = False
    """Whether the policy cannot walk with it."""


Sign = tuple[Ailment, Array]
"""An ailment, and the robots (B,) that show it now."""


class Mean:
    """Of a signal over about the last `memory` seconds, or over what there has been of it."""

    def __init__(self, memory: float) -> None:
        self._memory, self._weight = memory, 0.0
        self.value: Array = np.zeros(1)

    def step(self, value: Array, span: float) -> Array:
        share = -math.expm1(-span / self._memory)
        self._weight += share * (1 - self._weight)
        self.value = self.value + share / self._weight * (value - self.value)
        return self.value

    @property
    def settled(self) -> bool:
        return self._weight > 0.6


class Stillness:
    """For how long each channel has repeated one value, to the last bit."""

    def __init__(self) -> None:
        self._last: Array = np.full(1, np.nan)
        self._time: Array = np.zeros(1)

    def step(self, samples: Array, span: float) -> Array:
        """(B, C) seconds, from (B, K, C) samples."""
        self._time = (self._time + span) * (samples == self._last).all(axis=1)
        self._last = samples[:, -1:]
        return self._time
