"""Converts a TorchScript policy to ONNX. Loading TorchScript runs the file's code."""

import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from biped_adapt.core.errors import FileError
from biped_adapt.core.storage import replacing
from biped_adapt.policy.network import PolicyNetwork

_ACTIVATIONS = ("ELU", "ReLU", "LeakyReLU", "SELU", "SiLU", "GELU", "Tanh", "Sigmoid", "Identity")
_STEPS = 200
_TOLERANCE = 1e-4


class _Exposed(nn.Module):
    """An actor, behind a normalizer and a recurrent layer whose state is passed in and out."""

    def __init__(self, script: torch.jit.ScriptModule) -> None:
        super().__init__()
        parts = dict(script.named_children())
        self.actor = nn.Sequential(*map(_layer, parts.get("actor", parts.get("mlp", script)).children()))
        self.memory: nn.RNNBase | None = None
        self.inputs: int = self.actor[0].in_features  # type: ignore[assignment]
        self.ports: list[str] = []
        if (inner := parts.get("memory", parts.get("rnn"))) is not None:
            weights = inner.state_dict()
            kind = {"LSTM": nn.LSTM, "GRU": nn.GRU}[str(inner.original_name)]
            self.inputs = weights["weight_ih_l0"].shape[1]
            layers = sum("weight_ih" in name for name in weights)
            self.memory = kind(self.inputs, weights["weight_hh_l0"].shape[1], layers)
            self.memory.load_state_dict(weights)
            self.ports = ["h", "c"] if kind is nn.LSTM else ["h"]
        zeros = torch.zeros(1, self.inputs, dtype=torch.float64)
        normalizer = next((part for name, part in parts.items() if "normalizer" in name), lambda x: x)
        step = 1e-3  # small, so that a clip is not reached; `convert` finds out if it is no affine map
        gain = (normalizer(zeros + step) - normalizer(zeros)) / step
        self._mean = (-normalizer(zeros) / gain).float()
        self._spread = (1 / gain).float()
        self._normalized = bool(self._mean.any() or (self._spread != 1).any())

    def forward(self, observation: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        if self._normalized:
            observation = (observation - self._mean) / self._spread
        if self.memory is None:
            return (self.actor(observation),)
        output, after = self.memory(observation[None], state if len(state) == 2 else state[0])
        return self.actor(output[0]), *(after if len(state) == 2 else (after,))


def _layer(script: nn.Module) -> nn.Module:
    if (kind := str(script.original_name)) in _ACTIVATIONS:
        return getattr(nn, kind)()
    if kind == "LayerNorm":
        layer: nn.Module = nn.LayerNorm(len(script.state_dict()["weight"]))
    elif kind == "Linear":
        layer = nn.Linear(*reversed(script.state_dict()["weight"].shape))
    else:
        raise KeyError(kind)
    layer.load_state_dict(script.state_dict())
    return layer


def convert(source: Path, target: Path) -> float:
    """Returns the largest difference between the two files' actions over a random sequence, and refuses a real one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            script = torch.jit.load(source, map_location="cpu").eval()
        except (RuntimeError, ValueError):
            raise FileError(source, "not TorchScript; a training checkpoint must be exported by its trainer") from None
        try:
            model = _Exposed(script).eval()
        except (KeyError, AttributeError, IndexError, RuntimeError) as error:
            raise FileError(
                source, f"not an MLP behind at most a normalizer and one LSTM or GRU ({error}); export it as ONNX"
            ) from None
        memory = model.memory
        state = [torch.zeros(memory.num_layers, 1, memory.hidden_size) for _ in model.ports] if memory else []
        inputs = np.random.default_rng(0).normal(0, 0.5, (_STEPS, 1, model.inputs)).astype(np.float32)
        with torch.no_grad(), replacing(target) as scratch:
            for name, buffer in script.named_buffers():
                if name in ("hidden_state", "cell_state"):
                    buffer.zero_()
            expected = np.concatenate([script(torch.from_numpy(row)).numpy() for row in inputs])
            torch.onnx.export(
                model, (torch.zeros(1, model.inputs), *state), str(scratch), opset_version=17, dynamo=False,
                input_names=["obs", *(f"{port}_in" for port in model.ports)],
                output_names=["actions", *(f"{port}_out" for port in model.ports)],
            )  # fmt: skip
            network = PolicyNetwork(scratch, model.inputs, expected.shape[1])
            difference = float(np.abs(np.concatenate([network.step(row) for row in inputs]) - expected).max())
            if not difference <= _TOLERANCE * max(1.0, np.abs(expected).max()):
                raise FileError(source, f"does more than its layers: a conversion differs by {difference:.2g}")
    return difference


if __name__ == "__main__":  # as robot/converted_policy.py runs it
    try:
        convert(Path(sys.argv[1]), Path(sys.argv[2]))
    except FileError as refusal:
        sys.exit(str(refusal))
