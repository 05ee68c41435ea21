"""The demo of loco-manipulation: three laps of a path, each with more of the stack, and their plot."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from biped_adapt.core import poses, rotations
from biped_adapt.core.plots import name_fonts, printable
from biped_adapt.evaluation.demo import Demo
from biped_adapt.evaluation.report import COLORS
from biped_adapt.robot.profile import Profile
from biped_adapt.tasks.hand.path import along
from biped_adapt.tasks.hand.shapes import START_S, PathShape, placed

_SHAPE = PathShape(shape="sine", period_s=16.0, length_m=1.7, amplitude_m=0.15, wavelength_m=0.85)
_SETTLE_S = 3.0  # at the start of each lap, which is not scored
_MM_PER_M = 1e3

_ALONE = "task controller alone"
_CALIBRATED = "calibrated"
_ADAPTED = "also adapted"
_LAPS = (_ALONE, _CALIBRATED, _ADAPTED)
_LAP_COLORS = {_ALONE: COLORS["pi"], _CALIBRATED: COLORS["behavior"], _ADAPTED: COLORS["both"]}


class Comparison(Demo):
    """Its `truths` are the hand's true positions, from where it rested."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._lap_steps = round(_SHAPE.period_s / profile.period)
        self.unadapted_steps = round(START_S / profile.period) + self._lap_steps
        self.length = self.unadapted_steps + 2 * self._lap_steps

        rows = _SHAPE.rows(self.length * profile.period)
        self.script = rows[::2, :4]  # without an orientation, so that the hand keeps the one that it has

        origin = poses.pose(np.zeros(3), rotations.IDENTITY)
        times = np.arange(self.length) * profile.period
        self._goals = along(placed(rows, origin), times)[:, :3]

    def progress(self) -> str:
        error_m = np.linalg.norm(self.truths[-1] - self._goals[self.steps - 1])
        return f"hand error {_MM_PER_M * error_m:4.1f} mm"

    def error_mm(self, lap: str) -> float:
        """The RMS distance from the goal."""
        errors = (np.array(self.truths) - self._goals)[self._scored_steps(lap)]
        return _MM_PER_M * float(np.sqrt(np.square(errors).sum(axis=1).mean()))

    def table(self) -> dict[str, list[str]]:
        laps = _ALONE, _CALIBRATED, _ADAPTED
        rows = {"hand error, mm": [f"{self.error_mm(lap):.1f}" for lap in laps]}
        deviations = [np.mean(self.deviations[self._scored_steps(lap)]) for lap in laps]
        if np.isfinite(deviations[-1]):
            rows["latent deviation"] = [f"{deviation:.2f}" for deviation in deviations]
        return rows

    def draw(self, path: Path, title: str) -> None:
        figure = Figure(figsize=(9, 5.6), layout="constrained")
        from_above, from_the_side, over_time = figure.subplots(3, height_ratios=[2, 1, 1.2])
        self._draw_laps(from_above, coordinate=1, label="from above: y, m")
        self._draw_laps(from_the_side, coordinate=2, label="from the side: z, m")
        from_the_side.set(xlabel="x, m")
        self._draw_error(over_time, title)

        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
        figure.legend(*from_above.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
        figure.savefig(path, dpi=110)

    def _scored_steps(self, lap: str) -> slice:
        end = self.unadapted_steps + self._lap_steps * _LAPS.index(lap)
        start = end - self._lap_steps
        return slice(start + round(_SETTLE_S / self.profile.period), end)

    def _draw_laps(self, axes: Axes, coordinate: int, label: str) -> None:
        """The goal and each lap's hand: that coordinate against x."""
        axes.plot(self._goals[:, 0], self._goals[:, coordinate], "--", color="black", lw=1, label="wanted", zorder=3)
        for lap in _LAPS:
            hand = np.array(self.truths)[self._scored_steps(lap)]
            legend = f"{lap}: {self.error_mm(lap):.1f} mm"
            axes.plot(hand[:, 0], hand[:, coordinate], color=_LAP_COLORS[lap], lw=1.3, label=legend)
        axes.set(ylabel=label)

    def _draw_error(self, axes: Axes, title: str) -> None:
        """Against the time, on a ground that darkens with each lap."""
        times = np.arange(self.steps) * self.profile.period
        errors_mm = _MM_PER_M * np.linalg.norm(np.array(self.truths) - self._goals, axis=1)
        axes.plot(times, errors_mm, color=COLORS["both"], lw=1)
        for start in (self.unadapted_steps, self.unadapted_steps + self._lap_steps):
            axes.axvspan(times[start], times[-1], color=COLORS["both"], alpha=0.05, lw=0)
        axes.set(ylabel="error, mm", xlim=(0, times[-1]), ylim=(0, None))
        axes.set_xlabel(f"simulated time, s ({printable(title)})", fontfamily=name_fonts())
