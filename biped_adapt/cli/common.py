"""Options and output that the commands share. Commands import their heavy parts when they run."""

import importlib.util
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from biped_adapt.robot.errors import BipedAdaptError

Robot = Annotated[str, typer.Option(help="A shipped profile's name, or the path of a profile.")]
ModelsFolder = Annotated[
    Path | None, typer.Option(help="Folder of adaptation models. [default: your own, or else the profile's]")
]
Control = Annotated[str, typer.Option(help="Who closes the PD loop: the host (effort) or the motors (impedance).")]
Remap = Annotated[list[str] | None, typer.Option(help="A driver's other name for a topic, as from:=to. Repeat it.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seed of everything random.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Cores to use. [default: all]")]

console = Console(highlight=False, soft_wrap=True, markup=False)


def progress_bar() -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def require_training_tools(*modules: str) -> None:
    for module in ("torch", "onnx", *modules):
        if importlib.util.find_spec(module) is None:
            raise BipedAdaptError(
                f"training needs {module}: install this package's [train] extra, or run `make setup-train`"
            )
