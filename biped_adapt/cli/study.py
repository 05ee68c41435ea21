"""`biped-adapt study`"""

from enum import Enum
from typing import Annotated

import typer

from biped_adapt.cli.common import ModelsFolder, Robot, console


class Study(str, Enum):
    DEVIATION = "deviation"
    RECOVERY = "recovery"
    ENDURANCE = "endurance"
    RESUME = "resume"
    SPEED = "speed"


def study(
    name: Annotated[Study, typer.Argument(help="What to measure. Run `speed` on an idle machine.")],
    robot: Robot,
    models: ModelsFolder = None,
) -> None:
    """Measure what the suites' scores do not show."""
    from biped_adapt.evaluation import speed, studies
    from biped_adapt.evaluation.methods import MethodSettings
    from biped_adapt.robot.profile import load_profile

    measure = {
        Study.DEVIATION: studies.deviation,
        Study.RECOVERY: studies.recovery,
        Study.ENDURANCE: studies.endurance,
        Study.RESUME: studies.resume,
        Study.SPEED: speed.speed,
    }[name]
    for label, value in measure(load_profile(robot), MethodSettings(models)).items():
        console.print(f"{label}: {value:.4g}")
