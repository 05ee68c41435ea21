"""The scanner node's subscriptions to the robot's elevation map, as a point cloud or a GridMap."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.perception.maps import Cells, LatestMap, Points
from biped_adapt.robot.scan_grid import ScanGrid
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.elevation import read_cloud, read_grid_map, require_frame, require_small
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.ros.runtime.settings import MapParameters

_MARGIN_M = 2.0  # around the scan, within which a cloud's points are kept: the robot walks on until the next
_Reader = Callable[[Any], Cells | Points]


def scan_reach_m(grid: ScanGrid) -> float:
    """The distance from a scan's origin to its farthest point."""
    return float(np.linalg.norm(grid.points, axis=1).max())


class MapInput:
    """Keeps the `latest` map. Those that come before the first `step` are dropped."""

    def __init__(self, node: StackNode[Any], grid: ScanGrid) -> None:
        self.params = MapParameters()
        self.latest = LatestMap()
        self._node = node
        self._kept_within_m = scan_reach_m(grid) + _MARGIN_M
        self._now = 0.0
        self._position_w: Array | None = None
        self._last_stamped_map: bytes | None = None

        self._listen(topics.ELEVATION_CLOUD, self._read_cloud)
        try:
            from grid_map_msgs.msg import GridMap
        except ImportError:
            self.sources = f"{topics.ELEVATION_CLOUD.name}, and grid_map_msgs is not installed"
            """Where a map is expected, for the message that there is none."""
        else:
            self.sources = f"{topics.ELEVATION_CLOUD.name} or {topics.ELEVATION_MAP_NAME}"
            self._listen(topics.Topic(topics.ELEVATION_MAP_NAME, GridMap), self._read_grid_map)

    def step(self, stamp: int, position_w: Array) -> None:
        """With each state's stamp, and the base's (3,) position."""
        self._now = 1e-9 * stamp
        self._position_w = position_w
        self.latest.step(self._now)

    def _listen(self, topic: topics.Topic, read: _Reader) -> None:
        """Reliably, since a large message is lost with any of its fragments. Also best effort, which some only offer.

        So a reliable publisher's maps each come twice.
        """
        for reliability in (ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT):
            qos = QoSProfile(depth=1, reliability=reliability)
            self._node.create_subscription(topic.type, topic.name, partial(self._on_map, topic, read), qos, raw=True)

    def _on_map(self, topic: topics.Topic, read: _Reader, data: bytes) -> None:
        if self._position_w is None or data == self._last_stamped_map:
            return
        try:
            require_small(data)
            message = deserialize_message(data, topic.type)
            require_frame(message, self._node.startup.odom_frame)
            stamp_s = message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec
            self.latest.take(read(message), stamp_s, self._now)
        except BadMessage as refusal:
            self.latest.refusal = str(refusal)
            self._node.warn(str(refusal))
        else:
            # Without a stamp, a new map of unchanged ground has the same bytes as a copy, and must count as new.
            self._last_stamped_map = data if stamp_s else None

    def _read_cloud(self, message: PointCloud2) -> Points:
        assert self._position_w is not None
        points_w = read_cloud(message)
        is_near = (np.abs(points_w[:, :2] - self._position_w[:2]) < self._kept_within_m).all(axis=1)
        return Points(points_w[is_near], self.params.cloud_reach)

    def _read_grid_map(self, message: Any) -> Cells:
        return read_grid_map(message, self.params.layer)
