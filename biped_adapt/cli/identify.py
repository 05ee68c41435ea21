"""`biped-adapt identify`"""

from pathlib import Path
from typing import Annotated

import typer
from rich.markup import escape
from rich.table import Table

from biped_adapt.cli.bags import BagNamespace, BagPath, BagRobot, open_bag, output_file, robot_of
from biped_adapt.cli.common import Remap, console
from biped_adapt.robot.errors import BipedAdaptError, FileError


def identify(
    path: BagPath,
    robot: BagRobot = None,
    out: Annotated[Path | None, typer.Option(help="The scenario file to write. [default: out/BAG.twin.yaml]")] = None,
    actuator_network: Annotated[
        bool, typer.Option("--actuator-network", help="Also fit a small network, for backlash and lag.")
    ] = False,
    namespace: BagNamespace = None,
    remap: Remap = None,
) -> None:
    """Fit a digital twin to a recording of a minute of walking."""
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.twin.file import TWIN, write_twin
    from biped_adapt.twin.identify import identify as fit
    from biped_adapt.twin.walk import read_walk

    bag = open_bag(path, namespace, remap)
    profile, out = load_profile(robot_of(bag, robot)), output_file(bag, out, ".twin.yaml", TWIN)
    walk = read_walk(bag, profile)
    try:
        twin = fit(walk, profile, actuator_network)
    except FileError:
        raise
    except BipedAdaptError as error:
        raise FileError(bag.path, error) from None
    write_twin(twin, out)
    for note in bag.notes:
        console.print(f"warning: {note}")
    assert twin.identified is not None
    found, table = twin.identified, Table("axis", "value", "90% interval", "", box=None)
    for axis, estimate in found.estimates.items():
        span = "{:.4f} to {:.4f}".format(*estimate.interval)
        table.add_row(escape(axis), f"{estimate.value:.4f}", span, "undetermined" * (axis in found.undetermined))
    console.print(f"{profile.name}, from {found.walked_s:.0f} s of walking:", table, sep="\n")
    console.print(f"This recording cannot determine: {', '.join(found.undetermined)}")
    console.print(f"wrote {out}" + "; `up` needs --control impedance for its delay" * bool(twin.delay_s))
