"""The few kinds of shape that the scene is made of. Each is one marker."""

from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.display.colors import Color

FRAME = "biped_view"
"""The frame of every shape. It has the axes of odom, and follows the robot."""


class Kind(Enum):
    """The values are those of visualization_msgs/Marker."""

    ARROW = 0  # between two points; `size` is the shaft's and the head's diameter
    BOX = 1
    BALL = 2
    CURVE = 4  # through the points; `size` is its width
    LINES = 5  # between pairs of points
    BALLS = 7  # one on each point
    TEXT = 9  # `size` is the width of a space, nothing, and the height of a letter


@dataclass(frozen=True)
class Shape:
    group: str  # the marker's namespace, by which a viewer can hide it
    kind: Kind
    size: tuple[float, float, float]
    color: Color
    position: Array = field(default_factory=lambda: np.zeros(3))
    orientation: Array = field(default_factory=lambda: np.array([1.0, 0, 0, 0]))
    points: Array = field(default_factory=lambda: np.empty((0, 3)))
    colors: Array = field(default_factory=lambda: np.empty((0, 4)))  # none, or one per point
    text: str = ""


def label(group: str, text: str, position: Array, height: float, color: Color) -> Shape:
    return Shape(group, Kind.TEXT, (0.4 * height, height, height), color, position, text=text)


def from_points(
    group: str, kind: Kind, points: Array, width: float, color: Color, colors: Array | None = None
) -> Shape:
    """A curve, lines or balls, from (N, 3) points. (N, 4) `colors` take the place of `color`."""
    if colors is None:
        colors = np.empty((0, 4))
    return Shape(group, kind, (width,) * 3, color, points=points, colors=colors)
