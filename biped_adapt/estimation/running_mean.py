"""An exponential mean that is right from its first value."""

import math

import numpy as np

from biped_adapt.core.arrays import Array

_SETTLED_WEIGHT = 0.6  # which it has after about `memory_s`


class RunningMean:
    """Of a signal over about the last `memory_s`, or over what there has been of it."""

    def __init__(self, memory_s: float) -> None:
        self._memory_s = memory_s
        self._weight = 0.0  # of all values so far. It grows toward 1
        self.value: Array = np.zeros(1)

    def step(self, value: Array, span: float) -> Array:
        share = -math.expm1(-span / self._memory_s)
        self._weight += share * (1 - self._weight)
        self.value = self.value + share / self._weight * (value - self.value)
        return self.value

    @property
    def settled(self) -> bool:
        return self._weight > _SETTLED_WEIGHT
