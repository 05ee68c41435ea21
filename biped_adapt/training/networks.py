"""Building blocks that the trainers share."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from biped_adapt.core.arrays import Array
from biped_adapt.core.storage import replacing

T = TypeVar("T", bound="Table")


@dataclass(frozen=True)
class Table:
    """Tensors that share their first axis."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self: T, rows: Tensor) -> T:
        return type(self)(*(column[rows] for column in vars(self).values()))


def joined(tables: list[T]) -> T:
    """Empties the list on the way, so that no more than one table is held twice."""
    kind = type(tables[0])
    total = sum(map(len, tables))
    start = 0
    columns = [torch.empty(total, *column.shape[1:], dtype=column.dtype) for column in vars(tables[0]).values()]
    while tables:
        table = tables.pop(0)
        for column, part in zip(columns, vars(table).values(), strict=True):
            column[start : start + len(table)] = part
        start += len(table)
    return kind(*columns)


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
    mean = inputs.mean(0)
    width = inputs.shape[1]
    chunks = zip(((x - mean).double() for x in inputs.split(4096)), targets.split(4096), strict=True)
    moments = reduce(torch.add, (x.T @ torch.cat([x, y.double()], dim=1) for x, y in chunks))
    weight = torch.linalg.solve(moments[:, :width] + penalty * len(inputs) * torch.eye(width), moments[:, width:]).T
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
