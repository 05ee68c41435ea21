"""The display's colors, as (red, green, blue, opacity) from 0 to 1."""

import numpy as np

from biped_adapt.core.arrays import Array

Color = tuple[float, float, float, float]

WHITE = (0.95, 0.95, 0.95, 1.0)
GRAY = (0.7, 0.73, 0.78, 1.0)
DIM = (0.3, 0.32, 0.34, 1.0)
GREEN = (0.3, 0.8, 0.45, 1.0)
AMBER = (1.0, 0.7, 0.15, 1.0)
RED = (0.95, 0.2, 0.15, 1.0)
BLUE = (0.3, 0.65, 1.0, 1.0)
VIOLET = (0.8, 0.5, 1.0, 1.0)

VELOCITY_COLORS = {"wanted": WHITE, "adapted": AMBER, "estimated": BLUE}
"""The velocities that are shown, in their order."""

DEVIATION_THRESHOLD = 1.0  # the 99th percentile of healthy walking
_RED_DEVIATION = 3.0


def deviation_color(deviation: float) -> Color:
    if deviation <= DEVIATION_THRESHOLD:
        return GREEN
    if deviation <= _RED_DEVIATION:
        return AMBER
    return RED


def translucent(color: Color, opacity: float) -> Color:
    red, green, blue, _ = color
    return red, green, blue, opacity


def blend(low: Color, high: Color, shares: Array) -> Array:
    """(N, 4) colors, from `low` at a share of 0 to `high` at 1."""
    return np.array(low) + shares[:, None] * np.subtract(high, low)
