"""`biped-adapt identify`"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from biped_adapt.cli.bags import BagNamespace, BagRobot, open_bag, output_file, print_findings, robot_of
from biped_adapt.cli.common import Remap, console
from biped_adapt.core.errors import FileError

if TYPE_CHECKING:
    from biped_adapt.calibration.body import Body
    from biped_adapt.sim.scenario import Identified


def identify(
    paths: Annotated[list[Path], typer.Argument(metavar="BAG...", help="Recordings of one robot, oldest first.")],
    robot: BagRobot = None,
    out: Annotated[Path | None, typer.Option(help="The scenario file to write. [default: out/BAG.twin.yaml]")] = None,
    state_file: Annotated[
        Path | None, typer.Option(help="Also write the calibration there, as a saved state for `up --resume`.")
    ] = None,
    actuator_network: Annotated[
        bool, typer.Option("--actuator-network", help="Also fit a small network, for backlash and lag.")
    ] = False,
    namespace: BagNamespace = None,
    remap: Remap = None,
) -> None:
    """Say what is wrong with a recorded robot, and write its digital twin."""
    from biped_adapt.recording.findings import AFTERWARDS, SHORTEST_WALK_S
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.twin.file import TWIN, write_twin
    from biped_adapt.twin.identify import identify as make_twin
    from biped_adapt.twin.start import START, write_start
    from biped_adapt.twin.walk import read_walk

    bags = [open_bag(path, namespace, remap) for path in paths]
    named = robot_of(bags[0], robot)
    for bag in bags:
        if not robot and Path(bag.about.get("robot", named)).stem != Path(named).stem:
            raise FileError(
                bag.path, f"is of {bag.about['robot']}, and the first bag of {named}; give --robot if both are"
            )
    profile = load_profile(named)
    out = output_file(bags[0], out, ".twin.yaml", TWIN)
    if state_file:
        if state_file.resolve() == out.resolve():
            raise FileError(state_file, "is where the twin goes; choose another --state-file")
        START.require_replaceable(state_file, "--state-file")

    walk = read_walk(bags, profile)
    findings = [finding.text for finding in walk.calibrator.findings()]
    doubt = walk.doubt
    print_findings(findings, not doubt and walk.walked_s >= SHORTEST_WALK_S)  # a fault may show with no walk at all
    for note in (note for bag in bags for note in bag.notes):
        console.print(f"warning: {note}")
    walk.require_enough(bags[-1])
    if doubt:
        console.print(f"warning: {doubt}, so the twin may be far off")

    twin = make_twin(walk, actuator_network)
    write_twin(twin, out)
    assert twin.identified is not None
    _print_estimates(walk.calibrator.estimator.body, twin.identified)
    console.print(f"wrote {out}" + "; `up` needs --control impedance for its delay" * bool(twin.delay_s))
    if state_file and doubt:
        raise FileError(state_file, f"not written, since {doubt}; a walk must not start from such estimates")
    if state_file:
        write_start(walk.calibrator, state_file)
        options = shlex.join(["--robot", named, "--state-file", str(state_file), "--resume"])
        console.print(f"wrote {state_file}; to start a walk calibrated, give `up` {options}")
    elif findings and not doubt:
        console.print(f"{AFTERWARDS} With --state-file FILE, `up` can start from this one.")


def _print_estimates(body: "Body", found: "Identified") -> None:
    """Only those that differ from the description. The twin's file has all."""
    from biped_adapt.twin.identify import differences

    table = Table("axis", "value", "90% interval", box=None)
    for axis, estimate in differences(found, body).items():
        table.add_row(Text(axis), f"{estimate.value:.3g}", "{:.3g} to {:.3g}".format(*estimate.interval))
    heading = f"\n{body.profile.name}, from {found.walked_s:.0f} s of walking"
    if table.rows:
        console.print(f"{heading}, clearly differs from its description in:", table, sep="\n")
    else:
        console.print(f"{heading}: no axis clearly differs from its description.")
    by_key: dict[str, list[str]] = {}
    for axis in found.undetermined:
        by_key.setdefault(axis.split("/")[0], []).append(axis)
    vague = (axes[0] if len(axes) == 1 else f"{key} of {len(axes)} joints" for key, axes in by_key.items())
    console.print(f"This recording cannot determine: {', '.join(vague)}")
