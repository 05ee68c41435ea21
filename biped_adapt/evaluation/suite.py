"""A suite is a set of scenarios, and the scripts that each is walked with. `docs/files.md` explains its keys."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, create_model, model_validator

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError, FileError, unknown
from biped_adapt.core.resources import find_config, share_dir
from biped_adapt.core.userfile import Section, read_mapping, read_yaml
from biped_adapt.evaluation.tasks.trials import trials_of
from biped_adapt.evaluation.trials import Trials
from biped_adapt.operator.goal_seeking import GoalSeeker
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.catalog import check_joints
from biped_adapt.sim.postures import Posture
from biped_adapt.sim.scenario import Scenario, SensorSet
from biped_adapt.tasks import TASKS, VELOCITY, TaskName

SUITE_VERSION = 1
MAX_DURATION_S = 3600  # a batch of walks is held in memory
_TRIALS = {name: trials_of(task) for name, task in TASKS.items()}
_MAX_STAND_S = 60.0  # far more than the calibration needs
_GOAL_AT_S = 1.0  # when a goal is given, as the shipped scripts start


class Goal(Section):
    """From where the robot is when it gets the goal."""

    ahead_m: float = 0.0
    left_m: float = 0.0
    turn_deg: float = 0.0

    @property
    def pose(self) -> Array:
        return np.array([self.ahead_m, self.left_m, math.radians(self.turn_deg)])


class _Keys(Section):
    """What a suite leaves out, it takes from `core`, and its scripts from its task's suite unless it has goals."""

    version: Annotated[int, Field(ge=1, le=SUITE_VERSION)] = SUITE_VERSION
    duration_s: Annotated[float, Field(gt=0, le=MAX_DURATION_S)] | None = None
    score_from_s: NonNegativeFloat | None = None
    stand_s: Annotated[float, Field(ge=0, le=_MAX_STAND_S)] = 0.0
    task: TaskName = VELOCITY.name
    scenarios_from: Literal["core", "unmodeled", "contact", "terrain", "carrying", "stairs"] | None = None
    scenarios: dict[str, Scenario] = {}
    postures: dict[str, Posture] = {}
    goals: dict[str, Goal] = {}
    halts: dict[str, NonNegativeFloat] = {}

    @model_validator(mode="after")
    def _complete(self) -> "_Keys":
        if not (self.scenarios or self.scenarios_from):
            raise ValueError("a suite needs scenarios, or scenarios_from")

        own_key = _TRIALS[self.task].key
        for task, trials in _TRIALS.items():
            if trials.key != own_key and getattr(self, trials.key):
                raise ValueError(f"{trials.key} are for the task {task}, and {own_key} for {self.task}")
        if self.goals and self.task != VELOCITY.name:
            raise ValueError(f"goals are for the task {VELOCITY.name}, and {own_key} for {self.task}")

        scripts = getattr(self, _TRIALS[VELOCITY.name].key) or {}
        for name in self.goals:
            if name in scripts:
                raise ValueError(f"a goal and a script are both called {name}; rename one")
        for name in self.halts:
            if name not in scripts and name not in self.goals:
                raise ValueError("halts: " + unknown("script", name, scripts | self.goals))
        return self


def _scripts_field(trials: Trials) -> Any:
    """The type and the default of the key that holds one task's scripts by name."""
    by_name = GenericAlias(dict, (str, trials.script))
    return Annotated[by_name, Field(min_length=1)] | None, None


# A suite's file has the keys above, and one more for each task.
SuiteFile = create_model(
    "SuiteFile", __base__=_Keys, **{trials.key: _scripts_field(trials) for trials in _TRIALS.values()}
)


@dataclass(frozen=True)
class Suite:
    """A suite as it is loaded for one robot. Each script is rows of a time and what the task wants then."""

    name: str
    duration_s: float
    score_from_s: float
    scenarios: dict[str, Scenario]
    scripts: dict[str, Array]
    task: TaskName = VELOCITY.name
    tracked: bool = True  # whether motion capture sees a robot that follows a path
    sensors: SensorSet | None = None  # in place of each scenario's own
    halts: dict[str, float] = field(default_factory=dict)  # when the operator calls halt, by script
    goals: dict[str, Array] = field(default_factory=dict)  # each has a script of its name, which says when it is given
    stand_s: float = 0.0  # for which a method's calibration sees the robot stand before each walk
    postures: dict[str, Array] = field(default_factory=dict)  # scripts of `sim/postures.py`, by scenario
    left_out: dict[str, str] = field(default_factory=dict)  # shipped scenarios that this robot cannot walk, and why


def _shipped(name: str) -> _Keys:
    return read_yaml(find_config("suite", name), SuiteFile)


def _goals(keys: _Keys, profile: Profile, duration_s: float, path: Path) -> dict[str, Array]:
    if keys.goals and duration_s <= _GOAL_AT_S + profile.stride:
        raise FileError(path, f"goals are given at {_GOAL_AT_S:g} s, and duration_s ({duration_s:g}) leaves no time")
    for name, goal in keys.goals.items():
        refusal = GoalSeeker(profile).refusal(goal.pose, np.zeros(3))
        if refusal:
            raise FileError(path, f"the goal {name} {refusal}")
    return {name: goal.pose for name, goal in keys.goals.items()}


def _postures(
    postures: dict[str, Posture], scenarios: Collection[str], profile: Profile, duration_s: float, path: Path
) -> tuple[dict[str, Array], dict[str, str]]:
    """The scripts, and why the robot cannot take the other postures."""
    scripts = {}
    reasons = {}
    for name, posture in postures.items():
        if name not in scenarios:
            raise FileError(path, "postures: " + unknown("scenario", name, scenarios))
        try:
            scripts[name] = posture.rows(profile, duration_s)
        except BipedAdaptError as error:
            reasons[name] = str(error)
    return scripts, reasons


def _read_keys(path: Path) -> _Keys:
    """A scenario file counts as a suite of that one scenario."""
    given = read_mapping(path)[0].keys()
    has_scenario_keys = bool(given & (Scenario.model_fields.keys() - {"version"}))
    lists_scenarios = bool(given & {"scenarios", "scenarios_from"})
    if has_scenario_keys and not lists_scenarios:
        return SuiteFile(scenarios={path.stem: read_yaml(path, Scenario)})
    return read_yaml(path, SuiteFile)


def _times(keys: _Keys, profile: Profile, path: Path) -> tuple[float, float]:
    """`duration_s` and `score_from_s`."""
    core = _shipped("core")
    duration_s = core.duration_s if keys.duration_s is None else keys.duration_s
    score_from_s = core.score_from_s if keys.score_from_s is None else keys.score_from_s
    assert duration_s is not None and score_from_s is not None, "the core suite gives both"
    if score_from_s + 2 * profile.stride > duration_s:
        raise FileError(path, f"score_from_s ({score_from_s:g}) must be two strides before duration_s")
    return duration_s, score_from_s


def _scripts(keys: _Keys, trials: Trials, goals: Collection[str], duration_s: float) -> dict[str, Array]:
    written = getattr(keys, trials.key) or {}
    if not written and not goals:
        written = getattr(_shipped(trials.suite), trials.key)

    scripts = {label: trials.rows(script, duration_s) for label, script in written.items()}
    return scripts | {label: np.array([[_GOAL_AT_S, 0.0, 0.0, 0.0]]) for label in goals}


def load_suite(name: str | Path, profile: Profile, task: TaskName | None = None) -> Suite:
    """A shipped suite by its name, or a file of a suite or of one scenario. `task` replaces the suite's own."""
    path = find_config("suite", name)
    keys = _read_keys(path)
    task = task or keys.task
    duration_s, score_from_s = _times(keys, profile, path)
    goals = _goals(keys, profile, duration_s, path) if task == VELOCITY.name else {}
    scripts = _scripts(keys, _TRIALS[task], goals, duration_s)

    inherited = _shipped(keys.scenarios_from) if keys.scenarios_from else keys
    listed = inherited.scenarios | keys.scenarios
    postures, left_out = _postures(inherited.postures | keys.postures, listed, profile, duration_s, path)

    # A shipped suite serves every robot as far as it can. A user's own posture must be possible.
    if not path.is_relative_to(share_dir() / "config"):
        for label in keys.postures:
            if label in left_out:
                raise FileError(path, f"postures.{label}: {left_out[label]}")
    scenarios = {label: check_joints(each, profile, path) for label, each in listed.items() if label not in left_out}

    return Suite(
        name=path.stem,
        duration_s=duration_s,
        score_from_s=score_from_s,
        scenarios=scenarios,
        scripts=scripts,
        task=task,
        halts=keys.halts,
        goals=goals,
        stand_s=keys.stand_s,
        postures=postures,
        left_out=left_out,
    )
