"""What the commands that read a bag share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from biped_adapt.cli.common import console, print_warnings
from biped_adapt.core.errors import FileError
from biped_adapt.core.outputs import Output

if TYPE_CHECKING:
    from biped_adapt.recording.reader import Bag

BagPath = Annotated[
    Path, typer.Argument(metavar="BAG", help="The recording: a ROS bag's folder, or one of its .mcap or .db3 files.")
]
BagNamespace = Annotated[str | None, typer.Option(help="The robot's ROS namespace, if the bag holds several robots.")]
BagRobot = Annotated[
    str | None,
    typer.Option(
        help="The robot's profile: a .yaml file, or the name of a shipped one. [default: the one that the bag names]"
    ),
]


def open_bag(path: Path, namespace: str | None, remap: list[str] | None) -> "Bag":
    from biped_adapt.recording.reader import Bag
    from biped_adapt.ros.bringup.graph import parse_remappings

    return Bag(path, namespace, parse_remappings(",".join(remap or [])))


def robot_of(bag: "Bag", robot: str | None) -> str:
    """The profile that `--robot` names, or else the one that the bag names.

    A bag may come from anyone, so it cannot choose a profile that runs Python code.
    """
    from biped_adapt.robot.profile import load_profile

    if robot:
        return robot
    named = bag.about.get("robot")
    if not named:
        raise FileError(bag.path, "does not say which robot it is of; give --robot")
    if any(term.term == "python" for term in load_profile(named).file.policy.terms):
        raise FileError(bag.path, f"names the profile {named}, which runs code; if you trust that, give it as --robot")
    return named


def output_file(bag: "Bag", out: Path | None, suffix: str, kind: Output) -> Path:
    """By default `out/<the bag's name><suffix>`. Raises if anything but an earlier file of this kind is there."""
    if out is None:
        bag_name = bag.path.absolute().name.removesuffix(".mcap").removesuffix(".db3")
        out = Path("out") / (bag_name + suffix)
    if out.suffix in (".mcap", ".db3") or out.name == "metadata.yaml":
        raise FileError(out, f"is the name of a bag's file; choose one that ends in {suffix}")
    kind.require_replaceable(out)
    return out


def print_bag_warnings(bags: Iterable["Bag"]) -> None:
    """Call it after the bags have been read, since damage shows only then."""
    for bag in bags:
        print_warnings(bag.notes)


def print_findings(findings: list[str], conclusive: bool) -> None:
    """A robot without findings is called healthy only if the walk was long enough to be `conclusive`."""
    for rank, finding in enumerate(findings, 1):
        console.print(f"{rank}. {finding}")
    if conclusive and not findings:
        console.print("No finding: the robot is as its description says.")
