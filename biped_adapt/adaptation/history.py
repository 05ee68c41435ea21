"""Recent values of a signal, and summaries of them."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile

BLOCK_S = 0.1  # the adapters' unit of time


def block_steps(profile: Profile) -> int:
    """Policy steps per block."""
    return max(1, round(BLOCK_S / profile.period))


class History:
    """The last `length` values of a (B, C) signal, starting from zeros."""

    def __init__(self, batch: int, length: int, channels: int) -> None:
        self._ring = np.zeros((batch, 2 * length, channels))  # written twice, so that a window is one slice
        self._length = length
        self._start = 0

    def push(self, value: Array) -> None:
        self._ring[:, self._start] = value
        self._ring[:, self._start + self._length] = value
        self._start = (self._start + 1) % self._length

    @property
    def window(self) -> Array:
        """(B, length, C), oldest first. It is a view, which the next `push` changes."""
        return self._ring[:, self._start : self._start + self._length]


def windows(signal: Array, length: int) -> Array:
    """What a `History` would hold at each step of a (B, T, C) signal: (B, T, length, C)."""
    padded = np.pad(signal, [(0, 0), (length - 1, 0), (0, 0)])
    return np.lib.stride_tricks.sliding_window_view(padded, length, axis=1).swapaxes(-1, -2)


def averager(widths: list[int]) -> Array:
    """The (blocks, steps) matrix that turns a window into the means of consecutive blocks of these widths."""
    return np.repeat(np.diag(1 / np.array(widths, dtype=np.float32)), widths, axis=1)


def stride_weights(profile: Profile) -> Array:
    """Weights that average the last stride, oldest first. A stride need not be a whole number of steps."""
    steps = profile.stride / profile.period
    ages = np.arange(np.ceil(steps - 1e-6))[::-1]
    weights = np.clip(steps - ages, 0, 1)
    return (weights / weights.sum()).astype(np.float32)


def harmonics(phase: Array, count: int) -> Array:
    """(1, cos k phase, sin k phase) for k up to `count`, scaled to unit power: (..., 1 + 2 count)."""
    angles = phase[..., None] * np.arange(1, count + 1, dtype=np.float32)
    constant = np.ones_like(angles[..., :1])
    return np.concatenate([constant, 2**0.5 * np.cos(angles), 2**0.5 * np.sin(angles)], axis=-1)


def flatten(blocks: Array) -> Array:
    """Join the last two axes."""
    return blocks.reshape(*blocks.shape[:-2], blocks.shape[-2] * blocks.shape[-1])
