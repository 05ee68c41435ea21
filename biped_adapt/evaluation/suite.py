"""Benchmark suites, and scenarios by name or from a file."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from biped_adapt.robot.errors import BipedAdaptError, FileError, unknown
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.resources import find_config, looks_like_path, share_dir
from biped_adapt.robot.signals import Array
from biped_adapt.robot.userfile import Section, read_yaml
from biped_adapt.sim.mismatch import per_joint
from biped_adapt.sim.scenario import Scenario

SUITE_VERSION = 1
Script = Annotated[list[tuple[NonNegativeFloat, float, float, float]], Field(min_length=1)]


class SuiteFile(Section):
    """What a suite leaves out, it takes from `core`."""

    version: Annotated[int, Field(ge=1, le=SUITE_VERSION)] = SUITE_VERSION
    duration_s: PositiveFloat | None = None
    score_from_s: NonNegativeFloat | None = None
    scenarios: Annotated[dict[str, Scenario], Field(min_length=1)]
    scripts: Annotated[dict[str, Script], Field(min_length=1)] | None = None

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


def _check_joints(scenario: Scenario, profile: Profile, path: Path) -> Scenario:
    try:
        for values in (scenario.joint_strength, scenario.joint_friction_nm, scenario.joint_encoder_offset_rad):
            per_joint(profile, values, 0.0)
    except BipedAdaptError as error:
        raise FileError(path, error) from None
    return scenario


def load_suite(name: str | Path, profile: Profile) -> Suite:
    path = find_config("suite", name)
    own, core = read_yaml(path, SuiteFile), read_yaml(find_config("suite", "core"), SuiteFile)
    keys = core.model_dump(exclude_none=True) | own.model_dump(exclude_none=True)
    if keys["score_from_s"] + 2 * profile.stride > keys["duration_s"]:
        raise FileError(path, f"score_from_s ({keys['score_from_s']:g}) must be two strides before duration_s")
    scenarios = {label: _check_joints(scenario, profile, path) for label, scenario in own.scenarios.items()}
    scripts = {label: np.array(rows) for label, rows in keys["scripts"].items()}
    return Suite(path.stem, keys["duration_s"], keys["score_from_s"], scenarios, scripts)


def load_scenario(name: str, profile: Profile) -> Scenario:
    """A scenario of a shipped suite by its name, or a file of scenario keys."""
    suites = [read_yaml(path, SuiteFile) for path in sorted((share_dir() / "config" / "suites").glob("*.yaml"))]
    shipped = {label: scenario for suite in suites for label, scenario in suite.scenarios.items()}
    if name in shipped:
        return shipped[name]
    path = Path(name).expanduser()
    if not (path.is_file() or looks_like_path(name)):
        raise BipedAdaptError(unknown("scenario", name, shipped))
    return _check_joints(read_yaml(path, Scenario), profile, path)
