"""An exponential mean that is right from its first value."""

import math

import numpy as np

from biped_adapt.core.arrays import Array

_SETTLED_WEIGHT = 0.6  # about 1 - 1/e, which the weight reaches after `memory_s`


class RunningMean:
    """Of a signal over about the last `memory_s`, or over what there has been of it.

    A plain low-pass filter would start at zero and creep up. This one divides by the weight of all values so far:

        share = 1 - exp(-span / memory_s)
        weight += share (1 - weight)
        mean += share / weight (value - mean)
    """

    def __init__(self, memory_s: float) -> None:
        self._memory_s = memory_s
        self._weight = 0.0  # it grows toward 1
        self.value: Array = np.zeros(1)

    def step(self, value: Array, span: float) -> Array:
        """Takes in a value, of any shape, that has lasted for `span` seconds. Returns the new mean."""
        share = -math.expm1(-span / self._memory_s)
        self._weight += share * (1 - self._weight)
        self.value = self.value + share / self._weight * (value - self.value)
        return self.value

    @property
    def settled(self) -> bool:
        """Whether it has seen about `memory_s` of the signal."""
        return self._weight > _SETTLED_WEIGHT
