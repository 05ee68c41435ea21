"""Tunes and trains a robot's baselines."""

import math
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.exploration import Exploration
from biped_adapt.evaluation.methods import save_osram
from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.evaluation.pi import Course, gain_names, search_gains
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.evaluation.tasks.trials import trials_of
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.interface import Task
from biped_adapt.training.recipe import Recipe, join
from biped_adapt.training.reptile import train_reptile

_WALKS = 16
_OWN_WALK_S = 10.0
_ROUNDS = 40  # far more than a search takes, unless the scale is tiny
_LAGS_S = np.geomspace(0.03, 2.0, 30)


def fit_inverse(trace: Trace, profile: Profile) -> Array:
    """The lead and the factor, (2, 3), that undo a first-order lag fitted to the policy's own walks."""
    up = trace["up"][
        :, np.minimum(np.arange(trace["up"].shape[1]) + 2 * profile.stride_steps, trace["up"].shape[1] - 1)
    ]
    weight = up[..., None].astype(float)

    def varying(signal: Array) -> Array:
        signal = stride_average(signal, profile) * weight
        return signal - weight * signal.sum(axis=1, keepdims=True) / np.maximum(weight.sum(axis=1, keepdims=True), 1)

    seen = varying(trace["velocity"])
    shares = -np.expm1(-profile.period / _LAGS_S)
    lagged = np.array([varying(lfilter([share], [1, share - 1], trace["command"], axis=1)) for share in shares])
    shared = (lagged * seen).sum(axis=(1, 2))
    power = np.square(lagged).sum(axis=(1, 2)) + 1e-9
    best = (shared * np.abs(shared) / power).argmax(axis=0), np.arange(len(AXES))
    return np.array([_LAGS_S[best[0]], 1 / np.clip(shared[best] / power[best], 0.25, 4.0)])


def tune(recipe: Recipe, task: Task, start: Array | None = None, models: Models | None = None) -> Array:
    """The gains of a PI loop, on the same walks for each kind."""
    trials = trials_of(task)
    rng = np.random.default_rng([recipe.seed, 3])
    walks = trials.draw_episodes(rng, recipe.profile, recipe.amount(_WALKS), trials.pi_walk_s[0], recipe.severity)
    start = np.outer(trials.pi_start, np.ones(task.loop(recipe.profile).loop.size)) if start is None else start
    course = Course(recipe.profile, task.name, walks, models)
    return search_gains(course, start, recipe.workers, math.ceil(_ROUNDS * recipe.scale))


def by_name(task: Task, method: str, gains: Array) -> dict[str, float]:
    return dict(zip(gain_names(task.axes[: gains.shape[-1]], method), gains.ravel().round(3).tolist(), strict=True))


class Baselines:
    """Its steps go in this order. Each search starts where the last one ended."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._gains = dict[str, Array]()

    def tune_pi(self) -> None:
        self._gains["pi"] = tune(self._recipe, VELOCITY)

    def fit_policy(self) -> None:
        """`pi_lead` and `osram`, which both learn from the policy's own walks."""
        recipe = self._recipe
        profile = self._recipe.profile
        walks = join(recipe.walk(3, 96, Exploration(profile, _OWN_WALK_S, command_jitter=0.18)))
        self._gains["pi_lead"] = tune(recipe, VELOCITY, np.vstack([self._gains["pi"], fit_inverse(walks, profile)]))
        self._osram = train_reptile(walks, profile, recipe.seed, recipe.amount(2000))

    def tune_behavior_pi(self, models: Models) -> None:
        self._gains["behavior_pi"] = tune(self._recipe, VELOCITY, self._gains["pi_lead"], models)

    def save(self, folder: Path) -> None:
        save_osram(folder, self._osram)
        named = (by_name(VELOCITY, method, gains) for method, gains in self._gains.items())
        self._recipe.seal(folder, {name: value for gains in named for name, value in gains.items()})
