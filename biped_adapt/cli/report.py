"""`biped-adapt report`"""

from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.bags import BagNamespace, BagPath, open_bag, output_file
from biped_adapt.cli.common import Remap, console


def report(
    path: BagPath,
    out: Annotated[Path | None, typer.Option(help="The page to write. [default: out/BAG.html]")] = None,
    namespace: BagNamespace = None,
    remap: Remap = None,
) -> None:
    """Write one HTML page about a recording: tracking, deviation, gains, guard events, timing and faults."""
    from biped_adapt.recording.report import REPORT, render_report
    from biped_adapt.recording.timeline import Timeline
    from biped_adapt.robot.storage import replacing

    bag = open_bag(path, namespace, remap)
    with replacing(out := output_file(bag, out, ".html", REPORT)) as scratch:
        scratch.write_text(render_report(Timeline(bag)), encoding="utf-8", errors="replace")
    for note in bag.notes:
        console.print(f"warning: {note}")
    console.print(f"wrote {out}")
