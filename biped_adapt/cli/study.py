"""`biped-adapt study`"""

from enum import Enum
from typing import Annotated

import typer

from biped_adapt.cli.common import ModelsFolder, Robot, console, require_training_tools


class Study(str, Enum):
    DEVIATION = "deviation"
    RECOVERY = "recovery"
    ENDURANCE = "endurance"
    RESUME = "resume"
    SPEED = "speed"
    TWIN = "twin"
    ACTUATORS = "actuators"
    ALIGNMENT = "alignment"


def study(
    name: Annotated[Study, typer.Argument(help="What to measure. Run `speed` on an idle machine.")],
    robot: Robot,
    models: ModelsFolder = None,
    draws: Annotated[int, typer.Option(min=1, help="twin: how many random robots to record.")] = 10,
) -> None:
    """Measure what the suites' scores do not show."""
    from biped_adapt.evaluation import speed, studies
    from biped_adapt.evaluation.methods import MethodSettings
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.ros.supervisor import require_ros

    profile, settings = load_profile(robot), MethodSettings(models)
    in_process = {
        Study.DEVIATION: studies.deviation,
        Study.RECOVERY: studies.recovery,
        Study.ENDURANCE: studies.endurance,
        Study.RESUME: studies.resume,
        Study.SPEED: speed.speed,
    }
    if name in in_process:
        figures = in_process[name](profile, settings)
    else:
        require_ros()
        from biped_adapt.cli import twin_study

        if name is Study.ALIGNMENT:
            require_training_tools()
            figures = twin_study.alignment(profile, settings)
        else:
            figures = twin_study.twin(profile, draws) if name is Study.TWIN else twin_study.actuators(profile)
    for label, value in figures.items():
        console.print(f"{label}: {value:.4g}")
