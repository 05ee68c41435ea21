"""A policy that sees, in simulation: its map, and how true its scan is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.scan_grid import ScanGrid
from biped_adapt.robot.signals import RobotState
from biped_adapt.sim.elevation_map import SimulatedMap
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scenario import Scenario

SCAN_METRICS = {"scan_error": "m", "raw_scan_error": "m"}
_PAST_THE_EDGE_M = 0.4  # from where both feet have left the last step


def true_scan(grid: ScanGrid, plant: Plant, truth: Truth) -> Array:
    """(B, N) from the true pose over the true ground."""
    viewpoint = grid.viewpoint(replace(truth.state(), position=truth.position[:, -1]))
    points_w = viewpoint.to_world(grid.points)
    ground_heights = np.array([ground.heights(points) for ground, points in zip(plant.grounds, points_w, strict=True)])
    return viewpoint.link_w[:, 2:] - ground_heights


def arrived(scenario: Scenario, poses: Array, up: Array) -> bool | None:
    """Whether one walk of (T, 3) poses got past the last step, if there are stairs."""
    if not scenario.stairs:
        return None
    is_past = poses[:, 0] > scenario.stairs[-1].last_edge_m + _PAST_THE_EDGE_M
    return bool((up & is_past).any())


class Mapper:
    """Keeps a pipeline's map up to date."""

    def __init__(self, pipeline: Pipeline, plant: Plant, seeds: Sequence[int]) -> None:
        self._pipeline = pipeline
        self._plant = plant
        self._map = SimulatedMap(plant, seeds)
        self._grid = ScanGrid(plant.profile)

    def errors(self, truth: Truth) -> dict[str, Array]:
        """The (B, 1) RMS errors of the scan that the next step will show. The raw one's is over its known points."""
        scan = self._pipeline.scan
        if scan is None:
            return dict.fromkeys(SCAN_METRICS, np.zeros((len(truth.position), 1)))

        true = true_scan(self._grid, self._plant, truth)
        mean_square = np.square(scan.heights - true).mean(axis=1)
        raw_squares = np.where(scan.known, np.square(scan.raw - true), 0.0)
        raw_mean_square = raw_squares.sum(axis=1) / np.maximum(scan.known.sum(axis=1), 1)
        return {"scan_error": np.sqrt(mean_square)[:, None], "raw_scan_error": np.sqrt(raw_mean_square)[:, None]}

    def step(self, truth: Truth, state: RobotState) -> None:
        self._map.step(truth, state.base_position_w, state.orientation)
        self._pipeline.ground = self._map
