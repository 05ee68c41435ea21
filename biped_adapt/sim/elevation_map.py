"""The map that a robot's mapper would make of the simulated ground.

A mapper puts what its sensor sees where the odometry says that the robot is. So each refresh is the true ground as
seen from the true robot, placed at the robot's pose in odom, with the scenario's flaws on top.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.sim.map_flaws import draw_map_flaws
from biped_adapt.sim.plant import Plant, Truth

CELL_M = 0.04
_HOLE_CELLS = 5  # along the side of a hole
_OUTLIER_M = 0.6  # at most, up or down
_DRIFT_PERIODS_S = (6.0, 20.0)  # the range of the periods with which the map wanders up and ahead
_BLUR_POINTS = 9  # on the circle over which a blurred cell is averaged

# A cell's random numbers are looked up in tables, so that they do not depend on which cells are asked for.
_TABLE_SIDE = 256
_NORMAL = np.random.default_rng(0).normal(size=(_TABLE_SIDE, _TABLE_SIDE))
_UNIFORM = np.random.default_rng(1).random((_TABLE_SIDE, _TABLE_SIDE))
_TABLE_SHIFT_PER_REFRESH = (37, 101)  # odd, so that it takes `_TABLE_SIDE` refreshes to come back


def level_pose(position_w: Array, orientation: Array) -> Array:
    """(B, 4): x, y, z and the heading."""
    return np.column_stack([position_w, rotations.heading(rotations.matrix(orientation))])


class SimulatedMap:
    """A `GroundMap` for each robot. It works out only the cells that are asked for. A seed chooses its flaws.

    Horizontal vectors are complex numbers, x + iy.
    """

    age_s: Array
    """(B,) since the poses of the last refresh were taken, or infinite before the first."""

    def __init__(self, plant: Plant, seeds: Sequence[int]) -> None:
        self._plant = plant
        self._period = plant.profile.period

        rngs = [np.random.default_rng([seed, 3]) for seed in seeds]
        flaws = [draw_map_flaws(scenario, rng) for scenario, rng in zip(plant.scenarios, rngs, strict=True)]
        self._flaws = {name: np.array([getattr(each, name) for each in flaws]) for name in vars(flaws[0])}
        # (4, B, 1, 2) where each robot enters the tables, for each of the four draws in `_with_noise`.
        self._table_offsets = np.array([rng.integers(_TABLE_SIDE, size=(4, 1, 2)) for rng in rngs]).swapaxes(0, 1)
        self._drift_rad_s = 2 * np.pi / np.array([rng.uniform(*_DRIFT_PERIODS_S, 2) for rng in rngs])

        # Pairs of poses are (B, 2, 4): the true `level_pose`, and that in odom.
        longest_s = (self._flaws["map_delay_s"] + self._flaws["map_period_s"]).max()
        self._recent_poses: deque[Array] = deque(maxlen=round(longest_s / self._period) + 2)  # the newest first
        self._poses_at_refresh = np.zeros((len(seeds), 2, 4))
        self._steps = 0
        self.refreshes = np.full(len(seeds), -1)
        """(B,) counts up with each refresh."""

    def step(self, truth: Truth, odom_position_w: Array, odom_orientation: Array) -> None:
        """Once per policy period. The first refresh is there at once, and `map_lost_s` is on the plant's clock."""
        true_pose = level_pose(truth.base_position_w[:, -1], truth.orientation[:, -1])
        odom_pose = level_pose(odom_position_w, odom_orientation)
        self._recent_poses.appendleft(np.stack([true_pose, odom_pose], axis=1))

        # Refresh n is made at n periods, and arrives a delay later.
        now_s = self._steps * self._period
        periods_s = self._flaws["map_period_s"]
        arrived = np.maximum((now_s - self._flaws["map_delay_s"] + 1e-9) // periods_s, 0).astype(int)
        is_mapping = self._plant.time < self._flaws["map_lost_s"]
        for row in np.flatnonzero((arrived > self.refreshes) & is_mapping):
            steps_ago = round((now_s - arrived[row] * periods_s[row]) / self._period)
            self.refreshes[row] = arrived[row]
            self._poses_at_refresh[row] = self._recent_poses[min(steps_ago, len(self._recent_poses) - 1)][row]

        self._made_at_s = self.refreshes * periods_s
        self.age_s = np.where(self.refreshes < 0, np.inf, now_s - self._made_at_s)
        self._steps += 1

    def heights(self, points_w: Array) -> Array:
        """(B, N) at (B, N, 2) points in odom, with NaN in a hole."""
        flaws = self._flaws
        true_pose, odom_pose = self._poses_at_refresh.swapaxes(0, 1)
        drift_m = flaws["map_drift_m"][:, None] * np.sin(self._drift_rad_s * self._made_at_s[:, None])  # up, ahead

        # Where each cell's center is from the robot: the real part ahead, the imaginary part to the left.
        cells = np.floor(np.nan_to_num(points_w) / CELL_M).astype(int)
        from_robot = _complex((cells + 0.5) * CELL_M - odom_pose[:, None, :2]) * np.exp(-1j * odom_pose[:, 3:])

        # The true ground there, as a shifted and turned sensor would see it.
        shift = _complex(flaws["map_shift_m"])[:, None] + drift_m[:, 1:] / 2
        heading = true_pose[:, 3:] - np.radians(flaws["map_yaw_deg"])[:, None]
        places_w = _complex(true_pose[:, :2])[:, None] + (from_robot - shift) * np.exp(1j * heading)
        ground = self._blurred_ground(places_w)

        roll, pitch = np.tan(np.radians(flaws["map_tilt_deg"])).T[..., None]
        height_error = (odom_pose[:, 2] - true_pose[:, 2] + flaws["map_height_m"] + drift_m[:, 0])[:, None]
        return self._with_noise(ground + height_error + roll * from_robot.imag - pitch * from_robot.real, cells)

    def _blurred_ground(self, places_w: Array) -> Array:
        heights = np.empty(places_w.shape)
        for row, (ground, blur_m) in enumerate(zip(self._plant.grounds, self._flaws["map_blur_m"], strict=True)):
            circle = blur_m * np.exp(2j * np.pi * np.arange(_BLUR_POINTS) / _BLUR_POINTS) if blur_m else np.zeros(1)
            around = places_w[row] + circle[:, None]
            heights[row] = ground.heights(np.stack([around.real, around.imag], axis=-1)).mean(axis=0)
        return heights

    def _with_noise(self, heights: Array, cells: Array) -> Array:
        """Half of the noise's variance stays with a cell, as holes do. The rest and the outliers are new each time."""
        flaws = self._flaws
        for_lasting_noise, for_fresh_noise, for_outliers, for_holes = self._table_offsets
        this_refresh = (self.refreshes[:, None] * _TABLE_SHIFT_PER_REFRESH)[:, None]
        fresh_entries = cells + for_fresh_noise + this_refresh

        noise = (_look_up(_NORMAL, cells + for_lasting_noise) + _look_up(_NORMAL, fresh_entries)) / np.sqrt(2)
        is_outlier = _look_up(_UNIFORM, cells + for_outliers + this_refresh) < flaws["map_outlier_fraction"][:, None]
        outlier_m = _OUTLIER_M * (2 * _look_up(_UNIFORM, fresh_entries) - 1)
        heights = heights + flaws["map_noise_m"][:, None] * noise + np.where(is_outlier, outlier_m, 0.0)

        is_hole = _look_up(_UNIFORM, cells // _HOLE_CELLS + for_holes) < flaws["map_hole_fraction"][:, None]
        return np.where(is_hole, np.nan, heights)


def _complex(points: Array) -> Array:
    return points[..., 0] + 1j * points[..., 1]


def _look_up(table: Array, entries: Array) -> Array:
    return table[entries[..., 0] % _TABLE_SIDE, entries[..., 1] % _TABLE_SIDE]
