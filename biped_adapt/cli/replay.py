"""`biped-adapt replay`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from biped_adapt.cli.bags import BagNamespace, BagPath, BagRobot, open_bag, output_file, robot_of
from biped_adapt.cli.common import ModelsFolder, ParamsFile, Remap, console, overrides

_NODES = {
    "estimator": "state_estimator",
    "external": "state_estimator",
    "calibrator": "calibrator",
    "reference": "reference_optimizer",
}
_LABELS = {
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
    out: Annotated[Path | None, typer.Option(help="The table of steps to write. [default: out/BAG.csv]")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", help="As estimator.contact_load=0.4 or reference.learning=false.")
    ] = None,
    params_file: ParamsFile = None,
    models: ModelsFolder = None,
    namespace: BagNamespace = None,
    remap: Remap = None,
) -> None:
    """Rerun the estimator, the calibration, the encoder and the closed-loop model on a recording."""
    from biped_adapt.core.userfile import parse
    from biped_adapt.pipeline import has_models, load_models
    from biped_adapt.recording.replay import STEPS, ReplaySettings, write_replay
    from biped_adapt.recording.replay import replay as rerun
    from biped_adapt.recording.steps import recorded_steps, recorded_task
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.ros.bringup.parameter_file import read_parameter_file

    given = overrides(assignments, _NODES)

    def settings(filed: dict[str, dict[str, Any]]) -> ReplaySettings:
        groups = {}
        for group, defaults in vars(ReplaySettings()).items():
            values = {name: filed.get(_NODES[group], {}).get(name, default) for name, default in defaults}
            groups[group] = parse(type(defaults), values | given[group])
        return ReplaySettings(**groups)

    chosen = settings({})
    bag = open_bag(path, namespace, remap)
    profile = load_profile(robot_of(bag, robot))
    out = output_file(bag, out, ".csv", STEPS)
    if params_file:  # which parameters there are depends on the profile
        chosen = settings(read_parameter_file(params_file, profile))
    trained = load_models(profile, models) if models or has_models(profile) else None
    task = recorded_task(bag)
    rows = rerun(recorded_steps(bag, profile), profile, trained, chosen, task)
    counts, means = write_replay(rows, out)
    for note in bag.notes:
        console.print(f"warning: {note}")
    seconds, walked = (counts[column] * profile.period for column in ("stamp_s", "wanted_vx"))
    console.print(f"{profile.name}, {task.name}: {seconds:.1f} s, of which {walked:.1f} s walking. Means:")
    for name, mean in means.items():
        console.print(f"  {_LABELS[name]:50}{mean:.4f}")
    if trained is None:
        console.print("The adapters did not run: this robot has no models, which `biped-adapt prepare` trains.")
    elif not walked:
        console.print("The adapters did not run: they need policy/command, which the policy publishes in a walk.")
    console.print(f"wrote {out}")
