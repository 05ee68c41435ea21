"""A feed-forward ONNX policy whose hidden layers can be read, and the place of the command in its input."""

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
_RECURRENT_OR_BRANCHING = ("LSTM", "GRU", "RNN", "If", "Loop")


def command_wiring(profile: Profile) -> tuple[Array, Array]:
    """The matrices `read` (N, 3) and `write` (3, N), for a policy with N inputs.

    `observation @ read` is the newest command in it. `observation + shift @ write` shifts all of its commands, the
    past ones too.
    """
    newest_blocks = []
    all_blocks = []
    for slot in layout(profile):
        if slot.term.term == "command":
            selection = np.array(AXES)[:, None] == np.array(slot.term.parts or AXES)
            block = np.where(selection, np.array(slot.term.scale), 0.0)
        else:
            block = np.zeros((len(AXES), len(slot.columns)))
        all_blocks.append(block)
        newest_blocks.append(block if slot.age == 0 else np.zeros_like(block))

    newest = np.hstack(newest_blocks)
    if not newest.any():
        raise FileError(profile.path, "its policy observes no command, so there is no tracking to tune")
    return np.linalg.pinv(newest).astype(np.float32), np.hstack(all_blocks).astype(np.float32)


class FrozenColumn:
    """The original policy, as the first column of a progressive network."""

    taps: list[str]
    """The names of the hidden layers' activations in the ONNX graph."""
    widths: list[int]
    """Of each tap, and last of the action."""

    def __init__(self, path: Path, inputs: int) -> None:
        original = open_session(path)
        self.model = onnx.load(str(path))
        graph = self.model.graph
        has_state = len(original.get_inputs()) != 1
        if has_state or any(node.op_type in _RECURRENT_OR_BRANCHING for node in graph.node):
            raise FileError(path, "is recurrent or branches; finetune needs a feed-forward policy")
        if any(weight.name == COLUMN for weight in graph.initializer):
            raise FileError(path, "is fine-tuned already; start from the original policy")

        self.input = original.get_inputs()[0].name
        self.output = original.get_outputs()[0].name
        activations = [node.output[0] for node in graph.node if node.op_type in _ACTIVATIONS]
        self.taps = [name for name in activations if name != self.output]
        if not self.taps:
            raise FileError(path, f"has no hidden layer to connect to: none of {', '.join(_ACTIVATIONS)}")

        probe = np.random.default_rng(0).standard_normal((3, inputs)).astype(np.float32)
        self._session = self._open(free_batch=False)
        self._takes_batches = False
        self.widths = [layer.size for layer in self._session.run([*self.taps, self.output], {self.input: probe[:1]})]
        self._try_batches(probe)

    def _try_batches(self, probe: Array) -> None:
        """Most exports fix the batch at one for no reason. Whole batches are run if the results stay the same."""
        expected = self(probe)
        try:
            session = self._open(free_batch=True)
            agrees = np.allclose(self._run(session, probe), expected, atol=1e-4)
        except Exception:  # ONNX Runtime's errors share no base class
            return
        if agrees:
            self._session = session
            self._takes_batches = True

    def _open(self, free_batch: bool) -> onnxruntime.InferenceSession:
        """A session of a copy of the model, in which the taps are outputs too."""
        model = onnx.ModelProto.FromString(self.model.SerializeToString())
        graph = model.graph
        del graph.output[:]
        del graph.value_info[:]
        graph.output.extend(helper.make_empty_tensor_value_info(name) for name in (*self.taps, self.output))
        for port in graph.input:
            if free_batch and port.name == self.input:
                port.type.tensor_type.shape.dim[0].dim_param = "batch"

        with tempfile.NamedTemporaryFile(suffix=".onnx") as scratch:
            onnx.save(model, scratch.name)
            return open_session(Path(scratch.name))

    def _run(self, session: onnxruntime.InferenceSession, observation: Array) -> Array:
        layers = session.run([*self.taps, self.output], {self.input: observation})
        return np.hstack([part.reshape(len(observation), -1) for part in (observation, *layers)])

    def __call__(self, observation: Array) -> Array:
        """The observation, the hidden layers and the action side by side, (B, N)."""
        if self._takes_batches:
            return self._run(self._session, observation)
        return np.vstack([self._run(self._session, row[None]) for row in observation])
