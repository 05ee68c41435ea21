"""Tells which of a network's inputs is the observation, and which output feeds each of the others.

An ONNX file does not say which of its inputs are recurrent state. So an input and an output are paired by the first of
these that applies: the profile's `state`; names of the form `x_in` and `x_out`; equal shapes and names that are alike;
equal shapes alone. Where that leaves a choice, the user is asked, since a wrong pair would run without an error.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import onnxruntime

from biped_adapt.core.errors import FileError, unknown

COLUMN = "new_column"  # an optional input of a fine-tuned policy

Shape = Sequence[int | str | None]
"""As ONNX gives it: a size that the file leaves open is a name, or None."""

# Words in a name that only say whether it is of an input or of an output.
_DIRECTIONS = {"in", "input", "prev", "previous", "last", "old", "out", "output", "next", "new", "updated"}


@dataclass(frozen=True)
class Ports:
    observation: str
    action: str
    state: dict[str, str]
    """The output that feeds each recurrent input."""
    undecided: dict[str, list[str]]
    """The inputs that neither shapes nor names settle, with the outputs that could feed each."""
    shapes: dict[str, Shape]
    """Of every input and output."""

    @property
    def question(self) -> str:
        """What the profile must say while some input is undecided."""
        choices = "; ".join(f"{name} from {' or '.join(outputs)}" for name, outputs in self.undecided.items())
        return (
            f"name the output that feeds each input of recurrent state, as {{INPUT: OUTPUT, ...}}. Possible: {choices}"
        )


def _can_feed(output: Shape, input_: Shape) -> bool:
    """Open sizes fit any, except the last: it is all that tells state from an observation."""
    if len(output) != len(input_) or list(output[-1:]) != list(input_[-1:]):
        return False
    for given, taken in zip(output, input_, strict=True):
        if isinstance(given, int) and isinstance(taken, int) and given != taken:
            return False
    return True


def _subject(name: str) -> list[str]:
    """The words of a name less those for its direction, so that `input_cell` and `cellOut` are alike."""
    name = re.sub(r"^([hc])_?[0n]$", r"\1", name)  # PyTorch's h0 and hn
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]
    return [word for word in words if word not in _DIRECTIONS]


def _named_alike(input_: str, output: str) -> bool:
    """A number alone says nothing: exporters count inputs and outputs separately."""
    subject = _subject(input_)
    return subject == _subject(output) and not all(word.isdigit() for word in subject)


def _declared_state(
    path: Path, inputs: Mapping[str, Shape], outputs: Mapping[str, Shape], declared: Mapping[str, str]
) -> dict[str, str]:
    """The pairs that the profile names, and those named `x_in` and `x_out`."""
    for name, source in declared.items():
        if name not in inputs:
            raise FileError(path, f"state: {unknown('input', name, inputs)}")
        if source not in outputs:
            raise FileError(path, f"state: {unknown('output', source, outputs)}")
        if list(declared.values()).count(source) > 1:
            raise FileError(path, f"state: the output {source} feeds two inputs")

    named = {name: name.removesuffix("_in") + "_out" for name in inputs if name.endswith("_in")}
    free = outputs.keys() - declared.values()
    return {name: source for name, source in named.items() if source in free} | dict(declared)


def _unique_choices(choices: Mapping[str, list[str]]) -> dict[str, str]:
    """The inputs with one choice, which is no other input's."""
    times_chosen = Counter(chain.from_iterable(choices.values()))
    pairs = {}
    for name, outputs in choices.items():
        if len(outputs) == 1 and times_chosen[outputs[0]] == 1:
            pairs[name] = outputs[0]
    return pairs


def _certain_pairs(candidates: Mapping[str, list[str]]) -> dict[str, str]:
    """The pairs about which there is no doubt. The ports' order is no evidence: an LSTM's h and c swap in silence."""
    named_alike = {}
    for name, outputs in candidates.items():
        named_alike[name] = [output for output in outputs if _named_alike(name, output)]
    by_name = _unique_choices(named_alike)

    remaining = {}
    for name, outputs in candidates.items():
        if name not in by_name:
            remaining[name] = [output for output in outputs if output not in by_name.values()]
    return by_name | _unique_choices(remaining)


def _candidates(inputs: Mapping[str, Shape], outputs: Mapping[str, Shape]) -> dict[str, list[str]]:
    """For each input that some output could feed, those outputs. A lone output is the action, and feeds none."""
    if len(outputs) == 1:
        return {}
    candidates = {}
    for name, shape in inputs.items():
        fitting = [output for output in outputs if _can_feed(outputs[output], shape)]
        if fitting:
            candidates[name] = fitting
    return candidates


def _without(ports: Mapping[str, Shape], names: Collection[str]) -> dict[str, Shape]:
    return {name: shape for name, shape in ports.items() if name not in names}


def find_ports(path: Path, session: onnxruntime.InferenceSession, declared: Mapping[str, str]) -> Ports:
    """`declared` is the profile's `state`. The observation is the one input that no output can feed."""
    optional = [port for port in session.get_overridable_initializers() if port.name == f"{COLUMN}_in"]
    inputs = {port.name: port.shape for port in (*session.get_inputs(), *optional)}
    outputs = {port.name: port.shape for port in session.get_outputs()}

    state = _declared_state(path, inputs, outputs, declared)
    free_inputs = _without(inputs, state.keys())
    free_outputs = _without(outputs, state.values())
    if not free_inputs or not free_outputs:
        ports = f"{list(inputs)} to {list(outputs)}"
        raise FileError(path, f"needs an observation and an action besides its state: {ports}")

    candidates = _candidates(free_inputs, free_outputs)
    unfed = [name for name in free_inputs if name not in candidates]
    if len(unfed) > 1:
        listed = ", ".join(f"{name} {inputs[name]}" for name in unfed)
        raise FileError(
            path,
            f"has inputs that no output of the same shape feeds: {listed}. Only one can be the observation. "
            f"If the others are recurrent state, pair them with its outputs ({', '.join(free_outputs)}) "
            "in the profile's state",
        )

    if len(free_inputs) > 1:
        state |= _certain_pairs(candidates)
    free_inputs = _without(inputs, state.keys())
    free_outputs = _without(outputs, state.values())
    if not free_inputs or not free_outputs:
        raise FileError(path, "every input or every output could be recurrent state: name it in the profile's state")

    undecided = {}
    if len(free_inputs) > 1:
        undecided = {name: candidates[name] for name in free_inputs if name in candidates}
    doubtful_outputs = set(chain.from_iterable(undecided.values()))
    possible_actions = _without(free_outputs, doubtful_outputs) or free_outputs
    return Ports(
        observation=next(iter(unfed or free_inputs)),
        action=next(iter(possible_actions)),
        state=state,
        undecided=undecided,
        shapes=inputs | outputs,
    )
