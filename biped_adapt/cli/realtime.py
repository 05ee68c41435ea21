"""`biped-adapt realtime`"""

from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.common import AnyRobot, Control, ModelsFolder, ParamsFile, Task, console
from biped_adapt.cli.walk_folder import log_file
from biped_adapt.core.errors import BipedAdaptError


def realtime(
    robot: AnyRobot = None,
    task: Task = "velocity",
    duration: Annotated[float, typer.Option(min=2, max=86400, help="Seconds of walking.")] = 60.0,
    control: Control = "effort",
    params_file: ParamsFile = None,
    models: ModelsFolder = None,
    out: Annotated[Path, typer.Option(help="Folder for the nodes' log.")] = Path("out/realtime"),
) -> None:
    """Measure the simulated graph's latency, load and reaction to faults on this computer. Keep it idle."""
    from biped_adapt.core.userfile import parse
    from biped_adapt.ros.bringup.graph import SimOptions, check
    from biped_adapt.ros.bringup.isolation import isolated_domain
    from biped_adapt.ros.bringup.supervisor import require_ros
    from biped_adapt.tasks import find_task

    files = {"params_file": str(params_file or ""), "models": str(models or "")}
    chosen = find_task(task)
    walk = {"robot": robot or chosen.robot, "task": task, "motion_capture": bool(chosen.follower)}
    options = parse(SimOptions, {**walk, "control": control, **files})
    check(options)
    log_path = log_file(out)
    require_ros()
    from biped_adapt.ros.tools.realtime import measure

    out.mkdir(parents=True, exist_ok=True)
    try:
        with log_path.open("w") as log, isolated_domain():
            for label, value in measure(options, duration, log):
                console.print(f"{label:44}{value}")
    except BipedAdaptError as error:
        raise BipedAdaptError(f"{error}; see {log_path}") from None
