"""The table and the figure of a benchmark."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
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
_BASELINES = "off", "pi", "pi_lead", "behavior_pi", "osram", "calibrated_pi"
_DIGITS = {"m": 2, "degrees": 1, "s": 1}


def _by_method(runs: Sequence[Run]) -> dict[str, list[Run]]:
    return {
        method: [run for run in runs if run.method == method] for method in dict.fromkeys(run.method for run in runs)
    }


def _headline(runs: Sequence[Run]) -> str:
    """The error of the runs' task."""
    own = (name for run in runs for name in run.errors or () if name in METRICS and name not in GAIT_METRICS)
    return next(own, "velocity_error")


def _cell(estimate: Estimate | None, digits: int) -> str:
    if estimate is None:
        return "-"
    return f"{estimate.value:.{digits}f}\n[dim]{estimate.low:.{digits}f}-{estimate.high:.{digits}f}[/dim]"


def _table(methods: Iterable[str], title: str, caption: str) -> Table:
    return Table(
        "", *methods, title=escape(title), caption=caption, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0)
    )


def _number(value: float | None, unit: str) -> str:
    return "-" if value is None else f"{value:.{_DIGITS.get(unit, 3)}f}"


def summary_table(runs: Sequence[Run], title: str) -> Table:
    """One robot's runs, with a column per method."""
    methods = _by_method(runs)
    table = _table(methods, title, "Means over the runs that stayed up, and 95% intervals.")
    if any(run.disabled for run in runs):
        table.add_row("disabled", *("\n".join(own[0].disabled) or "-" for own in methods.values()))
    table.add_row("falls", *(f"{sum(not run.errors for run in own)}/{len(own)}" for own in methods.values()))
    if any(run.fall_time_s is not None for run in runs):
        times = ([run.fall_time_s for run in own if run.fall_time_s is not None] for own in methods.values())
        table.add_row("first fall\n[dim]s[/dim]", *(_number(min(own, default=None), "s") for own in times))
    if any(run.arrived is not None for run in runs):
        climbs = ([run.arrived for run in own if run.arrived is not None] for own in methods.values())
        table.add_row("arrived", *(f"{sum(own)}/{len(own)}" for own in climbs))
    if "off" in methods:
        table.add_row("harmed", *(str(len(harmed(own, methods["off"]))) for own in methods.values()))
    headline = _headline(runs)
    more = [metric for metric in MORE_METRICS if median_error(runs, metric) is not None]
    for metric in dict.fromkeys([headline, *more, *GAIT_METRICS]):
        cells = (_cell(mean_error(own, metric), 3 if metric in GAIT_METRICS else 4) for own in methods.values())
        table.add_row(f"{metric}\n[dim]{_UNITS[metric]}[/dim]", *cells)
        for baseline in _BASELINES if metric in (headline, *more) else () if metric == "estimator_error" else ("off",):
            if baseline in methods and len(methods) > 1:
                ratios = [
                    error_ratio(own, methods[baseline], metric) if m != baseline else None for m, own in methods.items()
                ]
                table.add_row(f"  / {baseline}", *(_cell(ratio, 2) for ratio in ratios))
    for metric in RELEASE_METRICS:
        if "off" in methods and any(metric in (run.errors or ()) for run in runs):
            excesses = (worst_excess(own, methods["off"], metric) for own in methods.values())
            cells = ("-" if excess is None else f"{excess:.2f}" for excess in excesses)
            table.add_row(f"worst {metric}\n[dim]{_UNITS[metric]} over off[/dim]", *cells)
    for metric, unit in DRIFT_METRICS.items():
        if median_error(runs, metric) is not None:
            medians = (_number(median_error(own, metric), unit) for own in methods.values())
            table.add_row(f"{metric}\n[dim]median[/dim]", *medians)
    return table


def script_table(runs: Sequence[Run], goals: Collection[str]) -> Table:
    """One robot's runs on a suite with goals, whose scripts each ask for something else. The goals are pooled."""
    methods = _by_method(runs)
    table = _table(methods, "By script", "Medians over the runs that stayed up.")
    for script in dict.fromkeys(run.case.script for run in runs if run.case.script not in goals):
        groups = [[run for run in own if run.case.script == script] for own in methods.values()]
        table.add_row(f"[bold]{escape(script)}[/bold]")
        for metric in ("velocity_error", "yaw_rate_error", *DRIFT_METRICS):
            table.add_row(f" {metric}", *(_number(median_error(group, metric), _UNITS[metric]) for group in groups))
    groups = [[run for run in own if run.case.script in goals] for own in methods.values()]
    if any(groups):
        reached = (f"{sum('goal_time_s' in (run.errors or ()) for run in group)}/{len(group)}" for group in groups)
        table.add_row("[bold]goals[/bold] reached", *reached)
        for metric, unit in GOAL_METRICS.items():
            table.add_row(f" {metric}", *(_number(median_error(group, metric), unit) for group in groups))
    return table


def draw_errors(runs: Sequence[Run], path: Path) -> None:
    """The task's error by scenario, with a panel per robot. A number above a bar counts falls."""
    robots = list(dict.fromkeys(run.robot for run in runs))
    metric = _headline(runs)
    scenarios = list(dict.fromkeys(run.case.scenario for run in runs))
    figure = Figure(figsize=(max(7.0, 0.9 * len(scenarios)), 0.8 + 2.2 * len(robots)), layout="constrained")
    for robot, axes in zip(robots, figure.subplots(len(robots), sharex=True, squeeze=False)[:, 0], strict=True):
        methods = _by_method([run for run in runs if run.robot == robot])
        width = 0.8 / len(methods)
        for index, (method, own) in enumerate(methods.items()):
            groups = [[run for run in own if run.case.scenario == scenario] for scenario in scenarios]
            estimates = [mean_error(group, metric) or Estimate(0, 0, 0) for group in groups]
            values, low, high = np.array([[e.value, e.low, e.high] for e in estimates]).T
            places = np.arange(len(scenarios)) + (index + 0.5) * width - 0.4
            whiskers = np.maximum([values - low, high - values], 0)
            axes.bar(places, values, width, yerr=whiskers, color=COLORS[method], label=method, error_kw={"lw": 0.7})
            for place, top, group in zip(places, high, groups, strict=True):
                if falls := sum(not run.errors for run in group):
                    axes.text(
                        place, top, str(falls), color="#c1121f", ha="center", va="bottom", fontsize=8, weight="bold"
                    )
        disabled = sorted({name for run in runs if run.robot == robot for name in run.disabled})
        note = f" (disabled: {', '.join(disabled)})" if disabled else ""
        axes.set_title(printable(robot) + note, loc="left", fontsize=10, fontfamily=name_fonts())
        axes.set_ylabel(f"{metric.replace('_', ' ')}, {_UNITS[metric]}")
        axes.spines[["top", "right"]].set_visible(False)
        labels = list(map(printable, scenarios))
        axes.set_xticks(range(len(labels)), labels, rotation=25, ha="right", fontfamily=name_fonts())
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=8, frameon=False)
    figure.supxlabel("Whiskers: 95% intervals. Red numbers: falls.", fontsize=9)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=PLOT_DPI)
