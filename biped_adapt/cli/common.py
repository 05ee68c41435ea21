"""Options and output that the commands share. Commands import their heavy parts when they run."""

import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from biped_adapt.core.errors import BipedAdaptError


class SensorChoice(str, Enum):
    REALISTIC = "realistic"
    CLEAN = "clean"


Sensors = Annotated[SensorChoice | None, typer.Option(help="The set of simulated sensors. [default: realistic]")]
Robot = Annotated[str, typer.Option(help="A shipped profile's name, or the path of a profile.")]
AnyRobot = Annotated[
    str | None, typer.Option(help="A shipped profile's name, or a path. [default: the task's built-in robot]")
]
ModelsFolder = Annotated[
    Path | None, typer.Option(help="Folder of adaptation models. [default: your own, or else the profile's]")
]
Task = Annotated[str, typer.Option(help="What is tracked, such as velocity or loco_manipulation.")]
Control = Annotated[str, typer.Option(help="Who closes the PD loop: the host (effort) or the motors (impedance).")]
Remap = Annotated[list[str] | None, typer.Option(help="A driver's other name for a topic, as from:=to. Repeat it.")]
Record = Annotated[Path | None, typer.Option(help="A new folder to record a bag to.")]
View = Annotated[bool, typer.Option("--view", help="Serve the monitor to a browser on this computer.")]
ParamsFile = Annotated[Path | None, typer.Option(help="A ROS parameter file for the nodes.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seed of everything random.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Cores to use. [default: all]")]

ClusterAddress = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler to spread the rollouts over, as tcp://host:8786."),
]

console = Console(highlight=False, soft_wrap=True, markup=False)


def progress_bar() -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


@contextmanager
def workforce(workers: int | None, cluster: str | None) -> Iterator[Any]:
    """What `run_jobs` takes."""
    from biped_adapt.evaluation.cluster import connect
    from biped_adapt.evaluation.workers import Pool, cores

    if cluster is None:
        if (size := workers or cores()) == 1:
            yield size
            return
        with closing(Pool(size)) as pool:
            yield pool
    else:
        with connect(cluster) as connected:
            yield connected


def overrides(assignments: list[str] | None, groups: Iterable[str]) -> dict[str, dict[str, str]]:
    """The values of `--set GROUP.NAME=VALUE`, by group and name."""
    values: dict[str, dict[str, str]] = {group: {} for group in groups}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        group, _, name = key.partition(".")
        if not equals or group not in values:
            raise BipedAdaptError(f"--set {assignment}: expected GROUP.NAME=VALUE, with a group of {', '.join(values)}")
        values[group][name] = value
    return values


def sensor_set(choice: SensorChoice | None) -> Any:
    """Its name, or None to leave each scenario its own."""
    return choice and choice.value


def require_training_tools(*modules: str) -> None:
    for module in ("torch", "onnx", *modules):
        if importlib.util.find_spec(module) is None:
            raise BipedAdaptError(
                f"training needs {module}: install this package's [train] extra, or run `make setup-train`"
            )


def names_in(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(",")))
