"""Reading the YAML files that people write, with errors that name the line."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from biped_adapt.core.errors import BipedAdaptError, FileError, unknown
from biped_adapt.core.yaml_loader import TODO, StrictLoader, TrainerLoader

MAX_BYTES = 1 << 18  # far more than anyone writes by hand


class Section(BaseModel):
    """An immutable mapping that refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if data is None:  # a key with nothing after its colon
            return {}
        if isinstance(data, dict):
            for key in data:
                if key not in cls.model_fields:
                    raise _UnknownKey(str(key), unknown("key", str(key), cls.model_fields))
        return data


def _first_version(version: int) -> int:
    if version != 1:
        raise ValueError(f"this release reads version 1, not {version}")
    return version


Version = Annotated[int, AfterValidator(_first_version)]
"""The `version` key of a format that has had only one."""
S = TypeVar("S", bound=BaseModel)


class _UnknownKey(ValueError):
    """Carries the key, so that its own line can be named and not that of its section."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def require_known(kind: str, names: Iterable[str], valid: Collection[str]) -> None:
    """For a section's validator: raises a `ValueError` for the first of the names that is not valid."""
    for name in names:
        if name not in valid:
            raise ValueError(unknown(kind, name, valid))


def describe(error: ValidationError) -> str:
    """The first problem of a validation, as `where: what`."""
    first = error.errors()[0]
    message = re.sub(r"^Value error, ", "", first["msg"])
    if first["type"] != "value_error" and isinstance(first["input"], str | int | float):
        message += f", got {first['input']!r}"
    where = ".".join(map(str, first["loc"]))
    return f"{where}: {message}" if where else message


def parse(schema: type[S], values: dict[str, Any]) -> S:
    """Validate values that came from arguments instead of a file."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise BipedAdaptError(describe(error)) from None


def _line(root: yaml.Node, error: ValidationError) -> int:
    """The line of a validation's first problem, from 1. For a key that is missing, that of the enclosing section."""
    first = error.errors()[0]
    location = list(first["loc"])
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, _UnknownKey):
        location.append(cause.key)

    node = root
    line = root.start_mark.line
    for step in location:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    node = value
                    line = key.start_mark.line
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
    return line + 1


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise FileError(path, error.strerror) from None
    if len(content) > MAX_BYTES:
        raise FileError(path, f"larger than {MAX_BYTES} bytes")
    return content


def _require_answers(path: Path, questions: list[tuple[int, str]]) -> None:
    """Raises if any value is still `TODO`. Each question is a line and a key."""
    if questions:
        first_line, _ = questions[0]
        keys = ", ".join(dict.fromkeys(str(key) for _, key in questions))
        raise FileError(path, f"line {first_line}: still to be answered ({TODO}): {keys}")


def _describe_syntax_error(error: yaml.MarkedYAMLError, content: bytes) -> str:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    text = f"line {line}: {error.problem}"
    if "\N{NO-BREAK SPACE}".encode() in content:
        text += "; replace the file's non-breaking spaces"
    return text


def read_mapping(path: Path, python_tags: bool = False) -> tuple[dict[str, Any], yaml.Node]:
    """A file's data with every scalar as text, and its syntax tree. `python_tags` is for a trainer's files."""
    content = _read_bytes(path)
    try:
        loader = TrainerLoader(content) if python_tags else StrictLoader(content)
        root = loader.get_single_node()
        if root is None:
            raise FileError(path, "the file is empty")
        if not isinstance(root, yaml.MappingNode):
            raise FileError(path, "expected 'key: value' lines")
        _require_answers(path, loader.questions)
        return loader.construct_document(root), root
    except yaml.MarkedYAMLError as error:
        raise FileError(path, _describe_syntax_error(error, content)) from None
    except yaml.YAMLError as error:
        raise FileError(path, f"not UTF-8 or UTF-16 text: {str(error).splitlines()[0]}") from None


def read_yaml(path: Path, schema: type[S]) -> S:
    """Parse and validate a file, or raise a `FileError`."""
    data, root = read_mapping(path)
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        raise FileError(path, f"line {_line(root, error)}: {describe(error)}") from None
