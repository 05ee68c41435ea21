"""`biped-adapt readiness`"""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table

from biped_adapt.cli.common import Seed, Workers, console, print_warnings, worker_pool
from biped_adapt.core.errors import BipedAdaptError, FileError

if TYPE_CHECKING:
    from biped_adapt.twin.readiness import Plan, Verdict
    from biped_adapt.twin.sweep import Sweep

_EXIT_READY = 0
_EXIT_NOT_READY = 1
_EXIT_ERROR = 2


def readiness(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A .yaml file with the policy's training ranges, settings that should lie inside them (probes), "
            "and the real robot's values. Start from examples/readiness.yaml.",
        ),
    ],
    robot: Annotated[
        str | None, typer.Option(help="Also walk this profile's policy across the ranges, in simulation.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    twin: Annotated[
        Path | None, typer.Option(help="Take the real robot's values from this twin, which `identify` wrote.")
    ] = None,
    out: Annotated[Path, typer.Option(help="With --robot: the plot of the walks.")] = Path("out/readiness.png"),
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Check that a policy's training ranges cover a robot.

    Use it before the policy's first run on hardware. The exit status is 0 if the policy is ready, 1 if it is not,
    and 2 after an error.
    """
    from biped_adapt.twin.readiness import judge, load_plan

    try:
        plan = load_plan(path, twin)
        verdict = judge(plan)
        walks = None
        if robot:
            walks = _walk_across_ranges(plan, robot, out, seed, workers)
            walks.add_to_verdict(verdict)
    except (BipedAdaptError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(_EXIT_ERROR) from None

    report = _report(plan, verdict, walks, out)
    if as_json:
        typer.echo(json.dumps(report, indent=2, allow_nan=False))
    else:
        _print_report(report)
    raise typer.Exit(_EXIT_READY if report["ready"] else _EXIT_NOT_READY)


def _walk_across_ranges(plan: "Plan", robot: str, picture: Path, seed: int, workers: int | None) -> "Sweep":
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.twin.sweep import PICTURE, draw_sweep, sweep

    if picture.suffix.lower() != ".png":
        raise FileError(picture, "--out takes a .png file")
    PICTURE.require_replaceable(picture)
    with worker_pool(workers) as pool:
        walks = sweep(plan, load_profile(robot), seed, pool)
    draw_sweep(walks, plan, picture)
    return walks


def _label(plan: "Plan", axis: str) -> str:
    """The axis as the user's file calls it."""
    return plan.labels.get(axis, axis)


def _json_number(value: float) -> float | None:
    """JSON has no NaN or infinity."""
    return round(float(value), 4) if math.isfinite(value) else None


def _report(plan: "Plan", verdict: "Verdict", walks: "Sweep | None", picture: Path) -> dict[str, Any]:
    """What `--json` prints. Its keys are documented in docs/twin.md."""
    from biped_adapt.twin.readiness import READINESS_VERSION

    probes = []
    for probe, axes_outside in zip(plan.probes, verdict.outside, strict=True):
        setting = {_label(plan, axis): value for axis, value in probe.items()}
        probes.append({"setting": setting, "outside": [_label(plan, axis) for axis in axes_outside]})

    return {
        "format_version": READINESS_VERSION,
        "ready": not verdict.problems,
        "probes_passed": len([probe for probe in probes if not probe["outside"]]),
        "probes_total": len(probes),
        "nearest_margin": min((margin.nearest for margin in verdict.margins), default=None),
        "probes": probes,
        "margins": [asdict(margin) | {"axis": _label(plan, margin.axis)} for margin in verdict.margins],
        "unmeasured": [_label(plan, axis) for axis in verdict.unmeasured],
        "never_randomized": [_label(plan, axis) for axis in verdict.never_randomized],
        "widen": {_label(plan, axis): list(edges) for axis, edges in verdict.widen.items()},
        "walks": None if walks is None else _walks_report(plan, walks, picture),
        "problems": verdict.problems,
        "warnings": verdict.warnings,
    }


def _walks_report(plan: "Plan", walks: "Sweep", picture: Path) -> dict[str, Any]:
    return {
        "success": _json_number(walks.success),
        "center_error": _json_number(walks.center.mean()),
        "real_error": None if walks.real is None else _json_number(walks.real.mean()),
        "edge_over_center": {_label(plan, axis): _json_number(ratio) for axis, ratio in walks.edge_ratios().items()},
        "edges_much_worse": [_label(plan, axis) for axis in walks.steep()],
        "picture": str(picture),
    }


def _cell(value: float | None, if_none: str = "-") -> str:
    return if_none if value is None else f"{value:.3g}"


def _print_report(report: dict[str, Any]) -> None:
    console.print(f"{report['probes_passed']} of {report['probes_total']} probes lie inside the ranges")
    for probe in report["probes"]:
        setting = ", ".join(f"{axis} {value:g}" for axis, value in probe["setting"].items())
        outcome = f"outside in {', '.join(probe['outside'])}" if probe["outside"] else "inside"
        console.print(f"  {setting}: {outcome}")

    if report["margins"]:
        table = Table("axis", "real", "to the low edge", "to the high edge", "required", box=None)
        for margin in report["margins"]:
            table.add_row(margin["axis"], *(_cell(margin[key]) for key in ("value", "low", "high", "required")))
        console.print("", table, f"nearest margin: {report['nearest_margin']:.3g}", sep="\n")
    if report["unmeasured"]:
        console.print(f"not known of the real robot: {', '.join(report['unmeasured'])}")
    if report["never_randomized"]:
        console.print(f"never randomized: {', '.join(report['never_randomized'])}")
    if report["walks"]:
        _print_walks(report["walks"])

    console.print()
    print_warnings(report["warnings"])
    for axis, (low, high) in report["widen"].items():
        console.print(f"widen {axis} to [{low:g}, {high:g}]")
    console.print("ready" if report["ready"] else "not ready: " + "; ".join(report["problems"]))


def _print_walks(walks: dict[str, Any]) -> None:
    errors = f"{_cell(walks['center_error'], 'a fall')} at the center of the ranges"
    if walks["real_error"] is not None:
        errors += f", {_cell(walks['real_error'])} at the real setting"
    console.print(f"\n{walks['success']:.0%} of the walks stay up. Velocity error in m/s: {errors}")

    ratios = ", ".join(f"{axis} {_cell(ratio, 'a fall')}" for axis, ratio in walks["edge_over_center"].items())
    console.print(f"error at each range's worse edge, as a multiple of that at the center: {ratios}")
    console.print(f"wrote {walks['picture']}")
