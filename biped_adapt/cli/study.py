"""`biped-adapt study`"""

from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from biped_adapt.cli.common import (
    HeedVerdict,
    ModelsFolder,
    Robot,
    SensorChoice,
    Workers,
    console,
    require_training_tools,
    sensor_set,
    split_names,
)

if TYPE_CHECKING:
    from biped_adapt.evaluation.methods import MethodSettings
    from biped_adapt.robot.profile import Profile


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


_STUDIES_WITH_ADAPTERS = Study.HARM, Study.RECOVERY, Study.ENDURANCE, Study.RESUME, Study.SPEED

# How many random robots each study draws by default.
_HARM_DRAWS = 192
_RISK_DRAWS = 128
_TWIN_DRAWS = 10


def study(
    name: Annotated[Study, typer.Argument(metavar="STUDY", help="One from the list above.")],
    robot: Robot,
    models: ModelsFolder = None,
    draws: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="How many random robots to simulate. "
            f"[default: harm {_HARM_DRAWS}, risk {_RISK_DRAWS}, calibration 36, twin {_TWIN_DRAWS}]",
        ),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, help="For harm, risk and calibration: the seed of the random robots.")
    ] = 0,
    methods: Annotated[
        str, typer.Option(help="For harm: the methods of `bench` to count beside off and chance, separated by commas.")
    ] = "pi,calibration,behavior,reference,both",
    resumed: Annotated[
        bool, typer.Option(help="For harm: also count a second walk, which starts with the calibration of the first.")
    ] = False,
    sensors: Annotated[
        SensorChoice, typer.Option(help="For twin and actuators: the sensors of the recorded robot.")
    ] = SensorChoice.CLEAN,
    heed_verdict: HeedVerdict = True,
    workers: Workers = None,
) -> None:
    """Measure one property of the stack in simulation.

    Each figure is printed on a line of its own, as `label: value`. The studies are:

    \b
      calibration  how right the calibration's findings are
      check        how often `check` names a mistake put into the profile
      deviation    how often a healthy robot's deviation stays under 1.0
      harm         how many random robots fall with the stack and not without
      hold         how long a stall of the policy the robot survives
      recovery     how well tracking recovers from a change in mid-walk
      endurance    whether tracking stays as good over 30 minutes
      resume       what a walk gains by starting from a saved state
      risk         how well falls are forecast
      speed        the computing time of a step; needs an idle computer
      twin         how close the twins from `identify` are to the truth
      actuators    what `identify --actuator-network` adds
      alignment    what `align` adds
    """
    from biped_adapt.evaluation import calibration_study, foresight, harm, hold, speed, studies
    from biped_adapt.evaluation.methods import MethodSettings
    from biped_adapt.evaluation.workers import cores
    from biped_adapt.robot.profile import load_profile

    profile = load_profile(robot)
    settings = MethodSettings(models, heed_verdict=heed_verdict)
    workers = workers or cores()
    if name in _STUDIES_WITH_ADAPTERS:
        compared = split_names(methods) if name is Study.HARM else ["both"]
        _warn_of_disabled_adapters(profile, settings, compared)

    studies_without_options = {
        Study.DEVIATION: studies.deviation,
        Study.RECOVERY: studies.recovery,
        Study.ENDURANCE: studies.endurance,
        Study.RESUME: studies.resume,
        Study.SPEED: speed.speed,
    }
    if name in studies_without_options:
        figures = studies_without_options[name](profile, settings)
    elif name is Study.CALIBRATION:
        figures = calibration_study.study_calibration(profile, workers, draws or calibration_study.WALKS, seed)
    elif name is Study.CHECK:
        from biped_adapt.onboarding.planted import study_check

        figures = study_check(profile, workers, console.print)
    elif name is Study.RISK:
        figures = foresight.foresight(profile, settings, draws or _RISK_DRAWS, seed, workers)
    elif name is Study.HOLD:
        figures = hold.survive_holds(profile)
    elif name is Study.HARM:
        episodes = harm.draw_walks(profile, draws or _HARM_DRAWS, seed)
        figures = harm.count_harm(profile, settings, episodes, workers, split_names(methods), resumed)
    else:
        figures = _study_on_recordings(name, profile, settings, draws or _TWIN_DRAWS, sensors)

    for label, value in figures.items():
        console.print(f"{label}: {value:.4g}")


def _warn_of_disabled_adapters(profile: "Profile", settings: "MethodSettings", methods: list[str]) -> None:
    """On stderr, since programs read the figures from stdout."""
    from biped_adapt.evaluation.methods import disabled_adapters
    from biped_adapt.robot.verdict import distrust

    for adapter, reason in disabled_adapters(profile, settings, methods=methods).items():
        typer.echo(f"{distrust(adapter, reason)}.", err=True)


def _study_on_recordings(
    name: Study, profile: "Profile", settings: "MethodSettings", draws: int, sensors: SensorChoice
) -> dict[str, float]:
    """The studies that record walks of the ROS graph."""
    from biped_adapt.ros.bringup.supervisor import require_ros

    require_ros()
    from biped_adapt.cli import twin_study

    if name is Study.ALIGNMENT:
        require_training_tools()
        return twin_study.alignment(profile, settings)
    if name is Study.TWIN:
        return twin_study.twin(profile, draws, sensor_set(sensors))
    return twin_study.actuators(profile, sensor_set(sensors))
