"""`biped-adapt up`"""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.common import (
    AnyRobot,
    ModelsFolder,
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
    robot: AnyRobot = None,
    task: Task = "velocity",
    driver: Annotated[
        Driver, typer.Option(help="The MuJoCo bridge, a driver that you run, or a Unitree, real or simulated.")
    ] = Driver.SIM,
    interface: Annotated[str | None, typer.Option(help="unitree: the network interface to the robot.")] = None,
    domain: Annotated[int | None, typer.Option(help="The Unitree's DDS domain. [default: 0, or 1 simulated]")] = None,
    motor_table: Annotated[
        str | None, typer.Option(help="The Unitree's, by name or path. [default: what fits]")
    ] = None,
    gamepad: Annotated[
        str | None, typer.Option(help="off, or a mapping's name or path. [default: unitree for a Unitree, else off]")
    ] = None,
    odom_frame: Annotated[str | None, typer.Option(help="The odometry's frame. [default: odom]")] = None,
    base_frame: Annotated[str | None, typer.Option(help="The base's frame. [default: the profile's base_link]")] = None,
    adapt: Annotated[
        str | None,
        typer.Option(
            help="off, calibration, or on top of it pi, behavior, reference or both. Without models a PI loop tracks. "
            "[default: off on hardware, both in simulation]"
        ),
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(help="Known values to start from. sim: without --scenario, the robot has them.")
    ] = None,
    control: Annotated[
        str | None,
        typer.Option(help="Who closes the PD loop: effort or impedance. [default: effort but for a Unitree]"),
    ] = None,
    scenario: Annotated[str | None, typer.Option(help="sim: a shipped scenario's name, or a file.")] = None,
    sensors: Sensors = None,
    duration: Annotated[float | None, typer.Option(min=0, help="Stop after this many seconds.")] = None,
    namespace: Annotated[
        str | None, typer.Option(help="Of every node and topic. [default: sim for sim, else none]")
    ] = None,
    params_file: ParamsFile = None,
    models: ModelsFolder = None,
    remap: Remap = None,
    record: Record = None,
    resume: Annotated[bool, typer.Option("--resume", help="Start from the saved adapted state.")] = False,
    state_file: Annotated[
        Path | None, typer.Option(help="Where the adapted state is saved. [default: in your own folder]")
    ] = None,
    heed_verdict: Annotated[
        bool | None,
        typer.Option(help="Let no adapter's models act unless their trial spoke for them. [default: heed]"),
    ] = None,
    view: View = False,
    rviz: Annotated[bool, typer.Option("--rviz", help="Start rviz2 with the monitor's configuration.")] = False,
    lockstep: Annotated[
        bool, typer.Option("--lockstep", help="sim: wait for the stack instead of the wall clock.")
    ] = False,
    publish_clock: Annotated[
        bool, typer.Option("--publish-clock", help="sim: publish simulated time on /clock.")
    ] = False,
    motion_capture: Annotated[
        bool, typer.Option("--motion-capture", help="sim: publish external_odom and external_ee.")
    ] = False,
    viewer: Annotated[bool, typer.Option("--viewer", help="sim: open MuJoCo's viewer.")] = False,
) -> None:
    """Start the stack's nodes, as the launch files do, until Ctrl-C."""
    from biped_adapt.core.userfile import parse
    from biped_adapt.ros.bringup.graph import RobotOptions, SimOptions, check
    from biped_adapt.ros.bringup.running import run_stack
    from biped_adapt.tasks import find_task

    given = {
        "robot": robot or find_task(task).robot, "task": task, "motion_capture": motion_capture or None,
        "adapt": adapt, "control": control, "namespace": namespace, "scenario": scenario,
        "models": models and str(models), "params_file": params_file and str(params_file),
        "lockstep": lockstep or None, "publish_clock": publish_clock or None, "viewer": viewer or None,
        "remap": remap and ",".join(remap), "record": record and str(record), "view": view, "rviz": rviz,
        "sensors": sensor_set(sensors), "resume": resume, "state_file": state_file and str(state_file),
        "driver": driver.value, "interface": interface, "domain": domain, "motor_table": motor_table,
        "gamepad": gamepad, "odom_frame": odom_frame, "base_frame": base_frame, "heed_verdict": heed_verdict,
        "calibration": calibration and str(calibration),
    }  # fmt: skip
    values = {name: value for name, value in given.items() if value is not None}
    schema = SimOptions if driver in (Driver.SIM, Driver.UNITREE_SIM) else RobotOptions
    if misplaced := [name for name in values if name not in schema.model_fields]:
        real = Driver.UNITREE if misplaced[0] == "interface" else Driver.EXTERNAL
        other = real if schema is SimOptions else Driver.SIM
        raise BipedAdaptError(f"--{misplaced[0].replace('_', '-')} is only for --driver {other.value}")
    options = parse(schema, values)
    check(options)
    run_stack(options, duration)
