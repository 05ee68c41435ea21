"""What the commands that read a bag share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from biped_adapt.cli.common import console
from biped_adapt.core.errors import FileError
from biped_adapt.core.outputs import Output

if TYPE_CHECKING:
    from biped_adapt.recording.reader import Bag

BagPath = Annotated[Path, typer.Argument(metavar="BAG", help="A bag's folder, or one of its .mcap or .db3 files.")]
BagNamespace = Annotated[str | None, typer.Option(help="The robot's namespace, if the bag holds more than one.")]
BagRobot = Annotated[str | None, typer.Option(help="A profile's name or path. [default: the one that the bag names]")]


def open_bag(path: Path, namespace: str | None, remap: list[str] | None) -> "Bag":
    from biped_adapt.recording.reader import Bag
    from biped_adapt.ros.bringup.graph import parse_remappings

    return Bag(path, namespace, parse_remappings(",".join(remap or [])))


def robot_of(bag: "Bag", robot: str | None) -> str:
    from biped_adapt.robot.profile import load_profile

    if not (named := robot or bag.about.get("robot")):
        raise FileError(bag.path, "does not say which robot it is of; give --robot")
    if not robot and any(term.term == "python" for term in load_profile(named).file.policy.terms):
        raise FileError(bag.path, f"names the profile {named}, which runs code; if you trust that, give it as --robot")
    return named


def output_file(bag: "Bag", out: Path | None, suffix: str, kind: Output) -> Path:
    """By default `out/<the bag's name><suffix>`. Raises if anything but an earlier file of this kind is there."""
    out = out or Path("out") / (bag.path.absolute().name.removesuffix(".mcap").removesuffix(".db3") + suffix)
    if out.suffix in (".mcap", ".db3") or out.name == "metadata.yaml":
        raise FileError(out, f"is the name of a bag's file; choose one that ends in {suffix}")
    kind.require_replaceable(out)
    return out


def print_findings(findings: list[str], conclusive: bool) -> None:
    """Having none is worth a word only if the walk was long enough to be `conclusive`."""
    for rank, finding in enumerate(findings, 1):
        console.print(f"{rank}. {finding}")
    if conclusive and not findings:
        console.print("No finding: the robot is as its description says.")
