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
from biped_adapt.training.recipe import Recipe, staged
from biped_adapt.training.risk_model import train_risk_model
from biped_adapt.training.scan_translator import train_translator
from biped_adapt.training.vae import train_vae

_TASK_WALK_S = 14.0
_TRIAL_WALKS = 64


@contextmanager
def _meanwhile(*steps: Callable[[], None]) -> Iterator[None]:
    """Networks train on one core, and the workers would be idle."""
    with ThreadPool(1) as thread:
        done = thread.map_async(lambda step: step(), steps)
        yield
        done.get()


def _train_adapters(recipe: Recipe, folder: Path, with_baselines: bool, replaces: list[str]) -> Baselines | None:
    profile = recipe.profile
    amount = recipe.amount
    announce = recipe.announce
    seed_torch(recipe.seed)
    if profile.sees:
        announce("training the translator of the height scan")
        train_translator(recipe, folder)
    announce("walking the nominal robot")
    seen = Experience(recipe)
    announce("walking mismatched robots with random gains")
    seen.probe()
    recipe = seen.recipe
    baselines = Baselines(recipe)
    calibration = {SEVERITY: recipe.severity, KNOWS_POSTURE: 1.0} | seen.response.numbers()

    announce("training the VAE and a first adaptation network")
    with _meanwhile(*[baselines.tune_pi] * with_baselines):
        seen.strides = [strides := joined(seen.strides)]
        vae = train_vae(strides, seen.unseen, amount(2500), recipe.augmentation)
        for model in (seen.expected, vae, train_gain_network(strides, vae.latents(strides), amount(1200))):
            model.save(folder)
        del strides

    announce("walking mismatched robots with that network, up to the edge of falling")
    seen.adapt(recipe.seal(folder, calibration))

    announce("training the risk model and the adaptation network")
    with _meanwhile(*[baselines.fit_policy] * with_baselines):
        (risk := train_risk_model(joined(seen.moments), amount(1500))).save(folder)
        strides = joined(seen.strides)
        train_gain_network(strides, vae.latents(strides), amount(2500), risk.chances(strides)).save(folder)
        del strides

    announce("meta-training the closed-loop model")
    models = recipe.seal(folder, calibration)
    with _meanwhile(*[lambda: baselines.tune_behavior_pi(models)] * with_baselines):
        loop, loop_calibration = train_meta_model(
            joined(seen.walks), VELOCITY.loop(profile).loop, profile.period, amount(1500), recipe.meta_training
        )
        chart = chart_latent_space(profile, models, recipe.seed, amount(24), recipe.severity)
    loop.save(folder)
    chart.save(folder)
    recipe.seal(folder, calibration | loop_calibration, replaces)
    return baselines if with_baselines else None


def _judge(recipe: Recipe, folder: Path, baselines: Path, task: Task = VELOCITY) -> Verdict:
    recipe.announce(f"trying the adapters on fresh walks ({task.name})")
    profile = recipe.profile
    settings = MethodSettings(folder, baselines=baselines)
    models = load_models(profile, folder).of_task(task.loop(profile).folder)
    verdict = hold_trial(profile, settings, recipe.amount(_TRIAL_WALKS), recipe.seed, recipe.workers, task)
    store_verdict(models, verdict)
    return verdict


def prepare_adapters(recipe: Recipe, folder: Path, with_baselines: bool = False) -> Verdict:
    """Without baselines of its own, the trial uses any that are in the folder."""
    with staged(folder) as scratch:
        baselines = _train_adapters(recipe, scratch, with_baselines, lineage(folder))
        if baselines is None:
            return _judge(recipe, scratch, folder / BASELINES)
        with staged(folder / BASELINES) as own:
            baselines.save(own)
            return _judge(recipe, scratch, own)


def prepare_verdict(recipe: Recipe, folder: Path, task: Task = VELOCITY) -> Verdict:
    """Of the models that are in the folder. It is never a short trial, which would only take their trust away."""
    return _judge(replace(recipe, scale=max(recipe.scale, 1.0)), folder, folder / BASELINES, task)


def prepare_baselines(recipe: Recipe, folder: Path) -> None:
    """`behavior_pi` is tuned only if there are adapters: beside that folder, or else where they usually are."""
    places = [place for place in (folder.parent, find_models(recipe.profile)) if (place / MANIFEST).exists()]
    models = load_models(recipe.profile, places[0]) if places else None
    baselines = Baselines(replace(recipe, severity=models.severity if models else 1.0))
    with staged(folder) as scratch:
        recipe.announce("tuning the baselines")
        baselines.tune_pi()
        baselines.fit_policy()
        if models:
            baselines.tune_behavior_pi(models)
        baselines.save(scratch)


def prepare_task(recipe: Recipe, folder: Path, task: Task) -> Verdict:
    """Needs the adapters in `folder`, and writes into a subfolder of it."""
    profile = recipe.profile
    task_loop = task.loop(recipe.profile)
    models = load_models(recipe.profile, folder)
    recipe = replace(recipe, severity=models.severity)
    seed_torch(recipe.seed)
    with staged(folder / task_loop.folder) as scratch:
        recipe.announce("walking mismatched robots with the task controller")
        walk = Exploration(profile, _TASK_WALK_S, command_jitter=0.06, gain_noise=0.3, models=models)
        traces = recipe.walk(5, 320, walk, trials_of(task).explore)
        walks = joined([cut for trace in traces for cut in cut_walks(trace, task_loop.loop)])
        recipe.announce("meta-training the task's closed-loop model, and tuning its pi baseline")
        gains: dict[str, float] = {}
        with _meanwhile(lambda: gains.update(by_name(task, "pi", tune(recipe, task)))):
            loop, calibration = train_meta_model(
                walks, task_loop.loop, profile.period, recipe.amount(1000), recipe.meta_training
            )
        loop.save(scratch)
        recipe.seal(scratch, calibration | gains, lineage(folder / task_loop.folder))
    return _judge(recipe, folder, folder / BASELINES, task)
