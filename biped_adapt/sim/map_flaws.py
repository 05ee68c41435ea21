"""The flaws that a simulated robot's map has. `docs/perception.md` says where the realistic ranges come from."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from biped_adapt.sim.scenario import SensorEffects

# The kinds of map, and the chance of each.
_GOOD, _DRIFTED, _NOISY = range(3)
_CHANCES = (0.6, 0.3, 0.1)


@dataclass(frozen=True)
class MapFlaws:
    """One robot's `MapEffects`, with a value for every key. The defaults are a perfect map."""

    map_height_m: float = 0.0
    map_shift_m: tuple[float, float] = (0.0, 0.0)
    map_drift_m: float = 0.0
    map_tilt_deg: tuple[float, float] = (0.0, 0.0)
    map_yaw_deg: float = 0.0
    map_delay_s: float = 0.0
    map_period_s: float = 0.02
    map_noise_m: float = 0.0
    map_outlier_fraction: float = 0.0
    map_hole_fraction: float = 0.0
    map_blur_m: float = 0.0
    map_lost_s: float = math.inf


def _realistic(rng: np.random.Generator) -> MapFlaws:
    """Most maps are good to a few centimeters. Some have drifted, and a few are very noisy. None is blurred."""
    kind = rng.choice(len(_CHANCES), p=_CHANCES)
    return MapFlaws(
        map_height_m=rng.normal(0, 0.1 if kind == _DRIFTED else 0.02),
        map_shift_m=tuple(rng.normal(0, 0.04 if kind == _DRIFTED else 0.015, 2)),
        map_drift_m=rng.uniform(0, 0.05 if kind == _DRIFTED else 0.015),
        map_tilt_deg=tuple(rng.uniform(-2.3, 2.3, 2)),
        map_yaw_deg=rng.uniform(-4.6, 4.6),
        map_delay_s=rng.uniform(0, 0.06),
        map_period_s=0.02 * rng.integers(1, 6),
        map_noise_m=rng.uniform(0.05, 0.2) if kind == _NOISY else rng.uniform(0, 0.03),
        map_outlier_fraction=0.05 if kind == _NOISY else rng.uniform(0, 0.02),
        map_hole_fraction=_draw_hole_fraction(rng),
    )


def _draw_hole_fraction(rng: np.random.Generator) -> float:
    """Half of the maps have no holes."""
    fraction = rng.uniform(0, 0.2)
    return fraction if rng.random() < 0.5 else 0.0


def draw_map_flaws(effects: SensorEffects, rng: np.random.Generator) -> MapFlaws:
    """All flaws are drawn, so that naming one in the scenario leaves the others as they were."""
    if effects.perfect_map:
        return MapFlaws()

    realistic = _realistic(rng)
    flaws = realistic if effects.sensors == "realistic" else MapFlaws()
    return replace(flaws, **effects.given(field.name for field in fields(MapFlaws)))
