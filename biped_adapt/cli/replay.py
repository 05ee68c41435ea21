"""`biped-adapt replay`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from biped_adapt.cli.bags import BagNamespace, BagPath, BagRobot, open_bag, output_file, print_bag_warnings, robot_of
from biped_adapt.cli.common import ModelsFolder, ParamsFile, Remap, console, parse_overrides

if TYPE_CHECKING:
    from biped_adapt.recording.replay import ReplaySettings

# For each group of `--set`, the node under which a parameter file has those parameters.
_NODE_OF_GROUP = {
    "estimator": "state_estimator",
    "external": "state_estimator",
    "calibrator": "calibrator",
    "reference": "reference_optimizer",
}
_COLUMN_LABELS = {
    "estimate_change": "velocity estimate against the recorded one, m/s",
    "deviation": "latent deviation",
    "recorded_deviation": "  as recorded",
    "prediction_error": "closed-loop model's prediction error, m/s or m",
    "misfit": "calibration's misfit, about 1 if it is good",
    "calibration_change": "its corrections against the recorded ones",
}


def replay(
    path: BagPath,
    robot: BagRobot = None,
    out: Annotated[
        Path | None, typer.Option(help="The table to write, with a row for each policy step. [default: out/BAG.csv]")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="GROUP.NAME=VALUE",
            help="Change a parameter of estimator, external, calibrator or reference, as in "
            "estimator.contact_load=0.4 or reference.learning=false. May be repeated.",
        ),
    ] = None,
    params_file: ParamsFile = None,
    models: ModelsFolder = None,
    namespace: BagNamespace = None,
    remap: Remap = None,
) -> None:
    """Rerun the estimates on a recording, with other settings.

    The state estimator, the calibration and the adapters' models run on the recorded sensors. This shows what other
    settings would have measured and predicted, and not how the robot would have walked with them.
    """
    from biped_adapt.pipeline import has_models, load_models
    from biped_adapt.recording.replay import STEPS, write_replay
    from biped_adapt.recording.replay import replay as replay_steps
    from biped_adapt.recording.steps import recorded_steps, recorded_task
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.ros.bringup.parameter_file import read_parameter_file

    overrides = parse_overrides(assignments, _NODE_OF_GROUP)
    settings = _settings({}, overrides)  # a mistake in --set shows before the bag is read
    bag = open_bag(path, namespace, remap)
    profile = load_profile(robot_of(bag, robot))
    out = output_file(bag, out, ".csv", STEPS)
    if params_file:  # it can be read only now, since the profile decides which parameters there are
        settings = _settings(read_parameter_file(params_file, profile), overrides)
    loaded_models = load_models(profile, models) if models or has_models(profile) else None

    task = recorded_task(bag)
    rows = replay_steps(recorded_steps(bag, profile), profile, loaded_models, settings, task)
    counts, means = write_replay(rows, out)

    print_bag_warnings([bag])
    recorded_s = counts["stamp_s"] * profile.period
    walked_s = counts["wanted_vx"] * profile.period
    console.print(f"{profile.name}, {task.name}: {recorded_s:.1f} s, of which {walked_s:.1f} s walking. Means:")
    for column, mean in means.items():
        console.print(f"  {_COLUMN_LABELS[column]:50}{mean:.4f}")
    if loaded_models is None:
        console.print("The adapters did not run: this robot has no models, which `biped-adapt prepare` trains.")
    elif not walked_s:
        console.print("The adapters did not run: they need policy/command, which the policy publishes in a walk.")
    console.print(f"wrote {out}")


def _settings(file_values: dict[str, dict[str, Any]], overrides: dict[str, dict[str, str]]) -> "ReplaySettings":
    """`--set` outranks the parameter file, which outranks the defaults."""
    from biped_adapt.core.userfile import parse
    from biped_adapt.recording.replay import ReplaySettings

    groups = {}
    for group, defaults in vars(ReplaySettings()).items():
        node_values = file_values.get(_NODE_OF_GROUP[group], {})
        values = {name: node_values.get(name, default) for name, default in defaults}
        groups[group] = parse(type(defaults), values | overrides[group])
    return ReplaySettings(**groups)
