"""Checks a ROS parameter file before any node reads it. ROS itself ignores a misspelled name."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from biped_adapt.core.errors import FileError, unknown
from biped_adapt.core.parameters import Parameters
from biped_adapt.core.userfile import describe, read_mapping
from biped_adapt.policy.policy import ExtraCommands
from biped_adapt.robot.profile import Profile
from biped_adapt.ros.runtime.settings import SCHEMAS

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")  # which a dump holds too


def _sections(path: Path, tree: Any, name: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each node's name, without its namespace, and its parameters. `name` is the key above `tree`."""
    if not isinstance(tree, dict):
        raise FileError(path, f"'{name}' must be under a node's ros__parameters")
    for key, branch in tree.items():
        if key == "ros__parameters" and name and isinstance(branch, dict):
            yield name.rsplit("/", 1)[-1], branch
        else:
            yield from _sections(path, branch, str(key))


def _schema_by_parameter(node: str, profile: Profile) -> dict[str, type[Parameters]]:
    schemas = list(SCHEMAS[node])
    if node == "policy":  # whose extra commands depend on the profile
        schemas.append(type(ExtraCommands(profile).params))
    return {name: schema for schema in schemas for name in schema.model_fields}


def read_parameter_file(path: Path, profile: Profile) -> dict[str, dict[str, Any]]:
    """The checked values, by node. Sections for other nodes, such as a driver, are left alone."""
    found: dict[str, dict[str, Any]] = {}
    for node, values in _sections(path, read_mapping(path)[0]):
        if node not in SCHEMAS:
            continue
        schemas = _schema_by_parameter(node, profile)
        for name, value in values.items():
            if name in _ROS_OWN:
                continue
            if name not in schemas:
                raise FileError(path, f"{node}: {unknown('parameter', name, schemas)}")
            try:
                checked = schemas[name].model_validate({name: value})
            except ValidationError as error:
                raise FileError(path, f"{node}: {describe(error)}") from None
            found.setdefault(node, {})[name] = getattr(checked, name)
    return found
