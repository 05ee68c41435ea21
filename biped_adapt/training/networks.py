"""Building blocks that the trainers share."""

import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor

from biped_adapt.robot.signals import Array
from biped_adapt.robot.storage import replacing


def seed_torch(seed: int) -> None:
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # the networks are too small to gain from more, and results would vary


def tensor(array: Array) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


def mlp(*widths: int, output_gain: float = 1.0) -> torch.nn.Sequential:
    """Linear layers with ELU between them."""
    layers = [torch.nn.Linear(a, b) for a, b in pairwise(widths)]
    with torch.no_grad():
        layers[-1].weight *= output_gain
        layers[-1].bias.zero_()
    return torch.nn.Sequential(*[module for layer in layers for module in (layer, torch.nn.ELU())][:-1])


def reverse_gradient(value: Tensor) -> Tensor:
    return 2 * value.detach() - value


def ridge(inputs: Tensor, targets: Tensor, penalty: float) -> torch.nn.Linear:
    """The least-squares linear layer, with `penalty` per sample on its squared weights."""
    x, y = (inputs - inputs.mean(0)).double(), targets.double()
    weight = torch.linalg.solve(x.T @ x + penalty * len(x) * torch.eye(x.shape[1]), x.T @ y).T
    layer = torch.nn.Linear(inputs.shape[1], targets.shape[1])
    layer.weight.data = weight.float().contiguous()
    layer.bias.data = targets.mean(0) - layer.weight.data @ inputs.mean(0)
    return layer


def fit(module: torch.nn.Module, loss: Callable[[], Tensor], steps: int, rate: float, decay: float = 0.01) -> None:
    """Minimize a stochastic loss with AdamW on a one-cycle schedule, and freeze the module."""
    matrices, rest = ([p for p in module.parameters() if (p.ndim == 2) == wanted] for wanted in (True, False))
    groups = [{"params": matrices, "weight_decay": decay}, {"params": rest, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, rate, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=max(steps, 20), pct_start=0.15)
    module.requires_grad_(True)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 2.0, error_if_nonfinite=True)
        optimizer.step()
        schedule.step()
    module.requires_grad_(False)


def export(module: torch.nn.Module, path: Path, inputs: dict[str, int], outputs: Sequence[str]) -> None:
    """Write `module` as ONNX, for any batch of inputs of the given widths. A width of 0 is a plain number."""
    batched = {name: {0: "batch"} for name in (*inputs, *outputs)} if inputs else None
    with replacing(path) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "No input args")
        torch.onnx.export(
            module, tuple(torch.zeros((2, width) if width else 2) for width in inputs.values()), str(scratch),
            input_names=list(inputs), output_names=list(outputs), dynamic_axes=batched, opset_version=17, dynamo=False,
        )  # fmt: skip
