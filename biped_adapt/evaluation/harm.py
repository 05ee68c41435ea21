"""Counts falls on random robots, which the guard was neither trained nor tuned on."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, product

import numpy as np

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.rollout import BATCH, rollout
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Memory
from biped_adapt.robot.verdict import CHANCE
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.postures import draw_posture
from biped_adapt.sim.scripts import draw_script

WALK_S = 20.0
SEVERITY = 1.4
FIRST_WALK_S = 10.0
_FIRST_STREAM = 13
COMPARED = "pi", "calibration", "behavior", "reference", "both"


def draw_walks(
    profile: Profile, draws: int, seed: int, severity: float = SEVERITY, duration_s: float = WALK_S, stream: int = 10
) -> list[Episode]:
    walks = []
    for draw in range(draws):
        rng = np.random.default_rng([seed, stream, draw])
        scenario = draw_scenario(rng, profile, duration_s, severity)
        script = draw_script(rng, profile, duration_s)
        walks.append(Episode(scenario, script, draw, posture=draw_posture(rng, profile, duration_s)))
    return walks


def a_step_late(episodes: Sequence[Episode], profile: Profile) -> list[Episode]:
    return [replace(each, script=each.script + profile.period * np.eye(1, each.script.shape[1])) for each in episodes]


def first_walks(profile: Profile, episodes: Sequence[Episode]) -> list[Memory]:
    """The calibration that each robot has after a walk with other commands, or when it fell in that."""
    calibrator = Calibrator(profile)
    scripts = (
        draw_script(np.random.default_rng([_FIRST_STREAM, each.seed]), profile, FIRST_WALK_S) for each in episodes
    )
    walks = [replace(each, script=script) for each, script in zip(episodes, scripts, strict=True)]
    second = round(1 / profile.period)
    steps = count(1)
    kept: list[list[Memory]] = [[{} for _ in walks]]  # by second, and by robot

    def remember(*_: object) -> dict[str, Array]:
        if next(steps) % second == 0:
            kept.append([calibrator.memory(row) for row in range(len(walks))])
        return {}

    up = rollout(Pipeline(profile, calibrator=calibrator), walks, FIRST_WALK_S, remember)["up"]
    return [kept[seconds][row] for row, seconds in enumerate(up.sum(axis=1) // second)]


def _falls(job: tuple[Profile, MethodSettings, str, bool, list[Episode]]) -> Array:
    profile, settings, method, resumed, episodes = job
    pipeline = build_pipeline(method, profile, settings)
    if resumed and pipeline.calibrator is not None:
        pipeline.calibrator.start = first_walks(profile, episodes)
    return ~rollout(pipeline, episodes, WALK_S)["up"][:, -1]


def count_harm(
    profile: Profile,
    settings: MethodSettings,
    episodes: Sequence[Episode],
    workers: Workers,
    methods: Sequence[str] = COMPARED,
    resumed: bool = False,
) -> dict[str, float]:
    """Near a fall any change can decide a walk. `off` with each command a step late shows how often chance does.

    With `resumed`, each method that calibrates also walks from the calibration of the `first_walks`.
    """
    trials = {method: (method, False, episodes) for method in ("off", *methods) if method != CHANCE}
    for method in list(trials):  # fail now, and not after the methods before it have run
        if build_pipeline(method, profile, settings).calibrator is not None and resumed:
            trials[f"{method}, resumed"] = method, True, episodes
    trials["off, a step late"] = "off", False, a_step_late(episodes, profile)
    jobs = [
        (profile, settings, method, again, list(walks[start : start + BATCH]))
        for (method, again, walks), start in product(trials.values(), range(0, len(episodes), BATCH))
    ]
    alone, *others = np.concatenate(list(run_jobs(_falls, jobs, workers))).reshape(len(trials), -1)
    figures: dict[str, float] = {"walks": len(episodes), "off, falls": alone.sum()}
    for label, fell in zip(list(trials)[1:], others, strict=True):
        figures |= {f"{label}, harmed": (fell & ~alone).sum(), f"{label}, saved": (alone & ~fell).sum()}
    return figures
