"""Takes a corrected scan to the clean one that simulation would give, with a small convolutional network.

The network only proposes. It may fill a hole and replace a stray point as it likes, but it may move any other point
by no more than the map's measured noise explains. So it leaves a good map alone, and cannot smooth a step away that
stands out from the noise.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.perception.cleaning import strays
from biped_adapt.perception.footprints import Footprints
from biped_adapt.robot.models import Models
from biped_adapt.robot.scan_grid import ScanGrid, Viewpoint

NETWORK = "scan_translator"
CHANNELS = 6  # as `draft_of` stacks them
UNIT_M = 0.2  # of the network's heights
_NOISES_ALLOWED = 3.0  # standard deviations of the map's noise, by which a point may be moved
_ROUGH_GROUND_M = 0.04  # by which neighbors may differ on a perfect map, without one being a stray


def has_translator(models: Models | None) -> bool:
    return models is not None and f"{NETWORK}.onnx" in models.manifest.sha256


@dataclass(frozen=True)
class Draft:
    """A scan as the network gets it. Each part is a (B, rows, columns) image."""

    scan: Array  # corrected, with its holes filled
    inputs: Array  # with CHANNELS of those
    freedom: Array  # by how much each point may be changed, m


def draft_of(
    grid: ScanGrid, scan: Array, known: Array, noise_m: Array, viewpoint: Viewpoint, footprints: Footprints
) -> Draft:
    image = grid.to_image(scan)
    holes = ~grid.to_image(known)
    allowed_m = _NOISES_ALLOWED * noise_m
    stray = strays(image, allowed_m + _ROUGH_GROUND_M)
    freedom = np.where(holes | stray, np.inf, allowed_m[:, None, None])

    # What the last steps have found the scan to lack, in the cells that they were in.
    cells = np.round((viewpoint.from_world(footprints.places_w) - grid.corner) / grid.resolution_m).astype(int)
    robots, prints = np.nonzero(footprints.made & ((cells >= 0) & (cells < grid.shape[::-1])).all(axis=-1))
    x, y = cells[robots, prints].T
    trodden = np.zeros(image.shape)
    lacking = np.zeros(image.shape)
    trodden[robots, y, x] = 1.0
    lacking[robots, y, x] = viewpoint.link_w[robots, 2] - footprints.places_w[robots, prints, 2] - image[robots, y, x]

    above_level = clamp((image - viewpoint.above_feet[..., None]) / UNIT_M, -6.0, 6.0)
    noise = np.broadcast_to(np.sqrt(noise_m / UNIT_M)[:, None, None], image.shape)
    channels = above_level, holes, stray, noise, trodden, clamp(lacking / UNIT_M, -2.0, 2.0)
    return Draft(image, np.stack(channels, axis=1).astype(np.float32), freedom)


class Translator:
    def __init__(self, grid: ScanGrid, models: Models) -> None:
        self._grid = grid
        self._network = models.network(NETWORK)

    def translate(self, draft: Draft) -> Array:
        (change,) = self._network(draft.inputs.reshape(len(draft.inputs), -1))
        change_m = UNIT_M * np.nan_to_num(change.reshape(draft.scan.shape))
        return self._grid.from_image(draft.scan + clamp(change_m, -draft.freedom, draft.freedom))
