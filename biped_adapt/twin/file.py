"""Writes a twin as a scenario file."""

import re
from pathlib import Path
from typing import Any

import yaml

from biped_adapt.core.outputs import Output
from biped_adapt.core.storage import replacing
from biped_adapt.sim.scenario import Scenario

_HEADING = "# A digital twin from `biped-adapt identify`."
_DECIMALS = 5

TWIN = Output("twin", re.escape(_HEADING.encode()))
"""Recognizes an earlier twin by its heading, so that `identify` replaces no other file."""


def _rounded(value: Any) -> Any:
    """A copy of nested dictionaries and lists, with each float rounded."""
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(each) for each in value]
    if isinstance(value, float):
        return round(float(value), _DECIMALS) + 0.0  # the sum turns -0.0 into 0.0
    return value


def write_twin(twin: Scenario, path: Path) -> None:
    keys = {"version": twin.version} | _rounded(twin.model_dump(exclude_unset=True))
    text = yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    with replacing(path) as scratch:
        scratch.write_text(f"{_HEADING} Keys: docs/files.md\n{text}", "utf-8")
