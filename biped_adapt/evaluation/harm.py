"""Counts falls on random robots, which no rule of the guard was written for."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.rollout import Episode, rollout
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.scripts import draw_script

WALK_S, SEVERITY = 20.0, 1.4
_BATCH = 48


def draw_walks(profile: Profile, draws: int, seed: int) -> list[Episode]:
    rngs = (np.random.default_rng([seed, 10, draw]) for draw in range(draws))
    return [
        Episode(draw_scenario(rng, profile, WALK_S, SEVERITY), draw_script(rng, profile, WALK_S), draw)
        for draw, rng in enumerate(rngs)
    ]


def _falls(job: tuple[Profile, MethodSettings, str, list[Episode]]) -> Array:
    profile, settings, method, episodes = job
    return ~rollout(build_pipeline(method, profile, settings), episodes, WALK_S)["up"][:, -1]


def count_harm(
    profile: Profile, settings: MethodSettings, episodes: Sequence[Episode], workers: Workers
) -> dict[str, float]:
    """Near a fall any change can decide a walk. `off` with each command a step late shows how often chance does."""
    late = [replace(each, script=each.script + np.array([profile.period, 0, 0, 0])) for each in episodes]
    trials = {method: (method, episodes) for method in ("off", "pi", "behavior", "reference", "both")}
    trials["off, a step late"] = ("off", late)
    jobs = [
        (profile, settings, method, list(walks[start : start + _BATCH]))
        for (method, walks), start in product(trials.values(), range(0, len(episodes), _BATCH))
    ]
    alone, *others = np.concatenate(list(run_jobs(_falls, jobs, workers))).reshape(len(trials), -1)
    figures: dict[str, float] = {"walks": len(episodes), "off, falls": alone.sum()}
    for label, fell in zip(list(trials)[1:], others, strict=True):
        figures |= {f"{label}, harmed": (fell & ~alone).sum(), f"{label}, saved": (alone & ~fell).sum()}
    return figures
