"""Trains a robot's adaptation models and baselines, stage by stage."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from biped_adapt.adaptation.guard import sway
from biped_adapt.adaptation.history import windows
from biped_adapt.control.policy import Policy
from biped_adapt.evaluation.exploration import Exploration, explore
from biped_adapt.evaluation.methods import save_osram
from biped_adapt.evaluation.pi import gain_names, search_gains
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.evaluation.trials import trials_of
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import load_models
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.models import MANIFEST, Models, lineage, write_manifest
from biped_adapt.robot.profile import Profile
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.interface import Task
from biped_adapt.training.expected_gait import train_expected_gait
from biped_adapt.training.gain_network import train_gain_network
from biped_adapt.training.latent_map import chart_latent_space
from biped_adapt.training.meta_model import train_meta_model
from biped_adapt.training.networks import seed_torch
from biped_adapt.training.reptile import train_reptile
from biped_adapt.training.strides import cut_strides
from biped_adapt.training.vae import train_vae

_BATCH = 32
_WALK_S, _SHORT_WALK_S, _TASK_WALK_S = 30.0, 10.0, 14.0


@dataclass(frozen=True)
class Recipe:
    profile: Profile
    command: str
    seed: int = 0
    scale: float = 1.0  # of the data and the training steps
    workers: Workers = 1
    meta_training: bool = True
    augmentation: bool = True
    announce: Callable[[str], None] = print

    def amount(self, full: int) -> int:
        return max(4, round(full * self.scale))


def _join(traces: list[Trace]) -> Trace:
    return {name: np.concatenate([trace[name] for trace in traces]) for name in traces[0]}


def _rows(trace: Trace, rows: slice) -> Trace:
    return {name: signal[rows] for name, signal in trace.items()}


def _walk(
    recipe: Recipe, stage: int, robots: int, template: Exploration, walker: Callable[[Exploration], Trace] = explore
) -> Trace:
    robots = recipe.amount(robots)
    jobs = [
        replace(template, seed=(recipe.seed, stage, start), robots=min(_BATCH, robots - start))
        for start in range(0, robots, _BATCH)
    ]
    trace = _join(list(run_jobs(walker, jobs, recipe.workers)))
    if (survivors := trace["up"][:, -1].mean()) < 0.25:
        kind = "mismatched" if template.mismatched else "nominal"
        raise BipedAdaptError(
            f"{recipe.profile.path}: only {survivors:.0%} of the {kind} walks stayed up; "
            "`biped-adapt check` looks for the cause"
        )
    return trace


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """Train in a scratch folder, so that a failure or an interrupt leaves the old models as they were."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".training-", dir=folder) as scratch:
        yield Path(scratch)
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == MANIFEST):
            shutil.move(path, folder / path.name)


def _seal(recipe: Recipe, folder: Path, calibration: dict[str, float], replaces: Sequence[str] = ()) -> Models:
    fingerprint = Policy(recipe.profile).networks.fingerprint()
    return write_manifest(folder, recipe.profile, fingerprint, recipe.command, recipe.seed, calibration, replaces)


def prepare_adapters(recipe: Recipe, folder: Path) -> None:
    profile, amount, announce = recipe.profile, recipe.amount, recipe.announce
    seed_torch(recipe.seed)
    rng = np.random.default_rng(recipe.seed)
    with _staged(folder) as scratch:
        announce("walking the nominal robot")
        nominal = _walk(recipe, 0, 64, Exploration(profile, _WALK_S, mismatched=False, command_jitter=0.12))
        held_out = len(nominal["up"]) // 4
        expected = train_expected_gait(_rows(nominal, slice(held_out, None)), profile, amount(4000))

        announce("walking mismatched robots with random gains")
        probed = _walk(recipe, 1, 512, Exploration(profile, _SHORT_WALK_S, command_jitter=0.06, gain_noise=1.0))
        unseen = cut_strides(_rows(nominal, slice(held_out)), profile, expected, rng)
        strides = cut_strides(probed, profile, expected, rng)
        strides += cut_strides(_rows(nominal, slice(held_out, None)), profile, expected, rng)
        spin = windows(probed["gait"][probed["up"][:, -1], :, -3:], profile.stride_steps)[
            :, 2 * profile.stride_steps :: 10
        ]
        calibration = {"sway_rad_s": float(np.quantile(sway(spin), 0.99))}

        announce("training the VAE and a first adaptation network")
        vae = train_vae(strides, unseen, amount(2500), recipe.augmentation)
        for model in (expected, vae, train_gain_network(strides, vae(strides.measured)[0], amount(1200))):
            model.save(scratch)

        announce("walking mismatched robots with that network")
        models = _seal(recipe, scratch, calibration)
        adapted = _walk(
            recipe, 2, 256, Exploration(profile, _WALK_S, command_jitter=0.18, gain_noise=0.5, models=models)
        )

        announce("training the adaptation network")
        strides += cut_strides(adapted, profile, expected, rng)
        train_gain_network(strides, vae(strides.measured)[0], amount(2500)).save(scratch)

        announce("meta-training the closed-loop model")
        walks = _join([adapted, _rows(nominal, slice(2 * held_out))])
        walks |= {"response": walks["estimate"], "context": walks["estimate"][..., :0]}
        loop, loop_calibration = train_meta_model(
            walks, VELOCITY.loop(profile).loop, profile.period, amount(1300), recipe.meta_training
        )
        loop.save(scratch)
        chart_latent_space(profile, _seal(recipe, scratch, calibration), recipe.seed, amount(24)).save(scratch)
        _seal(recipe, scratch, calibration | loop_calibration, lineage(folder))


def prepare_baselines(recipe: Recipe, folder: Path) -> None:
    profile = recipe.profile
    with _staged(folder) as scratch:
        recipe.announce("searching the gains of the pi baseline")
        gains = search_gains(profile, recipe.seed, recipe.amount(20), recipe.workers)
        recipe.announce("meta-training the osram baseline")
        walks = _walk(recipe, 3, 128, Exploration(profile, _SHORT_WALK_S, command_jitter=0.18))
        save_osram(scratch, train_reptile(walks, profile, recipe.seed, recipe.amount(2000)))
        _seal(recipe, scratch, dict(zip(gain_names(VELOCITY), gains.ravel().round(3).tolist(), strict=True)))


def prepare_task(recipe: Recipe, folder: Path, task: Task) -> None:
    """Needs the adapters in `folder`, and writes into a subfolder of it."""
    profile, task_loop, models = recipe.profile, task.loop(recipe.profile), load_models(recipe.profile, folder)
    seed_torch(recipe.seed)
    with _staged(folder / task_loop.folder) as scratch:
        recipe.announce("walking mismatched robots with the task controller")
        walk = Exploration(profile, _TASK_WALK_S, command_jitter=0.06, gain_noise=0.3, models=models)
        walks = _walk(recipe, 5, 320, walk, trials_of(task).explore)
        recipe.announce("meta-training the task's closed-loop model")
        loop, calibration = train_meta_model(
            walks, task_loop.loop, profile.period, recipe.amount(1300), recipe.meta_training
        )
        loop.save(scratch)
        recipe.announce("searching the gains of the task's pi baseline")
        gains = search_gains(profile, recipe.seed, recipe.amount(20), recipe.workers, task)
        calibration |= dict(zip(gain_names(task), gains.ravel().round(3).tolist(), strict=True))
        _seal(recipe, scratch, calibration, lineage(folder / task_loop.folder))
