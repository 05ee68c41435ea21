"""Between the scene's shapes and markers."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from biped_adapt.core.arrays import Array
from biped_adapt.display.shapes import FRAME, Kind, Shape

_LIFETIME_S = 2  # so that a dead monitor leaves no picture of a healthy robot


def _fill_points(points: list[Point], values: Array) -> None:
    """Make `points` equal to the (P, 3) values, and reuse the objects that it has."""
    del points[len(values) :]
    points.extend(Point() for _ in range(len(values) - len(points)))
    for point, row in zip(points, values.astype(float).tolist(), strict=True):
        point.x, point.y, point.z = row


def _fill_marker(marker: Marker, shape: Shape, previous: Shape | None) -> None:
    """`previous` is what the marker shows now. The costly fields are set only where that differs."""
    marker.header.frame_id = FRAME
    marker.lifetime.sec = _LIFETIME_S
    marker.type = shape.kind.value
    marker.text = shape.text
    position = marker.pose.position
    orientation = marker.pose.orientation
    position.x, position.y, position.z = shape.position.tolist()
    orientation.w, orientation.x, orientation.y, orientation.z = shape.orientation.tolist()

    if previous is None or (previous.size, previous.color) != (shape.size, shape.color):
        marker.scale.x, marker.scale.y, marker.scale.z = map(float, shape.size)
        marker.color.r, marker.color.g, marker.color.b, marker.color.a = shape.color
    if previous is None or not np.array_equal(previous.points, shape.points):
        _fill_points(marker.points, shape.points)
    if previous is None or not np.array_equal(previous.colors, shape.colors):
        marker.colors = [ColorRGBA(r=r, g=g, b=b, a=a) for r, g, b, a in shape.colors.tolist()]


class MarkerWriter:
    """Keeps its message objects, which cost more to make than to fill. A zero stamp is rviz2's "latest"."""

    def __init__(self) -> None:
        self._shown: dict[tuple[str, int], tuple[Marker, Shape]] = {}  # by group, and number within it

    def write(self, shapes: Iterable[Shape]) -> MarkerArray:
        """With a DELETE for each marker that the last call had and this one has not."""
        left_over = self._shown
        self._shown = {}
        counts = Counter[str]()
        for shape in shapes:
            number = counts[shape.group]
            counts[shape.group] += 1
            key = (shape.group, number)
            if key in left_over:
                marker, previous = left_over.pop(key)
                _fill_marker(marker, shape, previous)
            else:
                marker = Marker(ns=shape.group, id=number)
                _fill_marker(marker, shape, None)
            self._shown[key] = (marker, shape)

        markers = [marker for marker, _ in self._shown.values()]
        for marker, _ in left_over.values():
            marker.action = Marker.DELETE
            markers.append(marker)
        return MarkerArray(markers=markers)


def _shape_of(marker: Marker) -> Shape:
    position = marker.pose.position
    orientation = marker.pose.orientation
    return Shape(
        marker.ns,
        Kind(marker.type),
        (marker.scale.x, marker.scale.y, marker.scale.z),
        (marker.color.r, marker.color.g, marker.color.b, marker.color.a),
        np.array([position.x, position.y, position.z]),
        np.array([orientation.w, orientation.x, orientation.y, orientation.z]),
        np.reshape([(point.x, point.y, point.z) for point in marker.points], (-1, 3)),
        np.reshape([(color.r, color.g, color.b, color.a) for color in marker.colors], (-1, 4)),
        marker.text,
    )


def read_markers(array: MarkerArray) -> dict[str, Shape]:
    """The shapes that one array adds, each by a name that stays the same from one array to the next."""
    known_types = {kind.value for kind in Kind}
    return {
        f"{marker.ns}/{marker.id}": _shape_of(marker)
        for marker in array.markers
        if marker.action == Marker.ADD and marker.type in known_types
    }
