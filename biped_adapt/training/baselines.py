"""Tunes and trains a robot's baselines: the simpler methods that the benchmark compares the adapters with."""

import math
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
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
from biped_adapt.training.recipe import Recipe, Stage, join
from biped_adapt.training.reptile import train_reptile

_TUNING_WALKS = 16  # on which a PI loop's gains are searched
_SEARCH_ROUNDS = 40  # far more than a search takes, unless the scale is tiny
_RANDOM_STREAM = 3  # keeps the tuning walks apart from others that are drawn from the same seed

# The walks of the policy alone, with noise on its command.
_OWN_WALKS = 96
_OWN_WALK_S = 10.0
_COMMAND_JITTER = 0.18  # m/s or rad/s
_REPTILE_STEPS = 2000

_LAGS_S = np.geomspace(0.03, 2.0, 30)  # among which the policy's is looked for
_GAIN_BOUNDS = (0.25, 4.0)  # of the policy's velocity per unit of command, so that the inverse stays moderate


def fit_inverse(trace: Trace, profile: Profile) -> Array:
    """(2, 3): for each axis, the lead in s and the factor that undo the policy's lag and gain.

    The model is velocity = gain command / (1 + lag s) + a bias for each robot. For the lagged command x and the
    velocity y, least squares gives gain = x.y / x.x. The best lag has the largest (x.y)^2 / x.x with x.y > 0.
    """
    steps = trace["up"].shape[1]
    two_strides_later = np.minimum(np.arange(steps) + 2 * profile.stride_steps, steps - 1)
    weight = trace["up"][:, two_strides_later, None].astype(float)  # zero from shortly before a fall

    def without_bias(signal: Array) -> Array:
        signal = stride_average(signal, profile) * weight
        return signal - weight * signal.sum(axis=1, keepdims=True) / np.maximum(weight.sum(axis=1, keepdims=True), 1)

    velocity = without_bias(trace["velocity"])
    shares = -np.expm1(-profile.period / _LAGS_S)
    lagged = np.array([without_bias(lfilter([share], [1, share - 1], trace["command"], axis=1)) for share in shares])
    correlation = (lagged * velocity).sum(axis=(1, 2))  # (lags, 3)
    power = np.square(lagged).sum(axis=(1, 2)) + 1e-9

    best_lag = (correlation * np.abs(correlation) / power).argmax(axis=0)
    gain = (correlation / power)[best_lag, np.arange(len(AXES))]
    return np.array([_LAGS_S[best_lag], 1 / np.clip(gain, *_GAIN_BOUNDS)])


def tune(recipe: Recipe, task: Task, start: Array | None = None, models: Models | None = None) -> Array:
    """Searches the gains of a PI loop, (kinds of gain, axes). Every variant of the loop gets the same walks."""
    profile = recipe.profile
    trials = trials_of(task)
    rng = np.random.default_rng([recipe.seed, _RANDOM_STREAM])
    walks = trials.draw_episodes(rng, profile, recipe.amount(_TUNING_WALKS), trials.pi_walk_s[0], recipe.severity)
    if start is None:
        start = np.outer(trials.pi_start, np.ones(task.loop(profile).loop.size))
    course = Course(profile, task.name, walks, models)
    return search_gains(course, start, recipe.workers, math.ceil(_SEARCH_ROUNDS * recipe.scale))


def by_name(task: Task, method: str, gains: Array) -> dict[str, float]:
    """The gains as a manifest stores them."""
    names = gain_names(task.axes[: gains.shape[-1]], method)
    return dict(zip(names, gains.ravel().round(3).tolist(), strict=True))


class Baselines:
    """Call the methods in the order in which they stand. Each search starts where the last one ended."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._gains = dict[str, Array]()

    def tune_pi(self) -> None:
        self._gains["pi"] = tune(self._recipe, VELOCITY)

    def fit_policy(self) -> None:
        """Tunes `pi_lead` and trains `osram`, which both learn from walks of the policy alone."""
        recipe = self._recipe
        profile = recipe.profile
        exploration = Exploration(profile, _OWN_WALK_S, command_jitter=_COMMAND_JITTER)
        walks = join(recipe.walk(Stage.BASELINES, _OWN_WALKS, exploration))
        if not walks["up"][:, -1].any():
            raise BipedAdaptError(
                f"{profile.path}: none of the walks stayed up; `biped-adapt check` looks for the cause"
            )

        start = np.vstack([self._gains["pi"], fit_inverse(walks, profile)])
        self._gains["pi_lead"] = tune(recipe, VELOCITY, start)
        self._osram = train_reptile(walks, profile, recipe.seed, recipe.amount(_REPTILE_STEPS))

    def tune_behavior_pi(self, models: Models) -> None:
        self._gains["behavior_pi"] = tune(self._recipe, VELOCITY, self._gains["pi_lead"], models)

    def save(self, folder: Path) -> None:
        save_osram(folder, self._osram)
        named_gains: dict[str, float] = {}
        for method, gains in self._gains.items():
            named_gains |= by_name(VELOCITY, method, gains)
        self._recipe.write_manifest(folder, named_gains)
