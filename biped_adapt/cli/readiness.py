"""`biped-adapt readiness`"""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table

from biped_adapt.cli.common import Seed, Workers, console, workforce
from biped_adapt.core.errors import BipedAdaptError, FileError

if TYPE_CHECKING:
    from biped_adapt.twin.readiness import Plan, Verdict
    from biped_adapt.twin.sweep import Sweep

_CANNOT_JUDGE = 2  # the exit status, since 1 means not ready


def readiness(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="With ranges, probes and real.")],
    robot: Annotated[str | None, typer.Option(help="Also walk this robot's policy across the ranges.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    twin: Annotated[Path | None, typer.Option(help="A scenario from identify, in place of the file's real.")] = None,
    out: Annotated[Path, typer.Option(help="The picture of the walks.")] = Path("out/readiness.png"),
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Check a policy's training ranges before its first run. Exits with 0 when ready, 1 when not, 2 on an error."""
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.twin.readiness import judge, load_plan

    try:
        plan = load_plan(path, twin)
        walks = None
        verdict = judge(plan)
        if robot:
            from biped_adapt.twin.sweep import PICTURE, draw_sweep, sweep

            if out.suffix.lower() != ".png":
                raise FileError(out, "--out takes a .png file")
            PICTURE.require_replaceable(out)
            with workforce(workers, None) as pool:
                walks = sweep(plan, load_profile(robot), seed, pool)
            walks.amend(verdict)
            draw_sweep(walks, plan, out)
    except (BipedAdaptError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(_CANNOT_JUDGE) from None
    report = _report(plan, verdict, walks, out)
    if as_json:
        typer.echo(json.dumps(report, indent=2, allow_nan=False))
    else:
        _show(report)
    raise typer.Exit(0 if report["ready"] else 1)


def _report(plan: "Plan", verdict: "Verdict", walks: "Sweep | None", picture: Path) -> dict[str, Any]:
    from biped_adapt.twin.readiness import READINESS_VERSION

    def label(axis: str) -> str:
        return plan.labels.get(axis, axis)

    def number(value: float) -> float | None:
        return round(float(value), 4) if math.isfinite(value) else None

    return {
        "format_version": READINESS_VERSION,
        "ready": not verdict.problems,
        "probes_passed": sum(not axes for axes in verdict.outside),
        "probes_total": len(verdict.outside),
        "nearest_margin": min((margin.nearest for margin in verdict.margins), default=None),
        "probes": [
            {"setting": {label(axis): value for axis, value in probe.items()}, "outside": list(map(label, axes))}
            for probe, axes in zip(plan.probes, verdict.outside, strict=True)
        ],
        "margins": [asdict(margin) | {"axis": label(margin.axis)} for margin in verdict.margins],
        "unmeasured": list(map(label, verdict.unmeasured)),
        "never_randomized": list(map(label, verdict.never_randomized)),
        "widen": {label(axis): list(edges) for axis, edges in verdict.widen.items()},
        "walks": walks
        and {
            "success": number(walks.success),
            "center_error": number(walks.center.mean()),
            "real_error": None if walks.real is None else number(walks.real.mean()),
            "edge_over_center": {label(axis): number(ratio) for axis, ratio in walks.edge_ratios().items()},
            "edges_much_worse": list(map(label, walks.steep())),
            "picture": str(picture),
        },
        "problems": verdict.problems,
        "warnings": verdict.warnings,
    }


def _show(report: dict[str, Any]) -> None:
    def cell(value: float | None, otherwise: str = "-") -> str:
        return otherwise if value is None else f"{value:.3g}"

    console.print(f"{report['probes_passed']} of {report['probes_total']} probes lie inside the ranges")
    for probe in report["probes"]:
        outcome = f"outside in {', '.join(probe['outside'])}" if probe["outside"] else "inside"
        console.print(f"  {', '.join(f'{axis} {value:g}' for axis, value in probe['setting'].items())}: {outcome}")
    if report["margins"]:
        table = Table("axis", "real", "to the low edge", "to the high edge", "required", box=None)
        for margin in report["margins"]:
            table.add_row(margin["axis"], *(cell(margin[key]) for key in ("value", "low", "high", "required")))
        console.print("", table, f"nearest margin: {report['nearest_margin']:.3g}", sep="\n")
    for key, heading in (("unmeasured", "not known of the real robot"), ("never_randomized", "never randomized")):
        if report[key]:
            console.print(f"{heading}: {', '.join(report[key])}")
    if walks := report["walks"]:
        errors = f"{cell(walks['center_error'], 'a fall')} at the center"
        errors += f", {cell(walks['real_error'])} at the real setting" * (walks["real_error"] is not None)
        edges = ", ".join(f"{axis} {cell(ratio, 'a fall')}" for axis, ratio in walks["edge_over_center"].items())
        console.print(f"\n{walks['success']:.0%} of the walks stay up. Velocity error in m/s: {errors}")
        console.print(f"the worse edge over the center: {edges}\nwrote {walks['picture']}")
    console.print()
    for warning in report["warnings"]:
        console.print(f"warning: {warning}")
    for axis, (low, high) in report["widen"].items():
        console.print(f"widen {axis} to [{low:g}, {high:g}]")
    console.print("ready" if report["ready"] else "not ready: " + "; ".join(report["problems"]))
