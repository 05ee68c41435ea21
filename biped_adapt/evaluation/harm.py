"""Counts falls on random robots, which the guard was neither trained nor tuned on."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.rollout import BATCH, rollout
from biped_adapt.evaluation.workers import Workers, in_batches, run_jobs
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Memory
from biped_adapt.robot.verdict import CHANCE
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.postures import draw_posture
from biped_adapt.sim.scripts import draw_script

WALK_S = 20.0
SEVERITY = 1.4  # of the mismatch, where training has 1
FIRST_WALK_S = 10.0  # of the walk whose calibration a resumed one starts from
_FIRST_STREAM = 13  # of random numbers, for that walk's commands
COMPARED = ("pi", "calibration", "behavior", "reference", "both")


class _Job(NamedTuple):
    profile: Profile
    settings: MethodSettings
    method: str
    resumed: bool
    episodes: list[Episode]


def draw_walks(
    profile: Profile, draws: int, seed: int, severity: float = SEVERITY, duration_s: float = WALK_S, stream: int = 10
) -> list[Episode]:
    """Random robots with random commands, on level ground. Each `stream` gives other walks for the same seed."""
    walks = []
    for draw in range(draws):
        rng = np.random.default_rng([seed, stream, draw])
        scenario = draw_scenario(rng, profile, duration_s, severity)
        script = draw_script(rng, profile, duration_s)
        walks.append(Episode(scenario, script, draw, posture=draw_posture(rng, profile, duration_s)))
    return walks


def a_step_late(episodes: Sequence[Episode], profile: Profile) -> list[Episode]:
    """The same walks, with every row of their scripts one policy period later."""
    delayed = []
    for episode in episodes:
        script = episode.script.astype(float)
        script[:, 0] += profile.period
        delayed.append(replace(episode, script=script))
    return delayed


def first_walks(profile: Profile, episodes: Sequence[Episode]) -> list[Memory]:
    """The calibration that each robot has after a walk with other commands, or in the last second before a fall."""
    walks = []
    for episode in episodes:
        rng = np.random.default_rng([_FIRST_STREAM, episode.seed])
        walks.append(replace(episode, script=draw_script(rng, profile, FIRST_WALK_S)))

    calibrator = Calibrator(profile)
    steps_per_second = round(1 / profile.period)
    step_numbers = count(1)
    memories: list[list[Memory]] = [[{} for _ in walks]]  # by second, and by robot

    def remember(*_: object) -> dict[str, Array]:
        if next(step_numbers) % steps_per_second == 0:
            memories.append([calibrator.memory(row) for row in range(len(walks))])
        return {}

    trace = rollout(Pipeline(profile, calibrator=calibrator), walks, FIRST_WALK_S, remember)
    seconds_up = trace["up"].sum(axis=1) // steps_per_second
    return [memories[seconds][row] for row, seconds in enumerate(seconds_up)]


def _falls(job: _Job) -> Array:
    """(B,) whether each robot fell."""
    pipeline = build_pipeline(job.method, job.profile, job.settings)
    if job.resumed and pipeline.calibrator is not None:
        pipeline.calibrator.start = first_walks(job.profile, job.episodes)
    return ~rollout(pipeline, job.episodes, WALK_S)["up"][:, -1]


def count_harm(
    profile: Profile,
    settings: MethodSettings,
    episodes: Sequence[Episode],
    workers: Workers,
    methods: Sequence[str] = COMPARED,
    resumed: bool = False,
) -> dict[str, float]:
    """How many walks each method has harmed and saved, against the policy alone.

    Near a fall any change can decide a walk. `off` with each command a step late shows how often chance does.
    With `resumed`, each method that calibrates also walks from the calibration of the `first_walks`.
    """
    walks = list(episodes)
    trials = {method: _Job(profile, settings, method, False, walks) for method in ("off", *methods) if method != CHANCE}
    for method, trial in list(trials.items()):
        pipeline = build_pipeline(method, profile, settings)  # which fails now, and not after the others have run
        if resumed and pipeline.calibrator is not None:
            trials[f"{method}, resumed"] = trial._replace(resumed=True)
    trials["off, a step late"] = trials["off"]._replace(episodes=a_step_late(walks, profile))

    jobs = []
    for trial in trials.values():
        jobs += [trial._replace(episodes=batch) for batch in in_batches(trial.episodes, BATCH)]
    falls = np.concatenate(list(run_jobs(_falls, jobs, workers))).reshape(len(trials), -1)
    falls_by_trial = dict(zip(trials, falls, strict=True))

    fell_alone = falls_by_trial.pop("off")
    figures: dict[str, float] = {"walks": len(walks), "off, falls": fell_alone.sum()}
    for label, fell in falls_by_trial.items():
        figures[f"{label}, harmed"] = (fell & ~fell_alone).sum()
        figures[f"{label}, saved"] = (fell_alone & ~fell).sum()
    return figures
