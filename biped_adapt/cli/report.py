"""`biped-adapt report`"""

from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.bags import (
    BagNamespace,
    BagPath,
    BagRobot,
    open_bag,
    output_file,
    print_bag_warnings,
    print_findings,
    robot_of,
)
from biped_adapt.cli.common import Remap, console


def report(
    path: BagPath,
    out: Annotated[Path | None, typer.Option(help="The page to write. [default: out/BAG.html]")] = None,
    robot: BagRobot = None,
    namespace: BagNamespace = None,
    remap: Remap = None,
) -> None:
    """Write an HTML page about a recorded walk.

    It says what is wrong with the robot, when and why it faulted, how well it followed its commands, what the
    adapters did, and how late the nodes were.
    """
    from biped_adapt.core.storage import replacing
    from biped_adapt.recording.findings import diagnose
    from biped_adapt.recording.report import REPORT, render_report
    from biped_adapt.recording.timeline import Timeline
    from biped_adapt.robot.profile import load_profile

    bag = open_bag(path, namespace, remap)
    out = output_file(bag, out, ".html", REPORT)
    # A wrong --robot is an error. If the profile that the bag names is missing, the page says so and has the rest.
    given_profile = load_profile(robot) if robot else None

    timeline = Timeline(bag)
    diagnosis = diagnose(timeline, lambda: given_profile or load_profile(robot_of(bag, None)))
    with replacing(out) as scratch:
        scratch.write_text(render_report(timeline, diagnosis), encoding="utf-8", errors="replace")

    print_findings(diagnosis.findings, diagnosis.conclusive)
    console.print(diagnosis.basis)
    print_bag_warnings([bag])
    console.print(f"wrote {out}")
