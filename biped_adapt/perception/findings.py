"""What is wrong with a robot's map, in its owner's words."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.calibration.finding import Finding
from biped_adapt.calibration.findings.words import amount
from biped_adapt.core.arrays import Array

MAP = "map"
# The smallest flaws that are reported. A good map stays below them.
_LEAST_OFFSET_M = 0.05
_LEAST_SLOPE = 0.035  # m per m: 2 degrees
_LEAST_NOISE_M = 0.04
_SURE = 2.5  # standard deviations
_LIKE_A_STEP_M = 0.3  # the error that counts as a harm of 1
_SCAN_REACH_M = 0.8  # at which a slope's error is taken
_SLOPES = ("front", "back"), ("left", "right")


def map_findings(
    too_high_m: float, spread_m: float, slopes: Array, noise_m: float, corrected: bool
) -> Iterator[Finding]:
    """Of one robot. `spread_m` is the standard deviation of its offset."""
    done = "The scan is corrected for that." if corrected else "Nothing is done about it while the calibration is off."
    offset_m = abs(too_high_m)
    if offset_m > max(_LEAST_OFFSET_M, _SURE * spread_m):
        side = "high" if too_high_m > 0 else "low"
        yield Finding(
            MAP,
            "offset",
            f"the map is {100 * offset_m:.0f} cm too {side}",
            f"The map has the ground {amount(100 * offset_m, 100 * spread_m, ' cm')} too {side} under the feet. "
            f"{done} Check the height of the mapper's odometry, and where its sensor is said to be mounted.",
            offset_m / _LIKE_A_STEP_M,
        )
    for slope, (rising, falling) in zip(slopes, _SLOPES, strict=True):
        if abs(slope) > _LEAST_SLOPE:
            side = rising if slope > 0 else falling
            degrees = np.degrees(abs(slope))
            yield Finding(
                MAP,
                f"tilt to the {rising}",
                f"the map rises by {degrees:.1f} degrees to the {side}",
                f"The map rises by about {degrees:.1f} degrees to the {side}, where the "
                f"feet find no such slope. {done} Check the angles at which its sensor is said to be mounted.",
                abs(slope) * _SCAN_REACH_M / _LIKE_A_STEP_M,
            )
    if noise_m > _LEAST_NOISE_M:
        yield Finding(
            MAP,
            "noise",
            f"the map has {100 * noise_m:.0f} cm of noise",
            f"The map's cells scatter by {100 * noise_m:.0f} cm, so a step of less than {300 * noise_m:.0f} cm "
            "cannot be seen for sure. Rubble or tall grass looks the same. Check the mapper's sensor and its filter.",
            noise_m / _LIKE_A_STEP_M,
        )
