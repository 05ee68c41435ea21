"""`biped-adapt train-policy`"""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from biped_adapt.cli.common import Robot, Seed, Workers, console, progress_bar, require_training_tools
from biped_adapt.core.errors import FileError
from biped_adapt.core.outputs import require_writable

if TYPE_CHECKING:
    from biped_adapt.robot.profile import Profile
    from biped_adapt.training.policy import PolicyTrainer

_UPDATES_PER_LINE = 10


def train_policy(
    robot: Robot = "strider",
    out: Annotated[
        Path | None,
        typer.Option(help="The folder for the policy and its checkpoint. [default: in $BIPED_ADAPT_HOME/policies]"),
    ] = None,
    updates: Annotated[
        int, typer.Option(min=1, help="How many PPO updates to reach in all. Each takes 24 steps of every robot.")
    ] = 1250,
    robots: Annotated[int, typer.Option(min=2, help="How many robots to simulate at once.")] = 512,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint in the folder.")] = False,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Train a walking policy from scratch.

    It trains with PPO under domain randomization, for a robot whose left and right are symmetric, and exports ONNX.
    If you have a policy already, use `import-policy`.
    """
    from biped_adapt.evaluation.workers import cores
    from biped_adapt.robot.profile import load_profile

    profile = load_profile(robot)
    require_training_tools("rsl_rl")
    from biped_adapt.training.policy import CHECKPOINT, POLICY, PolicyTrainer

    folder = out or _default_folder(profile, resume)
    for path in (folder / CHECKPOINT, folder / POLICY):
        if path.exists() and not resume:
            raise FileError(path, "already exists: go on with --resume, or choose another --out")
    require_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)

    trainer = PolicyTrainer(profile, folder, seed, robots, workers or cores())
    if resume:
        trainer.resume()
    try:
        _train(trainer, updates)
    except KeyboardInterrupt:
        if (folder / CHECKPOINT).exists():
            console.print(f"interrupted; --resume goes on from {folder / CHECKPOINT}")
        raise
    console.print(f"wrote {folder / POLICY}; name it as policy.file in a profile, then run `biped-adapt prepare`")


def _default_folder(profile: "Profile", resume: bool) -> Path:
    """The profile's own folder. A training that an earlier release began under another key is copied there."""
    from biped_adapt.core.resources import user_dir
    from biped_adapt.robot.profile_keys import former_keys, profile_key, register
    from biped_adapt.training.policy import CHECKPOINT

    register(profile)
    policies = user_dir() / "policies"
    folder = policies / profile_key(profile)
    begun = [policies / key for key in former_keys(profile) if (policies / key / CHECKPOINT).exists()]
    if resume and begun and not folder.exists():
        shutil.copytree(begun[0], folder)  # not moved, since another profile of this name may have trained there
    return folder


def _train(trainer: "PolicyTrainer", updates: int) -> None:
    with progress_bar() as bar:
        bar_id = bar.add_task("training", total=updates, completed=trainer.update)
        for progress in trainer.run(updates):
            bar.advance(bar_id)
            if progress.update % _UPDATES_PER_LINE == 0 or progress.update == updates:
                console.print(
                    f"update {progress.update}/{updates}  reward {progress.reward_per_s:.2f}/s  "
                    f"falls {progress.falls_per_min:.2f}/min  velocity error {progress.velocity_error:.3f} m/s"
                )
