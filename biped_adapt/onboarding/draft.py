"""A profile in the making: plain data in which `TODO` stands for what nobody has said yet."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from biped_adapt.core.errors import BipedAdaptError, unknown
from biped_adapt.core.userfile import TODO, Section
from biped_adapt.robot.policy_section import PolicySection
from biped_adapt.robot.profile import PROFILE_VERSION, Joint, ProfileFile
from biped_adapt.robot.terms import Term

_ROWS: dict[str, type[Section]] = {"joints": Joint, "policy.observation": Term}
_BLOCKS = ("policy", "feet", "command", "policy.networks", "policy.extra_commands")
_COMMENTS = {
    "description": "URDF, xacro or MJCF. Paths are relative to this file",
    "imu_link": "the link that carries the IMU; add imu_position_m and imu_rpy_deg if it is not at that link's origin",
    "fixed_joints": "welded at zero: neither measured nor commanded",
    "damping_is_kd": "the joints' damping in the description stands for kd, and is not simulated on top of it",
    "feet": "sole_m is the sole's corners in the link's frame",
    "joints": "passive_kd damps a joint while the policy is not running, and must be above zero",
    "policy.period_s": "the time between two steps of the policy",
    "policy.stride_s": "two steps: the period of the gait clock, or of the usual gait for a policy without one",
    "policy.action_joints": "in the order of the policy's outputs; the other joints are held at their default",
    "policy.action_scale": "target = default angle + scale x action",
    "policy.observation": "in the order of the policy's input; each term is clipped and then scaled",
    "command": "vx, vy and yaw rate, within what the policy was trained for",
}


@dataclass
class Draft:
    origin: str
    joints: list[dict[str, Any]]
    policy: dict[str, Any]
    command: dict[str, Any] = field(default_factory=lambda: {"min": TODO, "max": TODO})
    robot: dict[str, Any] = field(default_factory=dict)
    slots: dict[str, int] = field(default_factory=dict)
    """Of each joint's motor, if the export is for a robot's SDK."""
    hints: dict[str, str] = field(default_factory=dict)
    """By key without list indices: where to look for an answer, or where a value came from."""

    def tree(self) -> dict[str, Any]:
        parts = {"version": PROFILE_VERSION, "joints": self.joints, "command": self.command, **self.robot}
        parts["policy"] = {key: self.policy[key] for key in PolicySection.model_fields if key in self.policy}
        return {key: parts[key] for key in ProfileFile.model_fields if key in parts}

    def answer(self, assignment: str) -> None:
        """`KEY=VALUE`. A key of the joints or terms takes one value for all of them, or a list with one for each."""
        key, equals, text = assignment.partition("=")
        try:
            value = yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError:
            value = None
        if not equals or value is None:
            raise BipedAdaptError(f"--set {assignment}: expected KEY=VALUE, as command.min=[-0.5,-0.3,-0.5]")
        above, _, name = key.rpartition(".")
        places = {"": self.robot, "policy": self.policy, "command": self.command}
        valid = [
            *(name for name in ProfileFile.model_fields if name not in ("version", "joints", "policy", "command")),
            *(f"policy.{name}" for name in PolicySection.model_fields),
            *(f"{rows}.{name}" for rows, schema in _ROWS.items() for name in schema.model_fields),
            *("command.min", "command.max"),
        ]
        if key not in valid:
            raise BipedAdaptError(f"--set: {unknown('key', key, valid)}")
        if key == "imu_link" and self.robot[key] not in (TODO, value):  # its position was in the other link
            self.robot.pop("imu_position_m", None)
            self.robot.pop("imu_rpy_deg", None)
        if above not in _ROWS:
            places[above][name] = value
            return
        rows = self.joints if above == "joints" else self.policy["observation"]
        if not isinstance(rows, list) or (isinstance(value, list) and len(value) != len(rows)):
            raise BipedAdaptError(f"--set {key}: give one value, or a list with one for each entry of {above}")
        unanswered = [row for row in rows if row.get(name) == TODO]
        for index, row in enumerate(rows if isinstance(value, list) else unanswered or rows):
            row[name] = value[index] if isinstance(value, list) else value

    def questions(self) -> list[str]:
        return list(dict.fromkeys(_unanswered(self.tree())))

    def text(self) -> str:
        header = f"# Imported from {self.origin}. Answer each {TODO}, then run `biped-adapt check`. Keys: docs/files.md"
        if not self.questions():
            header = f"# Imported from {self.origin}. Keys: docs/files.md"
        return "\n".join([header, *self._lines(self.tree(), ""), ""])

    def _lines(self, mapping: dict[str, Any], above: str) -> Iterator[str]:
        indent = "  " * above.count(".")
        for key, value in mapping.items():
            path = above + key
            notes = [_COMMENTS.get(path), self.hints.get(path)]
            if path in _ROWS:
                notes += [
                    f"{name[len(path) + 1 :]}: {hint}"
                    for name, hint in self.hints.items()
                    if hint and path + "." in name
                ]
            yield from (f"{indent}# {' '.join(note.split())}" for note in notes if note)
            if (path in _ROWS or key == "observation") and isinstance(value, list):
                yield from (f"{indent}{key}:", *(f"{indent}  - {_flow(row)}" for row in value))
            elif (path in _BLOCKS or above == "policy.networks.") and isinstance(value, dict):
                yield from (f"{indent}{key}:", *self._lines(value, f"{path}."))
            else:
                yield f"{indent}{key}: {_flow(value)}"


def _unanswered(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, below in value.items():
            yield from _unanswered(below, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for below in value:
            yield from _unanswered(below, path)
    elif value == TODO:
        yield path


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(below)}" for key, below in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"
    plain = isinstance(value, str) and re.fullmatch(r"-?[\w./][\w./-]*", value) and value.lower() != "null"
    return value if plain else json.dumps(value, ensure_ascii=False)
