"""Runs every scenario of a suite with every script, once per method and seed.

A gait is scored against that of its nominal twin: the robot without mismatch, under the policy alone, told the same.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.harm import a_step_late
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline, disabled_adapters
from biped_adapt.evaluation.metrics import score, score_release
from biped_adapt.evaluation.navigation import score_drift, score_goal
from biped_adapt.evaluation.rollout import Trace, rollout
from biped_adapt.evaluation.seeing import arrived
from biped_adapt.evaluation.standing import calibrations_after_standing
from biped_adapt.evaluation.suite import Suite
from biped_adapt.evaluation.workers import Workers, in_batches, run_jobs
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.verdict import CHANCE
from biped_adapt.sim.scenario import NOMINAL, Scenario, SensorEffects
from biped_adapt.tasks import TASKS, VELOCITY

_BATCH = 48  # robots in one job
_OSRAM_BATCH = 3  # it plans robot by robot, so a larger batch would gain nothing


@dataclass(frozen=True)
class Case:
    scenario: str
    script: str
    seed: int


@dataclass(frozen=True)
class Run:
    robot: str
    case: Case
    method: str
    errors: dict[str, float] | None
    """By metric, or None after a fall."""
    disabled: tuple[str, ...] = ()
    """The method's adapters that only observed, as they would on a robot."""
    fall_time_s: float | None = None
    arrived: bool | None = None
    """Whether it got past the last step, if there were stairs."""


@dataclass(frozen=True)
class _Job:
    profile: Profile
    suite: Suite
    settings: MethodSettings
    method: str
    cases: list[Case]
    nominal: Trace  # the `joints` and `phase` of each case's nominal twin


def _episode(suite: Suite, scenario: Scenario, posture: str, script: str, seed: int) -> Episode:
    """Every method meets the same sensors in a case, and each case has sensors of its own."""
    mismatch = scenario.model_dump_json(exclude=set(SensorEffects.model_fields), exclude_defaults=True)
    return Episode(
        scenario=scenario.with_sensors(suite.sensors),
        script=suite.scripts[script],
        seed=zlib.crc32(f"{script}/{seed}".encode()),
        tracked=suite.tracked,
        sensor_seed=zlib.crc32(f"{script}/{seed}{mismatch}".encode()),
        halt_s=suite.halts.get(script, math.inf),
        goal=suite.goals.get(script),
        posture=suite.postures.get(posture),
    )


def _walk(job: _Job) -> Trace:
    suite = job.suite
    episodes = [
        _episode(suite, suite.scenarios[case.scenario], case.scenario, case.script, case.seed) for case in job.cases
    ]
    if job.method == CHANCE:
        episodes = a_step_late(episodes, job.profile)

    pipeline = build_pipeline(job.method, job.profile, job.settings, task=TASKS[suite.task])
    calibrator = pipeline.calibrator
    if suite.stand_s and calibrator is not None:
        calibrator.start = calibrations_after_standing(job.profile, episodes, suite.stand_s, calibrator.start)
    return rollout(pipeline, episodes, suite.duration_s)


def _place_scores(job: _Job, trace: Trace, row: int) -> dict[str, float]:
    """Of where one run has ended."""
    script = job.cases[row].script
    if script in job.suite.goals:
        return score_goal(trace, row, job.suite.goals[script], job.profile)
    if job.suite.task == VELOCITY.name:
        return score_drift(trace, row, job.profile)
    return {}


def _run(job: _Job) -> list[Run]:
    profile = job.profile
    suite = job.suite
    trace = _walk(job)

    scores = score(trace, job.nominal, profile, suite.score_from_s)
    if any(scenario.release_s for scenario in suite.scenarios.values()):
        scores |= score_release(trace, profile, suite.score_from_s)
    disabled = tuple(disabled_adapters(profile, job.settings, TASKS[suite.task], [job.method]))

    runs = []
    for row, case in enumerate(job.cases):
        up = trace["up"][row]
        errors = None
        fall_time_s = None
        if up[-1]:
            errors = {name: float(values[row]) for name, values in scores.items()} | _place_scores(job, trace, row)
        else:
            fall_time_s = float(up.argmin() * profile.period)
        climbed = arrived(suite.scenarios[case.scenario], trace["pose"][row], up)
        runs.append(Run(profile.name, case, job.method, errors, disabled, fall_time_s, climbed))
    return runs


class _NominalTwins:
    """Walks the nominal robot once for each posture, script and seed."""

    def __init__(self, profile: Profile, suite: Suite, seeds: Sequence[int], settings: MethodSettings) -> None:
        self._posture_of = {name: name if name in suite.postures else "" for name in suite.scenarios}
        postures = dict.fromkeys(self._posture_of.values())
        self._twins = list(product(postures, suite.scripts, seeds))

        pipeline = build_pipeline("off", profile, settings, task=TASKS[suite.task])
        episodes = [_episode(suite, NOMINAL, *twin) for twin in self._twins]
        self._trace = rollout(pipeline, episodes, suite.duration_s)

    def gaits(self, cases: Sequence[Case]) -> Trace:
        rows = [self._twins.index((self._posture_of[case.scenario], case.script, case.seed)) for case in cases]
        return {name: self._trace[name][rows] for name in ("joints", "phase")}


def run_suite(
    profile: Profile,
    suite: Suite,
    methods: Sequence[str],
    seeds: Sequence[int],
    settings: MethodSettings,
    workers: Workers,
) -> Iterator[list[Run]]:
    """Yields the runs batch by batch."""
    twins = _NominalTwins(profile, suite, seeds, settings)

    cases_by_structure: dict[object, list[Case]] = defaultdict(list)  # only those of one structure can share a batch
    for name, script, seed in product(suite.scenarios, suite.scripts, seeds):
        cases_by_structure[suite.scenarios[name].structure].append(Case(name, script, seed))

    jobs = []
    for method, cases in product(methods, cases_by_structure.values()):
        size = _OSRAM_BATCH if method == "osram" else _BATCH
        for batch in in_batches(cases, size):
            jobs.append(_Job(profile, suite, settings, method, batch, twins.gaits(batch)))
    yield from run_jobs(_run, jobs, workers)
