"""A progressive network around a feed-forward ONNX policy: the original stays frozen, and a new column adds to it."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor
from torch.nn.functional import elu

from biped_adapt.control.network import COLUMN
from biped_adapt.robot.errors import FileError
from biped_adapt.robot.onnx_model import open_session
from biped_adapt.robot.signals import Array
from biped_adapt.robot.storage import replacing

_ACTIVATIONS = ("Elu", "Relu", "Tanh", "Selu", "LeakyRelu", "Sigmoid", "Softplus", "Gelu", "Mish")
_WIDTH, _CLIP, _OUTPUT_SHARE = 128, 8.0, 0.2


class FrozenColumn:
    """The user's policy, with its hidden layers laid open."""

    def __init__(self, path: Path, inputs: int) -> None:
        original = open_session(path)
        self.model = onnx.load(str(path))
        graph = self.model.graph
        if len(original.get_inputs()) != 1 or any(node.op_type in ("LSTM", "GRU", "RNN") for node in graph.node):
            raise FileError(path, "is recurrent; finetune needs a feed-forward policy")
        if any(weight.name == COLUMN for weight in graph.initializer):
            raise FileError(path, "is fine-tuned already; start from the original policy")
        self.input, self.output = original.get_inputs()[0].name, original.get_outputs()[0].name
        self.taps = [n.output[0] for n in graph.node if n.op_type in _ACTIVATIONS and n.output[0] != self.output]
        if not self.taps:
            raise FileError(path, f"has no hidden layer to connect to: none of {', '.join(_ACTIVATIONS)}")
        probe = np.random.default_rng(0).standard_normal((3, inputs)).astype(np.float32)
        self._session, self._batched = self._open(free_batch=False), False
        expected = self(probe)
        self.widths = [part.size for part in self._session.run([*self.taps, self.output], {self.input: probe[:1]})]
        one_by_one = self._session
        try:  # most exports fix the batch at one for no reason
            self._session, self._batched = self._open(free_batch=True), True
            self._batched = np.allclose(self(probe), expected, atol=1e-4)
        except Exception:  # ONNX Runtime's errors share no base class
            self._batched = False
        self._session = self._session if self._batched else one_by_one

    def _open(self, free_batch: bool) -> onnxruntime.InferenceSession:
        model = onnx.ModelProto.FromString(self.model.SerializeToString())
        graph = model.graph
        del graph.output[:], graph.value_info[:]
        graph.output.extend(helper.make_empty_tensor_value_info(name) for name in (*self.taps, self.output))
        for port in graph.input:
            if free_batch and port.name == self.input:
                port.type.tensor_type.shape.dim[0].dim_param = "batch"
        with tempfile.NamedTemporaryFile(suffix=".onnx") as scratch:
            onnx.save(model, scratch.name)
            return open_session(Path(scratch.name))

    def __call__(self, observation: Array) -> Array:
        """The observation, the hidden layers and the action side by side, (B, N)."""
        groups = [observation] if self._batched else observation[:, None]
        outputs = ([rows, *self._session.run([*self.taps, self.output], {self.input: rows})] for rows in groups)
        return np.vstack([np.hstack([part.reshape(len(parts[0]), -1) for part in parts]) for parts in outputs])


class NewColumn(torch.nn.Module):
    """Two layers. The second also reads the frozen column's earlier layers, and the output its later ones.

    It takes what `FrozenColumn` returns, and gives the change in the action, which is zero at first.
    """

    def __init__(self, inputs: int, outputs: int, sample: Array, widths: list[int]) -> None:
        super().__init__()
        observed, taps = inputs - sum(widths), widths[:-1]
        middle = observed + sum(taps[: len(taps) // 2])
        self._parts = slice(observed), slice(observed, middle), slice(middle, inputs)
        self.register_buffer("center", torch.tensor(sample.mean(axis=0)))
        self.register_buffer("spread", torch.tensor(sample.std(axis=0) + 0.2 * sample.std(axis=0).mean()))
        self.first = torch.nn.Linear(observed, _WIDTH)
        self.second = torch.nn.Linear(_WIDTH + middle - observed, _WIDTH)
        self.last = torch.nn.Linear(_WIDTH + inputs - middle, outputs)
        self._shares = [1.0, 0.5, 0.2]  # the many lateral inputs would otherwise set the size of each learning step
        with torch.no_grad():
            self.last.weight.zero_()
            self.last.bias.zero_()

    def forward(self, frozen: Tensor) -> Tensor:
        scaled = ((frozen - self.get_buffer("center")) / self.get_buffer("spread")).clamp(-_CLIP, _CLIP)
        own, early, late = (share * scaled[:, part] for part, share in zip(self._parts, self._shares, strict=True))
        hidden = elu(self.second(torch.cat([elu(self.first(own)), early], dim=1)))
        return _OUTPUT_SHARE * self.last(torch.cat([hidden, late], dim=1))

    def nodes(self, frozen: str, scale: Array) -> tuple[list[onnx.NodeProto], list[onnx.TensorProto], str]:
        """The same times `scale` as ONNX, for any opset from 11 on, and its output's name."""
        nodes, weights = list[onnx.NodeProto](), list[onnx.TensorProto]()

        def apply(operator: str, *operands: str | Array, **attributes: Any) -> str:
            names = []
            for operand in operands:
                if not isinstance(operand, str):
                    weights.append(numpy_helper.from_array(operand, operand := f"{COLUMN}/weight{len(weights)}"))
                names.append(operand)
            nodes.append(helper.make_node(operator, names, [f"{COLUMN}/value{len(nodes)}"], **attributes))
            return nodes[-1].output[0]

        def number(value: float) -> Array:
            return np.array(value, np.float32)

        def layer(linear: torch.nn.Linear, *inputs: str) -> str:
            weight, bias = (part.detach().numpy() for part in (linear.weight, linear.bias))
            return apply("Gemm", apply("Concat", *inputs, axis=1), weight, bias, transB=1)

        center, spread = (self.get_buffer(name).numpy() for name in ("center", "spread"))
        scaled = apply("Clip", apply("Div", apply("Sub", frozen, center), spread), number(-_CLIP), number(_CLIP))
        own, early, late = (
            apply("Mul", apply("Gather", scaled, np.arange(len(center))[part], axis=1), number(share))
            for part, share in zip(self._parts, self._shares, strict=True)
        )
        hidden = apply("Elu", layer(self.second, apply("Elu", layer(self.first, own)), early))
        return nodes, weights, apply("Mul", layer(self.last, hidden, late), (_OUTPUT_SHARE * scale).astype(np.float32))


def export_progressive(frozen: FrozenColumn, column: NewColumn, scale: Array, path: Path) -> None:
    """One file with the original's input and output, and the optional input `COLUMN`: 1, or 0 for the original."""
    model = onnx.ModelProto.FromString(frozen.model.SerializeToString())
    if max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")) < 11:
        model = onnx.version_converter.convert_version(model, 11)
    graph, original, joined = model.graph, f"{COLUMN}/original", f"{COLUMN}/frozen"
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [original if name == frozen.output else name for name in names]
    flat = [
        helper.make_node("Flatten", [name], [f"{joined}{i}"])
        for i, name in enumerate([frozen.input, *frozen.taps, original])
    ]
    nodes, weights, change = column.nodes(joined, scale)
    graph.node.extend([
        *flat,
        helper.make_node("Concat", [node.output[0] for node in flat], [joined], axis=1),
        *nodes,
        helper.make_node("Mul", [change, COLUMN], [f"{COLUMN}/change"]),
        helper.make_node("Add", [original, f"{COLUMN}/change"], [frozen.output]),
    ])  # fmt: skip
    graph.initializer.extend([*weights, numpy_helper.from_array(np.ones(1, np.float32), COLUMN)])
    graph.input.append(helper.make_tensor_value_info(COLUMN, TensorProto.FLOAT, [1]))
    model.ir_version = max(model.ir_version, 4)  # from which an input may have a default
    helper.set_model_props(model, {e.key: e.value for e in model.metadata_props} | {"biped_adapt_format_version": "1"})
    with replacing(path) as scratch:
        onnx.save(model, str(scratch))
