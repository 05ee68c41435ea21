"""`biped-adapt study`"""

from enum import Enum
from typing import Annotated

import typer

from biped_adapt.cli.common import (
    ModelsFolder,
    Robot,
    SensorChoice,
    Workers,
    console,
    names_in,
    require_training_tools,
    sensor_set,
)


class Study(str, Enum):
    CALIBRATION = "calibration"
    CHECK = "check"
    DEVIATION = "deviation"
    HARM = "harm"
    HOLD = "hold"
    RECOVERY = "recovery"
    ENDURANCE = "endurance"
    RESUME = "resume"
    RISK = "risk"
    SPEED = "speed"
    TWIN = "twin"
    ACTUATORS = "actuators"
    ALIGNMENT = "alignment"


_WITH_ADAPTERS = Study.HARM, Study.RECOVERY, Study.ENDURANCE, Study.RESUME, Study.SPEED


def study(
    name: Annotated[Study, typer.Argument(help="What to measure. Run `speed` on an idle machine.")],
    robot: Robot,
    models: ModelsFolder = None,
    draws: Annotated[
        int | None,
        typer.Option(min=1, help="How many random robots. [default: harm 192, risk 128, calibration 36, twin 10]"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="harm, risk, calibration: which random robots.")] = 0,
    methods: Annotated[
        str, typer.Option(help="harm: comma-separated, to count beside off and chance.")
    ] = "pi,calibration,behavior,reference,both",
    resumed: Annotated[
        bool, typer.Option(help="harm: also count a second walk, with the calibration of a first.")
    ] = False,
    sensors: Annotated[
        SensorChoice, typer.Option(help="twin, actuators: the recorded robot's sensors.")
    ] = SensorChoice.CLEAN,
    heed_verdict: Annotated[
        bool, typer.Option(help="Disable an adapter that has not passed its trial, as a robot does.")
    ] = True,
    workers: Workers = None,
) -> None:
    """Measure what the suites' scores do not show."""
    from biped_adapt.evaluation import calibration_study, foresight, harm, hold, speed, studies
    from biped_adapt.evaluation.methods import MethodSettings, disabled_adapters
    from biped_adapt.evaluation.workers import cores
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.robot.verdict import distrust
    from biped_adapt.ros.bringup.supervisor import require_ros

    profile = load_profile(robot)
    settings = MethodSettings(models, heed_verdict=heed_verdict)
    if name in _WITH_ADAPTERS:
        compared = names_in(methods) if name is Study.HARM else ["both"]
        for adapter, why in disabled_adapters(profile, settings, methods=compared).items():
            # Apart from the figures, which programs read.
            typer.echo(f"{distrust(adapter, why)}.", err=True)
    in_process = {
        Study.DEVIATION: studies.deviation,
        Study.RECOVERY: studies.recovery,
        Study.ENDURANCE: studies.endurance,
        Study.RESUME: studies.resume,
        Study.SPEED: speed.speed,
    }
    if name in in_process:
        figures = in_process[name](profile, settings)
    elif name is Study.CALIBRATION:
        walks = draws or calibration_study.WALKS
        figures = calibration_study.study_calibration(profile, workers or cores(), walks, seed)
    elif name is Study.CHECK:
        from biped_adapt.onboarding.planted import study_check

        figures = study_check(profile, workers or cores(), console.print)
    elif name is Study.RISK:
        figures = foresight.foresight(profile, settings, draws or 128, seed, workers or cores())
    elif name is Study.HOLD:
        figures = hold.survive_holds(profile)
    elif name is Study.HARM:
        episodes = harm.draw_walks(profile, draws or 192, seed)
        figures = harm.count_harm(profile, settings, episodes, workers or cores(), names_in(methods), resumed)
    else:
        require_ros()
        from biped_adapt.cli import twin_study

        if name is Study.ALIGNMENT:
            require_training_tools()
            figures = twin_study.alignment(profile, settings)
        elif name is Study.TWIN:
            figures = twin_study.twin(profile, draws or 10, sensor_set(sensors))
        else:
            figures = twin_study.actuators(profile, sensor_set(sensors))
    for label, value in figures.items():
        console.print(f"{label}: {value:.4g}")
