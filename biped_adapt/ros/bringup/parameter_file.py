"""Checks a ROS parameter file before any node reads it. ROS itself ignores a misspelled name."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from biped_adapt.core.errors import FileError, unknown
from biped_adapt.core.userfile import describe, read_mapping
from biped_adapt.policy.policy import ExtraCommands
from biped_adapt.robot.profile import Profile
from biped_adapt.ros.runtime.settings import SCHEMAS

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")  # which a dump holds too


def _sections(path: Path, tree: Any, name: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(tree, dict):
        raise FileError(path, f"'{name}' must be under a node's ros__parameters")
    for key, branch in tree.items():
        if key == "ros__parameters" and name and isinstance(branch, dict):
            yield name.rsplit("/", 1)[-1], branch
        else:
            yield from _sections(path, branch, str(key))


def read_parameter_file(path: Path, profile: Profile) -> dict[str, dict[str, Any]]:
    """The checked values, by node. Sections for other nodes, such as a driver, are left alone."""
    found: dict[str, dict[str, Any]] = {}
    extras = type(ExtraCommands(profile).params)
    for node, values in _sections(path, read_mapping(path)[0]):
        owners = {
            name: schema
            for schema in (*SCHEMAS.get(node, ()), *[extras] * (node == "policy"))
            for name in schema.model_fields
        }
        for name, value in values.items():
            if owners and name not in (*owners, *_ROS_OWN):
                raise FileError(path, f"{node}: {unknown('parameter', name, owners)}")
            try:
                if name in owners:
                    found.setdefault(node, {})[name] = getattr(owners[name].model_validate({name: value}), name)
            except ValidationError as error:
                raise FileError(path, f"{node}: {describe(error)}") from None
    return found
