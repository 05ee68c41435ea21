"""The demo of loco-manipulation: a lap of a path alone, one calibrated and one also adapted, and their plot."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from biped_adapt.core import poses, rotations
from biped_adapt.core.plots import name_fonts, printable
from biped_adapt.evaluation.demo import Demo
from biped_adapt.evaluation.report import COLORS
from biped_adapt.robot.profile import Profile
from biped_adapt.tasks.hand.path import along
from biped_adapt.tasks.hand.shapes import START_S, PathShape, placed

_LAP_S = 16.0
_SETTLE_S = 3.0
_ALONE = "task controller alone"
_CALIBRATED = "calibrated"
_ADAPTED = "also adapted"
_LAPS = {_ALONE: COLORS["pi"], _CALIBRATED: COLORS["behavior"], _ADAPTED: COLORS["both"]}


class Comparison(Demo):
    """All laps are scored after the same time to settle."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._lap = round(_LAP_S / profile.period)
        self.half = round(START_S / profile.period) + self._lap
        self.length = self.half + 2 * self._lap
        shape = PathShape(
            shape="sine", period_s=_LAP_S, length_m=0.85 * _LAP_S / 8, amplitude_m=0.15, wavelength_m=0.85
        )
        rows = shape.rows(self.length * profile.period)
        self.script = rows[::2, :4]  # without an orientation, so that the hand keeps the one that it has
        origin = poses.pose(np.zeros(3), rotations.IDENTITY)
        self._goals = along(placed(rows, origin), np.arange(self.length) * profile.period)[:, :3]

    def progress(self) -> str:
        return f"hand error {1e3 * np.linalg.norm(self.truths[-1] - self._goals[self.steps - 1]):4.1f} mm"

    def _window(self, lap: str) -> slice:
        end = self.half + self._lap * list(_LAPS).index(lap)
        return slice(end - self._lap + round(_SETTLE_S / self.profile.period), end)

    def error_mm(self, lap: str) -> float:
        errors = (np.array(self.truths) - self._goals)[self._window(lap)]
        return 1e3 * float(np.sqrt(np.square(errors).sum(axis=1).mean()))

    def table(self, adapted: bool) -> dict[str, str]:
        lap = _ADAPTED if adapted else _ALONE
        deviation = np.mean(self.deviations[self._window(lap)])
        rows = {
            "hand error, mm": f"{self.error_mm(lap):.1f}",
            "  by calibration alone": f"{self.error_mm(_CALIBRATED if adapted else _ALONE):.1f}",
        }
        return rows | ({"latent deviation": f"{deviation:.2f}"} if np.isfinite(deviation) else {})

    def draw(self, path: Path, title: str) -> None:
        hands = np.array(self.truths)
        times = np.arange(self.steps) * self.profile.period
        figure = Figure(figsize=(9, 5.6), layout="constrained")
        above, beside, error = figure.subplots(3, height_ratios=[2, 1, 1.2])
        for axes, axis, label in ((above, 1, "from above: y, m"), (beside, 2, "from the side: z, m")):
            axes.plot(self._goals[:, 0], self._goals[:, axis], "--", color="black", lw=1, label="wanted", zorder=3)
            for name, color in _LAPS.items():
                lap = hands[self._window(name)]
                text = f"{name}: {self.error_mm(name):.1f} mm"
                axes.plot(lap[:, 0], lap[:, axis], color=color, lw=1.3, label=text)
            axes.set(ylabel=label)
        beside.set(xlabel="x, m")
        error.plot(times, 1e3 * np.linalg.norm(hands - self._goals, axis=1), color=COLORS["both"], lw=1)
        for start in (self.half, self.half + self._lap):
            error.axvspan(times[start], times[-1], color=COLORS["both"], alpha=0.05, lw=0)
        error.set(ylabel="error, mm", xlim=(0, times[-1]), ylim=(0, None))
        error.set_xlabel(f"simulated time, s ({printable(title)})", fontfamily=name_fonts())
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
        figure.legend(*above.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
        figure.savefig(path, dpi=110)
