"""`biped-adapt train-policy`"""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.common import Robot, Seed, Workers, console, progress_bar, require_training_tools
from biped_adapt.core.errors import FileError
from biped_adapt.core.outputs import require_writable


def train_policy(
    robot: Robot = "strider",
    out: Annotated[Path | None, typer.Option(help="Where to write. [default: your own policies folder]")] = None,
    updates: Annotated[int, typer.Option(min=1, help="PPO updates in all, of 24 steps per robot each.")] = 1250,
    robots: Annotated[int, typer.Option(min=2, help="Robots simulated at once.")] = 512,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint in the folder.")] = False,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Train a walking policy with PPO under domain randomization, and export it as ONNX."""
    from biped_adapt.core.resources import user_dir
    from biped_adapt.evaluation.workers import cores
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.robot.profile_keys import former_keys, profile_key, register

    profile = load_profile(robot)
    require_training_tools("rsl_rl")
    from biped_adapt.training.policy import CHECKPOINT, POLICY, PolicyTrainer

    if (folder := out) is None:
        register(profile)
        own, *former = (user_dir() / "policies" / key for key in (profile_key(profile), *former_keys(profile)))
        folder = own
        begun = [path for path in former if (path / CHECKPOINT).exists()]
        if resume and begun and not own.exists():
            shutil.copytree(begun[0], own)  # a copy, since another profile of this name may have trained there
    if not resume and (existing := [name for name in (CHECKPOINT, POLICY) if (folder / name).exists()]):
        raise FileError(folder / existing[0], "already exists: go on with --resume, or choose another --out")
    require_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    trainer = PolicyTrainer(profile, folder, seed, robots, workers or cores())
    if resume:
        trainer.resume()
    try:
        with progress_bar() as bar:
            task = bar.add_task("training", total=updates, completed=trainer.update)
            for progress in trainer.run(updates):
                bar.advance(task)
                if progress.update % 10 == 0 or progress.update == updates:
                    console.print(
                        f"update {progress.update}/{updates}  reward {progress.reward_per_s:.2f}/s  "
                        f"falls {progress.falls_per_min:.2f}/min  velocity error {progress.velocity_error:.3f} m/s"
                    )
    except KeyboardInterrupt:
        if (folder / CHECKPOINT).exists():
            console.print(f"interrupted; --resume goes on from {folder / CHECKPOINT}")
        raise
    console.print(f"wrote {folder / POLICY}; name it as policy.file in a profile, then run `biped-adapt prepare`")
