"""A feed-forward ONNX policy with its hidden layers laid open, and the place of the command in its input."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.core.onnx_model import open_session
from biped_adapt.policy.network import COLUMN
from biped_adapt.policy.observation import layout
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES

_ACTIVATIONS = ("Elu", "Relu", "Tanh", "Selu", "LeakyRelu", "Sigmoid", "Softplus", "Gelu", "Mish")


def command_wiring(profile: Profile) -> tuple[Array, Array]:
    """Matrices that read the newest command from the policy's input (N, 3), and add to every command in it (3, N)."""
    reads = []
    writes = []
    for slot in layout(profile):
        parts = (slot.term.parts or AXES) if slot.term.term == "command" else [""] * len(slot.columns)
        writes.append(np.array([[axis == part for part in parts] for axis in AXES]) * np.array(slot.term.scale))
        reads.append(writes[-1] * (slot.age == 0))
    if not np.hstack(reads).any():
        raise FileError(profile.path, "its policy observes no command, so there is no tracking to tune")
    return np.linalg.pinv(np.hstack(reads)).astype(np.float32), np.hstack(writes).astype(np.float32)


class FrozenColumn:
    def __init__(self, path: Path, inputs: int) -> None:
        original = open_session(path)
        self.model = onnx.load(str(path))
        graph = self.model.graph
        if len(original.get_inputs()) != 1 or any(
            node.op_type in ("LSTM", "GRU", "RNN", "If", "Loop") for node in graph.node
        ):
            raise FileError(path, "is recurrent or branches; finetune needs a feed-forward policy")
        if any(weight.name == COLUMN for weight in graph.initializer):
            raise FileError(path, "is fine-tuned already; start from the original policy")
        self.input = original.get_inputs()[0].name
        self.output = original.get_outputs()[0].name
        self.taps = [n.output[0] for n in graph.node if n.op_type in _ACTIVATIONS and n.output[0] != self.output]
        if not self.taps:
            raise FileError(path, f"has no hidden layer to connect to: none of {', '.join(_ACTIVATIONS)}")
        probe = np.random.default_rng(0).standard_normal((3, inputs)).astype(np.float32)
        self._session = self._open(free_batch=False)
        self._batched = False
        expected = self(probe)
        self.widths = [part.size for part in self._session.run([*self.taps, self.output], {self.input: probe[:1]})]
        one_by_one = self._session
        try:  # most exports fix the batch at one for no reason
            self._session = self._open(free_batch=True)
            self._batched = True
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
