"""What a set of runs adds up to, and the file that holds them."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats

from biped_adapt.core.arrays import Array
from biped_adapt.core.older_formats import upgraded_run
from biped_adapt.core.outputs import table
from biped_adapt.core.spreadsheet import cell_text, text_cell
from biped_adapt.core.storage import replacing
from biped_adapt.evaluation.benchmark import Case, Run
from biped_adapt.evaluation.metrics import METRICS, MORE_METRICS, RELEASE_METRICS
from biped_adapt.evaluation.navigation import DRIFT_METRICS, GOAL_METRICS

RUNS_VERSION = 2
_TEXT_COLUMNS = "robot", "scenario", "script", "method"
RUNS_FILE = table("table of runs", *_TEXT_COLUMNS, "fell")
_PLACE_METRICS = DRIFT_METRICS | GOAL_METRICS
# New columns go to the end, for programs that count them.
_COLUMNS = [*_TEXT_COLUMNS, "fell", *METRICS, "seed", "format_version", *RELEASE_METRICS, "disabled"]
_COLUMNS += ["fall_time_s", *_PLACE_METRICS, *MORE_METRICS, "arrived"]
_RESAMPLES = 2000  # of a bootstrap


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% bootstrap interval over runs."""

    value: float
    low: float
    high: float


def bootstrap(values: Sequence[float], baseline: Sequence[float] | None = None) -> Estimate | None:
    """The mean of the values, or its ratio to the mean of a `baseline` that is paired with them."""
    if not values or (baseline is not None and not sum(baseline)):
        return None

    denominators = np.ones(len(values)) if baseline is None else np.array(baseline)
    pairs = np.array(values), denominators
    value = float(_ratio_of_means(*pairs))
    if len(values) == 1:
        return Estimate(value, value, value)
    seeded = np.random.default_rng(0)
    resampled = stats.bootstrap(
        pairs, _ratio_of_means, paired=True, n_resamples=_RESAMPLES, method="percentile", random_state=seeded
    )
    return Estimate(value, *map(float, resampled.confidence_interval))


def _ratio_of_means(values: Array, baseline: Array, axis: int = -1) -> Array:
    return values.mean(axis=axis) / np.maximum(baseline.mean(axis=axis), 1e-12)


def mean_error(runs: Sequence[Run], metric: str) -> Estimate | None:
    """Over the runs that stayed up."""
    return bootstrap([run.errors[metric] for run in runs if run.errors])


def median_error(runs: Sequence[Run], metric: str) -> float | None:
    """Over the runs that stayed up and have that metric."""
    values = [run.errors[metric] for run in runs if run.errors and metric in run.errors]
    return float(np.median(values)) if values else None


def _paired(runs: Sequence[Run], others: Sequence[Run]) -> list[tuple[Run, Run]]:
    """Each run with the other of the same robot and case, if there is one."""
    by_case = {(other.robot, other.case): other for other in others}
    return [(run, by_case[run.robot, run.case]) for run in runs if (run.robot, run.case) in by_case]


def _paired_errors(runs: Sequence[Run], others: Sequence[Run], metric: str) -> list[tuple[float, float]]:
    """Of the pairs in which both stayed up."""
    return [
        (run.errors[metric], other.errors[metric])
        for run, other in _paired(runs, others)
        if run.errors and other.errors
    ]


def error_ratio(runs: Sequence[Run], baseline: Sequence[Run], metric: str) -> Estimate | None:
    """The ratio of the means over the runs that both survive."""
    pairs = _paired_errors(runs, baseline, metric)
    return bootstrap([own for own, _ in pairs], [other for _, other in pairs])


def worst_excess(runs: Sequence[Run], baseline: Sequence[Run], metric: str) -> float | None:
    """The most by which a run exceeds the baseline's, of those that both survive."""
    return max((own - other for own, other in _paired_errors(runs, baseline, metric)), default=None)


def harmed(runs: Sequence[Run], off: Sequence[Run]) -> list[Run]:
    """The runs that fell although the robot stays up without adaptation."""
    return [run for run, other in _paired(runs, off) if other.errors and not run.errors]


def _cells(run: Run) -> dict[str, object]:
    names = map(text_cell, (run.robot, run.case.scenario, run.case.script, run.method))
    return {
        **dict(zip(_TEXT_COLUMNS, names, strict=True)),
        **{metric: f"{value:.5f}" for metric, value in (run.errors or {}).items()},
        "fell": int(not run.errors),
        "seed": run.case.seed,
        "format_version": RUNS_VERSION,
        "disabled": " ".join(run.disabled),
        "fall_time_s": "" if run.fall_time_s is None else f"{run.fall_time_s:.2f}",
        "arrived": "" if run.arrived is None else int(run.arrived),
    }


def write_runs(path: Path, runs: Sequence[Run]) -> None:
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, _COLUMNS)
        writer.writeheader()
        writer.writerows(map(_cells, runs))


def _run_of(row: dict[str, str]) -> Run:
    """The reverse of `_cells`. An optional column may be empty or absent."""
    robot, scenario, script, method = (cell_text(row[column]) for column in _TEXT_COLUMNS)
    metrics = METRICS | RELEASE_METRICS | _PLACE_METRICS | MORE_METRICS
    errors = {metric: float(row[metric]) for metric in metrics if row.get(metric)}
    return Run(
        robot=robot,
        case=Case(scenario, script, int(row["seed"])),
        method=method,
        errors=errors or None,
        disabled=tuple(row.get("disabled", "").split()),
        fall_time_s=float(row["fall_time_s"]) if row.get("fall_time_s") else None,
        arrived=row["arrived"] == "1" if row.get("arrived") else None,
    )


def read_runs(path: Path) -> list[Run]:
    with path.open(newline="", encoding="utf-8") as stream:
        return [_run_of(upgraded_run(row, _TEXT_COLUMNS)) for row in csv.DictReader(stream)]
