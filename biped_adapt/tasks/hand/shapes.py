"""Paths for the hand: a suite's shapes, and random ones.

They are rows of a time and a difference from the hand's resting pose: (time, x, y, z, roll, pitch, yaw).
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.ndimage import uniform_filter1d

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.core.userfile import Section

START_S = 2.0
_SPACING_S = 0.02


class PathShape(Section):
    """One lap in `period_s`, again and again. It reaches `length_m` ahead, and `amplitude_m` to each side.

    In a lap the hand rolls three times by `turn_rad` to each side, pitches twice, and yaws once.
    """

    shape: Literal["sine", "circle", "eight"]
    period_s: PositiveFloat
    length_m: NonNegativeFloat
    amplitude_m: NonNegativeFloat
    wavelength_m: PositiveFloat = 1.0
    height_m: NonNegativeFloat = 0.0
    turn_rad: Annotated[float, Field(ge=0, le=1)] = 0.0

    def rows(self, duration_s: float) -> Array:
        times = np.arange(0, duration_s + 1.5, _SPACING_S)
        laps = np.maximum(times - START_S, 0) / self.period_s
        angle = 2 * np.pi * laps
        if self.shape == "sine":  # out and back, at a constant speed along x
            x = self.length_m * (1 - np.abs(1 - 2 * (laps % 1)))
            sideways = 2 * np.pi * x / self.wavelength_m
        else:
            x = self.length_m * (1 - np.cos(angle)) / 2
            sideways = angle * (1 if self.shape == "circle" else 2)
        turns = self.turn_rad * np.sin(np.outer(angle, [3, 2, 1]))
        return np.column_stack(
            [times, x, self.amplitude_m * np.sin(sideways), self.height_m * np.sin(3 * angle), turns]
        )


def draw_path(rng: np.random.Generator, duration_s: float) -> Array:
    """Straight stretches and pauses with corners of any sharpness, waves of 0.1 to 0.6 Hz on top, and slow turns."""
    times = np.arange(0, duration_s + 1.5, _SPACING_S)
    corners = np.cumsum(rng.uniform(1.5, 6.0, int(duration_s) + 2))
    paces = rng.uniform([-0.3, -0.2, 0], [0.45, 0.2, 0], (len(corners), 3)) * (rng.random((len(corners), 1)) < 0.8)
    pace = uniform_filter1d(paces[np.searchsorted(corners, times)], rng.integers(1, 60), axis=0)
    rates = 2 * np.pi * 0.1 * 6 ** rng.random((2, 3))
    sizes = np.minimum(rng.uniform(0, [0.12, 0.2, 0.1], (2, 3)) / rates, [0.3, 0.3, 0.06]) * (rng.random((2, 3)) < 0.6)
    waves = (sizes * np.sin(rates * np.maximum(times - 1, 0)[:, None, None])).sum(axis=1)
    turn_rates = 2 * np.pi * 0.05 * 8 ** rng.random(3)
    turn_sizes = np.minimum(rng.uniform(0, 0.8, 3) / turn_rates, 0.45) * (rng.random(3) < 0.7)
    turns = turn_sizes * np.sin(turn_rates * np.maximum(times - 1, 0)[:, None])
    return np.column_stack([times, np.cumsum(pace * (times > 1)[:, None], axis=0) * _SPACING_S + waves, turns])


def placed(rows: Array, rest: Array) -> Array:
    """As rows of (time, pose), for a hand that rests in that (7,) pose."""
    return np.column_stack([rows[:, 0], poses.shifted(rest, rows[:, 1:])])
