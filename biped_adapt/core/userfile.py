"""Reading the YAML files that people write, with errors that name the line."""

import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from biped_adapt.core.errors import BipedAdaptError, FileError, unknown

MAX_BYTES = 1 << 18
MAX_DEPTH = 32
MAX_VALUES = 50_000
TODO = "TODO"  # in a file, a question that is still open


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
S = TypeVar("S", bound=BaseModel)


class _UnknownKey(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, and leaves numbers and booleans as text for their field to parse.

    YAML 1.1 would read `010` as 8, `1:30` as 90 and a joint named `no` as false.
    """

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._depth = 0
        self._values = 0
        self._sizes = dict[str, int]()
        self.questions: list[tuple[int, str]] = []
        """The line and key of each TODO."""

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """An alias counts as all that it stands for, and one inside its own anchor as endless."""
        event = self.peek_event()
        before = self._values
        alias = isinstance(event, yaml.AliasEvent)
        self._values += self._sizes.get(event.anchor, MAX_VALUES) if alias and event.anchor in self.anchors else 1
        self._depth += 1
        if self._depth > MAX_DEPTH or self._values > MAX_VALUES:
            problem = f"nested too deeply: over {MAX_DEPTH}" if self._depth > MAX_DEPTH else f"over {MAX_VALUES} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor and not alias:
            self._sizes[event.anchor] = self._values - before
        if getattr(event, "value", None) == TODO:
            self.questions.append((event.start_mark.line + 1, getattr(index, "value", "a value")))
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"repeated key '{key.value}'", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag in ("int", "float", "bool", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: str(node.value))


class _TrainerLoader(_Loader):
    """Reads the Python tags that trainers leave in their files as plain lists and mappings. Nothing is called."""


def _untagged(loader: _Loader, _: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    return loader.construct_sequence(node, deep=True) if isinstance(node, yaml.SequenceNode) else node.value


_TrainerLoader.add_multi_constructor("tag:yaml.org,2002:python/", _untagged)
_TrainerLoader.add_constructor("tag:yaml.org,2002:float", lambda _, node: re.sub(r"\.(?=inf|nan)", "", str(node.value)))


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


def _line(node: yaml.Node, error: ValidationError) -> int:
    first = error.errors()[0]
    cause = first.get("ctx", {}).get("error")
    line = node.start_mark.line
    for step in (*first["loc"], *([cause.key] if isinstance(cause, _UnknownKey) else [])):
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    node = value
                    line = key.start_mark.line
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
    return line + 1


def read_mapping(path: Path, python_tags: bool = False) -> tuple[dict[str, Any], yaml.Node]:
    """A file's data with every scalar as text, and its syntax tree."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise FileError(path, f"larger than {MAX_BYTES} bytes")
        loader = (_TrainerLoader if python_tags else _Loader)(content)
        root = loader.get_single_node()
        if root is None:
            raise FileError(path, "the file is empty")
        if not isinstance(root, yaml.MappingNode):
            raise FileError(path, "expected 'key: value' lines")
        if loader.questions:
            keys = ", ".join(dict.fromkeys(str(key) for _, key in loader.questions))
            raise FileError(path, f"line {loader.questions[0][0]}: still to be answered ({TODO}): {keys}")
        return loader.construct_document(root), root
    except OSError as error:
        raise FileError(path, error.strerror) from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        hint = "; replace the file's non-breaking spaces" if "\N{NO-BREAK SPACE}".encode() in content else ""
        raise FileError(path, f"line {mark.line + 1 if mark else 1}: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise FileError(path, f"not UTF-8 or UTF-16 text: {str(error).splitlines()[0]}") from None


def read_yaml(path: Path, schema: type[S]) -> S:
    """Parse and validate a file, or raise a `FileError`."""
    data, root = read_mapping(path)
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        raise FileError(path, f"line {_line(root, error)}: {describe(error)}") from None
