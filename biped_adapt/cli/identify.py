"""`biped-adapt identify`"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from biped_adapt.cli.bags import (
    BagNamespace,
    BagRobot,
    open_bag,
    output_file,
    print_bag_warnings,
    print_findings,
    robot_of,
)
from biped_adapt.cli.common import Remap, console
from biped_adapt.core.errors import FileError

if TYPE_CHECKING:
    from biped_adapt.calibration.body import Body
    from biped_adapt.recording.reader import Bag
    from biped_adapt.sim.scenario import Identified


def identify(
    paths: Annotated[list[Path], typer.Argument(metavar="BAG...", help="Recorded walks of one robot, oldest first.")],
    robot: BagRobot = None,
    out: Annotated[Path | None, typer.Option(help="The twin's file. [default: out/BAG.twin.yaml]")] = None,
    state_file: Annotated[
        Path | None,
        typer.Option(help="Also save the calibration to this file, so that `up --resume` can start a walk from it."),
    ] = None,
    actuator_network: Annotated[
        bool,
        typer.Option("--actuator-network", help="Also fit a small network to the motors, for their backlash and lag."),
    ] = False,
    namespace: BagNamespace = None,
    remap: Remap = None,
) -> None:
    """Find what is wrong with a recorded robot.

    It prints how the robot differs from its description, and writes its digital twin: a scenario file that makes the
    simulated robot differ in the same way. `bench`, `up`, `readiness` and `finetune` take that file.
    """
    from biped_adapt.recording.findings import AFTERWARDS, SHORTEST_WALK_S
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.twin.file import TWIN, write_twin
    from biped_adapt.twin.identify import identify as fit_twin
    from biped_adapt.twin.start import START, write_start
    from biped_adapt.twin.walk import read_walk

    bags = [open_bag(path, namespace, remap) for path in paths]
    robot_name = robot_of(bags[0], robot)
    if not robot:
        _require_same_robot(bags, robot_name)
    profile = load_profile(robot_name)
    out = output_file(bags[0], out, ".twin.yaml", TWIN)
    if state_file:
        if state_file.resolve() == out.resolve():
            raise FileError(state_file, "is where the twin goes; choose another --state-file")
        START.require_replaceable(state_file, "--state-file")

    # The findings come before any refusal, since a joint's fault may show with no walk at all.
    walk = read_walk(bags, profile)
    findings = [finding.text for finding in walk.calibrator.findings()]
    doubt = walk.doubt
    print_findings(findings, conclusive=not doubt and walk.walked_s >= SHORTEST_WALK_S)
    print_bag_warnings(bags)
    walk.require_enough(bags[-1])
    if doubt:
        console.print(f"warning: {doubt}, so the twin may be far off")

    twin = fit_twin(walk, actuator_network)
    write_twin(twin, out)
    assert twin.identified is not None
    _print_differences(walk.calibrator.estimator.body, twin.identified)
    _print_undetermined(twin.identified)
    if twin.delay_s:
        console.print(f"wrote {out}; `up` needs --control impedance for its delay")
    else:
        console.print(f"wrote {out}")

    if state_file:
        if doubt:
            raise FileError(state_file, f"not written, since {doubt}; a walk must not start from such estimates")
        write_start(walk.calibrator, state_file)
        options = shlex.join(["--robot", robot_name, "--state-file", str(state_file), "--resume"])
        console.print(f"wrote {state_file}; to start a walk calibrated, give `up` {options}")
    elif findings and not doubt:
        console.print(f"{AFTERWARDS} With --state-file FILE, `up` can start from this one.")


def _require_same_robot(bags: list["Bag"], first_robot: str) -> None:
    for bag in bags:
        robot = bag.about.get("robot", first_robot)
        if Path(robot).stem != Path(first_robot).stem:
            raise FileError(
                bag.path, f"is of {robot}, but the first bag is of {first_robot}; if they are one robot, give --robot"
            )


def _print_differences(body: "Body", identified: "Identified") -> None:
    """Only the estimates that differ from the description. The twin's file has all."""
    from biped_adapt.twin.identify import differences

    table = Table("axis", "value", "90% interval", box=None)
    for axis, estimate in differences(identified, body).items():
        low, high = estimate.interval
        table.add_row(Text(axis), f"{estimate.value:.3g}", f"{low:.3g} to {high:.3g}")

    heading = f"\n{body.profile.name}, from {identified.walked_s:.0f} s of walking"
    if table.rows:
        console.print(f"{heading}, clearly differs from its description in:", table, sep="\n")
    else:
        console.print(f"{heading}: no axis clearly differs from its description.")


def _print_undetermined(identified: "Identified") -> None:
    """An axis is `KEY` or `KEY/JOINT`. Several joints with one key are counted, and not listed."""
    axes_by_key: dict[str, list[str]] = {}
    for axis in identified.undetermined:
        key = axis.partition("/")[0]
        axes_by_key.setdefault(key, []).append(axis)

    phrases = []
    for key, axes in axes_by_key.items():
        phrases.append(axes[0] if len(axes) == 1 else f"{key} of {len(axes)} joints")
    console.print(f"This recording cannot determine: {', '.join(phrases)}")
