"""The stage that gives a policy its height scan: it samples the map, corrects the sample, and says when it cannot."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from biped_adapt.calibration.finding import Finding
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import slew
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.perception.alignment import MapAlignment
from biped_adapt.perception.cleaning import HoleFiller, noise_level
from biped_adapt.perception.findings import map_findings
from biped_adapt.perception.footprints import Footprints
from biped_adapt.perception.maps import GroundMap
from biped_adapt.perception.tilt import MapTilt
from biped_adapt.perception.translator import Draft, Translator, draft_of, has_translator
from biped_adapt.robot.models import Models
from biped_adapt.robot.payloads import XYZ, Payload
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.scan_grid import ScanGrid, Viewpoint
from biped_adapt.robot.signals import RobotState

MISSING = "no elevation map has come"
STALE = "the elevation map is stale"
HOLES = "the elevation map is full of holes"
_FADE_S = 0.3  # from the last good scan to a level one, and back
_NOISE_S = 0.5  # over which the map's noise is averaged
_FARTHEST_M = 3.0  # a point that is further above or below the link is no ground, and counts as a hole


class ScannerParameters(Parameters):
    translate: bool = parameter(True, "Pass the corrected scan through the translator, if the models have one")
    max_age: float = parameter(1.0, "Age at which the map is stale", "s", 0.1, 60.0)
    max_holes: float = parameter(0.5, "Share of the scan's points that may be unknown", "", 0.0, 1.0)


@dataclass(frozen=True)
class Scan:
    heights: Array  # (B, N) for the policy, as in `ScanGrid`
    raw: Array  # (B, N) as the map has it, and zero in its holes
    known: Array  # (B, N) 0 in the map's holes, and else 1
    link_w: Array  # (B, 3) from where it is taken
    yaw: Array  # (B,)
    problem: Array  # (B,) why the map cannot be used, so that the robot must halt; or empty

    def points_w(self, grid: ScanGrid) -> tuple[Array, Array]:
        """Of the first robot: the (P, 3) known raw points, and the (N, 3) corrected ones."""
        places_w = Viewpoint(self.link_w, self.yaw, self.link_w).to_world(grid.points)[0]
        link_height = self.link_w[0, 2]
        raw_w = np.column_stack([places_w, link_height - self.raw[0]])
        corrected_w = np.column_stack([places_w, link_height - self.heights[0]])
        return raw_w[self.known[0] > 0], corrected_w


def point_count(profile: Profile) -> int:
    """Of the scan of a policy that sees."""
    term = profile.scan_term
    assert term is not None and term.grid is not None, "only a policy that sees has a scan"
    return math.prod(term.grid.counts)


def scan_payload(profile: Profile) -> Payload[Scan]:
    points = [[str(index) for index in range(point_count(profile))]]
    return Payload(Scan, None, "problem", heights=points, raw=points, known=points, link_w=[XYZ], yaw=[])


class Scanner:
    """A scan is the link's height over the ground, so a map that has the ground too high gives too small values:

        corrected = raw + offset + slope_x x + slope_y y

    `MapAlignment` measures the offset and `MapTilt` the slopes. Then the holes are filled, and the `Translator` cleans
    what is left. While the map cannot be used, the scan fades to that of level ground.
    """

    draft: Callable[[], Draft]
    """Makes what the translator is given in this step. Its training records the same."""

    def __init__(self, profile: Profile, models: Models | None = None, corrects: bool = True) -> None:
        self.params = ScannerParameters()
        self._period = profile.period
        self.grid = ScanGrid(profile)
        self.corrects = corrects
        """Otherwise it only measures the map's errors, and fills its holes. It goes with the calibration."""
        self.alignment = MapAlignment(self.grid, profile.period)
        self._filler = HoleFiller(self.grid)
        self.translator = Translator(self.grid, models) if models and has_translator(models) else None
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.alignment.reset(batch)
        self._footprints = Footprints(batch, self._period)
        self.tilt = MapTilt(self.grid, self._period, batch)
        self.noise_m = np.zeros(batch)
        self._seen_s = np.zeros(batch)
        self._shown_share = np.zeros((batch, 1))  # of the map in the scan. The rest is level ground
        self._relief = np.zeros((batch, len(self.grid.points)))  # the last good scan, less a level one

    def step(self, state: RobotState, ground: GroundMap) -> Scan:
        """The scan for the policy's next step, from where the robot will be by then."""
        viewpoint = self.grid.viewpoint(state, self._period)
        raw = viewpoint.link_w[:, 2:] - ground.heights(viewpoint.to_world(self.grid.points))
        problem = np.select([np.isinf(ground.age_s), ground.age_s > self.params.max_age], [MISSING, STALE], "")
        return self.correct(raw, viewpoint, state.foot_load, problem)

    def correct(self, raw: Array, viewpoint: Viewpoint, foot_load: Array, problem: Array) -> Scan:
        """A (B, N) scan with NaN in its holes. `problem` is what is known to be wrong with its map."""
        known = np.abs(raw) < _FARTHEST_M
        problem = np.where((problem == "") & (1 - known.mean(axis=1) > self.params.max_holes), HOLES, problem)
        usable = (problem == "")[:, None]
        measured = np.where(known & usable, raw, np.nan)
        self._measure(measured, viewpoint, foot_load, usable[:, 0])

        level = self.grid.level(viewpoint)
        too_high = self.alignment.mean[:, :1] + self.tilt.slopes @ self.grid.points.T
        scan = self._filler.filled(measured + too_high if self.corrects else measured, level)
        self.draft = partial(draft_of, self.grid, scan, known, self.noise_m, viewpoint, self._footprints)
        if self.corrects and self.params.translate and self.translator is not None:
            scan = self.translator.translate(self.draft())

        self._relief = np.where(usable, scan - level, self._relief)
        self._shown_share = slew(self._shown_share, usable.astype(float), self._period / _FADE_S)
        shown = level + self._shown_share * self._relief
        return Scan(shown, np.where(known, raw, 0.0), known.astype(float), viewpoint.link_w, viewpoint.yaw, problem)

    def findings(self, row: int = 0) -> list[Finding]:
        offset_m = self.alignment.mean[row, 0]
        spread_m = np.sqrt(self.alignment.covariance[row, 0, 0])
        return list(map_findings(offset_m, spread_m, self.tilt.confirmed[row], self.noise_m[row], self.corrects))

    def _measure(self, scan: Array, viewpoint: Viewpoint, foot_load: Array, usable: Array) -> None:
        self._seen_s += np.where(usable, self._period, 0.0)
        share = self._period / np.clip(self._seen_s, self._period, _NOISE_S)  # a plain mean at first
        noise_m = noise_level(self.grid.to_image(scan))
        self.noise_m = self.noise_m + np.where(usable, share * (noise_m - self.noise_m), 0)

        self._footprints.step(viewpoint, foot_load)
        ground_w = viewpoint.link_w[:, 2:] - scan
        self.alignment.step(ground_w, viewpoint, self._footprints, self.noise_m)
        self.tilt.step(ground_w, self.noise_m, self.alignment.mean[:, 1:])
