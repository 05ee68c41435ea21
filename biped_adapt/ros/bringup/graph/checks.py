"""Opens every file that the nodes will, so that a mistake is one error and nothing starts."""

import shutil
from pathlib import Path

from biped_adapt.adaptation.state_file import STATE, StateFile
from biped_adapt.calibration.known import load_known
from biped_adapt.core.errors import BipedAdaptError, FileError
from biped_adapt.drivers.unitree import SEALED, check_link
from biped_adapt.drivers.unitree.table import load_table
from biped_adapt.operator.gamepad import load_mapping
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile, load_profile
from biped_adapt.robot.verdict import CALIBRATION
from biped_adapt.ros.bringup.graph.names import DRIVERS, UNITREE, check_namespace
from biped_adapt.ros.bringup.graph.options import NOMINAL, PI, Options, RobotOptions, SimOptions
from biped_adapt.ros.runtime.settings import RecorderParameters
from biped_adapt.tasks import TASKS


def check(options: Options) -> None:
    """Raises at the first mistake."""
    check_namespace(options.namespace)
    options.remappings()
    driver_launch = options.driver_launch if isinstance(options, RobotOptions) else ""
    if driver_launch and not Path(driver_launch).expanduser().is_file():
        raise FileError(driver_launch, "no such launch file")

    profile = load_profile(options.robot)
    task = TASKS[options.task]
    Pipeline(profile, task=task)  # which opens the policy and the description
    if options.gamepad != "off":
        load_mapping(options.gamepad)
    if UNITREE in DRIVERS[options.driver]:
        check_link(options.interface if isinstance(options, RobotOptions) else SEALED)
        load_table(profile, options.motor_table)
    if options.calibration:
        load_known(options.calibration, profile)

    models = _checked_models(options, profile)
    _check_state(options, task.state_file(options.state_path(), profile, models))
    from_file = options.parameters_from_file(profile)
    if options.record:
        min_free_mb = from_file.get("recorder", {}).get("min_free_space", RecorderParameters().min_free_space)
        _check_recording(Path(options.record).expanduser(), min_free_mb)
    if options.rviz and not shutil.which("rviz2"):
        raise BipedAdaptError("rviz2 is not installed, or ROS is not sourced; view shows the same scene in a browser")
    if isinstance(options, SimOptions):
        _check_simulation(options, profile)


def _checked_models(options: Options, profile: Profile) -> Models | None:
    models, _, unusable = options.model_choice()
    if unusable and options.adapt not in (CALIBRATION, PI):
        raise BipedAdaptError(f"{unusable}; adapt pi needs no models")
    if models is None and options.adapt == "behavior":
        raise BipedAdaptError(
            f"adapt behavior needs models, and {profile.name} has none: "
            "train them with `biped-adapt prepare`, or use adapt pi, which needs none"
        )
    return models


def _check_state(options: Options, state: StateFile) -> None:
    if not options.state_file:
        options.default_state().take_over(state)
    if options.resume:
        state.load()
    else:
        STATE.require_replaceable(state.path, "state file")


def _check_recording(folder: Path, min_free_mb: float) -> None:
    from biped_adapt.recording.writer import require_room, require_unused

    require_unused(folder)
    require_room(folder, min_free_mb)


def _check_simulation(options: SimOptions, profile: Profile) -> None:
    # Imported here, so that a real robot's stack never loads MuJoCo.
    from biped_adapt.sim.catalog import load_scenario
    from biped_adapt.sim.driver import check_control
    from biped_adapt.sim.plant import Plant
    from biped_adapt.sim.rehearsal import rehearsal_scenario
    from biped_adapt.sim.viewer import require_display

    name = options.rehearsed or options.scenario or NOMINAL
    load = rehearsal_scenario if options.rehearsed else load_scenario
    scenario = load(name, profile)
    try:
        check_control(scenario, options.control)
    except BipedAdaptError as error:
        raise FileError(f"scenario {name}", error) from None
    Plant(profile, [scenario], [0])
    if options.viewer:
        require_display()
