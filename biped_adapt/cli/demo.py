"""`biped-adapt demo`"""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.live import Live
from rich.table import Table

from biped_adapt.cli.common import AnyRobot, Record, Sensors, Task, View, console, sensor_set
from biped_adapt.cli.walk_folder import log_file
from biped_adapt.core.errors import BipedAdaptError, unknown
from biped_adapt.core.outputs import plot

if TYPE_CHECKING:
    from biped_adapt.evaluation.demo import Demo

_PLAIN_LINE_EVERY_S = 2.0
_ADAPTS = ("pi", "behavior", "reference", "both")
_SETTING = {"control": "impedance", "lockstep": True}


def demo(
    robot: AnyRobot = None,
    task: Task = "velocity",
    scenario: Annotated[str, typer.Option(help="A shipped scenario's name, or a file.")] = "worn",
    adapt: Annotated[
        str, typer.Option(help="What joins the calibration: pi, behavior, reference or both. Without models, pi does.")
    ] = "both",
    sensors: Sensors = None,
    out: Annotated[Path, typer.Option(help="Folder for the plot and the nodes' log.")] = Path("out/demo"),
    viewer: Annotated[bool, typer.Option("--viewer", help="Open MuJoCo's viewer.")] = False,
    view: View = False,
    record: Record = None,
    heed_verdict: Annotated[bool, typer.Option(help="Use only the models whose trial spoke for them.")] = True,
) -> None:
    """Walk a mismatched simulated robot alone, then calibrated, then also adapted, on the real ROS graph."""
    from biped_adapt.core.userfile import parse
    from biped_adapt.evaluation.tasks.demos import DEMOS
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.robot.signals import ADAPTERS
    from biped_adapt.ros.bringup.graph import SimOptions, check
    from biped_adapt.ros.bringup.isolation import isolated_domain
    from biped_adapt.ros.bringup.running import model_notices
    from biped_adapt.ros.bringup.supervisor import KEEPS_NO_STATE, Supervisor, require_ros
    from biped_adapt.ros.runtime.settings import CALIBRATOR
    from biped_adapt.tasks import find_task

    if adapt not in _ADAPTS:
        raise BipedAdaptError(unknown("adapt", adapt, _ADAPTS))
    shown = {"viewer": viewer, "view": view, "record": str(record or ""), "heed_verdict": heed_verdict}
    chosen = find_task(task)
    robot = robot or chosen.robot
    walk = {"robot": robot, "task": task, "scenario": scenario, "motion_capture": bool(chosen.follower)}
    options = parse(
        SimOptions, {**walk, "sensors": sensor_set(sensors) or "scenario", "adapt": adapt, **_SETTING, **shown}
    )
    check(options)
    log_path = log_file(out)
    plot("plot from demo").require_replaceable(out / "demo.png")
    switches = options.adapter_parameters()
    acting_nodes = [node for node, adapter in ADAPTERS.items() if switches[adapter]["enabled"]]
    for notice in model_notices(options):
        console.print(notice)
    if not acting_nodes:
        raise BipedAdaptError("that adapter would not run on this robot; --no-heed-verdict shows it anyway")
    require_ros()
    from biped_adapt.ros.tools.demo import conduct, linger, page_address
    from biped_adapt.ros.tools.operator import Operator

    comparison = DEMOS[chosen.name](load_profile(robot))
    printed_at = -_PLAIN_LINE_EVERY_S
    found = ""
    out.mkdir(parents=True, exist_ok=True)
    extra: dict[str, dict[str, object]] = {"recorder": {"fault_folder": str(out)}, **KEEPS_NO_STATE}
    extra |= {node: {**extra.get(node, {}), "enabled": False} for node in (CALIBRATOR, *ADAPTERS)}  # until conducted
    title = f"{comparison.profile.name}, scenario {Path(scenario).stem}"

    def show(acting: str, findings: list[tuple[str, str]]) -> None:
        nonlocal printed_at, found
        time = comparison.steps * comparison.profile.period
        line = f"{time:5.1f} s  {acting:14}  {comparison.progress()}"
        if math.isfinite(deviation := comparison.deviations[-1]):
            line += f"  latent deviation {deviation:5.2f}"
        if time - printed_at >= _PLAIN_LINE_EVERY_S - 1e-6:
            printed_at = time
            console.print(line)
            headlines = "; ".join(headline for headline, _ in findings)
            if headlines and _without_numbers(headlines) != _without_numbers(found):
                console.print(f"         found: {headlines}")
            found = headlines
        if console.is_terminal:
            live.update(line, refresh=True)

    console.print(f"Starting the ROS 2 nodes on loopback: {title}.")
    try:
        with (
            log_path.open("w") as log,
            isolated_domain(),
            Supervisor(options, extra, log, () if view else ["monitor"]) as graph,
            Operator(options.namespace, graph.require_all) as operator,
        ):
            if view:
                console.print(f"Open {page_address(operator)}")
            with Live(console=console, transient=True, auto_refresh=False) as live:
                findings = conduct(operator, chosen, comparison, acting_nodes, show)
            _conclude(comparison, [text for _, text in findings], out / "demo.png", title)
            if view:
                linger(operator, lambda: console.print("The robot is yours until you close the page."))
    except BipedAdaptError as error:
        raise BipedAdaptError(f"{error}; see {log_path}") from None


def _without_numbers(text: str) -> list[str]:
    """A finding whose figure has only settled is no news."""
    return sorted(re.sub(r"[\d.]+", "", text).split("; "))


def _conclude(comparison: "Demo", findings: list[str], picture: Path, title: str) -> None:
    console.print("\nFindings, worst first:" if findings else "\nThe calibration found nothing wrong.")
    for rank, text in enumerate(findings, 1):
        console.print(f"{rank}. {text}")
    before = comparison.table(adapted=False)
    after = comparison.table(adapted=True)
    table = Table("", "before", "after", box=None)
    for label in before:
        table.add_row(label, before[label], after[label])
    console.print()
    console.print(table)
    comparison.draw(picture, title)
    console.print(f"\nPlot: {picture.absolute()}")
