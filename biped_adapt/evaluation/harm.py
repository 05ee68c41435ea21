"""Counts falls on random robots, which the guard was neither trained nor tuned on."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.rollout import BATCH, Episode, rollout
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array
from biped_adapt.robot.verdict import CHANCE
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.scripts import draw_script

WALK_S, SEVERITY = 20.0, 1.4
COMPARED = "pi", "behavior", "reference", "both"


def draw_walks(
    profile: Profile, draws: int, seed: int, severity: float = SEVERITY, duration_s: float = WALK_S, stream: int = 10
) -> list[Episode]:
    rngs = (np.random.default_rng([seed, stream, draw]) for draw in range(draws))
    return [
        Episode(draw_scenario(rng, profile, duration_s, severity), draw_script(rng, profile, duration_s), draw)
        for draw, rng in enumerate(rngs)
    ]


def a_step_late(episodes: Sequence[Episode], profile: Profile) -> list[Episode]:
    return [replace(each, script=each.script + np.array([profile.period, 0, 0, 0])) for each in episodes]


def _falls(job: tuple[Profile, MethodSettings, str, list[Episode]]) -> Array:
    profile, settings, method, episodes = job
    return ~rollout(build_pipeline(method, profile, settings), episodes, WALK_S)["up"][:, -1]


def count_harm(
    profile: Profile,
    settings: MethodSettings,
    episodes: Sequence[Episode],
    workers: Workers,
    methods: Sequence[str] = COMPARED,
) -> dict[str, float]:
    """Near a fall any change can decide a walk. `off` with each command a step late shows how often chance does."""
    trials = {method: (method, episodes) for method in ("off", *methods) if method != CHANCE}
    for method in trials:  # fail now, and not after the methods before it have run
        build_pipeline(method, profile, settings)
    trials["off, a step late"] = ("off", a_step_late(episodes, profile))
    jobs = [
        (profile, settings, method, list(walks[start : start + BATCH]))
        for (method, walks), start in product(trials.values(), range(0, len(episodes), BATCH))
    ]
    alone, *others = np.concatenate(list(run_jobs(_falls, jobs, workers))).reshape(len(trials), -1)
    figures: dict[str, float] = {"walks": len(episodes), "off, falls": alone.sum()}
    for label, fell in zip(list(trials)[1:], others, strict=True):
        figures |= {f"{label}, harmed": (fell & ~alone).sum(), f"{label}, saved": (alone & ~fell).sum()}
    return figures
