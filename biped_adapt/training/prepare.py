"""Trains a robot's adaptation models and baselines, stage by stage, and puts them on trial."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path

from biped_adapt.evaluation.exploration import Exploration
from biped_adapt.evaluation.methods import BASELINES, MethodSettings
from biped_adapt.evaluation.tasks.trials import trials_of
from biped_adapt.evaluation.verdict import hold_trial
from biped_adapt.pipeline import find_models, load_models
from biped_adapt.robot.models import KNOWS_POSTURE, MANIFEST, SEVERITY, lineage, store_verdict
from biped_adapt.robot.verdict import Verdict
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.interface import Task
from biped_adapt.training.baselines import Baselines, by_name, tune
from biped_adapt.training.experience import Experience
from biped_adapt.training.gain_network import train_gain_network
from biped_adapt.training.latent_map import chart_latent_space
from biped_adapt.training.meta_model import cut_walks, train_meta_model
from biped_adapt.training.networks import joined, seed_torch
from biped_adapt.training.recipe import Recipe, Stage, staged
from biped_adapt.training.risk_model import train_risk_model
from biped_adapt.training.scan_translator import train_translator
from biped_adapt.training.vae import GaitVAE, train_vae

# Training steps, at full scale.
_VAE_STEPS = 2500
_FIRST_GAIN_STEPS = 1200
_RISK_STEPS = 1500
_GAIN_STEPS = 2500
_CLOSED_LOOP_STEPS = 1500
_TASK_CLOSED_LOOP_STEPS = 1000

# Walks, at full scale.
_LATENT_MAP_WALKS = 24
_TASK_WALKS = 320
_TRIAL_WALKS = 64
_TASK_WALK_S = 14.0


@contextmanager
def _in_background(step: Callable[[], None], enabled: bool = True) -> Iterator[None]:
    """Runs the step in a thread during the block. Networks train on one core, and the workers would be idle."""
    if not enabled:
        yield
        return
    with ThreadPool(1) as thread:
        result = thread.apply_async(step)
        yield
        result.get()


def _train_adapters(recipe: Recipe, folder: Path, with_baselines: bool, replaces: list[str]) -> Baselines | None:
    """Writes the models into the folder. The baselines are tuned alongside, and are left for the caller to save."""
    profile = recipe.profile
    seed_torch(recipe.seed)
    if profile.sees:
        recipe.announce("training the translator of the height scan")
        train_translator(recipe, folder)

    recipe.announce("walking the nominal robot")
    experience = Experience(recipe)

    recipe.announce("walking mismatched robots with random gains")
    experience.walk_with_random_gains()
    recipe = experience.recipe  # with the severity that this policy tolerates
    baselines = Baselines(recipe)
    calibration = {SEVERITY: recipe.severity, KNOWS_POSTURE: 1.0} | experience.response.numbers()

    recipe.announce("training the VAE and a first adaptation network")
    with _in_background(baselines.tune_pi, enabled=with_baselines):
        vae = _train_encoder_and_first_gain_network(experience, folder)

    recipe.announce("walking mismatched robots with that network, up to the edge of falling")
    experience.walk_with_adapter(recipe.write_manifest(folder, calibration))

    recipe.announce("training the risk model and the adaptation network")
    with _in_background(baselines.fit_policy, enabled=with_baselines):
        _train_risk_and_gain_networks(experience, vae, folder)

    recipe.announce("meta-training the closed-loop model")
    models = recipe.write_manifest(folder, calibration)
    with _in_background(lambda: baselines.tune_behavior_pi(models), enabled=with_baselines):
        closed_loop, loop_calibration = train_meta_model(
            joined(experience.walks),
            VELOCITY.loop(profile).loop,
            profile.period,
            recipe.amount(_CLOSED_LOOP_STEPS),
            recipe.meta_training,
        )
        latent_map = chart_latent_space(profile, models, recipe.seed, recipe.amount(_LATENT_MAP_WALKS), recipe.severity)

    closed_loop.save(folder)
    latent_map.save(folder)
    recipe.write_manifest(folder, calibration | loop_calibration, replaces)
    return baselines if with_baselines else None


def _train_encoder_and_first_gain_network(experience: Experience, folder: Path) -> GaitVAE:
    """Writes all that the behavior adapter needs to act in the next walks."""
    recipe = experience.recipe
    strides = joined(experience.strides)
    experience.strides = [strides]  # `joined` empties the list, and the second gain network needs them too
    vae = train_vae(strides, experience.held_out_strides, recipe.amount(_VAE_STEPS), recipe.augmentation)
    gain_network = train_gain_network(strides, vae.latents(strides), recipe.amount(_FIRST_GAIN_STEPS))

    experience.expected_gait.save(folder)
    vae.save(folder)
    gain_network.save(folder)
    return vae


def _train_risk_and_gain_networks(experience: Experience, vae: GaitVAE, folder: Path) -> None:
    """From all walks. This gain network replaces the first."""
    recipe = experience.recipe
    risk = train_risk_model(joined(experience.moments), recipe.amount(_RISK_STEPS))
    risk.save(folder)

    strides = joined(experience.strides)
    gain_network = train_gain_network(strides, vae.latents(strides), recipe.amount(_GAIN_STEPS), risk.chances(strides))
    gain_network.save(folder)


def _judge(recipe: Recipe, folder: Path, baselines: Path, task: Task = VELOCITY) -> Verdict:
    """Runs the trial of the folder's models, and stores the verdict in their manifest."""
    recipe.announce(f"trying the adapters on fresh walks ({task.name})")
    profile = recipe.profile
    settings = MethodSettings(folder, baselines=baselines)
    models = load_models(profile, folder).of_task(task.loop(profile).folder)
    verdict = hold_trial(profile, settings, recipe.amount(_TRIAL_WALKS), recipe.seed, recipe.workers, task)
    store_verdict(models, verdict)
    return verdict


def prepare_adapters(recipe: Recipe, folder: Path, with_baselines: bool = False) -> Verdict:
    """Trains the models and runs their trial. Without new baselines, it uses any that are in the folder."""
    with staged(folder) as scratch:
        baselines = _train_adapters(recipe, scratch, with_baselines, lineage(folder))
        if baselines is None:
            return _judge(recipe, scratch, folder / BASELINES)
        with staged(folder / BASELINES) as baselines_scratch:
            baselines.save(baselines_scratch)
            return _judge(recipe, scratch, baselines_scratch)


def prepare_verdict(recipe: Recipe, folder: Path, task: Task = VELOCITY) -> Verdict:
    """Runs the trial of the folder's models again. It is never shortened, since a short one distrusts any models."""
    return _judge(replace(recipe, scale=max(recipe.scale, 1.0)), folder, folder / BASELINES, task)


def prepare_baselines(recipe: Recipe, folder: Path) -> None:
    """`behavior_pi` is tuned only if there are adapters: beside that folder, or else where they usually are."""
    places = [place for place in (folder.parent, find_models(recipe.profile)) if (place / MANIFEST).exists()]
    models = load_models(recipe.profile, places[0]) if places else None
    severity = models.severity if models else 1.0
    baselines = Baselines(replace(recipe, severity=severity))

    with staged(folder) as scratch:
        recipe.announce("tuning the baselines")
        baselines.tune_pi()
        baselines.fit_policy()
        if models:
            baselines.tune_behavior_pi(models)
        baselines.save(scratch)


def prepare_task(recipe: Recipe, folder: Path, task: Task) -> Verdict:
    """Trains a task's closed-loop model. It needs the adapters in `folder`, and writes into a subfolder of it."""
    profile = recipe.profile
    task_loop = task.loop(profile)
    task_folder = folder / task_loop.folder
    models = load_models(profile, folder)
    recipe = replace(recipe, severity=models.severity)
    seed_torch(recipe.seed)
    pi_gains: dict[str, float] = {}

    def tune_pi() -> None:
        pi_gains.update(by_name(task, "pi", tune(recipe, task)))

    with staged(task_folder) as scratch:
        recipe.announce("walking mismatched robots with the task controller")
        template = Exploration(profile, _TASK_WALK_S, command_jitter=0.06, gain_noise=0.3, models=models)
        batches = []
        for trace in recipe.walk(Stage.TASK, _TASK_WALKS, template, trials_of(task).explore):
            batches += cut_walks(trace, task_loop.loop)
        walks = joined(batches)

        recipe.announce("meta-training the task's closed-loop model, and tuning its pi baseline")
        with _in_background(tune_pi):
            closed_loop, calibration = train_meta_model(
                walks, task_loop.loop, profile.period, recipe.amount(_TASK_CLOSED_LOOP_STEPS), recipe.meta_training
            )
        closed_loop.save(scratch)
        recipe.write_manifest(scratch, calibration | pi_gains, lineage(task_folder))
    return _judge(recipe, folder, folder / BASELINES, task)
