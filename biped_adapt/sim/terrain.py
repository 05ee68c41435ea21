"""The shape of the ground: a plane, stretches along world x, stairs, or a random landscape."""

import math
from functools import cache, lru_cache

import numpy as np
from scipy.ndimage import map_coordinates

from biped_adapt.core.arrays import Array
from biped_adapt.sim.scenario import MAX_STRETCH_M, Landscape, Scenario, Stretch

# The height field of a terrain or a landscape is a square around the origin, with points at these x and y.
HALF_SIZE_M = MAX_STRETCH_M + 10.0
_X = np.linspace(-HALF_SIZE_M, HALF_SIZE_M, round(2 * HALF_SIZE_M / 0.05) + 1)  # fine enough for a step's edge
_Y = np.linspace(-HALF_SIZE_M, HALF_SIZE_M, round(2 * HALF_SIZE_M / 0.2) + 1)
_BUMP_CELLS = 3  # along x, between the random heights of its bumps
_TREAD_M = 0.7  # between its steps, which lead up and down in turn
_TWIST_M = 1.5  # along x, over which one cross slope changes into the next

# That of `ground_roughness_m` is larger, and has the same spacing both ways.
ROUGH_HALF_SIZE_M = 45.0
_BUMP_SPACING_M = 0.15  # a bump of rough ground rises and falls over two of these

_START_M = 0.4  # half the width of a landscape's level patch, which has room for both feet
_GRADE_LENGTH_M = (0.7, 3.5)  # so that a walk of a few meters sees a slope begin, end or reverse
_LEVEL_SHARE = 0.2  # of a landscape's grades
_STRIDE_M = 0.6  # over which a slope is measured


class Ground:
    """Of one scenario. Its `field` of (Y, X) heights covers a square around the origin, and is None for a plane."""

    def __init__(self, scenario: Scenario) -> None:
        self.shape = scenario.ground_shape
        self.grade = math.tan(math.radians(scenario.slope_deg))  # the plane's rise per meter along x
        self.field = heights(scenario)
        self._edges_m, self._levels_m = stair_levels(scenario)
        self._bumps_m = scenario.ground_roughness_m

    def height(self, x: float, y: float) -> float:
        """Near that point, in m. It is quicker than `heights`: it interpolates nothing, and ignores a plane's bumps."""
        if self.field is None:
            return x * self.grade + float(self._levels_m[self._edges_m.searchsorted(x)])
        return float(self.field[_Y[:-1].searchsorted(y), _X[:-1].searchsorted(x)])

    def heights(self, points: Array) -> Array:
        """At (..., 2) points, as a perfect map would have them."""
        if self.field is not None:
            return _interpolated(self.field, HALF_SIZE_M, points)

        x = points[..., 0]
        bumps = self._bumps_m * _interpolated(unit_bumps(), ROUGH_HALF_SIZE_M, points) if self._bumps_m else 0.0
        return x * self.grade + self._levels_m[self._edges_m.searchsorted(x)] + bumps

    def slope(self, x: float, y: float) -> complex:
        """The rise along world x, plus i times that along y, over a stride around that point."""
        reach = _STRIDE_M / 2
        along_x = self.height(x + reach, y) - self.height(x - reach, y)
        along_y = self.height(x, y + reach) - self.height(x, y - reach)
        return complex(along_x, along_y) / _STRIDE_M


def stair_levels(scenario: Scenario) -> tuple[Array, Array]:
    """The x of each edge, and the height before the first and after each."""
    edges = [flight.from_m + step * flight.tread_m for flight in scenario.stairs for step in range(flight.steps)]
    rises = [flight.rise_m for flight in scenario.stairs for _ in range(flight.steps)]
    return np.array(edges), np.cumsum([0.0, *rises])


@cache
def unit_bumps() -> Array:
    """The (Y, X) heights of `ground_roughness_m`, from -1 to 0."""
    cells = round(2 * ROUGH_HALF_SIZE_M / _BUMP_SPACING_M) + 1
    return np.random.default_rng(0).random((cells, cells)) - 1


def _interpolated(field: Array, half_size_m: float, points: Array) -> Array:
    cells = (points[..., ::-1] / half_size_m + 1) / 2 * (np.array(field.shape) - 1)
    return map_coordinates(field, np.moveaxis(cells, -1, 0), order=1, mode="nearest")


def heights(scenario: Scenario) -> Array | None:
    """(Y, X) of its terrain or landscape, if it has one. The origin is at height zero."""
    if scenario.landscape:
        return _landscape(scenario.landscape)
    return _stretches(scenario.terrain) if scenario.terrain else None


def _draw_bumps(rng: np.random.Generator) -> Array:
    """(Y, X) heights from -0.5 to 0.5."""
    knots_x = _X[::_BUMP_CELLS]
    knots = rng.uniform(-0.5, 0.5, (len(_Y), len(knots_x)))
    return np.array([np.interp(_X, knots_x, row) for row in knots])


@lru_cache(maxsize=2)
def _stretches(stretches: tuple[Stretch, ...]) -> Array:
    stretch_at_x = np.searchsorted([stretch.from_m for stretch in stretches], _X, side="right")

    def along_x(key: str) -> Array:
        """(X,) the value of a key of the stretches, which is zero before the first."""
        return np.array([0.0, *(getattr(stretch, key) for stretch in stretches)])[stretch_at_x]

    spacing = _X[1] - _X[0]
    rise = np.cumsum(np.tan(np.radians(along_x("slope_deg")))) * spacing

    twist_cells = round(_TWIST_M / spacing)
    moving_average = np.ones(twist_cells) / twist_cells
    cross_grade = np.convolve(np.tan(np.radians(along_x("cross_slope_deg"))), moving_average)[: len(_X)]

    is_raised = _X // _TREAD_M % 2 == 1
    steps = np.where(is_raised, along_x("step_m"), 0.0)
    bumps = along_x("roughness_m") * _draw_bumps(np.random.default_rng(0))
    return np.asarray(rise + steps + _Y[:, None] * cross_grade + bumps, np.float32)


@lru_cache(maxsize=2)
def _landscape(landscape: Landscape) -> Array:
    """Two random profiles at right angles add up to the hills. Bumps and steps lie on those."""
    rng = np.random.default_rng(landscape.seed)
    x = _X[None]
    y = _Y[:, None]

    # The steepest grade is split between the two profiles.
    bearing = rng.uniform(-np.pi, np.pi)
    split = rng.uniform(0, np.pi / 4)
    grades = math.tan(math.radians(landscape.slope_deg)) * np.array([np.cos(split), np.sin(split)])
    hills = np.zeros((len(_Y), len(_X)))
    for angle, grade in zip((bearing, bearing + np.pi / 2), grades, strict=True):
        hills += grade * np.interp(x * np.cos(angle) + y * np.sin(angle), *_draw_hill_profile(rng))

    bumps = landscape.roughness_m * _draw_bumps(rng)

    # The steps are square rings around the start, either all raised or all sunk.
    distance = np.maximum(np.abs(x), np.abs(y))
    is_on_ring = (distance - _START_M) % (2 * _TREAD_M) < _TREAD_M
    steps = landscape.step_m * np.where(is_on_ring, rng.choice([-1, 1]), 0)
    return np.asarray(hills + np.where(distance > _START_M, bumps + steps, 0.0), np.float32)


def _draw_hill_profile(rng: np.random.Generator) -> tuple[Array, Array]:
    """Distances to both sides of the start, and the heights there, for grades of at most one."""
    shape = (2, math.ceil(HALF_SIZE_M / _GRADE_LENGTH_M[0]))  # the segments behind the start, and those ahead
    lengths = rng.uniform(*_GRADE_LENGTH_M, shape)
    grades = rng.choice([-1, 1], shape) * rng.uniform(0.7, 1.0, shape)
    grades[rng.random(shape) < _LEVEL_SHARE] = 0.0

    behind, ahead = _START_M + np.pad(lengths.cumsum(axis=1), [(0, 0), (1, 0)])
    height_behind, height_ahead = np.pad((lengths * grades).cumsum(axis=1), [(0, 0), (1, 0)])
    return np.concatenate([-behind[::-1], ahead]), np.concatenate([height_behind[::-1], height_ahead])
