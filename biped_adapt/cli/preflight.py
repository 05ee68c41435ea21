"""`biped-adapt preflight`"""

from typing import Annotated

import typer

from biped_adapt.cli.common import Control, Remap, Robot, console


def preflight(
    robot: Robot,
    duration: Annotated[float, typer.Option(min=1, max=600, help="How many seconds to listen.")] = 10.0,
    control: Control = "effort",
    namespace: Annotated[str, typer.Option(help="Of the driver's topics.")] = "",
    remap: Remap = None,
) -> None:
    """Listen to a driver without commanding it, and say what breaks the contract. Exits with 1 if anything does."""
    from biped_adapt.core.userfile import parse
    from biped_adapt.robot.kinematics import Kinematics
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.ros.bringup.graph import RobotOptions, check_namespace
    from biped_adapt.ros.bringup.supervisor import require_ros

    options = parse(RobotOptions, {"control": control, "remap": ",".join(remap or [])})
    profile = load_profile(robot)
    remappings = options.remappings()
    check_namespace(namespace)
    Kinematics(profile)
    require_ros()
    from biped_adapt.ros.tools.operator import Operator
    from biped_adapt.ros.tools.preflight import Preflight

    console.print(f"Listening for {duration:g} s. Hold the robot upright, then tilt it, turn it and move its joints.")
    with Operator(namespace, remappings=remappings) as operator:
        listener = Preflight(operator, profile, impedance=control == "impedance")
        listener.listen(duration)
        findings = list(listener.findings())
    checks = [finding.check for finding in findings]
    for finding in sorted(findings, key=lambda finding: checks.index(finding.check)):
        console.print(f"{finding.verdict:4}  {finding.check:10}  {finding.detail}")
        if finding.remedy:
            console.print(f"{'':18}-> {finding.remedy}")
    failures, notes = (sum(finding.verdict == verdict for finding in findings) for verdict in ("FAIL", "note"))
    console.print(f"\n{'Not ready' if failures else 'Ready'}: {failures} failed, {notes} to look at.")
    raise typer.Exit(bool(failures))
