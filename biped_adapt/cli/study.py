"""`biped-adapt study`"""

from enum import Enum
from typing import Annotated

import typer

from biped_adapt.cli.common import ModelsFolder, Robot, Workers, console, require_training_tools


class Study(str, Enum):
    CHECK = "check"
    DEVIATION = "deviation"
    HARM = "harm"
    HOLD = "hold"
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
    draws: Annotated[
        int | None, typer.Option(min=1, help="How many random robots. [default: 192 for harm, 10 for twin]")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="harm: which random robots.")] = 0,
    workers: Workers = None,
) -> None:
    """Measure what the suites' scores do not show."""
    from biped_adapt.evaluation import harm, hold, speed, studies
    from biped_adapt.evaluation.methods import MethodSettings
    from biped_adapt.evaluation.workers import cores
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.ros.bringup.supervisor import require_ros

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
    elif name is Study.CHECK:
        from biped_adapt.onboarding.planted import study_check

        figures = study_check(profile, workers or cores(), console.print)
    elif name is Study.HOLD:
        figures = hold.survive_holds(profile)
    elif name is Study.HARM:
        figures = harm.count_harm(profile, settings, harm.draw_walks(profile, draws or 192, seed), workers or cores())
    else:
        require_ros()
        from biped_adapt.cli import twin_study

        if name is Study.ALIGNMENT:
            require_training_tools()
            figures = twin_study.alignment(profile, settings)
        else:
            figures = twin_study.twin(profile, draws or 10) if name is Study.TWIN else twin_study.actuators(profile)
    for label, value in figures.items():
        console.print(f"{label}: {value:.4g}")
