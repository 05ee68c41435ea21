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
    points[len(values) :] = []
    points.extend(Point() for _ in range(len(values) - len(points)))
    for point, row in zip(points, values.astype(float).tolist(), strict=True):
        point.x, point.y, point.z = row


class MarkerWriter:
    """Keeps its message objects, which cost more to make than to fill. A zero stamp is rviz2's "latest"."""

    def __init__(self) -> None:
        self._shown: dict[tuple[str, int], tuple[Marker, Shape]] = {}

    def write(self, shapes: Iterable[Shape]) -> MarkerArray:
        """With a DELETE for each marker that the last call had and this one has not."""
        before = self._shown
        self._shown = {}
        counts = Counter[str]()
        for shape in shapes:
            key = shape.group, counts[shape.group]
            counts[shape.group] += 1
            marker, last = before.pop(key, None) or (Marker(ns=key[0], id=key[1]), None)
            marker.header.frame_id = FRAME
            marker.lifetime.sec = _LIFETIME_S
            marker.type = shape.kind.value
            marker.text = shape.text
            position = marker.pose.position
            turn = marker.pose.orientation
            size = marker.scale
            color = marker.color
            position.x, position.y, position.z = shape.position.tolist()
            turn.w, turn.x, turn.y, turn.z = shape.orientation.tolist()
            if last is None or (last.size, last.color) != (shape.size, shape.color):
                size.x, size.y, size.z = map(float, shape.size)
                color.r, color.g, color.b, color.a = shape.color
            if last is None or not np.array_equal(last.points, shape.points):
                _fill_points(marker.points, shape.points)
            if last is None or not np.array_equal(last.colors, shape.colors):
                marker.colors = [ColorRGBA(r=r, g=g, b=b, a=a) for r, g, b, a in shape.colors.tolist()]
            self._shown[key] = marker, shape
        for marker, _ in before.values():
            marker.action = Marker.DELETE
        return MarkerArray(markers=[marker for marker, _ in (*self._shown.values(), *before.values())])


def read_markers(array: MarkerArray) -> dict[str, Shape]:
    """The shapes that one array adds, by a name that is theirs in every frame."""
    shapes = {}
    kinds = {kind.value: kind for kind in Kind}
    for marker in array.markers:
        if marker.action == Marker.ADD and marker.type in kinds:
            at = marker.pose.position
            turn = marker.pose.orientation
            size = marker.scale
            color = marker.color
            shapes[f"{marker.ns}/{marker.id}"] = Shape(
                marker.ns,
                kinds[marker.type],
                (size.x, size.y, size.z),
                (color.r, color.g, color.b, color.a),
                np.array([at.x, at.y, at.z]),
                np.array([turn.w, turn.x, turn.y, turn.z]),
                np.reshape([(point.x, point.y, point.z) for point in marker.points], (-1, 3)),
                np.reshape([(each.r, each.g, each.b, each.a) for each in marker.colors], (-1, 4)),
                marker.text,
            )
    return shapes
