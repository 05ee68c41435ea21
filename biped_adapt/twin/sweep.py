"""Walks a policy, with no adaptation, across the ranges that it was trained on, and plots the result."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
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
_SETTLING_S = 2.0  # at the start of a walk, which is not scored
_SCRIPTS = 2  # of commands, each of which is walked at every setting
_POINTS = 5  # along each range, from edge to edge
_MIXTURES = 12  # settings that are drawn from all ranges at once
_BATCH = 32  # robots in one worker's job
_STEEP_RATIO = 2.0  # of an edge's error to the center's, beyond which there is a warning
_LEAST_SUCCESS = 0.95  # the share of the walks that must stay up

_MOST_COLUMNS = 4  # of panels in the picture
_FALL_COLOR = "#c1121f"


@dataclass(frozen=True)
class Sweep:
    """Velocity errors in m/s, with a last axis over the S scripts. NaN is a fall."""

    center: Array  # (S,) with every axis at the center of its range
    along: dict[str, tuple[Array, Array]]  # by axis: P values, and (P, S) errors with the other axes at their center
    mixtures: Array  # (M, S) at settings drawn from all ranges at once
    real: Array | None  # (S,)

    @property
    def success(self) -> float:
        """The share of the walks inside the ranges that stay up."""
        runs = [self.center, self.mixtures]
        runs += [errors for _, errors in self.along.values()]
        return float(np.isfinite(np.concatenate(runs, axis=None)).mean())

    def edge_ratios(self) -> dict[str, float]:
        """By axis, the worse edge's error over the center's. Infinite if the robot falls at either."""
        ratios = {}
        for axis, (_, errors) in self.along.items():
            worse_edge = errors[[0, -1]].mean(axis=1).max()
            ratios[axis] = float(np.nan_to_num(worse_edge / self.center.mean(), nan=np.inf, posinf=np.inf))
        return ratios

    def steep(self) -> list[str]:
        """The axes that have an edge that is much worse than the center."""
        return [axis for axis, ratio in self.edge_ratios().items() if ratio > _STEEP_RATIO]

    def add_to_verdict(self, verdict: Verdict) -> None:
        """Adds the problems and warnings that the walks have shown."""
        if self.success < _LEAST_SUCCESS:
            verdict.problems.append(f"the policy stays up in only {self.success:.0%} of the walks across its ranges")
        if self.real is not None and np.isnan(self.real).any():
            verdict.problems.append("the policy falls at the real setting")
        if steep := self.steep():
            verdict.warnings.append(f"an edge is much worse than the center: {', '.join(steep)}")


def sweep(plan: Plan, profile: Profile, seed: int, workers: Workers) -> Sweep:
    rng = np.random.default_rng(seed)
    scripts = [draw_script(rng, profile, _WALK_S) for _ in range(_SCRIPTS)]
    center = {axis: float(np.mean(edges)) for axis, edges in plan.ranges.items()}
    points = {axis: np.linspace(low, high, _POINTS) for axis, (low, high) in plan.ranges.items() if low < high}

    # All settings are walked together: the center, the mixtures, the points along each range, and the real robot.
    settings = [center]
    for _ in range(_MIXTURES):
        settings.append({axis: rng.uniform(*edges) for axis, edges in plan.ranges.items()})
    for axis, values in points.items():
        settings += [center | {axis: value} for value in values]
    scenarios = [to_scenario(setting) for setting in settings]
    real = plan.real_scenario()
    if real is not None:
        scenarios.append(real)
    errors = _walk_scenarios(profile, scenarios, scripts, workers)

    by_axis = errors[1 + _MIXTURES : len(settings)].reshape(-1, _POINTS, _SCRIPTS)
    return Sweep(
        center=errors[0],
        along={axis: (points[axis], line) for axis, line in zip(points, by_axis, strict=True)},
        mixtures=errors[1 : 1 + _MIXTURES],
        real=None if real is None else errors[-1],
    )


def _walk_scenarios(profile: Profile, scenarios: list[Scenario], scripts: list[Array], workers: Workers) -> Array:
    """(scenarios, scripts) velocity errors."""
    episodes = []
    for scenario in scenarios:
        episodes += [Episode(scenario, script, seed) for seed, script in enumerate(scripts)]

    batches = _batches(episodes)
    jobs = []
    for rows in batches:
        jobs.append((profile, [episodes[row] for row in rows]))

    errors = np.empty(len(episodes))
    errors[np.concatenate(batches)] = np.concatenate(list(run_jobs(_walk_batch, jobs, workers)))
    return errors.reshape(len(scenarios), -1)


def _batches(episodes: list[Episode]) -> list[list[int]]:
    """The episodes' indices, in batches whose scenarios have the same structure and so can be simulated together."""
    by_structure = defaultdict(list)
    for row, episode in enumerate(episodes):
        by_structure[episode.scenario.structure].append(row)

    batches = []
    for rows in by_structure.values():
        batches += [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]
    return batches


def _walk_batch(job: tuple[Profile, list[Episode]]) -> Array:
    profile, episodes = job
    trace = rollout(Pipeline(profile), episodes, _WALK_S)
    return velocity_errors(trace, profile, _SETTLING_S, _WALK_S - profile.stride)


def _width_inches(columns: int) -> float:
    return 2.8 * columns + 0.5


def _possible_widths_px() -> set[int]:
    """For any number of columns, with the fraction of a pixel either cut off or rounded."""
    widths = set()
    for columns in range(1, _MOST_COLUMNS + 1):
        exact = _width_inches(columns) * PLOT_DPI
        widths |= {int(exact), round(exact)}
    return widths


PICTURE = plot("picture from readiness", *_possible_widths_px())
"""Recognizes an earlier picture, so that `readiness` replaces no other file."""


def draw_sweep(result: Sweep, plan: Plan, path: Path) -> None:
    """A panel for each range, and one for the mixtures."""
    draws = np.arange(1, len(result.mixtures) + 1)
    curves = {**result.along, "all ranges at once: draw": (draws, result.mixtures)}
    columns = min(_MOST_COLUMNS, len(curves))
    rows = math.ceil(len(curves) / columns)
    figure = Figure(figsize=(_width_inches(columns), 2.2 * rows + 0.6), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()

    for panel, (axis, (values, errors)) in zip(panels, curves.items(), strict=False):
        _draw_errors(panel, values, errors, style="o-" if axis in result.along else "o")
        if plan.real and axis in plan.real:
            panel.axvline(plan.real[axis], color=COLORS["pi"], ls="--")
        panel.set_xlabel(printable(plan.labels.get(axis, axis)), fontfamily=name_fonts(), parse_math=False)
        panel.spines[["top", "right"]].set_visible(False)
    for unused in panels[len(curves) :]:
        unused.remove()

    panels[0].set_ylim(0, 1.2 * panels[0].get_ylim()[1])  # leaves room for the numbers of falls
    figure.supylabel("velocity error, m/s", fontsize=10)
    figure.suptitle(f"{result.success:.0%} stay up. Red numbers: falls. Dashed: the real robot.", fontsize=10)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=PLOT_DPI, format="png")


def _draw_errors(panel: Axes, values: Array, errors: Array, style: str) -> None:
    """At each value, the mean error of the walks that stayed up, and above it the number that fell."""
    stayed_up = np.isfinite(errors).sum(axis=1)
    means = np.where(stayed_up > 0, np.nansum(errors, axis=1) / np.maximum(stayed_up, 1), np.nan)
    panel.plot(values, means, style, color=COLORS["both"], ms=4)
    for value, falls in zip(values, errors.shape[1] - stayed_up, strict=True):
        if falls > 0:
            panel.text(value, 0.9, str(falls), color=_FALL_COLOR, ha="center", transform=panel.get_xaxis_transform())
