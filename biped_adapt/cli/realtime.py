"""`biped-adapt realtime`"""

from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.common import Control, ModelsFolder, OptionalRobot, ParamsFile, Task, console
from biped_adapt.cli.node_log import log_file
from biped_adapt.core.errors import BipedAdaptError


def realtime(
    robot: OptionalRobot = None,
    task: Task = "velocity",
    duration: Annotated[float, typer.Option(min=2, max=86400, help="How many seconds to walk.")] = 60.0,
    control: Control = "effort",
    params_file: ParamsFile = None,
    models: ModelsFolder = None,
    out: Annotated[Path, typer.Option(help="The folder for the nodes' log.")] = Path("out/realtime"),
) -> None:
    """Measure whether this computer is fast enough.

    It runs the ROS 2 nodes against a simulated robot in real time, and prints their latency, their CPU load and how
    soon they react to faults. Keep the computer otherwise idle while it runs.
    """
    from biped_adapt.core.userfile import parse
    from biped_adapt.ros.bringup.graph import SimOptions, check
    from biped_adapt.ros.bringup.isolation import isolated_domain
    from biped_adapt.ros.bringup.supervisor import require_ros
    from biped_adapt.tasks import find_task

    chosen_task = find_task(task)
    values = {
        "robot": robot or chosen_task.robot,
        "task": task,
        "motion_capture": bool(chosen_task.follower),
        "control": control,
        "params_file": str(params_file or ""),
        "models": str(models or ""),
    }
    options = parse(SimOptions, values)
    check(options)
    log_path = log_file(out)

    require_ros()
    from biped_adapt.ros.tools.realtime import measure

    out.mkdir(parents=True, exist_ok=True)
    try:
        with log_path.open("w") as log, isolated_domain():
            for label, value in measure(options, duration, log):
                console.print(f"{label}: {value}")
    except BipedAdaptError as error:
        raise BipedAdaptError(f"{error}; see {log_path}") from None
