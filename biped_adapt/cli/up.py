"""`biped-adapt up`"""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.common import (
    CONTROL_HELP,
    HEED_VERDICT_HELP,
    ModelsFolder,
    OptionalRobot,
    ParamsFile,
    Record,
    Remap,
    Sensors,
    Task,
    View,
    sensor_set,
)
from biped_adapt.core.errors import BipedAdaptError


class Driver(str, Enum):
    SIM = "sim"
    EXTERNAL = "external"
    UNITREE = "unitree"
    UNITREE_SIM = "unitree-sim"


def up(
    robot: OptionalRobot = None,
    task: Task = "velocity",
    driver: Annotated[
        Driver,
        typer.Option(
            help="What the stack controls: a robot in MuJoCo (sim), a robot whose ROS driver you start yourself "
            "(external), a real Unitree (unitree), or a simulated one behind the real driver (unitree-sim)."
        ),
    ] = Driver.SIM,
    interface: Annotated[
        str | None, typer.Option(help="Real Unitree only: the network interface that the robot is on.")
    ] = None,
    domain: Annotated[
        int | None, typer.Option(help="Unitree only: the robot's DDS domain. [default: 0, or 1 for unitree-sim]")
    ] = None,
    motor_table: Annotated[
        str | None,
        typer.Option(
            help="Unitree only: the table of which motor drives which joint, by name or path. "
            "[default: the shipped one that fits the robot]"
        ),
    ] = None,
    gamepad: Annotated[
        str | None,
        typer.Option(help="A gamepad mapping's name or path, or off. [default: unitree for a Unitree, else off]"),
    ] = None,
    odom_frame: Annotated[str | None, typer.Option(help="The name of the odometry's TF frame. [default: odom]")] = None,
    base_frame: Annotated[
        str | None, typer.Option(help="The name of the base's TF frame. [default: the profile's base_link]")
    ] = None,
    adapt: Annotated[
        str | None,
        typer.Option(
            help="Which layers act: off, calibration, or the calibration and one of pi (a PI loop on the velocity), "
            "behavior (adapts the PD gains), reference (adapts the command) and both. "
            "A robot without trained models gets the PI loop. [default: off on hardware, both in simulation]"
        ),
    ] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(
            help="A file of values that you know about the robot, for the calibration to start from. "
            "Without --scenario, a simulated robot is given these values."
        ),
    ] = None,
    control: Annotated[
        str | None, typer.Option(help=f"{CONTROL_HELP} [default: impedance for a Unitree, else effort]")
    ] = None,
    scenario: Annotated[
        str | None,
        typer.Option(help="Simulation only: what is wrong with the robot, as a shipped scenario's name or a file."),
    ] = None,
    sensors: Sensors = None,
    duration: Annotated[float | None, typer.Option(min=0, help="Stop after this many seconds.")] = None,
    namespace: Annotated[
        str | None, typer.Option(help="The ROS namespace of all nodes and topics. [default: sim for sim, else none]")
    ] = None,
    params_file: ParamsFile = None,
    models: ModelsFolder = None,
    remap: Remap = None,
    record: Record = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Start from what the calibration and the adapters learned last time.")
    ] = False,
    state_file: Annotated[
        Path | None,
        typer.Option(help="The file in which that is saved for --resume. [default: in $BIPED_ADAPT_HOME]"),
    ] = None,
    heed_verdict: Annotated[bool | None, typer.Option(help=f"{HEED_VERDICT_HELP} [default: heed-verdict]")] = None,
    view: View = False,
    rviz: Annotated[bool, typer.Option("--rviz", help="Show the live monitor in rviz2.")] = False,
    lockstep: Annotated[
        bool, typer.Option("--lockstep", help="Simulation only: wait for the nodes each step, and not for the clock.")
    ] = False,
    publish_clock: Annotated[
        bool, typer.Option("--publish-clock", help="Simulation only: publish simulated time on /clock.")
    ] = False,
    motion_capture: Annotated[
        bool,
        typer.Option(
            "--motion-capture",
            help="Simulation only: publish the base's and the hand's pose on external_odom and external_ee.",
        ),
    ] = False,
    viewer: Annotated[bool, typer.Option("--viewer", help="Simulation only: open MuJoCo's viewer.")] = False,
) -> None:
    """Run the stack on a real or simulated robot.

    It starts the same ROS 2 nodes as the launch files do, and stops them on Ctrl-C.
    """
    from biped_adapt.core.userfile import parse
    from biped_adapt.ros.bringup.graph import RobotOptions, SimOptions, check
    from biped_adapt.ros.bringup.running import run_stack
    from biped_adapt.tasks import find_task

    # None stands for an option that was not given, and so does False for a flag that only a simulation has.
    given = {
        "robot": robot or find_task(task).robot,
        "task": task,
        "motion_capture": motion_capture or None,
        "adapt": adapt,
        "control": control,
        "namespace": namespace,
        "scenario": scenario,
        "models": _as_text(models),
        "params_file": _as_text(params_file),
        "lockstep": lockstep or None,
        "publish_clock": publish_clock or None,
        "viewer": viewer or None,
        "remap": ",".join(remap) if remap else None,
        "record": _as_text(record),
        "view": view,
        "rviz": rviz,
        "sensors": sensor_set(sensors),
        "resume": resume,
        "state_file": _as_text(state_file),
        "driver": driver.value,
        "interface": interface,
        "domain": domain,
        "motor_table": motor_table,
        "gamepad": gamepad,
        "odom_frame": odom_frame,
        "base_frame": base_frame,
        "heed_verdict": heed_verdict,
        "calibration": _as_text(calibration),
    }
    values = {name: value for name, value in given.items() if value is not None}

    is_simulated = driver in (Driver.SIM, Driver.UNITREE_SIM)
    schema = SimOptions if is_simulated else RobotOptions
    for name in values:
        if name not in schema.model_fields:
            flag = "--" + name.replace("_", "-")
            raise BipedAdaptError(f"{flag} is only for --driver {_driver_that_takes(name, is_simulated).value}")

    options = parse(schema, values)
    check(options)
    run_stack(options, duration)


def _as_text(path: Path | None) -> str | None:
    return None if path is None else str(path)


def _driver_that_takes(option: str, is_simulated: bool) -> Driver:
    """For an option that the chosen driver does not have."""
    if not is_simulated:
        return Driver.SIM
    if option == "interface":
        return Driver.UNITREE
    return Driver.EXTERNAL
