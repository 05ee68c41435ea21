"""Delays a signal by a whole number of physics steps, which may differ from robot to robot."""

import numpy as np

from biped_adapt.core.arrays import Array


class DelayLine:
    def __init__(self, batch: int, joints: int, longest: int) -> None:
        self.history = np.zeros((batch, longest, joints))
        """The last inputs, oldest first."""
        self.steps = np.zeros(batch, dtype=int)
        """Each robot's delay."""
        self._rows = np.arange(batch)[:, None]

    def feed(self, value: Array, count: int) -> Array:
        """Feeds a (B, J) value for `count` steps, and returns what comes out meanwhile, (B, count, J)."""
        line = np.concatenate([self.history, value[:, None].repeat(count, axis=1)], axis=1)
        self.history = line[:, count:]
        if not any(self.steps.tolist()):
            return line[:, -count:]

        first_output = self.history.shape[1] - self.steps[:, None]
        return line[self._rows, first_output + np.arange(count)]
