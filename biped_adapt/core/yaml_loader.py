"""PyYAML's safe loader, made strict for files that people write by hand."""

import re
from typing import Any

import yaml

# Far beyond any real file. They keep a broken one from exhausting the stack or the memory.
MAX_DEPTH = 32
MAX_VALUES = 50_000

TODO = "TODO"  # as a value in a file: a question that the user has yet to answer


class StrictLoader(yaml.SafeLoader):
    """Refuses repeated keys and endless nesting, and leaves numbers and booleans as text for their field to parse.

    YAML 1.1 would read `010` as 8, `1:30` as 90 and a joint named `no` as false.
    """

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._depth = 0
        self._value_count = 0
        self._value_counts_by_anchor: dict[str, int] = {}
        self.questions: list[tuple[int, str]] = []
        """The line and key of each TODO."""

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """PyYAML calls this for each key, value and item, with a value's key as `index`."""
        event = self.peek_event()
        is_alias = isinstance(event, yaml.AliasEvent)
        count_before = self._value_count
        if is_alias and event.anchor in self.anchors:
            # An alias counts as all that it stands for. Inside its own anchor, which has no count yet, it is endless.
            self._value_count += self._value_counts_by_anchor.get(event.anchor, MAX_VALUES)
        else:
            self._value_count += 1

        self._depth += 1
        self._require_limits(event.start_mark)
        node = super().compose_node(parent, index)
        self._depth -= 1

        if event.anchor and not is_alias:
            self._value_counts_by_anchor[event.anchor] = self._value_count - count_before
        if getattr(event, "value", None) == TODO:
            key = getattr(index, "value", "a value")
            self.questions.append((event.start_mark.line + 1, key))
        return node

    def _require_limits(self, mark: yaml.Mark) -> None:
        if self._depth > MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"nested too deeply: over {MAX_DEPTH}", problem_mark=mark)
        if self._value_count > MAX_VALUES:
            raise yaml.MarkedYAMLError(problem=f"over {MAX_VALUES} values", problem_mark=mark)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"repeated key '{key.value}'", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag in ("int", "float", "bool", "timestamp"):
    StrictLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: str(node.value))


class TrainerLoader(StrictLoader):
    """Reads the Python tags that trainers leave in their files as plain lists and mappings. Nothing is called."""


def _without_tag(loader: StrictLoader, _: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    if isinstance(node, yaml.SequenceNode):
        return loader.construct_sequence(node, deep=True)
    return node.value


def _float_as_python_text(_: Any, node: yaml.Node) -> str:
    """YAML's `.inf` and `.nan` are `inf` and `nan` to Python."""
    return re.sub(r"\.(?=inf|nan)", "", str(node.value))


TrainerLoader.add_multi_constructor("tag:yaml.org,2002:python/", _without_tag)
TrainerLoader.add_constructor("tag:yaml.org,2002:float", _float_as_python_text)
