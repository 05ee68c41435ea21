"""Benchmark suites, and scenarios by name or from a file."""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from biped_adapt.evaluation.paths import PathShape
from biped_adapt.robot.errors import BipedAdaptError, FileError, unknown
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.resources import find_config, looks_like_path, share_dir
from biped_adapt.robot.signals import LOCO_MANIPULATION, VELOCITY, Array, TaskName
from biped_adapt.robot.userfile import Section, read_mapping, read_yaml
from biped_adapt.sim.mismatch import per_joint
from biped_adapt.sim.scenario import Scenario, SensorSet

SUITE_VERSION = 1
MAX_DURATION_S = 3600  # a batch of walks is held in memory
Script = Annotated[list[tuple[NonNegativeFloat, float, float, float]], Field(min_length=1)]


class SuiteFile(Section):
    """What a suite leaves out, it takes from `core`, and its paths from `loco_manipulation`."""

    version: Annotated[int, Field(ge=1, le=SUITE_VERSION)] = SUITE_VERSION
    duration_s: Annotated[float, Field(gt=0, le=MAX_DURATION_S)] | None = None
    score_from_s: NonNegativeFloat | None = None
    task: TaskName = VELOCITY
    scenarios_from: Literal["core", "unmodeled", "contact"] | None = None
    scenarios: dict[str, Scenario] = {}
    scripts: Annotated[dict[str, Script], Field(min_length=1)] | None = None
    halts: dict[str, NonNegativeFloat] = {}
    paths: Annotated[dict[str, PathShape], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _complete(self) -> "SuiteFile":
        if not (self.scenarios or self.scenarios_from):
            raise ValueError("a suite needs scenarios, or scenarios_from")
        if self.paths if self.task == VELOCITY else self.scripts:
            raise ValueError(f"scripts are for the task {VELOCITY}, and paths for {LOCO_MANIPULATION}")
        for name in self.halts.keys() - (self.scripts or {}).keys():
            raise ValueError("halts: " + unknown("script", name, self.scripts or {}))
        return self

    @field_validator("scripts")
    @classmethod
    def _in_order(cls, scripts: dict[str, Script] | None) -> dict[str, Script] | None:
        for name, rows in (scripts or {}).items():
            if any(later[0] <= earlier[0] for earlier, later in pairwise(rows)):
                raise ValueError(f"the start times of script '{name}' must increase")
        return scripts


@dataclass(frozen=True)
class Suite:
    name: str
    duration_s: float
    score_from_s: float
    scenarios: dict[str, Scenario]
    scripts: dict[str, Array]
    """Velocity commands, or the hand's paths."""
    task: TaskName = VELOCITY
    tracked: bool = True  # whether motion capture sees loco-manipulation
    sensors: SensorSet | None = None  # in place of each scenario's own
    halts: dict[str, float] = field(default_factory=dict)  # when the operator calls halt, by script


def _check_joints(scenario: Scenario, profile: Profile, path: Path) -> Scenario:
    try:
        for values in (scenario.joint_strength, scenario.joint_friction_nm, scenario.joint_encoder_offset_rad):
            per_joint(profile, values, 0.0)
    except BipedAdaptError as error:
        raise FileError(path, error) from None
    if profile.file.arm is None and (scenario.hand_payload_kg or scenario.arm_strength != 1):
        raise FileError(path, f"hand_payload_kg and arm_strength need an arm, and {profile.name} has none")
    return scenario


def _shipped(name: str) -> SuiteFile:
    return read_yaml(find_config("suite", name), SuiteFile)


def load_suite(name: str | Path, profile: Profile, task: TaskName | None = None) -> Suite:
    """A scenario file counts as a suite of that one scenario. `task` takes the place of the suite's own."""
    path = find_config("suite", name)
    given, core = read_mapping(path)[0].keys(), _shipped("core")
    if given & (Scenario.model_fields.keys() - {"version"}) and not given & {"scenarios", "scenarios_from"}:
        own = SuiteFile(scenarios={path.stem: read_yaml(path, Scenario)})
    else:
        own = read_yaml(path, SuiteFile)
    keys = core.model_dump(exclude_none=True) | own.model_dump(exclude_none=True)
    if keys["score_from_s"] + 2 * profile.stride > keys["duration_s"]:
        raise FileError(path, f"score_from_s ({keys['score_from_s']:g}) must be two strides before duration_s")
    if (task := task or own.task) == VELOCITY:
        scripts = {label: np.array(rows) for label, rows in keys["scripts"].items()}
    else:
        shapes = own.paths or _shipped(LOCO_MANIPULATION).paths or {}
        scripts = {label: shape.rows(keys["duration_s"]) for label, shape in shapes.items()}
    listed = (_shipped(own.scenarios_from).scenarios if own.scenarios_from else {}) | own.scenarios
    scenarios = {label: _check_joints(scenario, profile, path) for label, scenario in listed.items()}
    return Suite(path.stem, keys["duration_s"], keys["score_from_s"], scenarios, scripts, task, halts=own.halts)


def load_scenario(name: str, profile: Profile) -> Scenario:
    """A scenario of a shipped suite by its name, or a file of scenario keys."""
    suites = [read_yaml(path, SuiteFile) for path in sorted((share_dir() / "config" / "suites").glob("*.yaml"))]
    shipped = {label: scenario for suite in suites for label, scenario in suite.scenarios.items()}
    if name in shipped:
        return _check_joints(shipped[name], profile, Path(name))
    path = Path(name).expanduser()
    if not (path.is_file() or looks_like_path(name)):
        raise BipedAdaptError(unknown("scenario", name, shipped))
    return _check_joints(read_yaml(path, Scenario), profile, path)
