"""`biped-adapt align`"""

from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.bags import BagNamespace, BagRobot, open_bag, robot_of
from biped_adapt.cli.common import ModelsFolder, Remap, Seed, Workers, console, require_training_tools, workforce
from biped_adapt.core.errors import FileError


def align(
    paths: Annotated[
        list[Path], typer.Argument(metavar="BAG...", help="Walks of the healthy robot, with --adapt calibration.")
    ],
    robot: BagRobot = None,
    out: Annotated[Path | None, typer.Option(help="A new folder for the models. [default: out/NAME_aligned]")] = None,
    models: ModelsFolder = None,
    seed: Seed = 0,
    namespace: BagNamespace = None,
    remap: Remap = None,
    workers: Workers = None,
) -> None:
    """Adapt the behavior encoder to a robot's own sensors, from unlabelled recordings, and try the result."""
    from biped_adapt.core.outputs import require_writable
    from biped_adapt.pipeline import load_models
    from biped_adapt.robot.models import MANIFEST
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.tasks import TASKS, VELOCITY
    from biped_adapt.twin.encodings import encode_recording

    bags = [open_bag(path, namespace, remap) for path in paths]
    profile = load_profile(robot_of(bags[0], robot))
    original = load_models(profile, models)
    out = out or Path("out") / f"{profile.name}_aligned"
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FileError(out, "exists already; the aligned models need a new or empty folder")
    if out.resolve().is_relative_to(original.folder.resolve()):
        raise FileError(out, "is inside the folder of the models to copy")
    require_writable(out)
    require_training_tools()
    from biped_adapt.training.align import align as train
    from biped_adapt.training.prepare import prepare_verdict
    from biped_adapt.training.recipe import Recipe

    walks = [encode_recording(bag, profile, original) for bag in bags]
    outcome = train(profile, original, walks, out.resolve(), f"biped-adapt align --seed {seed}", seed)
    for note in (note for bag in bags for note in bag.notes):
        console.print(f"warning: {note}")
    console.print(
        f"Windows of these recordings over 1.0: {outcome.alarms_before:.0%} before, {outcome.alarms_after:.0%} after."
    )
    console.print(f"Of clear simulated mismatch laid over them, {outcome.detected:.0%} is still over 1.0.")
    tasks = [task for task in TASKS.values() if task is VELOCITY or (out / task.name / MANIFEST).exists()]
    with workforce(workers, None) as pool:
        recipe = Recipe(profile, "", seed, workers=pool, announce=console.print)
        for task in tasks:  # the old verdicts were of another encoder
            for line in prepare_verdict(recipe, out, task).lines():
                console.print(line)
    console.print(f"wrote {out}; use it with --models {out}")
