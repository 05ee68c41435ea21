"""The table and the figure of a benchmark."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich import box
from rich.markup import escape
from rich.table import Table

from biped_adapt.core.outputs import PLOT_DPI, plot
from biped_adapt.core.plots import name_fonts, printable
from biped_adapt.core.storage import replacing
from biped_adapt.evaluation.benchmark import Run
from biped_adapt.evaluation.metrics import GAIT_METRICS, METRICS, MORE_METRICS, RELEASE_METRICS
from biped_adapt.evaluation.navigation import DRIFT_METRICS, GOAL_METRICS
from biped_adapt.evaluation.results import Estimate, error_ratio, harmed, mean_error, median_error, worst_excess

COLORS = {
    "off": "#8a8f98",
    "chance": "#c5c9cf",
    "pi": "#e69f00",
    "pi_lead": "#d55e00",
    "behavior_pi": "#8c6d31",
    "osram": "#cc79a7",
    "calibration": "#6a4c93",
    "calibrated_pi": "#b39ddb",
    "behavior": "#009e73",
    "reference": "#56b4e9",
    "both": "#0057a8",
}
ERRORS_FILE = plot("plot of a benchmark")
_UNITS = METRICS | MORE_METRICS | RELEASE_METRICS | DRIFT_METRICS | GOAL_METRICS
_BASELINES = ("off", "pi", "pi_lead", "behavior_pi", "osram", "calibrated_pi")
_DIGITS = {"m": 2, "degrees": 1, "s": 1}  # after the point, by unit. Other units get three
_GROUP_WIDTH = 0.8  # of one scenario's bars together, as a share of its place
_FALLS_COLOR = "#c1121f"

ByMethod = dict[str, list[Run]]


def _by_method(runs: Sequence[Run]) -> ByMethod:
    methods: ByMethod = {}
    for run in runs:
        methods.setdefault(run.method, []).append(run)
    return methods


def _task_metric(runs: Sequence[Run]) -> str:
    """The name of the error that the runs' task is judged by."""
    for run in runs:
        for name in run.errors or ():
            if name in METRICS and name not in GAIT_METRICS:
                return name
    return "velocity_error"


def _falls(runs: Sequence[Run]) -> int:
    return len([run for run in runs if not run.errors])


def _has_metric(runs: Sequence[Run], metric: str) -> bool:
    return any(metric in run.errors for run in runs if run.errors)


def _cell(estimate: Estimate | None, digits: int) -> str:
    if estimate is None:
        return "-"
    return f"{estimate.value:.{digits}f}\n[dim]{estimate.low:.{digits}f}-{estimate.high:.{digits}f}[/dim]"


def _number(value: float | None, unit: str) -> str:
    return "-" if value is None else f"{value:.{_DIGITS.get(unit, 3)}f}"


def _medians(groups: Iterable[Sequence[Run]], metric: str) -> list[str]:
    return [_number(median_error(group, metric), _UNITS[metric]) for group in groups]


def _table(methods: Iterable[str], title: str, caption: str) -> Table:
    return Table(
        "", *methods, title=escape(title), caption=caption, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0)
    )


def summary_table(runs: Sequence[Run], title: str) -> Table:
    """One robot's runs, with a column per method."""
    methods = _by_method(runs)
    table = _table(methods, title, "Means over the runs that stayed up, and 95% intervals.")
    _add_outcomes(table, runs, methods)

    # The task's errors are compared with every baseline, and those of the gait with the policy alone.
    task_metrics = [_task_metric(runs), *(metric for metric in MORE_METRICS if _has_metric(runs, metric))]
    for metric in task_metrics:
        _add_error(table, methods, metric, _BASELINES)
    for metric in GAIT_METRICS:
        if metric not in task_metrics:
            _add_error(table, methods, metric, [] if metric == "estimator_error" else ["off"])

    for metric in RELEASE_METRICS:
        if "off" in methods and _has_metric(runs, metric):
            excesses = (worst_excess(own, methods["off"], metric) for own in methods.values())
            cells = ("-" if excess is None else f"{excess:.2f}" for excess in excesses)
            table.add_row(f"worst {metric}\n[dim]{_UNITS[metric]} over off[/dim]", *cells)
    for metric in DRIFT_METRICS:
        if _has_metric(runs, metric):
            table.add_row(f"{metric}\n[dim]median[/dim]", *_medians(methods.values(), metric))
    return table


def _add_outcomes(table: Table, runs: Sequence[Run], methods: ByMethod) -> None:
    """The rows on falls, and on what else there is to count."""
    columns = list(methods.values())
    if any(run.disabled for run in runs):
        table.add_row("disabled", *("\n".join(own[0].disabled) or "-" for own in columns))
    table.add_row("falls", *(f"{_falls(own)}/{len(own)}" for own in columns))
    if any(run.fall_time_s is not None for run in runs):
        table.add_row("first fall\n[dim]s[/dim]", *map(_first_fall, columns))
    if any(run.arrived is not None for run in runs):
        table.add_row("arrived", *map(_arrivals, columns))
    if "off" in methods:
        table.add_row("harmed", *(str(len(harmed(own, methods["off"]))) for own in columns))


def _first_fall(runs: Sequence[Run]) -> str:
    times_s = [run.fall_time_s for run in runs if run.fall_time_s is not None]
    return _number(min(times_s, default=None), "s")


def _arrivals(runs: Sequence[Run]) -> str:
    on_stairs = [run.arrived for run in runs if run.arrived is not None]
    return f"{on_stairs.count(True)}/{len(on_stairs)}"


def _add_error(table: Table, methods: ByMethod, metric: str, baselines: Iterable[str]) -> None:
    """A row of means, and one of ratios for each of those baselines that was run."""
    digits = 3 if metric in GAIT_METRICS else 4
    means = (_cell(mean_error(own, metric), digits) for own in methods.values())
    table.add_row(f"{metric}\n[dim]{_UNITS[metric]}[/dim]", *means)

    for baseline in baselines:
        if baseline in methods and len(methods) > 1:
            ratios = [
                None if method == baseline else error_ratio(own, methods[baseline], metric)
                for method, own in methods.items()
            ]
            table.add_row(f"  / {baseline}", *(_cell(ratio, 2) for ratio in ratios))


def script_table(runs: Sequence[Run], goals: Collection[str]) -> Table:
    """One robot's runs on a suite with goals, whose scripts each ask for something else. The goals are pooled."""
    methods = _by_method(runs)
    table = _table(methods, "By script", "Medians over the runs that stayed up.")

    def columns(scripts: Collection[str]) -> list[list[Run]]:
        return [[run for run in own if run.case.script in scripts] for own in methods.values()]

    for script in dict.fromkeys(run.case.script for run in runs if run.case.script not in goals):
        table.add_row(f"[bold]{escape(script)}[/bold]")
        for metric in ("velocity_error", "yaw_rate_error", *DRIFT_METRICS):
            table.add_row(f" {metric}", *_medians(columns([script]), metric))

    with_goals = columns(goals)
    if any(with_goals):
        table.add_row("[bold]goals[/bold] reached", *map(_goals_reached, with_goals))
        for metric in GOAL_METRICS:
            table.add_row(f" {metric}", *_medians(with_goals, metric))
    return table


def _goals_reached(runs: Sequence[Run]) -> str:
    reached = [run for run in runs if run.errors and "goal_time_s" in run.errors]
    return f"{len(reached)}/{len(runs)}"


def draw_errors(runs: Sequence[Run], path: Path) -> None:
    """The task's error by scenario, with a panel per robot. A number above a bar counts falls."""
    robots = list(dict.fromkeys(run.robot for run in runs))
    scenarios = list(dict.fromkeys(run.case.scenario for run in runs))
    metric = _task_metric(runs)

    figure = Figure(figsize=(max(7.0, 0.9 * len(scenarios)), 0.8 + 2.2 * len(robots)), layout="constrained")
    panels = figure.subplots(len(robots), sharex=True, squeeze=False)[:, 0]
    for robot, axes in zip(robots, panels, strict=True):
        own = [run for run in runs if run.robot == robot]
        _draw_bars(axes, _by_method(own), scenarios, metric)
        _label_panel(axes, own, scenarios, metric)

    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=8, frameon=False)
    figure.supxlabel("Whiskers: 95% intervals. Red numbers: falls.", fontsize=9)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=PLOT_DPI)


def _draw_bars(axes: Axes, methods: ByMethod, scenarios: list[str], metric: str) -> None:
    width = _GROUP_WIDTH / len(methods)
    for index, (method, own) in enumerate(methods.items()):
        groups = [[run for run in own if run.case.scenario == scenario] for scenario in scenarios]
        estimates = [mean_error(group, metric) or Estimate(0, 0, 0) for group in groups]
        values, low, high = np.array([[each.value, each.low, each.high] for each in estimates]).T

        places = np.arange(len(scenarios)) + (index + 0.5) * width - _GROUP_WIDTH / 2
        whiskers = np.maximum([values - low, high - values], 0)
        axes.bar(places, values, width, yerr=whiskers, color=COLORS[method], label=method, error_kw={"lw": 0.7})

        for place, top, falls in zip(places, high, map(_falls, groups), strict=True):
            if falls:
                axes.text(
                    place, top, str(falls), color=_FALLS_COLOR, ha="center", va="bottom", fontsize=8, weight="bold"
                )


def _label_panel(axes: Axes, runs: Sequence[Run], scenarios: list[str], metric: str) -> None:
    """For one robot's runs."""
    title = printable(runs[0].robot)
    disabled = sorted({name for run in runs for name in run.disabled})
    if disabled:
        title += f" (disabled: {', '.join(disabled)})"
    axes.set_title(title, loc="left", fontsize=10, fontfamily=name_fonts())

    axes.set_ylabel(f"{metric.replace('_', ' ')}, {_UNITS[metric]}")
    axes.spines[["top", "right"]].set_visible(False)
    labels = [printable(scenario) for scenario in scenarios]
    axes.set_xticks(range(len(labels)), labels, rotation=25, ha="right", fontfamily=name_fonts())
