"""Converts a TorchScript policy to ONNX. Loading TorchScript runs the file's code.

A trainer's export hides a recurrent policy's state in buffers, and ONNX needs it as inputs and outputs. So the policy
is rebuilt from its layers, and the result is compared with the original.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.core.storage import replacing
from biped_adapt.policy.network import PolicyNetwork

_ACTIVATIONS = ("ELU", "ReLU", "LeakyReLU", "SELU", "SiLU", "GELU", "Tanh", "Sigmoid", "Identity")
_CHECKED_STEPS = 200  # of random observations, over which the two files are compared
_TOLERANCE = 1e-4  # of that comparison, relative to the largest action if that is over 1
_NORMALIZER_PROBE = 1e-3  # the input from which a normalizer's slope is taken. It is too small to reach a clip


class _RebuiltPolicy(nn.Module):
    """An actor, behind a normalizer and a recurrent layer whose state is passed in and out. Both are optional."""

    def __init__(self, script: torch.jit.ScriptModule) -> None:
        super().__init__()
        parts = dict(script.named_children())
        actor = parts.get("actor", parts.get("mlp", script))
        self.actor = nn.Sequential(*map(_rebuild_layer, actor.children()))
        self.inputs: int = self.actor[0].in_features  # type: ignore[assignment]

        self.memory: nn.RNNBase | None = None
        self.state_names: list[str] = []
        recurrent = parts.get("memory", parts.get("rnn"))
        if recurrent is not None:
            memory = _rebuild_recurrent_layer(recurrent)
            self.memory = memory
            self.inputs = memory.input_size
            self.state_names = ["h", "c"] if isinstance(memory, nn.LSTM) else ["h"]

        normalizers = [part for name, part in parts.items() if "normalizer" in name]
        self._mean, self._spread = _mean_and_spread(normalizers[0] if normalizers else nn.Identity(), self.inputs)
        self._normalizes = bool(self._mean.any() or (self._spread != 1).any())

    def zero_state(self) -> list[Tensor]:
        if self.memory is None:
            return []
        return [torch.zeros(self.memory.num_layers, 1, self.memory.hidden_size) for _ in self.state_names]

    def forward(self, observation: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """The action, followed by the next state."""
        if self._normalizes:
            observation = (observation - self._mean) / self._spread
        if self.memory is None:
            return (self.actor(observation),)
        if isinstance(self.memory, nn.LSTM):
            output, (hidden, cell) = self.memory(observation[None], state)
            return self.actor(output[0]), hidden, cell
        output, hidden = self.memory(observation[None], state[0])
        return self.actor(output[0]), hidden


def _rebuild_layer(script: nn.Module) -> nn.Module:
    """Raises KeyError for a kind of layer that it does not know."""
    kind = str(script.original_name)
    if kind in _ACTIVATIONS:
        return getattr(nn, kind)()

    weights = script.state_dict()
    layer: nn.Module
    if kind == "LayerNorm":
        layer = nn.LayerNorm(len(weights["weight"]))
    elif kind == "Linear":
        outputs, inputs = weights["weight"].shape
        layer = nn.Linear(inputs, outputs)
    else:
        raise KeyError(kind)
    layer.load_state_dict(weights)
    return layer


def _rebuild_recurrent_layer(script: nn.Module) -> nn.RNNBase:
    weights = script.state_dict()
    kind = {"LSTM": nn.LSTM, "GRU": nn.GRU}[str(script.original_name)]
    input_size = weights["weight_ih_l0"].shape[1]
    hidden_size = weights["weight_hh_l0"].shape[1]
    layer_count = len([name for name in weights if "weight_ih" in name])
    layer = kind(input_size, hidden_size, layer_count)
    layer.load_state_dict(weights)
    return layer


def _mean_and_spread(normalizer: nn.Module, inputs: int) -> tuple[Tensor, Tensor]:
    """Takes the normalizer to be (x - mean) / spread. If it is not, the comparison in `convert` finds out."""
    zeros = torch.zeros(1, inputs, dtype=torch.float64)
    slope = (normalizer(zeros + _NORMALIZER_PROBE) - normalizer(zeros)) / _NORMALIZER_PROBE
    return (-normalizer(zeros) / slope).float(), (1 / slope).float()


def _load(source: Path) -> tuple[torch.jit.ScriptModule, _RebuiltPolicy]:
    try:
        script = torch.jit.load(source, map_location="cpu").eval()
    except (RuntimeError, ValueError):
        raise FileError(source, "not TorchScript; a training checkpoint must be exported by its trainer") from None
    try:
        return script, _RebuiltPolicy(script).eval()
    except (KeyError, AttributeError, IndexError, RuntimeError) as error:
        raise FileError(
            source, f"not an MLP behind at most a normalizer and one LSTM or GRU ({error}); export it as ONNX"
        ) from None


def _run_from_zero_state(script: torch.jit.ScriptModule, observations: Array) -> Array:
    for name, buffer in script.named_buffers():
        if name in ("hidden_state", "cell_state"):
            buffer.zero_()
    return np.concatenate([script(torch.from_numpy(row)).numpy() for row in observations])


def _export(policy: _RebuiltPolicy, path: Path) -> None:
    torch.onnx.export(
        policy,
        (torch.zeros(1, policy.inputs), *policy.zero_state()),
        str(path),
        opset_version=17,
        dynamo=False,
        input_names=["obs", *(f"{name}_in" for name in policy.state_names)],
        output_names=["actions", *(f"{name}_out" for name in policy.state_names)],
    )


def convert(source: Path, target: Path) -> float:
    """Returns the largest difference between the two files' actions over a random sequence of observations.

    If that is more than rounding error, it raises and writes nothing.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        script, policy = _load(source)
        observations = np.random.default_rng(0).normal(0, 0.5, (_CHECKED_STEPS, 1, policy.inputs)).astype(np.float32)

        with torch.no_grad(), replacing(target) as scratch:
            expected = _run_from_zero_state(script, observations)
            _export(policy, scratch)
            network = PolicyNetwork(scratch, policy.inputs, expected.shape[1])
            converted = np.concatenate([network.step(row) for row in observations])

            difference = float(np.abs(converted - expected).max())
            if not difference <= _TOLERANCE * max(1.0, np.abs(expected).max()):  # NaN is refused too
                raise FileError(source, f"does more than its layers: a conversion differs by {difference:.2g}")
    return difference


if __name__ == "__main__":  # as robot/converted_policy.py runs it
    try:
        convert(Path(sys.argv[1]), Path(sys.argv[2]))
    except FileError as refusal:
        sys.exit(str(refusal))
