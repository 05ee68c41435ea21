"""`biped-adapt prepare`"""

import time
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from biped_adapt.cli.common import (
    ClusterAddress,
    Robot,
    Seed,
    Task,
    Workers,
    console,
    require_training_tools,
    worker_pool,
)
from biped_adapt.core.errors import BipedAdaptError

if TYPE_CHECKING:
    from biped_adapt.robot.profile import Profile
    from biped_adapt.robot.verdict import Verdict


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
    out: Annotated[
        Path | None,
        typer.Option(help="The folder for the models. [default: your own, where the other commands find them]"),
    ] = None,
    only: Annotated[
        Part | None,
        typer.Option(
            help="Make one part, and keep the rest: the adapters' models, the baselines that `bench` compares them "
            "with, the models of --task, or the verdict on the models that exist."
        ),
    ] = None,
    without: Annotated[
        list[Ablation] | None, typer.Option(help="Train without this technique, to measure what it adds.")
    ] = None,
    scale: Annotated[
        float, typer.Option(min=0.001, max=20, help="Multiply the amount of data and of training by this.")
    ] = 1.0,
    force: Annotated[
        bool, typer.Option("--replace", help="Use the new models even if they do worse in the trial than the old ones.")
    ] = False,
    seed: Seed = 0,
    workers: Workers = None,
    cluster: ClusterAddress = None,
) -> None:
    """Train the adaptation models for a robot and its policy.

    They are trained on simulated robots with random faults, and the policy stays as it is. A trial at the end gives
    the verdict on whether each adapter may be used. The calibration and the PI loop need no models.
    """
    from biped_adapt.evaluation.methods import BASELINES
    from biped_adapt.pipeline import Pipeline, load_models
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.tasks import VELOCITY, find_task

    profile = load_profile(robot)
    started_s = time.monotonic()
    chosen_task = find_task(task)
    if only is Part.TASK and chosen_task is VELOCITY:
        raise BipedAdaptError("--only task needs a --task other than velocity, such as loco_manipulation")
    Pipeline(profile, task=chosen_task)  # raises if the robot cannot do this task

    require_training_tools()
    from biped_adapt.training.prepare import prepare_adapters, prepare_baselines, prepare_task, prepare_verdict
    from biped_adapt.training.recipe import Recipe

    def announce(stage: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - started_s), 60)
        console.print(f"{minutes:2d}:{seconds:02d}  {stage}")

    ablations = without or []
    command = f"biped-adapt prepare --robot {profile.name} --seed {seed} --scale {scale:g}"
    for ablation in ablations:
        command += f" --without {ablation.value}"
    recipe = Recipe(
        profile,
        command,
        seed,
        scale,
        meta_training=Ablation.META_TRAINING not in ablations,
        augmentation=Ablation.AUGMENTATION not in ablations,
        announce=announce,
    )
    destination = _Destination(profile, out, force, announce)
    task_folder = chosen_task.loop(profile).folder

    # Each of these works on `draft`, a scratch copy of the models' folder.
    def train_adapters(draft: Path) -> None:
        _print_verdict(prepare_adapters(recipe, draft, with_baselines=only is None))

    def train_baselines(draft: Path) -> None:
        prepare_baselines(recipe, draft / BASELINES)

    def repeat_trials(draft: Path) -> None:
        _print_verdict(prepare_verdict(recipe, draft, VELOCITY))
        if chosen_task is not VELOCITY:
            _print_verdict(prepare_verdict(recipe, draft, chosen_task))

    def train_task(draft: Path) -> None:
        task_recipe = replace(recipe, command=f"{command} --task {task}")
        _print_verdict(prepare_task(task_recipe, draft, chosen_task))

    with worker_pool(workers, cluster) as pool:
        recipe = replace(recipe, workers=pool)
        if only in (None, Part.ADAPTERS):
            destination.revise(train_adapters, judged="")
        if only is Part.BASELINES:
            destination.revise(train_baselines)
        if only is Part.VERDICT:
            load_models(profile, out).of_task(task_folder)  # fail now, and not after the first trial
            destination.revise(repeat_trials, builds_on=True)
        if chosen_task is not VELOCITY and only in (None, Part.TASK):
            destination.revise(train_task, judged=task_folder, builds_on=True)


def _print_verdict(verdict: "Verdict") -> None:
    for line in verdict.lines():
        console.print(line)


class _Destination:
    """The folder that the models go to. It tells the user what became of the new ones and of the old."""

    def __init__(self, profile: "Profile", out: Path | None, force: bool, announce: Callable[[str], None]) -> None:
        from biped_adapt.training.revision import Revision

        self._profile = profile
        self._force = force
        self._announce = announce
        self._revision = Revision(profile, out, force)

    def revise(self, change: Callable[[Path], object], judged: str | None = None, builds_on: bool = False) -> None:
        """The arguments are those of `Revision.apply`."""
        from biped_adapt.training.revision import Revision

        revised = self._revision.apply(change, judged, builds_on)
        self._announce(f"wrote {revised.folder}")
        if revised.kept:
            console.print(f"A copy of the models that were there is in {revised.kept}")
        if revised.worse:
            console.print(f"The old models stay in use, because the new ones are worse: {revised.worse}.")
            console.print(f"To use the new ones all the same, give --models {revised.folder}, or train with --replace.")
            # A task's models belong with the adapters that they were trained on, so they go to that folder too.
            self._revision = Revision(self._profile, revised.folder, self._force)
