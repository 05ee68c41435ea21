"""The baselines that are PI loops, and the search for their gains."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import AXIS_ERRORS, Episode
from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.evaluation.rollout import BATCH, rollout
from biped_adapt.evaluation.tasks.trials import trials_of
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import Pipeline, calibrated_pipeline
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.tasks import TASKS
from biped_adapt.tasks.interface import Task

_LEADING = ("kp", "ki", "lead", "factor")
GAINS = {"pi": _LEADING[:2], "pi_lead": _LEADING, "behavior_pi": _LEADING}
_SEARCHED = 3  # the integral makes up for what the fitted factor lacks
_STEP, _BETTER = 1.5, 0.005  # between neighboring values of a gain; the least share of the error that is a gain

Point = tuple[int, ...]
"""The powers of `_STEP` by which one axis's gains differ from those at the start."""


def gain_names(axes: Sequence[str], method: str = "pi") -> list[str]:
    return [f"{method}_{gain}_{axis}" for gain in GAINS[method] for axis in axes]


def pi_pipeline(profile: Profile, task: Task, gains: Array, under: Pipeline | None = None) -> Pipeline:
    """A user's own loop, with no guard. It runs on the robot as it is, or over the layers of `under`."""
    loop = trials_of(task).pi(profile, gains)
    if under is None:
        return Pipeline(profile, reference=loop, task=task)
    layers = {name: getattr(under, name) for name in ("calibrator", "assessor", "scanner")}
    return Pipeline(profile, under.behavior, loop, task, **layers)


@dataclass(frozen=True)
class Course:
    """The walks on which gains are judged. With `models`, their behavior adapter is under the loop."""

    profile: Profile
    task: str
    episodes: list[Episode]
    models: Models | None = None


def _axis_errors(job: tuple[Course, Array]) -> Array:
    """(N, episodes, C) for (N, gains, C) candidates, with NaN for a fall."""
    course, candidates = job
    profile = course.profile
    task = TASKS[course.task]
    walks = len(course.episodes)
    duration_s, settled_s = trials_of(task).pi_walk_s
    models = course.models
    under = calibrated_pipeline(profile, models, BehaviorAdapter(profile, models)) if models else None
    pipeline = pi_pipeline(profile, task, candidates.repeat(walks, axis=0).swapaxes(0, 1), under)
    trace = rollout(pipeline, course.episodes * len(candidates), duration_s)
    own = AXIS_ERRORS if AXIS_ERRORS in trace else task.error[0]
    error = trace[own] if own in trace else stride_average(trace["velocity"] - trace["wanted"], profile)
    error = np.sqrt(np.square(error[:, round(settled_s / profile.period) : -profile.stride_steps]).mean(axis=1))
    return np.where(trace["up"][:, -1:], error, np.nan).reshape(len(candidates), walks, -1)


def _around(point: Point) -> list[Point]:
    moves = ((gain, side) for gain in range(min(len(point), _SEARCHED)) for side in (1, -1))
    return [point, *((*point[:gain], point[gain] + side, *point[gain + 1 :]) for gain, side in moves)]


def _best(errors: dict[Point, Array], held: Point) -> Point:
    """A fall counts as the worst error that any gains had on that walk.

    The mean is geometric, or the luck of one or two barely stable robots would choose the gains.
    """
    table = np.array([*errors.values()])
    means = np.log(np.where(np.isnan(table), np.nan_to_num(table).max(axis=0), table) + 1e-6).mean(axis=1)
    return [*errors][(means - _BETTER * np.array([point == held for point in errors])).argmin()]


def search_gains(course: Course, start: Array, workers: Workers, rounds: int) -> Array:
    """Each axis climbs on its own error, until its best gains have been beaten by neither neighbor of any gain."""
    bests = [(0,) * len(start)] * start.shape[1]
    tried: list[dict[Point, Array]] = [{} for _ in bests]
    for _ in range(rounds):
        missing = [
            [point for point in _around(best) if point not in own] for best, own in zip(bests, tried, strict=True)
        ]
        if not any(missing):
            break
        rows = [[point or best for point, best in zip(row, bests, strict=True)] for row in zip_longest(*missing)]
        candidates = start * _STEP ** np.array(rows, float).swapaxes(1, 2)
        parts = min(len(rows), max(2, len(rows) * len(course.episodes) // BATCH))
        jobs = [(course, part) for part in np.array_split(candidates, parts)]
        for row, errors in zip(rows, np.concatenate(list(run_jobs(_axis_errors, jobs, workers))), strict=True):
            for point, own, error in zip(row, tried, errors.T, strict=True):
                own.setdefault(point, error)
        bests = [_best(own, best) for own, best in zip(tried, bests, strict=True)]
    return start * _STEP ** np.array(bests, float).T
