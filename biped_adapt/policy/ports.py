"""Tells which of a network's inputs is the observation, and which output feeds each of the others."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnxruntime

from biped_adapt.core.errors import FileError, unknown

COLUMN = "new_column"  # an optional input of a fine-tuned policy

Shape = Sequence[int | str | None]
"""As ONNX gives it: a size that the file leaves open is a name, or None."""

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
    return all(a == b for a, b in zip(output, input_, strict=True) if isinstance(a, int) and isinstance(b, int))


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


def _unrivalled(choices: Mapping[str, list[str]]) -> dict[str, str]:
    """The inputs with one choice, which is no other input's."""
    wanted = [output for outputs in choices.values() for output in outputs]
    return {
        name: outputs[0] for name, outputs in choices.items() if len(outputs) == 1 and wanted.count(outputs[0]) == 1
    }


def _paired(candidates: Mapping[str, list[str]]) -> dict[str, str]:
    """The pairs about which there is no doubt. The ports' order is no evidence: an LSTM's h and c swap in silence."""
    by_name = _unrivalled(
        {name: [output for output in outputs if _named_alike(name, output)] for name, outputs in candidates.items()}
    )
    left = {
        name: [output for output in outputs if output not in by_name.values()]
        for name, outputs in candidates.items()
        if name not in by_name
    }
    return by_name | _unrivalled(left)


def find_ports(path: Path, session: onnxruntime.InferenceSession, declared: Mapping[str, str]) -> Ports:
    """`declared` is the profile's `state`. The observation is the one input that no output can feed."""
    optional = [port for port in session.get_overridable_initializers() if port.name == f"{COLUMN}_in"]
    inputs = {port.name: port.shape for port in (*session.get_inputs(), *optional)}
    outputs = {port.name: port.shape for port in session.get_outputs()}
    state = _declared_state(path, inputs, outputs, declared)
    rest = [name for name in inputs if name not in state]
    free = [name for name in outputs if name not in state.values()]
    if not rest or not free:
        raise FileError(
            path, f"needs an observation and an action besides its state: {list(inputs)} to {list(outputs)}"
        )

    candidates = {name: [output for output in free if _can_feed(outputs[output], inputs[name])] for name in rest}
    if len(free) == 1:  # which is the action
        candidates = {name: [] for name in rest}
    unfed = [name for name in rest if not candidates[name]]
    if len(unfed) > 1:
        listed = ", ".join(f"{name} {inputs[name]}" for name in unfed)
        raise FileError(
            path,
            f"has inputs that no output of the same shape feeds: {listed}. Only one can be the observation. "
            f"If the others are recurrent state, pair them with its outputs ({', '.join(free)}) in the profile's state",
        )
    if unfed:
        del candidates[unfed[0]]
    state |= _paired(candidates) if len(rest) > 1 else {}
    rest = [name for name in rest if name not in state]
    free = [name for name in free if name not in state.values()]
    if not rest or not free:
        raise FileError(path, "every input or every output could be recurrent state: name it in the profile's state")

    undecided = {name: candidates[name] for name in rest if name in candidates} if len(rest) > 1 else {}
    doubtful = {output for choices in undecided.values() for output in choices}
    action = next((name for name in free if name not in doubtful), free[0])
    return Ports((unfed or rest)[0], action, state, undecided, inputs | outputs)
