"""The map that a robot's mapper would make of the simulated ground.

A mapper puts what its sensor sees where the odometry says that the robot is. So each refresh is the true ground as
seen from the true robot, placed at the robot's pose in odom, with the scenario's flaws on top.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.sim.map_flaws import fit_map
from biped_adapt.sim.plant import Plant, Truth

CELL_M = 0.04
_HOLE_CELLS = 5  # along the side of a hole
_OUTLIER_M = 0.6  # at most, up or down
_DRIFT_PERIODS_S = 6.0, 20.0
_TABLE = 256  # along the side of the tables of random numbers, which each robot and refresh enters elsewhere
_NORMAL = np.random.default_rng(0).normal(size=(_TABLE, _TABLE))
_UNIFORM = np.random.default_rng(1).random((_TABLE, _TABLE))


def level_pose(position_w: Array, orientation: Array) -> Array:
    """(B, 4): x, y, z and the heading."""
    return np.column_stack([position_w, rotations.heading(rotations.matrix(orientation))])


class SimulatedMap:
    """A `GroundMap` for each robot. It works out only the cells that are asked for. A seed chooses its flaws."""

    def __init__(self, plant: Plant, seeds: Sequence[int]) -> None:
        self._plant = plant
        self._period = plant.profile.period
        self._rngs = [np.random.default_rng([seed, 3]) for seed in seeds]
        self.flaws = [fit_map(*pair) for pair in zip(plant.scenarios, self._rngs, strict=True)]
        self._entries = np.array([rng.integers(_TABLE, size=(4, 1, 2)) for rng in self._rngs]).swapaxes(0, 1)
        self._drift_rates = 2 * np.pi / np.array([rng.uniform(*_DRIFT_PERIODS_S, 2) for rng in self._rngs])
        self._flaw = {name: np.array([getattr(each, name) for each in self.flaws]) for name in vars(self.flaws[0])}
        longest_s = (self._flaw["map_delay_s"] + self._flaw["map_period_s"]).max()
        self._poses: deque[Array] = deque(maxlen=round(longest_s / self._period) + 2)
        self._seen = np.zeros((len(seeds), 2, 4))  # the true pose and that in odom, at the last refresh
        self._steps, self.refreshes = 0, np.full(len(seeds), -1)
        """(B,) counts up with each refresh."""

    def step(self, truth: Truth, odom_position_w: Array, odom_orientation: Array) -> None:
        """Once per policy period. The first refresh is there at once, and `map_lost_s` is on the plant's clock."""
        true = level_pose(truth.base_position_w[:, -1], truth.orientation[:, -1])
        self._poses.appendleft(np.stack([true, level_pose(odom_position_w, odom_orientation)], axis=1))
        flaw = self._flaw
        now_s = self._steps * self._period
        due = np.maximum((now_s - flaw["map_delay_s"] + 1e-9) // flaw["map_period_s"], 0).astype(int)
        for row in np.flatnonzero((due > self.refreshes) & (self._plant.time < flaw["map_lost_s"])):
            ago = round((now_s - due[row] * flaw["map_period_s"][row]) / self._period)
            self.refreshes[row] = due[row]
            self._seen[row] = self._poses[min(ago, len(self._poses) - 1)][row]
        self._made_s = self.refreshes * flaw["map_period_s"]
        self.age_s = np.where(self.refreshes < 0, np.inf, now_s - self._made_s)
        self._steps += 1

    def heights(self, points_w: Array) -> Array:
        flaw = self._flaw
        (true, odom) = self._seen.swapaxes(0, 1)
        cells = np.floor(np.nan_to_num(points_w) / CELL_M).astype(int)
        away = _complex((cells + 0.5) * CELL_M - odom[:, None, :2]) * np.exp(-1j * odom[:, 3:])  # ahead, and left
        drift = flaw["map_drift_m"][:, None] * np.sin(self._drift_rates * self._made_s[:, None])
        shift = _complex(flaw["map_shift_m"])[:, None] + drift[:, 1:] / 2
        turn = true[:, 3:] - np.radians(flaw["map_yaw_deg"])[:, None]
        ground = self._ground(_complex(true[:, :2])[:, None] + (away - shift) * np.exp(1j * turn))

        roll, pitch = np.tan(np.radians(flaw["map_tilt_deg"])).T[..., None]
        offset = (odom[:, 2] - true[:, 2] + flaw["map_height_m"] + drift[:, 0])[:, None]
        return self._spoiled(ground + offset + roll * away.imag - pitch * away.real, cells)

    def _ground(self, places: Array) -> Array:
        heights = np.empty(places.shape)
        for row, (ground, blur_m) in enumerate(zip(self._plant.grounds, self._flaw["map_blur_m"], strict=True)):
            smear = blur_m * np.exp(2j * np.pi * np.arange(9) / 9) if blur_m else np.zeros(1)
            around = places[row] + smear[:, None]
            heights[row] = ground.heights(np.stack([around.real, around.imag], axis=-1)).mean(axis=0)
        return heights

    def _spoiled(self, heights: Array, cells: Array) -> Array:
        """Half of the noise's variance stays with a cell, as holes do. The rest and the outliers are new each time."""
        flaw = self._flaw
        (lasting, fresh, odd, patches) = self._entries
        anew = (self.refreshes[:, None] * [37, 101])[:, None]
        noise = (_drawn(_NORMAL, cells + lasting) + _drawn(_NORMAL, cells + fresh + anew)) / np.sqrt(2)
        is_outlier = _drawn(_UNIFORM, cells + odd + anew) < flaw["map_outlier_fraction"][:, None]
        outlier_m = _OUTLIER_M * (2 * _drawn(_UNIFORM, cells + fresh + anew) - 1)
        is_hole = _drawn(_UNIFORM, cells // _HOLE_CELLS + patches) < flaw["map_hole_fraction"][:, None]
        heights = heights + flaw["map_noise_m"][:, None] * noise + np.where(is_outlier, outlier_m, 0.0)
        return np.where(is_hole, np.nan, heights)


def _complex(points: Array) -> Array:
    return points[..., 0] + 1j * points[..., 1]


def _drawn(table: Array, cells: Array) -> Array:
    return table[cells[..., 0] % _TABLE, cells[..., 1] % _TABLE]
