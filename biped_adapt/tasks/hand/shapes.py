"""Paths for the hand: a suite's shapes, and random ones for training.

They are (N, 7) rows of a time and a difference from the hand's resting pose: (time, x, y, z, roll, pitch, yaw).
`placed` makes of them a path as in `path`.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.ndimage import uniform_filter1d

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.core.userfile import Section

START_S = 2.0  # for which the hand rests before a shape's first lap
_RANDOM_START_S = 1  # the same before a random path
_SPACING_S = 0.02  # of the rows
_OVERRUN_S = 1.5  # by which a path outlasts its walk, since the controller looks ahead


class PathShape(Section):
    """One lap in `period_s`, again and again. It reaches `length_m` ahead, and `amplitude_m` to each side.

    In a lap the hand rises and falls three times by `height_m`. It rolls three times by `turn_rad` to each side,
    pitches twice, and yaws once.
    """

    shape: Literal["sine", "circle", "eight"]
    period_s: PositiveFloat
    length_m: NonNegativeFloat
    amplitude_m: NonNegativeFloat
    wavelength_m: PositiveFloat = 1.0  # of the sine
    height_m: NonNegativeFloat = 0.0
    turn_rad: Annotated[float, Field(ge=0, le=1)] = 0.0

    def rows(self, duration_s: float) -> Array:
        times = _times(duration_s)
        laps = np.maximum(times - START_S, 0) / self.period_s
        lap_angle = 2 * np.pi * laps

        if self.shape == "sine":  # out and back, at a constant speed along x
            x = self.length_m * (1 - np.abs(1 - 2 * (laps % 1)))
            sideways_phase = 2 * np.pi * x / self.wavelength_m
        else:
            x = self.length_m * (1 - np.cos(lap_angle)) / 2
            sideways_phase = lap_angle if self.shape == "circle" else 2 * lap_angle

        y = self.amplitude_m * np.sin(sideways_phase)
        z = self.height_m * np.sin(3 * lap_angle)
        turns = self.turn_rad * np.sin(np.outer(lap_angle, [3, 2, 1]))
        return np.column_stack([times, x, y, z, turns])


def draw_path(rng: np.random.Generator, duration_s: float) -> Array:
    """A random path: a route for the base to walk, waves on top of it for the arm, and slow turns of the hand."""
    times = _times(duration_s)
    route = _draw_route(rng, times, duration_s)
    moving_s = np.maximum(times - _RANDOM_START_S, 0)
    waves = _draw_waves(rng, moving_s)
    turns = _draw_turns(rng, moving_s)
    return np.column_stack([times, route + waves, turns])


def placed(rows: Array, rest: Array) -> Array:
    """As (N, 8) rows of a time and a pose, for a hand that rests in that (7,) pose."""
    return np.column_stack([rows[:, 0], poses.shifted(rest, rows[:, 1:])])


def _times(duration_s: float) -> Array:
    return np.arange(0, duration_s + _OVERRUN_S, _SPACING_S)


def _draw_route(rng: np.random.Generator, times: Array, duration_s: float) -> Array:
    """(N, 3) m: level, straight stretches and pauses of 1.5 to 6 s, with corners that are rounded over up to 1.2 s."""
    stretches = int(duration_s) + 2  # more than enough
    ends_s = np.cumsum(rng.uniform(1.5, 6.0, stretches))
    velocities = rng.uniform([-0.3, -0.2, 0], [0.45, 0.2, 0], (stretches, 3))  # m/s
    is_moving = rng.random((stretches, 1)) < 0.8
    velocities = np.where(is_moving, velocities, 0.0)

    corner_rows = rng.integers(1, 60)
    velocity = uniform_filter1d(velocities[np.searchsorted(ends_s, times)], corner_rows, axis=0)
    velocity[times <= _RANDOM_START_S] = 0.0
    return np.cumsum(velocity, axis=0) * _SPACING_S


def _draw_waves(rng: np.random.Generator, times: Array) -> Array:
    """(N, 3) m: on each axis the sum of up to two sines, of 0.1 to 0.6 Hz."""
    shape = (2, 3)
    frequencies_rad_s = 2 * np.pi * 0.1 * 6 ** rng.random(shape)
    top_speeds_m_s = rng.uniform(0, [0.12, 0.2, 0.1], shape)
    amplitudes_m = np.minimum(top_speeds_m_s / frequencies_rad_s, [0.3, 0.3, 0.06])
    is_used = rng.random(shape) < 0.6
    amplitudes_m = np.where(is_used, amplitudes_m, 0.0)
    return (amplitudes_m * np.sin(frequencies_rad_s * times[:, None, None])).sum(axis=1)


def _draw_turns(rng: np.random.Generator, times: Array) -> Array:
    """(N, 3) rad: about each axis up to one sine, of 0.05 to 0.4 Hz."""
    frequencies_rad_s = 2 * np.pi * 0.05 * 8 ** rng.random(3)
    top_speeds_rad_s = rng.uniform(0, 0.8, 3)
    amplitudes_rad = np.minimum(top_speeds_rad_s / frequencies_rad_s, 0.45)
    is_used = rng.random(3) < 0.7
    amplitudes_rad = np.where(is_used, amplitudes_rad, 0.0)
    return amplitudes_rad * np.sin(frequencies_rad_s * times[:, None])
