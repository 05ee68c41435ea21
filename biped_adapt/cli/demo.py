"""`biped-adapt demo`"""

import math
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.live import Live
from rich.table import Table

from biped_adapt.cli.common import HeedVerdict, OptionalRobot, Record, Sensors, Task, View, console, sensor_set
from biped_adapt.cli.node_log import log_file
from biped_adapt.core.errors import BipedAdaptError, unknown
from biped_adapt.core.outputs import plot

if TYPE_CHECKING:
    from biped_adapt.evaluation.demo import Demo
    from biped_adapt.ros.bringup.graph import SimOptions

_PRINT_PERIOD_S = 2.0  # of simulated time, between the lines of progress that stay on the screen
_ADAPT_CHOICES = ("pi", "behavior", "reference", "both")
_FIXED_OPTIONS = {"control": "impedance", "lockstep": True}  # the launch options that every demo has


def demo(
    robot: OptionalRobot = None,
    task: Task = "velocity",
    scenario: Annotated[
        str, typer.Option(help="What is wrong with the simulated robot: a shipped scenario's name, or a .yaml file.")
    ] = "worn",
    adapt: Annotated[
        str,
        typer.Option(
            help="What is switched on after the calibration: pi (a PI loop on the velocity), behavior (adapts the PD "
            "gains), reference (adapts the command) or both. A robot without trained models gets the PI loop."
        ),
    ] = "both",
    sensors: Sensors = None,
    out: Annotated[Path, typer.Option(help="The folder for the plot and the nodes' log.")] = Path("out/demo"),
    viewer: Annotated[bool, typer.Option("--viewer", help="Open MuJoCo's viewer.")] = False,
    view: View = False,
    record: Record = None,
    heed_verdict: HeedVerdict = True,
) -> None:
    """See the stack correct a faulty simulated robot.

    The robot walks with its policy alone, then with the calibration, and then with the adapters too. At the end you
    get what was found wrong with it, the errors before and after, and a plot. The ROS 2 nodes are those that run on
    a real robot, but their messages stay on this computer.
    """
    from biped_adapt.core.userfile import parse
    from biped_adapt.ros.bringup.graph import SimOptions, check
    from biped_adapt.tasks import find_task

    if adapt not in _ADAPT_CHOICES:
        raise BipedAdaptError(unknown("adapt", adapt, _ADAPT_CHOICES))
    chosen_task = find_task(task)
    values = {
        "robot": robot or chosen_task.robot,
        "task": task,
        "scenario": scenario,
        "motion_capture": bool(chosen_task.follower),
        "sensors": sensor_set(sensors) or "scenario",
        "adapt": adapt,
        **_FIXED_OPTIONS,
        "viewer": viewer,
        "view": view,
        "record": str(record or ""),
        "heed_verdict": heed_verdict,
    }
    options = parse(SimOptions, values)
    check(options)
    _run(options, out)


def _run(options: "SimOptions", out: Path) -> None:
    from biped_adapt.evaluation.tasks.demos import DEMOS
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.ros.bringup.isolation import isolated_domain
    from biped_adapt.ros.bringup.supervisor import Supervisor, require_ros
    from biped_adapt.tasks import find_task

    log_path = log_file(out)
    plot_path = out / "demo.png"
    plot("plot from demo").require_replaceable(plot_path)
    adapter_nodes = _adapter_nodes(options)

    require_ros()
    from biped_adapt.ros.tools.demo import conduct, linger, page_address
    from biped_adapt.ros.tools.operator import Operator

    task = find_task(options.task)
    comparison = DEMOS[task.name](load_profile(options.robot))
    title = f"{comparison.profile.name}, scenario {Path(options.scenario).stem}"
    nodes_left_out = () if options.view else ("monitor",)
    out.mkdir(parents=True, exist_ok=True)

    console.print(f"Starting the ROS 2 nodes on loopback: {title}.")
    try:
        with (
            log_path.open("w") as log,
            isolated_domain(),
            Supervisor(options, _node_parameters(out), log, nodes_left_out) as graph,
            Operator(options.namespace, graph.require_all) as operator,
        ):
            if options.view:
                console.print(f"Open {page_address(operator)}")
            with Live(console=console, transient=True, auto_refresh=False) as live:
                findings = conduct(operator, task, comparison, adapter_nodes, _ProgressPrinter(comparison, live).show)

            _print_results(comparison, [text for _, text in findings])
            comparison.draw(plot_path, title)
            console.print(f"\nPlot: {plot_path.absolute()}")
            if options.view:
                linger(operator, partial(console.print, "The robot is yours until you close the page."))
    except BipedAdaptError as error:
        raise BipedAdaptError(f"{error}; see {log_path}") from None


def _adapter_nodes(options: "SimOptions") -> list[str]:
    """The nodes that are switched on for the last part. Prints why any that was asked for is not among them."""
    from biped_adapt.robot.signals import ADAPTERS
    from biped_adapt.ros.bringup.running import model_notices

    parameters = options.adapter_parameters()
    nodes = [node for node, adapter in ADAPTERS.items() if parameters[adapter]["enabled"]]
    for notice in model_notices(options):
        console.print(notice)
    if not nodes:
        raise BipedAdaptError("that adapter would not run on this robot; --no-heed-verdict shows it anyway")
    return nodes


def _node_parameters(out: Path) -> dict[str, dict[str, object]]:
    """Every layer starts disabled, for `conduct` to switch it on, and none saves what it learns."""
    from biped_adapt.robot.signals import ADAPTERS
    from biped_adapt.ros.bringup.supervisor import KEEPS_NO_STATE
    from biped_adapt.ros.runtime.settings import CALIBRATOR

    parameters: dict[str, dict[str, object]] = {"recorder": {"fault_folder": str(out)}, **KEEPS_NO_STATE}
    for node in (CALIBRATOR, *ADAPTERS):
        parameters[node] = {**parameters.get(node, {}), "enabled": False}
    return parameters


class _ProgressPrinter:
    """Prints the walk's progress every few seconds, with any new findings. A terminal also gets a live line."""

    def __init__(self, comparison: "Demo", live: Live) -> None:
        self._comparison = comparison
        self._live = live
        self._printed_at_s = -_PRINT_PERIOD_S
        self._last_headlines = ""

    def show(self, active_layers: str, findings: list[tuple[str, str]]) -> None:
        comparison = self._comparison
        time_s = comparison.steps * comparison.profile.period
        line = f"{time_s:5.1f} s  {active_layers:14}  {comparison.progress()}"
        deviation = comparison.deviations[-1]
        if math.isfinite(deviation):
            line += f"  latent deviation {deviation:5.2f}"

        if time_s - self._printed_at_s >= _PRINT_PERIOD_S - 1e-6:
            self._printed_at_s = time_s
            console.print(line)
            self._print_if_new("; ".join(headline for headline, _ in findings))
        if console.is_terminal:
            self._live.update(line, refresh=True)

    def _print_if_new(self, headlines: str) -> None:
        """A finding is not printed again when only its numbers or its rank have changed."""
        if headlines and _without_numbers(headlines) != _without_numbers(self._last_headlines):
            console.print(f"         found: {headlines}")
        self._last_headlines = headlines


def _without_numbers(headlines: str) -> list[str]:
    return sorted(re.sub(r"[\d.]+", "", headlines).split("; "))


def _print_results(comparison: "Demo", findings: list[str]) -> None:
    console.print("\nFindings, worst first:" if findings else "\nThe calibration found nothing wrong.")
    for rank, text in enumerate(findings, 1):
        console.print(f"{rank}. {text}")

    table = Table("", "policy alone", "calibrated", "adapted", box=None)
    for label, figures in comparison.table().items():
        table.add_row(label, *figures)
    console.print()
    console.print(table)
