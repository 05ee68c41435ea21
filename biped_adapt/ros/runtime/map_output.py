"""A simulated robot's mapper. Like a real one it builds on the stack's odom, and publishes a window around it."""

from typing import Any

import numpy as np

from biped_adapt.robot.scan_grid import ScanGrid
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import OdometryCodec
from biped_adapt.ros.messages.elevation import write_cloud
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.sim.driver import SimulatedDriver
from biped_adapt.sim.elevation_map import CELL_M, SimulatedMap

_MARGIN_M = 0.3  # around the scan, for the way that the robot walks between two refreshes


class MapOutput:
    def __init__(self, node: StackNode[Any], driver: SimulatedDriver, seed: int) -> None:
        self._driver = driver
        self._frame = node.startup.odom_frame
        self._map = SimulatedMap(driver.plant, [seed])
        reach = np.ceil((np.linalg.norm(ScanGrid(node.profile).points, axis=1).max() + _MARGIN_M) / CELL_M)
        cells = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
        self._window = cells[np.linalg.norm(cells, axis=1) <= reach]
        self._codec = OdometryCodec()
        self._publisher = node.advertise(topics.ELEVATION_CLOUD)
        node.listen(topics.ODOM, self._on_odom)

    def _on_odom(self, message: bytes) -> None:
        position_w, orientation, *_ = self._codec.read(message)
        before = int(self._map.refreshes[0])
        self._map.step(self._driver.truth, position_w, orientation)
        if self._map.refreshes[0] != before:
            places_w = (np.floor(position_w[:, :2] / CELL_M) + self._window + 0.5) * CELL_M
            points_w = np.column_stack([places_w, self._map.heights(places_w[None])[0]])
            stamp = stamp_of(message) - round(1e9 * self._map.age_s[0])
            self._publisher.publish(write_cloud(stamp, self._frame, points_w[np.isfinite(points_w[:, 2])]))
