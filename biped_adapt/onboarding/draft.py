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

# The lists whose entries are written one to a line, with the schema of an entry.
_ROWS: dict[str, type[Section]] = {"joints": Joint, "policy.observation": Term}
# The mappings whose keys are written one to a line. Any other value takes one line as a whole.
_BLOCKS = ("policy", "feet", "command", "policy.networks", "policy.extra_commands")
# What the written profile says above each of these keys.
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


def _answerable_keys() -> list[str]:
    sections = ("version", "joints", "policy", "command")
    keys = [name for name in ProfileFile.model_fields if name not in sections]
    keys += [f"policy.{name}" for name in PolicySection.model_fields]
    for rows, schema in _ROWS.items():
        keys += [f"{rows}.{name}" for name in schema.model_fields]
    return [*keys, "command.min", "command.max"]


def _parse_answer(assignment: str) -> tuple[str, Any]:
    """The key and the value of `KEY=VALUE`. The value is YAML, whose scalars stay text until the profile is loaded."""
    key, equals, text = assignment.partition("=")
    try:
        value = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        value = None
    if not equals or value is None:
        raise BipedAdaptError(f"--set {assignment}: expected KEY=VALUE, as in command.min=[-0.5,-0.3,-0.5]")
    if key not in _answerable_keys():
        raise BipedAdaptError(f"--set: {unknown('key', key, _answerable_keys())}")
    return key, value


@dataclass
class Draft:
    """A key is named by its path without list indices, such as `joints.kp` or `policy.observation.scale`."""

    origin: str
    """The trainer, as the user is told."""
    joints: list[dict[str, Any]]
    policy: dict[str, Any]
    command: dict[str, Any] = field(default_factory=lambda: {"min": TODO, "max": TODO})
    robot: dict[str, Any] = field(default_factory=dict)
    """The profile's other top-level keys."""
    slots: dict[str, int] = field(default_factory=dict)
    """The index of each joint's motor, if the export is for a robot's SDK."""
    hints: dict[str, str] = field(default_factory=dict)
    """By key: where to look for an answer, or where a value came from."""

    def tree(self) -> dict[str, Any]:
        """The whole profile, with its keys in the order of the schema."""
        parts = {"version": PROFILE_VERSION, "joints": self.joints, "command": self.command, **self.robot}
        parts["policy"] = {key: self.policy[key] for key in PolicySection.model_fields if key in self.policy}
        return {key: parts[key] for key in ProfileFile.model_fields if key in parts}

    def questions(self) -> list[str]:
        """The keys that are still `TODO`, each once."""
        return list(dict.fromkeys(_unanswered_keys(self.tree())))

    def hint_for(self, key: str) -> str:
        """The key's own hint, or else its section's, as that of `command` for `command.min`."""
        section = key.partition(".")[0]
        return self.hints.get(key) or self.hints.get(section, "")

    def answer(self, assignment: str) -> None:
        """Sets `KEY=VALUE`."""
        key, value = _parse_answer(assignment)
        if key == "imu_link" and self.robot[key] not in (TODO, value):
            # The IMU's pose was relative to the link that it no longer is on.
            self.robot.pop("imu_position_m", None)
            self.robot.pop("imu_rpy_deg", None)

        section, _, name = key.rpartition(".")
        if section in _ROWS:
            self._answer_rows(section, name, value)
        else:
            sections = {"": self.robot, "policy": self.policy, "command": self.command}
            sections[section][name] = value

    def _answer_rows(self, section: str, name: str, value: Any) -> None:
        """A list has a value for each joint or term. One value goes to those that lack it, or to all if none does."""
        rows = self.joints if section == "joints" else self.policy["observation"]
        if not isinstance(rows, list) or (isinstance(value, list) and len(value) != len(rows)):
            raise BipedAdaptError(
                f"--set {section}.{name}: give one value, or a list with one for each entry of {section}"
            )

        if isinstance(value, list):
            for row, row_value in zip(rows, value, strict=True):
                row[name] = row_value
        else:
            unanswered = [row for row in rows if row.get(name) == TODO]
            for row in unanswered or rows:
                row[name] = value

    def text(self) -> str:
        """The profile as YAML with comments, which PyYAML cannot write."""
        header = f"# Imported from {self.origin}."
        if self.questions():
            header += f" Answer each {TODO}, then run `biped-adapt check`."
        return "\n".join([f"{header} Keys: docs/files.md", *self._lines(self.tree(), ""), ""])

    def _lines(self, mapping: dict[str, Any], prefix: str) -> Iterator[str]:
        """`prefix` is the mapping's own key and a dot, or empty at the top."""
        indent = "  " * prefix.count(".")
        for name, value in mapping.items():
            key = prefix + name
            for comment in self._comments(key):
                yield f"{indent}# {comment}"

            if isinstance(value, list) and (key in _ROWS or name == "observation"):
                yield f"{indent}{name}:"
                for row in value:
                    yield f"{indent}  - {_inline_yaml(row)}"
            elif isinstance(value, dict) and (key in _BLOCKS or prefix == "policy.networks."):
                yield f"{indent}{name}:"
                yield from self._lines(value, f"{key}.")
            else:
                yield f"{indent}{name}: {_inline_yaml(value)}"

    def _comments(self, key: str) -> list[str]:
        """One line each. Above a list of rows stand also the hints for the keys inside them."""
        comments = [_COMMENTS.get(key), self.hints.get(key)]
        if key in _ROWS:
            for inner_key, hint in self.hints.items():
                if hint and inner_key.startswith(f"{key}."):
                    comments.append(f"{inner_key.removeprefix(f'{key}.')}: {hint}")
        return [" ".join(comment.split()) for comment in comments if comment]


def _unanswered_keys(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _unanswered_keys(child, f"{key}.{name}".lstrip("."))
    elif isinstance(value, list):
        for child in value:
            yield from _unanswered_keys(child, key)
    elif value == TODO:
        yield key


def _inline_yaml(value: Any) -> str:
    """In YAML's flow style, on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline_yaml(key)}: {_inline_yaml(child)}" for key, child in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline_yaml, value)) + "]"
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"  # adding zero turns -0.0 into 0.0
    needs_no_quotes = isinstance(value, str) and re.fullmatch(r"-?[\w./][\w./-]*", value) and value.lower() != "null"
    return value if needs_no_quotes else json.dumps(value, ensure_ascii=False)
