"""The search for the gains of a task's `pi` baseline."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.evaluation.rollout import Episode, rollout
from biped_adapt.evaluation.trials import trials_of
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array
from biped_adapt.tasks import TASKS, VELOCITY
from biped_adapt.tasks.interface import Task

_DIAGONAL, _AXIAL = ((1, 1), (1, -1), (-1, 1), (-1, -1)), ((1, 0), (-1, 0), (0, 1), (0, -1))
_ROUNDS = [(1.7, _AXIAL), (1.5, _DIAGONAL), (1.3, _AXIAL)]  # the factor on (kp, ki), and its exponents


def gain_names(task: Task) -> list[str]:
    return [f"pi_{gain}_{axis}" for gain in ("kp", "ki") for axis in task.axes]


def pi_pipeline(profile: Profile, task: Task, gains: Array) -> Pipeline:
    return Pipeline(profile, reference=trials_of(task).pi(profile, gains), task=task)


@dataclass(frozen=True)
class _Trial:
    profile: Profile
    task: str
    episodes: list[Episode]
    gains: Array


def _axis_errors(trial: _Trial) -> Array:
    """(episodes, C), with NaN for a fall."""
    profile, task = trial.profile, TASKS[trial.task]
    duration_s, settled_s = trials_of(task).pi_walk_s
    trace = rollout(pi_pipeline(profile, task, trial.gains), trial.episodes, duration_s)
    own = task.error[0]
    error = trace[own] if own in trace else stride_average(trace["velocity"] - trace["wanted"], profile)
    error = error[:, round(settled_s / profile.period) : -profile.stride_steps]
    return np.where(trace["up"][:, -1:], np.sqrt(np.square(error).mean(axis=1)), np.nan)


def search_gains(profile: Profile, seed: int, robots: int, workers: Workers, task: Task = VELOCITY) -> Array:
    """A pattern search on the training distribution, for each axis on its own error."""
    trials = trials_of(task)
    episodes = trials.draw_episodes(np.random.default_rng([seed, 4]), profile, robots, trials.pi_walk_s[0])
    best = np.outer(trials.pi_start, np.ones(len(task.axes)))
    rounds = [(trials.pi_first_factor, _AXIAL), *_ROUNDS] if trials.pi_first_factor else _ROUNDS
    gains, errors = [best], [_axis_errors(_Trial(profile, task.name, episodes, best))]
    for factor, moves in rounds:
        candidates = [best * factor ** np.array(move)[:, None] for move in moves]
        gains += candidates
        errors += run_jobs(_axis_errors, [_Trial(profile, task.name, episodes, each) for each in candidates], workers)
        # A fall counts as the worst error that any gains had on that walk. The mean is geometric,
        # or the luck of one or two barely stable robots would choose the gains.
        table = np.array(errors)
        means = np.log(np.where(np.isnan(table), np.nan_to_num(table).max(axis=0), table) + 1e-6).mean(axis=1)
        best = np.array([gains[index][:, axis] for axis, index in enumerate(means.argmin(axis=0))]).T
    return best
