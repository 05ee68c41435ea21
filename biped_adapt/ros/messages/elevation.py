"""Elevation maps on the wire: `grid_map_msgs/GridMap`, and a `PointCloud2` with one point for each cell."""

import array
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage, unknown
from biped_adapt.perception.maps import Cells

MAX_MAP_BYTES = 16_000_000
_FLOATS = {PointField.FLOAT32: "f4", PointField.FLOAT64: "f8"}
_COLUMN_MAJOR = ["column_index", "row_index"]


def require_small(data: bytes) -> None:
    if len(data) > MAX_MAP_BYTES:
        raise BadMessage(
            f"the elevation map is too large: {len(data) / 1e6:.0f} MB, where {MAX_MAP_BYTES / 1e6:.0f} are the most. "
            "Publish a smaller window around the robot, or fewer layers"
        )


def require_frame(message: Any, odom_frame: str) -> None:
    if (frame := message.header.frame_id.lstrip("/")) != odom_frame:
        raise BadMessage(
            f"the elevation map is in the unknown frame '{frame}'. Have the mapper build it in {odom_frame}"
        )


def read_grid_map(message: Any, layer: str) -> Cells:
    """A GridMap is a ring buffer, stored column by column. Its rows run along -x and its columns along -y.

    `outer_start_index` is the row that holds the largest x, and `inner_start_index` the column with the largest y.
    The pose is that of its middle. As in grid_map itself, its heights are absolute and it cannot be turned.
    """
    if layer not in message.layers or len(message.layers) != len(message.data):
        raise BadMessage("the elevation map has an " + unknown("layer", layer, message.layers))
    info = message.info
    matrix = message.data[message.layers.index(layer)]
    if [each.label for each in matrix.layout.dim] != _COLUMN_MAJOR:
        raise BadMessage(f"the elevation map's layout is not {' and '.join(_COLUMN_MAJOR)}, as grid_map writes it")
    columns, rows = (each.size for each in matrix.layout.dim)
    middle_w = np.array([info.pose.position.x, info.pose.position.y])
    if not (len(matrix.data) == rows * columns > 0 and 0 < info.resolution < np.inf and np.isfinite(middle_w).all()):
        raise BadMessage("the elevation map's size, resolution or place makes no sense")
    turn = info.pose.orientation
    if not np.abs([turn.x, turn.y, turn.z]).max() < 1e-3:
        raise BadMessage("the elevation map's pose is turned against its frame")
    buffer = np.asarray(matrix.data, np.float32).reshape(columns, rows).T
    heights = np.roll(buffer, (-message.outer_start_index, -message.inner_start_index), axis=(0, 1))[::-1, ::-1]
    return Cells(heights, middle_w - info.resolution * np.array([rows, columns]) / 2, info.resolution)


def read_cloud(message: PointCloud2) -> Array:
    """(P, 3), with any NaN that it has."""
    fields = {field.name: field for field in message.fields if field.datatype in _FLOATS}
    if not fields.keys() >= set("xyz"):
        raise BadMessage("the elevation map's cloud has no floating-point fields x, y and z")
    order = ">" if message.is_bigendian else "<"
    shape = (message.height, message.width)
    if not message.height * message.width:
        return np.empty((0, 3))
    steps = message.row_step, message.point_step
    try:
        axes = [
            np.ndarray(shape, order + _FLOATS[fields[n].datatype], message.data, fields[n].offset, steps) for n in "xyz"
        ]
    except (TypeError, ValueError):
        raise BadMessage("the elevation map's cloud has less data than its sizes say") from None
    if message.point_step * message.height * message.width > len(message.data) or not message.point_step:
        raise BadMessage("the elevation map's cloud has less data than its sizes say")
    return np.stack(axes, axis=-1).reshape(-1, 3)


def write_cloud(stamp: int, frame: str, points: Array) -> PointCloud2:
    size = np.dtype("<f4").itemsize
    fields = [PointField(name=n, offset=i * size, datatype=PointField.FLOAT32, count=1) for i, n in enumerate("xyz")]
    message = PointCloud2(height=1, width=len(points), fields=fields, point_step=3 * size, is_dense=True)
    message.row_step = 3 * size * len(points)
    message.data = array.array("B", points.astype("<f4").tobytes())
    message.header.frame_id = frame
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(max(stamp, 0), 10**9)
    return message
