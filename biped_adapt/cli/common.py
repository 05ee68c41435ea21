"""Options and output that the commands share.

Every command's module is imported to build `--help`. So each imports its heavy parts, such as MuJoCo, ROS and torch,
inside the function that needs them.
"""

import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from biped_adapt.core.errors import BipedAdaptError

if TYPE_CHECKING:
    from biped_adapt.evaluation.workers import Workers as WorkerPool


class SensorChoice(str, Enum):
    REALISTIC = "realistic"
    CLEAN = "clean"


Robot = Annotated[
    str, typer.Option(help="The robot's profile: a .yaml file, or the name of a shipped one, such as strider.")
]
OptionalRobot = Annotated[
    str | None,
    typer.Option(
        help="The robot's profile: a .yaml file, or the name of a shipped one. [default: the task's built-in robot]"
    ),
]
Task = Annotated[
    str,
    typer.Option(help="What is tracked, such as velocity (of the base) or loco_manipulation (a hand on a path)."),
]
Sensors = Annotated[
    SensorChoice | None,
    typer.Option(help="Simulate sensors with the flaws of real ones, or clean ones. [default: realistic]"),
]
ModelsFolder = Annotated[
    Path | None,
    typer.Option(
        help="A folder of adaptation models, as `prepare` writes it. "
        "[default: those that you have prepared, or else those that the profile names]"
    ),
]
HEED_VERDICT_HELP = "Use an adapter's models only if they passed the trial with which `prepare` ends."
HeedVerdict = Annotated[bool, typer.Option(help=HEED_VERDICT_HELP)]
CONTROL_HELP = "Where the joints' PD loop runs: effort (on this computer) or impedance (in the motors)."
Control = Annotated[str, typer.Option(help=CONTROL_HELP)]
Remap = Annotated[
    list[str] | None,
    typer.Option(metavar="FROM:=TO", help="Your driver's name for a topic, as in imu:=/robot/imu. May be repeated."),
]
Record = Annotated[Path | None, typer.Option(help="Record a ROS bag into this folder, which must be new or empty.")]
View = Annotated[bool, typer.Option("--view", help="Serve the live monitor as a web page on this computer.")]
ParamsFile = Annotated[Path | None, typer.Option(help="A ROS parameter file for the nodes.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The seed of all random numbers.")]
Workers = Annotated[int | None, typer.Option(min=1, help="How many CPU cores to use. [default: all]")]
ClusterAddress = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Simulate on a Dask cluster, with its scheduler at tcp://HOST:PORT."),
]

console = Console(highlight=False, soft_wrap=True, markup=False)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        console.print(f"warning: {warning}")


def progress_bar() -> Progress:
    """A bar that vanishes when it is done, and is shown only in a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


@contextmanager
def worker_pool(workers: int | None, cluster: str | None = None) -> Iterator["WorkerPool"]:
    """The workers for `run_jobs`: a Dask cluster, a pool of processes, or 1 for this process alone."""
    from biped_adapt.evaluation.cluster import connect
    from biped_adapt.evaluation.workers import Pool, cores

    if cluster is not None:
        with connect(cluster) as connected:
            yield connected
        return

    size = workers or cores()
    if size == 1:
        yield size
        return
    with closing(Pool(size)) as pool:
        yield pool


def parse_overrides(assignments: list[str] | None, groups: Iterable[str]) -> dict[str, dict[str, str]]:
    """The values of `--set GROUP.NAME=VALUE`, by group and name."""
    values: dict[str, dict[str, str]] = {group: {} for group in groups}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        group, _, name = key.partition(".")
        if not equals or group not in values:
            raise BipedAdaptError(
                f"--set {assignment}: expected GROUP.NAME=VALUE, where GROUP is one of {', '.join(values)}"
            )
        values[group][name] = value
    return values


def sensor_set(choice: SensorChoice | None) -> Any:
    """The name of the chosen sensors, or None to leave each scenario its own."""
    return None if choice is None else choice.value


def require_training_tools(*more_modules: str) -> None:
    for module in ("torch", "onnx", *more_modules):
        if importlib.util.find_spec(module) is None:
            raise BipedAdaptError(
                f"this command needs {module}, which is not installed: "
                "install this package's [train] extra, or run `make setup-train`"
            )


def split_names(text: str) -> list[str]:
    """The names in a comma-separated list, each once."""
    return list(dict.fromkeys(name.strip() for name in text.split(",")))
