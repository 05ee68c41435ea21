"""A progressive network: the original policy stays frozen, and a new column is trained beside it.

The column reads the observation, the frozen layers through lateral connections, and how the command has just
changed. It has two outputs. One is added to the action. The other shifts the command for a second pass
through the frozen policy: that is a far better direction to explore than any joint's target.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor
from torch.nn.functional import elu

from biped_adapt.core.arrays import Array
from biped_adapt.core.storage import replacing
from biped_adapt.policy.network import COLUMN
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES
from biped_adapt.training.frozen_column import FrozenColumn, command_wiring

POLICY_VERSION = 1
# What an output of 1 means. The first three outputs shift the command, and the others change the joints' targets.
SHIFT_UNIT = 1.0  # m/s or rad/s
TARGET_UNIT_RAD = 0.08
_AXES = len(AXES)

_WIDTH = 128
_LARGEST_INPUT = 8.0  # in standard deviations
# Factors on the outputs, which set how fast each learns. The many targets would otherwise fill each step with noise.
_SHIFT_SCALE = 0.2
_TARGET_SCALE = 0.04
# Factors on the column's own inputs, the earlier frozen layers and the later ones. The many lateral inputs would
# otherwise set the size of each learning step.
_INPUT_SCALES = (1.0, 0.5, 0.2)
_RAMP_S = 0.056  # the time constant of the high-pass filter that shows how the command has just changed
_STATE_SHAPE: list[int | str] = ["robots", 2 * _AXES]  # that filter's memory, and three ones once it has been set
_OLDEST_OPSET = 11  # from which the operators that are added mean the same in every opset


def ramp_memory(profile: Profile) -> float:
    """The factor k of the high-pass filter `ramp = k (command - memory)`, after which `memory = command - ramp`."""
    return math.exp(-profile.period / _RAMP_S)


class NewColumn(torch.nn.Module):
    """Two hidden layers, with lateral connections from the earlier and the later half of the frozen column:

        hidden = elu(second(elu(first(ramp, observation)), earlier layers))
        outputs = last(hidden, later layers, frozen action)

    Its input is the command's ramp, followed by what `FrozenColumn` returns. Its outputs are zero at first.
    """

    def __init__(self, inputs: int, outputs: int, sample: Array, widths: list[int]) -> None:
        """`sample` (N, inputs) sets the normalization. `widths` are those of the `FrozenColumn`."""
        super().__init__()
        tap_widths = widths[:-1]
        own_end = inputs - sum(widths)
        earlier_end = own_end + sum(tap_widths[: len(tap_widths) // 2])
        self.parts = (slice(own_end), slice(own_end, earlier_end), slice(earlier_end, inputs))

        spread = sample.std(axis=0) + 0.2 * sample.std(axis=0).mean()  # an input that hardly varies is not blown up
        spread[:_AXES] = _RAMP_S  # about the ramp of a command that changes by 1 in a second
        self.center = torch.tensor(sample.mean(axis=0))
        self.spread = torch.tensor(spread)
        self.output_scale = torch.tensor([_SHIFT_SCALE] * _AXES + [_TARGET_SCALE] * (outputs - _AXES))

        self.first = torch.nn.Linear(own_end, _WIDTH)
        self.second = torch.nn.Linear(_WIDTH + earlier_end - own_end, _WIDTH)
        self.last = torch.nn.Linear(_WIDTH + inputs - earlier_end, outputs)
        with torch.no_grad():
            self.last.weight.zero_()
            self.last.bias.zero_()

    def forward(self, inputs: Tensor) -> Tensor:
        """`_add_column` must do the same in ONNX."""
        scaled = ((inputs - self.center) / self.spread).clamp(-_LARGEST_INPUT, _LARGEST_INPUT)
        own, earlier, later = (scale * scaled[:, part] for part, scale in zip(self.parts, _INPUT_SCALES, strict=True))
        hidden = elu(self.first(own))
        hidden = elu(self.second(torch.cat([hidden, earlier], dim=1)))
        return self.output_scale * self.last(torch.cat([hidden, later], dim=1))


class _GraphBuilder:
    """Appends to an ONNX graph. A value is known by its name, which each method returns."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def node(self, operator: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        """An operand that is no name becomes a constant."""
        names = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        name = name or f"{COLUMN}/value{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def constant(self, value: Any, name: str = "") -> str:
        array = np.asarray(value.detach() if isinstance(value, Tensor) else value)
        dtype = "float32" if array.dtype.kind == "f" else "int64"
        name = name or f"{COLUMN}/weight{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array.astype(dtype), name))
        return name

    def optional_input(self, name: str, default: Array, shape: list[int | str]) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return self.constant(default, name)

    def output(self, name: str, shape: list[int | str]) -> None:
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def columns(self, value: str, chosen: range) -> str:
        return self.node("Gather", value, np.array(chosen, int), axis=1)

    def linear(self, layer: torch.nn.Linear, *inputs: str) -> str:
        return self.node("Gemm", self.node("Concat", *inputs, axis=1), layer.weight, layer.bias, transB=1)

    def copy(self, nodes: list[onnx.NodeProto], label: str, renamed: dict[str, str]) -> dict[str, str]:
        """Another pass through these nodes, with the same weights. Returns the new name of each value.

        `renamed` gives the values that this pass reads in place of the nodes' own inputs.
        """
        renamed = dict(renamed)
        for node in nodes:
            renamed |= {name: f"{COLUMN}/{label}/{name}" for name in node.output if name}

        for node in nodes:
            self._graph.node.append(node)
            copied = self._graph.node[-1]
            copied.name = ""
            for names in (copied.input, copied.output):
                names[:] = [renamed.get(name, name) for name in names]
        return renamed


def _add_column(build: _GraphBuilder, column: NewColumn, inputs: str) -> str:
    """`NewColumn.forward`, in ONNX."""
    scaled = build.node("Sub", inputs, column.center)
    scaled = build.node("Div", scaled, column.spread)
    scaled = build.node("Clip", scaled, -_LARGEST_INPUT, _LARGEST_INPUT)

    every_input = range(len(column.center))
    own, earlier, later = (
        build.node("Mul", build.columns(scaled, every_input[part]), scale)
        for part, scale in zip(column.parts, _INPUT_SCALES, strict=True)
    )
    hidden = build.node("Elu", build.linear(column.first, own))
    hidden = build.node("Elu", build.linear(column.second, hidden, earlier))
    return build.node("Mul", build.linear(column.last, hidden, later), column.output_scale)


def _add_ramp(build: _GraphBuilder, command: str, state: str, profile: Profile) -> str:
    """The filter of `ramp_memory`. It also adds the output that has its next state."""
    memory = build.columns(state, range(_AXES))
    is_set = build.columns(state, range(_AXES, 2 * _AXES))

    change = build.node("Mul", build.node("Sub", command, memory), is_set)
    ramp = build.node("Mul", change, ramp_memory(profile))

    ones = build.node("Add", build.node("Mul", command, 0.0), 1.0)  # in the shape of the batch
    next_memory = build.node("Sub", command, ramp)
    next_state = build.node("Concat", next_memory, ones, axis=1, name=f"{COLUMN}_out")
    build.output(next_state, _STATE_SHAPE)
    return ramp


def _add_shift(build: _GraphBuilder, command: str, outputs: str, profile: Profile) -> str:
    """The column's shift of the command, as far as the command's range allows."""
    asked = build.node("Mul", build.columns(outputs, range(_AXES)), SHIFT_UNIT)
    shifted = build.node("Add", command, asked)
    shifted = build.node("Max", shifted, profile.command_min)
    shifted = build.node("Min", shifted, profile.command_max)
    return build.node("Sub", shifted, command)


def _copy_in_a_recent_opset(original: onnx.ModelProto) -> onnx.ModelProto:
    model = onnx.ModelProto.FromString(original.SerializeToString())
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < _OLDEST_OPSET:
        return onnx.version_converter.convert_version(model, _OLDEST_OPSET)
    return model


def export_progressive(
    frozen: FrozenColumn, column: NewColumn, profile: Profile, action_scale: Array, path: Path
) -> None:
    """Writes one ONNX file with the original's input and output, and two optional inputs.

    `COLUMN` is 1, or 0 for the original policy. `COLUMN_in` is state, fed from `COLUMN_out`; without it the column
    sees no ramps.
    """
    model = _copy_in_a_recent_opset(frozen.model)
    graph = model.graph
    policy_nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in graph.node]
    del graph.node[:]
    del graph.value_info[:]
    del graph.output[1:]

    build = _GraphBuilder(graph)
    read, write = command_wiring(profile)
    switch = build.optional_input(COLUMN, np.ones(1), [1])
    state = build.optional_input(f"{COLUMN}_in", np.zeros((1, 2 * _AXES)), _STATE_SHAPE)
    command = build.node("MatMul", frozen.input, read)
    ramp = _add_ramp(build, command, state, profile)

    # The first pass through the frozen policy feeds the column.
    first_pass = build.copy(policy_nodes, "first", {})
    lateral = [build.node("Flatten", first_pass[name]) for name in (*frozen.taps, frozen.output)]
    outputs = _add_column(build, column, build.node("Concat", ramp, frozen.input, *lateral, axis=1))

    # The second pass gets the shifted command.
    shift = build.node("Mul", _add_shift(build, command, outputs, profile), switch)
    shifted_input = build.node("Add", frozen.input, build.node("MatMul", shift, write))
    second_pass = build.copy(policy_nodes, "second", {frozen.input: shifted_input})

    # The column's other outputs are added to that pass's action.
    target_outputs = build.columns(outputs, range(_AXES, _AXES + len(action_scale)))
    action_change = build.node("Mul", target_outputs, TARGET_UNIT_RAD / action_scale)
    action_change = build.node("Mul", action_change, switch)
    build.node("Add", second_pass[frozen.output], action_change, name=frozen.output)

    model.ir_version = max(model.ir_version, 4)  # from which an input may have a default
    model.metadata_props.add(key="biped_adapt_format_version", value=str(POLICY_VERSION))
    with replacing(path) as scratch:
        onnx.save(model, str(scratch))
