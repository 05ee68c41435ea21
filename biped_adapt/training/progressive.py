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
from biped_adapt.training.frozen_column import FrozenColumn, command_wiring

POLICY_VERSION = 1
SHIFT_UNIT, TARGET_UNIT_RAD = 1.0, 0.08  # of the column's outputs: m/s or rad/s of command, and of a joint's target
_WIDTH = 128
_CLIP = 8.0
_SHIFT_PACE, _TARGET_PACE = 0.2, 0.04  # of learning: the many targets would otherwise use up each step with noise
_SHARES = (1.0, 0.5, 0.2)  # of the three inputs, or the many lateral ones would set the size of each learning step
_RAMP_S = 0.056


def ramp_memory(profile: Profile) -> float:
    """The factor k of `ramp = k (command - memory)`, after which `memory = command - ramp`."""
    return math.exp(-profile.period / _RAMP_S)


class NewColumn(torch.nn.Module):
    """Two layers. The second also reads the frozen column's earlier layers, and the output its later ones.

    It takes the command's ramp and what `FrozenColumn` returns. Its outputs are zero at first.
    """

    def __init__(self, inputs: int, outputs: int, sample: Array, widths: list[int]) -> None:
        super().__init__()
        observed = inputs - sum(widths)
        taps = widths[:-1]
        middle = observed + sum(taps[: len(taps) // 2])
        self.parts = slice(observed), slice(observed, middle), slice(middle, inputs)
        spread = sample.std(axis=0) + 0.2 * sample.std(axis=0).mean()
        spread[:3] = _RAMP_S
        self.center = torch.tensor(sample.mean(axis=0))
        self.spread = torch.tensor(spread)
        self.pace = torch.tensor([_SHIFT_PACE] * 3 + [_TARGET_PACE] * (outputs - 3))
        self.first = torch.nn.Linear(observed, _WIDTH)
        self.second = torch.nn.Linear(_WIDTH + middle - observed, _WIDTH)
        self.last = torch.nn.Linear(_WIDTH + inputs - middle, outputs)
        with torch.no_grad():
            self.last.weight.zero_()
            self.last.bias.zero_()

    def forward(self, inputs: Tensor) -> Tensor:
        scaled = ((inputs - self.center) / self.spread).clamp(-_CLIP, _CLIP)
        own, early, late = (share * scaled[:, part] for part, share in zip(self.parts, _SHARES, strict=True))
        hidden = elu(self.second(torch.cat([elu(self.first(own)), early], dim=1)))
        return self.pace * self.last(torch.cat([hidden, late], dim=1))


class _Graph:
    """Appends to an ONNX graph, in operators that mean the same in every opset from 11 on."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def __call__(self, operator: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        names = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        name = name or f"{COLUMN}/value{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def constant(self, value: Any, name: str = "") -> str:
        array = np.asarray(value.detach() if isinstance(value, Tensor) else value)
        name = name or f"{COLUMN}/weight{len(self._graph.initializer)}"
        self._graph.initializer.append(
            numpy_helper.from_array(array.astype("f4" if array.dtype.kind == "f" else "i8"), name)
        )
        return name

    def optional_input(self, name: str, default: Array, shape: list[int | str]) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return self.constant(default, name)

    def columns(self, value: str, chosen: Any) -> str:
        return self("Gather", value, np.array(chosen, int), axis=1)

    def copy(self, nodes: list[onnx.NodeProto], label: str, renamed: dict[str, str]) -> dict[str, str]:
        """Another pass through these nodes, with the same weights. Returns the new name of each value."""
        renamed = renamed | {name: f"{COLUMN}/{label}/{name}" for node in nodes for name in node.output if name}
        for node in nodes:
            self._graph.node.append(node)
            copied = self._graph.node[-1]
            copied.name = ""
            for names in (copied.input, copied.output):
                names[:] = [renamed.get(name, name) for name in names]
        return renamed


def _column(apply: _Graph, column: NewColumn, inputs: str) -> str:
    def layer(linear: torch.nn.Linear, *parts: str) -> str:
        return apply("Gemm", apply("Concat", *parts, axis=1), linear.weight, linear.bias, transB=1)

    scaled = apply("Clip", apply("Div", apply("Sub", inputs, column.center), column.spread), -_CLIP, _CLIP)
    own, early, late = (
        apply("Mul", apply.columns(scaled, range(len(column.center))[part]), share)
        for part, share in zip(column.parts, _SHARES, strict=True)
    )
    hidden = apply("Elu", layer(column.second, apply("Elu", layer(column.first, own)), early))
    return apply("Mul", layer(column.last, hidden, late), column.pace)


def export_progressive(
    frozen: FrozenColumn, column: NewColumn, profile: Profile, action_scale: Array, path: Path
) -> None:
    """One file with the original's input and output, and two optional inputs.

    `COLUMN` is 1, or 0 for the original policy. `COLUMN_in` is state, fed from `COLUMN_out`; without it the column
    sees no ramps.
    """
    model = onnx.ModelProto.FromString(frozen.model.SerializeToString())
    if max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")) < 11:
        model = onnx.version_converter.convert_version(model, 11)
    graph = model.graph
    (read, write) = command_wiring(profile)
    original = [onnx.NodeProto.FromString(node.SerializeToString()) for node in graph.node]
    apply = _Graph(graph)
    del graph.node[:], graph.value_info[:], graph.output[1:]
    switch = apply.optional_input(COLUMN, np.ones(1), [1])
    state = apply.optional_input(f"{COLUMN}_in", np.zeros((1, 6)), ["robots", 6])  # the memory, and ones once it is set

    command = apply("MatMul", frozen.input, read)
    memory = apply.columns(state, range(3))
    known = apply.columns(state, range(3, 6))
    ramp = apply("Mul", apply("Mul", apply("Sub", command, memory), known), ramp_memory(profile))
    ones = apply("Add", apply("Mul", command, 0.0), 1.0)
    apply("Concat", apply("Sub", command, ramp), ones, axis=1, name=f"{COLUMN}_out")
    graph.output.append(helper.make_tensor_value_info(f"{COLUMN}_out", TensorProto.FLOAT, ["robots", 6]))

    first = apply.copy(original, "first", {})
    lateral = [apply("Flatten", first[name]) for name in (*frozen.taps, frozen.output)]
    outputs = _column(apply, column, apply("Concat", ramp, frozen.input, *lateral, axis=1))
    shifted = apply("Add", command, apply("Mul", apply.columns(outputs, range(3)), SHIFT_UNIT))
    shift = apply("Sub", apply("Min", apply("Max", shifted, profile.command_min), profile.command_max), command)
    steered = apply("Add", frozen.input, apply("MatMul", apply("Mul", shift, switch), write))
    action = apply.copy(original, "second", {frozen.input: steered})[frozen.output]
    change = apply("Mul", apply.columns(outputs, range(3, 3 + len(action_scale))), TARGET_UNIT_RAD / action_scale)
    apply("Add", action, apply("Mul", change, switch), name=frozen.output)

    model.ir_version = max(model.ir_version, 4)  # from which an input may have a default
    model.metadata_props.add(key="biped_adapt_format_version", value=str(POLICY_VERSION))
    with replacing(path) as scratch:
        onnx.save(model, str(scratch))
