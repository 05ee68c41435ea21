"""Building blocks that the trainers share."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from biped_adapt.core.arrays import Array
from biped_adapt.core.storage import replacing

T = TypeVar("T", bound="Table")

CHUNK = 4096  # rows of a large table that are processed at once, to bound the memory
_LARGEST_GRADIENT_NORM = 2.0
_WARM_UP_SHARE = 0.15  # of the steps, in which the learning rate rises
_SHORTEST_SCHEDULE = 20  # steps. A shorter training ends partway through it


@dataclass(frozen=True)
class Table:
    """A base for dataclasses whose fields are tensors with the same first axis. Indexing selects rows of all."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self: T, rows: Tensor) -> T:
        return type(self)(*(column[rows] for column in vars(self).values()))


def joined(tables: list[T]) -> T:
    """Concatenates the tables. It empties the list on the way, so that only one of them is in memory twice."""
    kind = type(tables[0])
    total = sum(map(len, tables))
    columns = [torch.empty(total, *column.shape[1:], dtype=column.dtype) for column in vars(tables[0]).values()]

    start = 0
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
    """Linear layers with ELU between them. A small `output_gain` starts the output near zero."""
    layers = [torch.nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths)]
    with torch.no_grad():
        layers[-1].weight *= output_gain
        layers[-1].bias.zero_()

    modules: list[torch.nn.Module] = []
    for layer in layers[:-1]:
        modules += [layer, torch.nn.ELU()]
    return torch.nn.Sequential(*modules, layers[-1])


def reverse_gradient(value: Tensor) -> Tensor:
    """The same value, with the gradient's sign flipped. What comes before then works against what comes after."""
    return 2 * value.detach() - value


def ridge(inputs: Tensor, targets: Tensor, penalty: float) -> torch.nn.Linear:
    """The least-squares linear layer, with `penalty` per sample on its squared weights.

    With the N centered inputs X and the targets Y, weight' = (X'X + penalty N I)^-1 X'Y.
    """
    mean = inputs.mean(0)
    width = inputs.shape[1]
    moments = torch.zeros(width, width + targets.shape[1], dtype=torch.float64)  # [X'X X'Y]
    for input_rows, target_rows in zip(inputs.split(CHUNK), targets.split(CHUNK), strict=True):
        centered = (input_rows - mean).double()
        moments += centered.T @ torch.cat([centered, target_rows.double()], dim=1)
    weight = torch.linalg.solve(moments[:, :width] + penalty * len(inputs) * torch.eye(width), moments[:, width:]).T

    layer = torch.nn.Linear(width, targets.shape[1])
    layer.weight.data = weight.float().contiguous()
    layer.bias.data = targets.mean(0) - layer.weight.data @ mean
    return layer


def fit(module: torch.nn.Module, loss: Callable[[], Tensor], steps: int, rate: float, decay: float = 0.01) -> None:
    """Minimizes a stochastic loss with AdamW on a one-cycle schedule, and then freezes the module.

    `rate` is the highest learning rate. The weight `decay` acts only on parameters that have two dimensions.
    """
    matrices = [parameter for parameter in module.parameters() if parameter.ndim == 2]
    others = [parameter for parameter in module.parameters() if parameter.ndim != 2]
    groups = [{"params": matrices, "weight_decay": decay}, {"params": others, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, rate, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, rate, total_steps=max(steps, _SHORTEST_SCHEDULE), pct_start=_WARM_UP_SHARE
    )

    module.requires_grad_(True)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), _LARGEST_GRADIENT_NORM, error_if_nonfinite=True)
        optimizer.step()
        schedule.step()
    module.requires_grad_(False)


def export(module: torch.nn.Module, path: Path, inputs: dict[str, int], outputs: Sequence[str]) -> None:
    """Writes `module` as ONNX, for any batch of inputs of the given widths. A width of 0 is one number per row."""
    examples = tuple(torch.zeros((2, width) if width else 2) for width in inputs.values())
    batch_axes = {name: {0: "batch"} for name in (*inputs, *outputs)}
    with replacing(path) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "No input args")
        torch.onnx.export(
            module,
            examples,
            str(scratch),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=batch_axes if inputs else None,
            opset_version=17,
            dynamo=False,
        )
