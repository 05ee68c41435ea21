"""`biped-adapt prepare`"""

import time
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.common import (
    ClusterAddress,
    Robot,
    Seed,
    Task,
    Workers,
    console,
    require_training_tools,
    workforce,
)
from biped_adapt.robot.errors import BipedAdaptError


class Part(str, Enum):
    ADAPTERS = "adapters"
    BASELINES = "baselines"
    TASK = "task"
    VERDICT = "verdict"


class Ablation(str, Enum):
    META_TRAINING = "meta-training"
    AUGMENTATION = "augmentation"


def prepare(
    robot: Robot,
    task: Task = "velocity",
    out: Annotated[Path | None, typer.Option(help="Where to write. [default: your own models folder]")] = None,
    only: Annotated[Part | None, typer.Option(help="Train one part, and keep the rest.")] = None,
    without: Annotated[
        list[Ablation] | None, typer.Option(help="Leave a technique out, to measure what it adds.")
    ] = None,
    scale: Annotated[float, typer.Option(min=0.001, max=20, help="Factor on the data and the training steps.")] = 1.0,
    seed: Seed = 0,
    workers: Workers = None,
    cluster: ClusterAddress = None,
) -> None:
    """Train a robot's adaptation models and baselines in randomized simulation, and say whether to trust them."""
    from biped_adapt.evaluation.methods import BASELINES
    from biped_adapt.pipeline import Pipeline
    from biped_adapt.robot.models import prepared_dir
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.tasks import VELOCITY, find_task

    profile, ablations, started = load_profile(robot), without or [], time.monotonic()
    chosen = find_task(task)
    if only is Part.TASK and chosen is VELOCITY:
        raise BipedAdaptError("--only task needs --task, such as loco_manipulation")
    Pipeline(profile, task=chosen)
    require_training_tools()
    from biped_adapt.training.prepare import prepare_adapters, prepare_baselines, prepare_task, prepare_verdict
    from biped_adapt.training.recipe import Recipe

    def announce(stage: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - started), 60)
        console.print(f"{minutes:2d}:{seconds:02d}  {stage}")

    command = f"biped-adapt prepare --robot {profile.name} --seed {seed} --scale {scale:g}"
    recipe = Recipe(
        profile,
        command + "".join(f" --without {ablation.value}" for ablation in ablations),
        seed,
        scale,
        meta_training=Ablation.META_TRAINING not in ablations,
        augmentation=Ablation.AUGMENTATION not in ablations,
        announce=announce,
    )
    folder = out or prepared_dir(profile)
    with workforce(workers, cluster) as pool:
        recipe, verdict = replace(recipe, workers=pool), None
        if only in (None, Part.ADAPTERS):
            verdict = prepare_adapters(recipe, folder, with_baselines=only is None)
        if only is Part.BASELINES:
            prepare_baselines(recipe, folder / BASELINES)
        if only is Part.VERDICT:
            verdict = prepare_verdict(recipe, folder)
        if chosen is not VELOCITY and only in (None, Part.TASK):
            prepare_task(replace(recipe, command=f"{recipe.command} --task {task}"), folder, chosen)
    announce(f"wrote {folder}")
    for line in verdict.lines() if verdict else ():
        console.print(line)
