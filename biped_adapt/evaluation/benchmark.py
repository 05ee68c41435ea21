"""Runs every scenario of a suite with every script, once per method and seed."""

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
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.verdict import CHANCE
from biped_adapt.sim.scenario import NOMINAL, Scenario, SensorEffects
from biped_adapt.tasks import TASKS, VELOCITY

_BATCH = 48
_OSRAM_BATCH = 3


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
    nominal: Trace


def _episode(suite: Suite, scenario: Scenario, posture: str, script: str, seed: int) -> Episode:
    """Every method meets the same sensors in a case, and each case has sensors of its own."""
    body = scenario.model_dump_json(exclude=set(SensorEffects.model_fields), exclude_defaults=True)
    noise, make = (zlib.crc32(f"{script}/{seed}{more}".encode()) for more in ("", body))
    halt_s = suite.halts.get(script, math.inf)
    scenario = scenario.with_sensors(suite.sensors)
    goal = suite.goals.get(script)
    return Episode(
        scenario, suite.scripts[script], noise, suite.tracked, make, halt_s, goal, suite.postures.get(posture)
    )


def _run(job: _Job) -> list[Run]:
    profile = job.profile
    suite = job.suite
    episodes = [
        _episode(suite, suite.scenarios[case.scenario], case.scenario, case.script, case.seed) for case in job.cases
    ]
    episodes = a_step_late(episodes, profile) if job.method == CHANCE else episodes
    pipeline = build_pipeline(job.method, profile, job.settings, task=TASKS[suite.task])
    if suite.stand_s and (calibrator := pipeline.calibrator) is not None:
        calibrator.start = calibrations_after_standing(profile, episodes, suite.stand_s, calibrator.start)
    trace = rollout(pipeline, episodes, suite.duration_s)
    scores = score(trace, job.nominal, profile, suite.score_from_s)
    if any(scenario.release_s for scenario in suite.scenarios.values()):
        scores |= score_release(trace, profile, suite.score_from_s)
    disabled = tuple(disabled_adapters(profile, job.settings, TASKS[suite.task], [job.method]))
    runs = []
    for row, (case, up) in enumerate(zip(job.cases, trace["up"], strict=True)):
        climbed = arrived(episodes[row].scenario, trace["pose"][row], up)
        if not up[-1]:
            runs.append(
                Run(profile.name, case, job.method, None, disabled, float(up.argmin() * profile.period), climbed)
            )
            continue
        errors = {name: float(values[row]) for name, values in scores.items()}
        if case.script in suite.goals:
            errors |= score_goal(trace, row, suite.goals[case.script], profile)
        elif suite.task == VELOCITY.name:
            errors |= score_drift(trace, row, profile)
        runs.append(Run(profile.name, case, job.method, errors, disabled, arrived=climbed))
    return runs


def run_suite(
    profile: Profile,
    suite: Suite,
    methods: Sequence[str],
    seeds: Sequence[int],
    settings: MethodSettings,
    workers: Workers,
) -> Iterator[list[Run]]:
    """Yields the runs batch by batch."""
    posture_of = {name: name if name in suite.postures else "" for name in suite.scenarios}
    twins = list(product(dict.fromkeys(posture_of.values()), suite.scripts, seeds))  # nominal robots, told the same
    alone = build_pipeline("off", profile, settings, task=TASKS[suite.task])
    nominal = rollout(alone, [_episode(suite, NOMINAL, *twin) for twin in twins], suite.duration_s)
    groups: dict[object, list[Case]] = defaultdict(list)
    for name, script, seed in product(suite.scenarios, suite.scripts, seeds):
        groups[suite.scenarios[name].structure].append(Case(name, script, seed))
    jobs = []
    for method, cases in product(methods, groups.values()):
        size = _OSRAM_BATCH if method == "osram" else _BATCH
        for batch in (cases[start : start + size] for start in range(0, len(cases), size)):
            rows = [twins.index((posture_of[case.scenario], case.script, case.seed)) for case in batch]
            gaits = {name: nominal[name][rows] for name in ("joints", "phase")}
            jobs.append(_Job(profile, suite, settings, method, batch, gaits))
    yield from run_jobs(_run, jobs, workers)
