"""The demo's walk: one command script for the policy alone, then calibrated, then also adapted, and its plot."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from biped_adapt.core.arrays import Array
from biped_adapt.core.outputs import PLOT_DPI
from biped_adapt.core.plots import name_fonts, printable
from biped_adapt.evaluation.demo import Demo
from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.evaluation.report import COLORS
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.scripts import scripted_commands

# Rows of (start, vx, vy, yaw rate), which each part of the demo repeats.
_SCRIPT = np.array(
    [
        [0.0, 0.3, 0.0, 0.0],
        [5.0, 0.6, 0.0, 0.0],
        [9.0, 0.25, 0.15, 0.3],
        [13.0, -0.2, 0.0, 0.0],
        [16.5, 0.45, -0.1, -0.3],
    ]
)
_PART_S = 20.0
_SETTLE_S = 4.0  # at the start of each part, which is not scored
_ALONE = "policy alone"
_CALIBRATED = "calibrated"
_ADAPTED = "calibrated and adapted"
_PARTS = (_ALONE, _CALIBRATED, _ADAPTED)


@dataclass(frozen=True)
class Figures:
    velocity_error: float
    yaw_rate_error: float
    deviation: float  # NaN without models


class Comparison(Demo):
    """All three parts are scored over the same commands, after the same time to settle."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self.unadapted_steps = round(_PART_S / self.profile.period)
        rows = _SCRIPT[_SCRIPT[:, 0] < _PART_S]
        script = np.vstack([rows + np.array([index * _PART_S, 0, 0, 0]) for index in range(len(_PARTS))])
        commands = scripted_commands([script], self.profile.period, len(_PARTS) * self.unadapted_steps)[0]
        self.script = np.clip(commands, self.profile.command_min, self.profile.command_max)
        self.length = len(self.script)

    def progress(self) -> str:
        """The velocity error of the last stride."""
        recent = slice(max(0, self.steps - self.profile.stride_steps), self.steps)
        error = (self.truths[recent] - self.script[recent]).mean(axis=0)
        return f"velocity error {np.linalg.norm(error[:2]):.3f} m/s"

    def figures(self, part: str) -> Figures:
        start = self.unadapted_steps * _PARTS.index(part)
        settled = start + round(_SETTLE_S / self.profile.period)
        window = slice(settled, start + self.unadapted_steps - self.profile.stride_steps)
        squares = np.square(self._errors()[window]).mean(axis=0)
        return Figures(squares[:2].sum() ** 0.5, squares[2] ** 0.5, float(np.mean(self.deviations[window])))

    def table(self) -> dict[str, list[str]]:
        parts = [self.figures(part) for part in _PARTS]
        rows = {
            "velocity error, m/s": [f"{part.velocity_error:.3f}" for part in parts],
            "yaw rate error, rad/s": [f"{part.yaw_rate_error:.3f}" for part in parts],
        }
        if np.isfinite(parts[-1].deviation):
            rows["latent deviation"] = [f"{part.deviation:.2f}" for part in parts]
        return rows

    def _errors(self) -> Array:
        return stride_average(np.array(self.truths) - self.script, self.profile)

    def draw(self, path: Path, title: str) -> None:
        times = np.arange(self.steps) * self.profile.period
        shown = slice(self.profile.stride_steps, -self.profile.stride_steps)  # where the averages are complete
        has_deviation = np.isfinite(self.deviations).any()

        figure = Figure(figsize=(9, 4.8), layout="constrained")
        heights = [2, 1, 1] if has_deviation else [2, 1]
        panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        self._draw_speed(panels[0], times, shown)
        self._draw_error(panels[1], times, shown)
        if has_deviation:
            self._draw_deviation(panels[2], times, shown)

        for axes in panels:
            for start_s in (_PART_S, 2 * _PART_S):  # each part is shaded darker than the one before
                axes.axvspan(start_s, times[-1], color=COLORS["both"], alpha=0.05, lw=0)
            axes.set_xlim(0, times[-1])
            axes.spines[["top", "right"]].set_visible(False)
        panels[-1].set_xlabel(f"simulated time, s ({printable(title)})", fontfamily=name_fonts())
        figure.savefig(path, dpi=PLOT_DPI)

    def _draw_speed(self, axes: Axes, times: Array, shown: slice) -> None:
        walked = stride_average(np.array(self.truths), self.profile)
        axes.plot(times, self.script[:, 0], "--", color="black", lw=1, label="wanted")
        axes.plot(times[shown], walked[shown, 0], color=COLORS["both"], label="walked")
        axes.set_ylabel("forward speed\nm/s")
        axes.legend(frameon=False, loc="lower left")
        for index, part in enumerate(_PARTS):
            text = f"{part}\n{self.figures(part).velocity_error:.3f} m/s error"
            axes.text((index + 0.5) / len(_PARTS), 1.03, text, transform=axes.transAxes, ha="center", weight="bold")

    def _draw_error(self, axes: Axes, times: Array, shown: slice) -> None:
        axes.plot(times[shown], np.linalg.norm(self._errors()[shown, :2], axis=1), color=COLORS["both"])
        axes.set_ylabel("velocity error\nm/s")
        axes.set_ylim(bottom=0)

    def _draw_deviation(self, axes: Axes, times: Array, shown: slice) -> None:
        axes.plot(times[shown], self.deviations[shown], color=COLORS["behavior"])
        axes.axhline(1.0, color=COLORS["off"], ls=":", label="99% of nominal walking is below this")
        axes.set_ylabel("latent\ndeviation")
        axes.set_ylim(bottom=0)
        axes.legend(frameon=False, loc="upper right")
