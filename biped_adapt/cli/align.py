"""`biped-adapt align`"""

from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.bags import BagNamespace, BagRobot, open_bag, print_bag_warnings, robot_of
from biped_adapt.cli.common import ModelsFolder, Remap, Seed, Workers, console, require_training_tools, worker_pool
from biped_adapt.core.errors import FileError
from biped_adapt.core.outputs import require_writable


def align(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="BAG...", help="Walks of the healthy robot, recorded with `up --adapt calibration`."),
    ],
    robot: BagRobot = None,
    out: Annotated[
        Path | None, typer.Option(help="A new folder for the aligned models. [default: out/ROBOT_aligned]")
    ] = None,
    models: ModelsFolder = None,
    seed: Seed = 0,
    namespace: BagNamespace = None,
    remap: Remap = None,
    workers: Workers = None,
) -> None:
    """Fit the adaptation models to a real robot's sensors.

    Use it if a healthy robot's deviation is over 1.0, which means that its gait looks unlike the simulated one.
    It retrains the behavior encoder on the recordings, and then repeats the trial that `prepare` ends with.
    The original models stay as they are.
    """
    from biped_adapt.pipeline import load_models
    from biped_adapt.robot.models import MANIFEST
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.tasks import TASKS, VELOCITY
    from biped_adapt.twin.encodings import encode_recording

    bags = [open_bag(path, namespace, remap) for path in paths]
    profile = load_profile(robot_of(bags[0], robot))
    original = load_models(profile, models)
    out = out or Path("out") / f"{profile.name}_aligned"
    _require_new_folder(out, original.folder)

    require_training_tools()
    from biped_adapt.training.align import align as align_encoder
    from biped_adapt.training.prepare import prepare_verdict
    from biped_adapt.training.recipe import Recipe

    walks = [encode_recording(bag, profile, original) for bag in bags]
    outcome = align_encoder(profile, original, walks, out.resolve(), f"biped-adapt align --seed {seed}", seed)
    print_bag_warnings(bags)
    console.print(
        "Share of these recordings with a deviation over 1.0: "
        f"{outcome.alarms_before:.0%} before, {outcome.alarms_after:.0%} after."
    )
    console.print(f"With a clear simulated mismatch added to them, {outcome.detected:.0%} is still over 1.0.")

    # The verdicts that were copied are about the old encoder, so each task that has models is tried again.
    tasks = [task for task in TASKS.values() if task is VELOCITY or (out / task.name / MANIFEST).exists()]
    with worker_pool(workers) as pool:
        recipe = Recipe(profile, "", seed, workers=pool, announce=console.print)
        for task in tasks:
            for line in prepare_verdict(recipe, out, task).lines():
                console.print(line)
    console.print(f"wrote {out}; use it with --models {out}")


def _require_new_folder(out: Path, original_folder: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FileError(out, "exists already; the aligned models need a new or empty folder")
    if out.resolve().is_relative_to(original_folder.resolve()):
        raise FileError(out, "is inside the folder of the original models; choose another --out")
    require_writable(out)
