"""Walks a policy, with no adaptation, across the ranges that it was trained on."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from biped_adapt.core.arrays import Array
from biped_adapt.core.outputs import PLOT_DPI, plot
from biped_adapt.core.plots import name_fonts, printable
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.metrics import velocity_errors
from biped_adapt.evaluation.report import COLORS
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.scripts import draw_script
from biped_adapt.twin.axes import to_scenario
from biped_adapt.twin.readiness import Plan, Verdict

_WALK_S = 12.0
_SETTLE_S = 2.0
_SCRIPTS = 2
_POINTS = 5
_MIXTURES = 12
_BATCH = 32
_MUCH_WORSE = 2.0
_ENOUGH = 0.95


@dataclass(frozen=True)
class Sweep:
    """Velocity errors in m/s, with a last axis over the scripts. NaN is a fall."""

    center: Array
    along: dict[str, tuple[Array, Array]]  # by axis: its values, and the errors with the others at their center
    mixtures: Array  # of settings drawn from all ranges at once
    real: Array | None

    @property
    def success(self) -> float:
        runs = [self.center, self.mixtures, *(errors for _, errors in self.along.values())]
        return float(np.isfinite(np.concatenate(runs, axis=None)).mean())

    def edge_ratios(self) -> dict[str, float]:
        """The worse edge's error over the center's; infinite if the robot falls at either."""
        ratios = {
            axis: errors[[0, -1]].mean(axis=1).max() / self.center.mean() for axis, (_, errors) in self.along.items()
        }
        return {axis: float(np.nan_to_num(ratio, nan=np.inf, posinf=np.inf)) for axis, ratio in ratios.items()}

    def steep(self) -> list[str]:
        return [axis for axis, ratio in self.edge_ratios().items() if ratio > _MUCH_WORSE]

    def amend(self, verdict: Verdict) -> None:
        if self.success < _ENOUGH:
            verdict.problems.append(f"the policy stays up in only {self.success:.0%} of the walks across its ranges")
        if self.real is not None and np.isnan(self.real).any():
            verdict.problems.append("the policy falls at the real setting")
        if steep := self.steep():
            verdict.warnings.append(f"an edge is much worse than the center: {', '.join(steep)}")


def _walk(job: tuple[Profile, list[Episode]]) -> Array:
    profile, episodes = job
    return velocity_errors(rollout(Pipeline(profile), episodes, _WALK_S), profile, _SETTLE_S, _WALK_S - profile.stride)


def _errors(profile: Profile, scenarios: list[Scenario], scripts: list[Array], workers: Workers) -> Array:
    episodes = [Episode(scenario, script, seed) for scenario in scenarios for seed, script in enumerate(scripts)]
    groups = defaultdict(list)
    for row, episode in enumerate(episodes):
        groups[episode.scenario.structure].append(row)
    batches = [rows[start : start + _BATCH] for rows in groups.values() for start in range(0, len(rows), _BATCH)]
    errors = np.empty(len(episodes))
    jobs = [(profile, [episodes[row] for row in rows]) for rows in batches]
    errors[np.concatenate(batches)] = np.concatenate(list(run_jobs(_walk, jobs, workers)))
    return errors.reshape(len(scenarios), -1)


def sweep(plan: Plan, profile: Profile, seed: int, workers: Workers) -> Sweep:
    rng = np.random.default_rng(seed)
    center = {axis: float(np.mean(edges)) for axis, edges in plan.ranges.items()}
    scripts = [draw_script(rng, profile, _WALK_S) for _ in range(_SCRIPTS)]
    values = {axis: np.linspace(low, high, _POINTS) for axis, (low, high) in plan.ranges.items() if low < high}
    settings = [center, *({axis: rng.uniform(*edges) for axis, edges in plan.ranges.items()} for _ in range(_MIXTURES))]
    settings += [center | {axis: value} for axis, points in values.items() for value in points]
    real = plan.real_scenario()
    errors = _errors(profile, [*map(to_scenario, settings), *([real] if real else [])], scripts, workers)
    lines = errors[1 + _MIXTURES : len(settings)].reshape(-1, _POINTS, _SCRIPTS)
    along = {axis: (points, line) for (axis, points), line in zip(values.items(), lines, strict=True)}
    return Sweep(errors[0], along, errors[1 : 1 + _MIXTURES], errors[-1] if real else None)


def _width_in(columns: int) -> float:
    return 2.8 * columns + 0.5


_WIDTHS_PX = {whole(_width_in(columns) * PLOT_DPI) for columns in range(1, 5) for whole in (int, round)}
PICTURE = plot("picture from readiness", *_WIDTHS_PX)


def draw_sweep(result: Sweep, plan: Plan, path: Path) -> None:
    columns = min(4, count := len(result.along) + 1)
    rows = -(-count // columns)
    figure = Figure(figsize=(_width_in(columns), 2.2 * rows + 0.6), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    lines = {**result.along, "all ranges at once: draw": (np.arange(1, len(result.mixtures) + 1), result.mixtures)}
    for axes, (axis, (values, errors)) in zip(panels, lines.items(), strict=False):
        stayed = np.isfinite(errors).sum(axis=1)
        means = np.where(stayed > 0, np.nansum(errors, axis=1) / np.maximum(stayed, 1), np.nan)
        axes.plot(values, means, "o-" if axis in result.along else "o", color=COLORS["both"], ms=4)
        for value, count in zip(values, stayed, strict=True):
            if falls := errors.shape[1] - count:
                axes.text(value, 0.9, str(falls), color="#c1121f", ha="center", transform=axes.get_xaxis_transform())
        if plan.real and axis in plan.real:
            axes.axvline(plan.real[axis], color=COLORS["pi"], ls="--")
        axes.set_xlabel(printable(plan.labels.get(axis, axis)), fontfamily=name_fonts(), parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels[len(lines) :]:
        axes.remove()
    panels[0].set_ylim(0, 1.2 * panels[0].get_ylim()[1])
    figure.supylabel("velocity error, m/s", fontsize=10)
    figure.suptitle(f"{result.success:.0%} stay up. Red numbers: falls. Dashed: the real robot.", fontsize=10)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=PLOT_DPI, format="png")
