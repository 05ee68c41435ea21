"""Elevation maps on the wire: `grid_map_msgs/GridMap`, and a `PointCloud2` with one point for each cell."""

import array
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage, unknown
from biped_adapt.perception.maps import Cells
from biped_adapt.ros.messages.wire import header_of

MAX_MAP_BYTES = 16_000_000  # a larger message is refused before it is deserialized
_NUMPY_FLOATS = {PointField.FLOAT32: "f4", PointField.FLOAT64: "f8"}
_COLUMN_MAJOR = ["column_index", "row_index"]
_UNTURNED = 1e-3  # the largest x, y or z of a quaternion that counts as no rotation
_TOO_LITTLE_DATA = "the elevation map's cloud has less data than its sizes say"


def require_small(data: bytes) -> None:
    if len(data) > MAX_MAP_BYTES:
        raise BadMessage(
            f"the elevation map is too large: {len(data) / 1e6:.0f} MB, where {MAX_MAP_BYTES / 1e6:.0f} are the most. "
            "Publish a smaller window around the robot, or fewer layers"
        )


def require_frame(message: Any, odom_frame: str) -> None:
    frame = message.header.frame_id.lstrip("/")
    if frame != odom_frame:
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
    has_every_cell = len(matrix.data) == rows * columns > 0
    if not (has_every_cell and 0 < info.resolution < np.inf and np.isfinite(middle_w).all()):
        raise BadMessage("the elevation map's size, resolution or place makes no sense")
    rotation = info.pose.orientation
    if not np.abs([rotation.x, rotation.y, rotation.z]).max() < _UNTURNED:
        raise BadMessage("the elevation map's pose is turned against its frame")

    ring_buffer = np.asarray(matrix.data, np.float32).reshape(columns, rows).T
    from_largest = np.roll(ring_buffer, (-message.outer_start_index, -message.inner_start_index), axis=(0, 1))
    lowest_corner_w = middle_w - info.resolution * np.array([rows, columns]) / 2
    return Cells(from_largest[::-1, ::-1], lowest_corner_w, info.resolution)


def read_cloud(message: PointCloud2) -> Array:
    """(P, 3), with any NaN that it has."""
    fields = {field.name: field for field in message.fields if field.datatype in _NUMPY_FLOATS}
    if not fields.keys() >= set("xyz"):
        raise BadMessage("the elevation map's cloud has no floating-point fields x, y and z")
    point_count = message.height * message.width
    if not point_count:
        return np.empty((0, 3))
    if not message.point_step or message.point_step * point_count > len(message.data):
        raise BadMessage(_TOO_LITTLE_DATA)

    try:
        coordinates = [_field_values(message, fields[axis]) for axis in "xyz"]
    except (TypeError, ValueError):
        raise BadMessage(_TOO_LITTLE_DATA) from None
    return np.stack(coordinates, axis=-1).reshape(-1, 3)


def _field_values(message: PointCloud2, field: PointField) -> Array:
    """A (height, width) view of the cloud's data."""
    byte_order = ">" if message.is_bigendian else "<"
    return np.ndarray(
        shape=(message.height, message.width),
        dtype=byte_order + _NUMPY_FLOATS[field.datatype],
        buffer=message.data,
        offset=field.offset,
        strides=(message.row_step, message.point_step),
    )


def write_cloud(stamp: int, frame: str, points: Array) -> PointCloud2:
    """From (P, 3) points, in single precision."""
    float_bytes = np.dtype("<f4").itemsize
    fields = [
        PointField(name=axis, offset=index * float_bytes, datatype=PointField.FLOAT32, count=1)
        for index, axis in enumerate("xyz")
    ]
    message = PointCloud2(header=header_of(max(stamp, 0), frame), height=1, width=len(points), fields=fields)
    message.is_dense = True
    message.point_step = 3 * float_bytes
    message.row_step = message.point_step * len(points)
    message.data = array.array("B", points.astype("<f4").tobytes())
    return message
