"""A simulated robot's mapper. Like a real one it builds on the stack's odom, and publishes a window around it."""

from typing import Any

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.scan_grid import ScanGrid
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import OdometryCodec
from biped_adapt.ros.messages.elevation import write_cloud
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.map_input import scan_reach_m
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.sim.driver import SimulatedDriver
from biped_adapt.sim.elevation_map import CELL_M, SimulatedMap

_MARGIN_M = 0.3  # around the scan, for the way that the robot walks between two refreshes


def _cells_within(radius_m: float) -> Array:
    """(N, 2) offsets, counted in cells, that fill a disk."""
    radius = np.ceil(radius_m / CELL_M)
    square = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T
    return square[np.linalg.norm(square, axis=1) <= radius]


class MapOutput:
    def __init__(self, node: StackNode[Any], driver: SimulatedDriver, seed: int) -> None:
        self._driver = driver
        self._frame = node.startup.odom_frame
        self._map = SimulatedMap(driver.plant, [seed])
        self._window = _cells_within(scan_reach_m(ScanGrid(node.profile)) + _MARGIN_M)
        self._odom_codec = OdometryCodec()
        self._publisher = node.advertise(topics.ELEVATION_CLOUD)
        node.listen(topics.ODOM, self._on_odom)

    def _on_odom(self, message: bytes) -> None:
        position_w, orientation, _, _ = self._odom_codec.read(message)
        refreshes_before = int(self._map.refreshes[0])
        self._map.step(self._driver.truth, position_w, orientation)
        if self._map.refreshes[0] == refreshes_before:
            return

        robots_cell = np.floor(position_w[:, :2] / CELL_M)
        centers_w = (robots_cell + self._window + 0.5) * CELL_M
        heights = self._map.heights(centers_w[None])[0]
        points_w = np.column_stack([centers_w, heights])[np.isfinite(heights)]
        stamp = stamp_of(message) - round(1e9 * self._map.age_s[0])
        self._publisher.publish(write_cloud(stamp, self._frame, points_w))
