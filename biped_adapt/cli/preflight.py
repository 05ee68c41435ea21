"""`biped-adapt preflight`"""

from typing import Annotated

import typer

from biped_adapt.cli.common import Control, Remap, Robot, console


def preflight(
    robot: Robot,
    duration: Annotated[float, typer.Option(min=1, max=600, help="How many seconds to listen.")] = 10.0,
    control: Control = "effort",
    namespace: Annotated[str, typer.Option(help="The ROS namespace of the driver's topics. [default: none]")] = "",
    remap: Remap = None,
) -> None:
    """Check a robot's driver, without moving the robot.

    Start your driver first. This listens to its topics while you move the robot by hand, and says where they break
    the driver contract in docs/hardware.md. It sends no command, and exits with status 1 if a check fails.
    """
    from biped_adapt.core.userfile import parse
    from biped_adapt.robot.kinematics import Kinematics
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.ros.bringup.graph import RobotOptions, check_namespace
    from biped_adapt.ros.bringup.supervisor import require_ros

    options = parse(RobotOptions, {"control": control, "remap": ",".join(remap or [])})
    profile = load_profile(robot)
    remappings = options.remappings()
    check_namespace(namespace)
    Kinematics(profile)  # raises if the description does not fit the profile

    require_ros()
    from biped_adapt.ros.tools.operator import Operator
    from biped_adapt.ros.tools.preflight import Preflight

    console.print(f"Listening for {duration:g} s. Hold the robot upright, then tilt it, turn it and move its joints.")
    with Operator(namespace, remappings=remappings) as operator:
        listener = Preflight(operator, profile, impedance=control == "impedance")
        listener.listen(duration)
        findings = list(listener.findings())

    # The findings of one check are printed together.
    checks = [finding.check for finding in findings]
    findings.sort(key=lambda finding: checks.index(finding.check))
    for finding in findings:
        console.print(f"{finding.verdict:4}  {finding.check:10}  {finding.detail}")
        if finding.remedy:
            console.print(f"{'':18}-> {finding.remedy}")

    verdicts = [finding.verdict for finding in findings]
    failures = verdicts.count("FAIL")
    conclusion = "Not ready" if failures else "Ready"
    console.print(f"\n{conclusion}: {failures} failed, {verdicts.count('note')} to look at.")
    raise typer.Exit(1 if failures else 0)
