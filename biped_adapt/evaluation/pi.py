"""The baselines that are PI loops, and the search for their gains."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product, zip_longest

import numpy as np

from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import AXIS_ERRORS, Episode
from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.evaluation.rollout import BATCH, Trace, rollout
from biped_adapt.evaluation.tasks.trials import trials_of
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import Pipeline, calibrated_pipeline
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.tasks import TASKS
from biped_adapt.tasks.interface import Task

_WITH_LEAD = ("kp", "ki", "lead", "factor")
GAINS = {"pi": ("kp", "ki"), "pi_lead": _WITH_LEAD, "behavior_pi": _WITH_LEAD}
_SEARCHED_GAINS = 3  # the first ones. The factor is fitted, and the integral makes up for what that lacks
_STEP = 1.5  # the ratio of neighboring values of a gain
_LEAST_IMPROVEMENT = 0.005  # the share of the error by which other gains must be better, to take over

Point = tuple[int, ...]
"""The powers of `_STEP` by which one axis's gains differ from those at the start."""


def gain_names(axes: Sequence[str], method: str = "pi") -> list[str]:
    """The keys under which a manifest has a baseline's gains."""
    return [f"{method}_{gain}_{axis}" for gain in GAINS[method] for axis in axes]


def pi_pipeline(profile: Profile, task: Task, gains: Array, under: Pipeline | None = None) -> Pipeline:
    """A user's own loop, with no guard. It runs on the robot as it is, or over the layers of `under`."""
    loop = trials_of(task).pi(profile, gains)
    if under is None:
        return Pipeline(profile, reference=loop, task=task)
    return Pipeline(
        profile, under.behavior, loop, task, calibrator=under.calibrator, assessor=under.assessor, scanner=under.scanner
    )


@dataclass(frozen=True)
class Course:
    """The walks on which gains are judged. With `models`, their behavior adapter is under the loop."""

    profile: Profile
    task: str
    episodes: list[Episode]
    models: Models | None = None


def _axis_errors(job: tuple[Course, Array]) -> Array:
    """The RMS errors (N, episodes, C) of (N, gains, C) candidates, with NaN for a fall."""
    course, candidates = job
    profile = course.profile
    models = course.models
    task = TASKS[course.task]
    walks = len(course.episodes)
    duration_s, settled_s = trials_of(task).pi_walk_s

    # One batch has every candidate on every episode.
    gains = candidates.repeat(walks, axis=0).swapaxes(0, 1)
    under = calibrated_pipeline(profile, models, BehaviorAdapter(profile, models)) if models else None
    trace = rollout(pi_pipeline(profile, task, gains, under), course.episodes * len(candidates), duration_s)

    error = _error_signal(trace, task, profile)[:, round(settled_s / profile.period) : -profile.stride_steps]
    rms = np.sqrt(np.square(error).mean(axis=1))
    return np.where(trace["up"][:, -1:], rms, np.nan).reshape(len(candidates), walks, -1)


def _error_signal(trace: Trace, task: Task, profile: Profile) -> Array:
    """(B, T, C) on each axis of the task's loop."""
    metric, _ = task.error
    for name in (AXIS_ERRORS, metric):
        if name in trace:
            return trace[name]
    return stride_average(trace["velocity"] - trace["wanted"], profile)


def _with_neighbors(point: Point) -> list[Point]:
    points = [point]
    for gain, move in product(range(min(len(point), _SEARCHED_GAINS)), (1, -1)):
        neighbor = list(point)
        neighbor[gain] += move
        points.append(tuple(neighbor))
    return points


class _AxisSearch:
    """A search over the grid of one axis's gains, which moves from a point to its best neighbor."""

    def __init__(self, gains: int) -> None:
        self.best: Point = (0,) * gains
        self.errors: dict[Point, Array] = {}
        """On each walk, of the points that have been tried."""

    def untried(self) -> list[Point]:
        return [point for point in _with_neighbors(self.best) if point not in self.errors]

    def move_to_best(self) -> None:
        """A fall counts as the worst error that any gains had on that walk.

        The mean is geometric, or the luck of one or two barely stable robots would choose the gains.
        """
        points = list(self.errors)
        table = np.array(list(self.errors.values()))
        worst = np.nan_to_num(table).max(axis=0)
        log_means = np.log(np.where(np.isnan(table), worst, table) + 1e-6).mean(axis=1)

        is_present_best = np.array([point == self.best for point in points])
        self.best = points[(log_means - np.where(is_present_best, _LEAST_IMPROVEMENT, 0.0)).argmin()]


def search_gains(course: Course, start: Array, workers: Workers, rounds: int) -> Array:
    """The (gains, C) that track best, from those at the `start`.

    Each axis descends on its own error, until no neighbor beats its best gains. A walk tries a point of every axis.
    """
    searches = [_AxisSearch(len(start)) for _ in range(start.shape[1])]
    for _ in range(rounds):
        untried = [search.untried() for search in searches]
        if not any(untried):
            break

        # A candidate has one point for each axis. An axis that has none left to try takes its best.
        candidates = []
        for points in zip_longest(*untried):
            candidates.append([point or search.best for point, search in zip(points, searches, strict=True)])
        gains = start * _STEP ** np.array(candidates, float).swapaxes(1, 2)

        for candidate, errors in zip(candidates, _try(course, gains, workers), strict=True):
            for search, point, axis_errors in zip(searches, candidate, errors.T, strict=True):
                search.errors.setdefault(point, axis_errors)
        for search in searches:
            search.move_to_best()
    return start * _STEP ** np.array([search.best for search in searches], float).T


def _try(course: Course, candidates: Array, workers: Workers) -> Array:
    """`_axis_errors`, in jobs of about one batch, and at least two."""
    job_count = min(len(candidates), max(2, len(candidates) * len(course.episodes) // BATCH))
    jobs = [(course, part) for part in np.array_split(candidates, job_count)]
    return np.concatenate(list(run_jobs(_axis_errors, jobs, workers)))
