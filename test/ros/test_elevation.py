import struct
from types import SimpleNamespace

import numpy as np
import pytest
from geometry_msgs.msg import Pose
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Float32MultiArray, MultiArrayDimension

from biped_adapt.core.errors import BadMessage
from biped_adapt.ros.messages.elevation import read_cloud, read_grid_map, require_small, write_cloud


def fill_grid_map(message, height_at, middle=(1.0, -2.0), shape=(6, 4), resolution=0.5, start=(0, 0)):
    """Cell by cell, with the index arithmetic of grid_map's getPositionFromIndex."""
    buffer = np.empty(shape)
    for index in np.ndindex(shape):
        unwrapped = np.subtract(index, start) % shape
        buffer[index] = height_at(*(middle + resolution * (np.divide(shape, 2) - 0.5 - unwrapped)))
    matrix = Float32MultiArray(data=buffer.ravel(order="F").tolist())
    sizes = {"column_index": shape[1], "row_index": shape[0]}
    matrix.layout.dim = [MultiArrayDimension(label=label, size=size) for label, size in sizes.items()]
    message.info.resolution, (message.info.pose.position.x, message.info.pose.position.y) = resolution, middle
    message.layers, message.data = ["variance", "elevation"], [Float32MultiArray(), matrix]
    message.outer_start_index, message.inner_start_index = start
    return message


def grid_map(**given):
    return fill_grid_map(SimpleNamespace(info=SimpleNamespace(pose=Pose())), lambda x, y: 10 * x + y, **given)


@pytest.mark.parametrize("start", [(0, 0), (4, 1)])
def test_a_grid_map_is_read_wherever_its_ring_buffer_starts(start):
    places = np.array([[[-0.25, -2.75], [2.25, -1.25], [0.75, -2.25], [2.6, -2.0]]])
    heights = read_grid_map(grid_map(start=start), "elevation").heights(places)[0]
    assert heights == pytest.approx([-5.25, 21.25, 5.25, np.nan], nan_ok=True)


def test_a_grid_map_that_cannot_be_read_says_why():
    with pytest.raises(BadMessage, match="unknown layer 'height'; valid: variance, elevation"):
        read_grid_map(grid_map(), "height")
    (short := grid_map()).data[1].data.pop()
    with pytest.raises(BadMessage, match="makes no sense"):
        read_grid_map(short, "elevation")
    with pytest.raises(BadMessage, match="too large: 20 MB"):
        require_small(bytes(20_000_000))


def test_a_cloud_is_read_with_other_fields_padding_and_either_byte_order():
    points = np.arange(12.0).reshape(4, 3)
    assert read_cloud(write_cloud(0, "odom", points)) == pytest.approx(points)
    fields = [
        PointField(name=n, offset=at, datatype=PointField.FLOAT64) for n, at in zip("zxy", (4, 12, 20), strict=True)
    ]
    rows = [b"".join(struct.pack(">i3d", 7, z, x, y) for x, y, z in row) + bytes(8) for row in points.reshape(2, 2, 3)]
    sizes = {"height": 2, "width": 2, "point_step": 28, "row_step": 64}
    cloud = PointCloud2(fields=fields, is_bigendian=True, data=b"".join(rows), **sizes)
    assert read_cloud(cloud) == pytest.approx(points)
    cloud.height = 3
    with pytest.raises(BadMessage, match="less data"):
        read_cloud(cloud)
