"""`biped-adapt prepare`"""

import time
from collections.abc import Callable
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
from biped_adapt.core.errors import BipedAdaptError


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
    force: Annotated[
        bool, typer.Option("--replace", help="Use the new models even if their trial is worse than the old ones'.")
    ] = False,
    seed: Seed = 0,
    workers: Workers = None,
    cluster: ClusterAddress = None,
) -> None:
    """Train a robot's adaptation models and baselines in randomized simulation, and say whether to trust them."""
    from biped_adapt.evaluation.methods import BASELINES
    from biped_adapt.pipeline import Pipeline, load_models
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.robot.verdict import Verdict
    from biped_adapt.tasks import VELOCITY, find_task

    profile = load_profile(robot)
    ablations = without or []
    started = time.monotonic()
    chosen = find_task(task)
    if only is Part.TASK and chosen is VELOCITY:
        raise BipedAdaptError("--only task needs --task, such as loco_manipulation")
    Pipeline(profile, task=chosen)
    require_training_tools()
    from biped_adapt.training.prepare import prepare_adapters, prepare_baselines, prepare_task, prepare_verdict
    from biped_adapt.training.recipe import Recipe
    from biped_adapt.training.revision import Revision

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
    revision = Revision(profile, out, force)
    task_folder = chosen.loop(profile).folder

    def revise(change: Callable[[Path], object], judged: str | None = None, builds_on: bool = False) -> None:
        nonlocal revision
        revised = revision.apply(change, judged, builds_on)
        announce(f"wrote {revised.folder}")
        if revised.kept:
            console.print(f"A copy of the models that were there is in {revised.kept}")
        if revised.worse:
            console.print(f"The old models stay in use, because the new ones are worse: {revised.worse}.")
            console.print(f"To use the new ones all the same, give --models {revised.folder}, or train with --replace.")
            revision = Revision(profile, revised.folder, force)  # a task's models belong with their adapters

    def show_verdict(verdict: Verdict) -> None:
        for line in verdict.lines():
            console.print(line)

    def try_again(draft: Path) -> None:
        for tried in {VELOCITY.name: VELOCITY, chosen.name: chosen}.values():
            show_verdict(prepare_verdict(recipe, draft, tried))

    with workforce(workers, cluster) as pool:
        recipe = replace(recipe, workers=pool)
        if only in (None, Part.ADAPTERS):
            revise(lambda draft: show_verdict(prepare_adapters(recipe, draft, with_baselines=only is None)), judged="")
        if only is Part.BASELINES:
            revise(lambda draft: prepare_baselines(recipe, draft / BASELINES))
        if only is Part.VERDICT:
            load_models(profile, out).of_task(task_folder)  # fail now, and not after the first trial
            revise(try_again, builds_on=True)
        if chosen is not VELOCITY and only in (None, Part.TASK):
            recipe = replace(recipe, command=f"{recipe.command} --task {task}")
            revise(lambda draft: show_verdict(prepare_task(recipe, draft, chosen)), task_folder, builds_on=True)
