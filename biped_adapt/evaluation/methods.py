"""The methods that the benchmark compares, each as a pipeline.

off            the policy alone
chance         the same. The caller gives it its commands one step late
pi, pi_lead    the policy under a tuned PI loop, without and with a feed-forward
behavior_pi    `pi_lead` on top of `behavior`
osram          a published method, see `osram.py`
calibration    the calibration alone
calibrated_pi  the calibration, and the reference adapter with its PI loop
behavior       the calibration and the behavior adapter
reference      the calibration and the reference adapter
both           the whole stack
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError, FileError, unknown
from biped_adapt.core.storage import read_arrays, write_arrays
from biped_adapt.evaluation.osram import HIDDEN, Layers, Osram, OsramSettings
from biped_adapt.evaluation.pi import gain_names, pi_pipeline
from biped_adapt.perception.scanner import Scanner
from biped_adapt.pipeline import Pipeline, calibrated_pipeline, find_models, has_models, load_models
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Memory
from biped_adapt.robot.verdict import CALIBRATED_PI, CALIBRATION, CHANCE, WITHOUT_TRUST
from biped_adapt.step_tests import policy_response
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.interface import Task

_BASELINE_METHODS = "pi", "pi_lead", "behavior_pi", "osram"
METHODS = "off", CHANCE, *_BASELINE_METHODS, CALIBRATION, CALIBRATED_PI, "behavior", "reference", "both"
_VELOCITY_ONLY = ("pi_lead", "behavior_pi", "osram")
_ADAPTERS_OF = {
    "behavior_pi": ("behavior",),
    "behavior": ("behavior",),
    "reference": ("reference",),
    "both": ("behavior", "reference"),
}
BASELINES = "baselines"  # the subfolder of a robot's models
_OSRAM_FILE = "osram.npz"
_OSRAM_VERSION = 1


@dataclass(frozen=True)
class MethodSettings:
    models: Path | None = None
    behavior: BehaviorParameters = field(default_factory=BehaviorParameters)
    reference: ReferenceParameters = field(default_factory=ReferenceParameters)
    osram: OsramSettings = field(default_factory=OsramSettings)
    baselines: Path | None = None
    heed_verdict: bool = True  # as on a robot, models that are not trusted do not act
    known: Memory = field(default_factory=dict)  # what the calibration starts from. Arrays, so a worker needs no file

    def located(self, profile: Profile) -> "MethodSettings":
        """With the folders that this computer would use, so that the settings can be sent to another one."""
        if self.models is not None:
            return replace(self, models=self.models.expanduser(), baselines=self.models.expanduser() / BASELINES)
        return replace(self, models=find_models(profile), baselines=find_models(profile, BASELINES))

    def heeding(self, models: Models) -> "MethodSettings":
        """With the parameters that a robot would start with: an adapter whose models are not trusted gives them up."""
        if not self.heed_verdict:
            return self
        changes = {name: getattr(self, name).model_copy(update=WITHOUT_TRUST[name]) for name in models.distrusted}
        return replace(self, **changes)


def disabled_adapters(
    profile: Profile, settings: MethodSettings, task: Task = VELOCITY, methods: Iterable[str] = ("both",)
) -> dict[str, str]:
    """Those of the methods' adapters whose models do not act, and why. Whatever reports a result names them."""
    used = {name for method in methods for name in _ADAPTERS_OF.get(method, ())}
    if not (used and settings.heed_verdict):
        return {}

    models = _models_if_any(profile, settings)
    if models is None:
        return dict.fromkeys(sorted(used), "there are no models; `biped-adapt prepare` trains them")
    return {name: why for name, why in _task_models(models, task).distrusted.items() if name in used}


def _models_if_any(profile: Profile, settings: MethodSettings) -> Models | None:
    """A folder that was asked for must hold models. The usual one need not."""
    if settings.models in (None, find_models(profile)) and not has_models(profile):
        return None
    return load_models(profile, settings.models)


def _task_models(models: Models, task: Task) -> Models:
    """Those that hold the task's verdict."""
    return models.of_task(task.loop(models.profile).folder)


def save_osram(folder: Path, layers: Layers) -> None:
    arrays = {}
    for index, (weight, bias) in enumerate(layers):
        arrays[f"w{index}"] = weight
        arrays[f"b{index}"] = bias
    write_arrays(folder / _OSRAM_FILE, _OSRAM_VERSION, arrays)


def _load_osram(folder: Path) -> Layers:
    arrays = read_arrays(folder / _OSRAM_FILE, _OSRAM_VERSION)
    return [(arrays[f"w{index}"], arrays[f"b{index}"]) for index in range(len(HIDDEN) + 1)]


def build_pipeline(
    method: str, profile: Profile, settings: MethodSettings, seed: int = 0, task: Task = VELOCITY
) -> Pipeline:
    if method not in METHODS:
        raise BipedAdaptError(unknown("method", method, METHODS))
    if method in _VELOCITY_ONLY and task is not VELOCITY:
        raise BipedAdaptError(f"the {method} baseline tracks velocity, and has no {task.name}")

    if method in ("off", CHANCE):
        return Pipeline(profile, task=task)
    if method == CALIBRATION:
        scanner = Scanner(profile, _models_if_any(profile, settings)) if profile.sees else None
        return Pipeline(profile, task=task, calibrator=Calibrator(profile, start=[settings.known]), scanner=scanner)
    if method in _BASELINE_METHODS:
        return _baseline(method, profile, settings, seed, task)
    return _adapted(method, profile, settings, task)


def _adapted(method: str, profile: Profile, settings: MethodSettings, task: Task) -> Pipeline:
    """The calibration with one adapter or both. Only `behavior` cannot do without models."""
    models = load_models(profile, settings.models) if method == "behavior" else _models_if_any(profile, settings)
    if models and settings.heed_verdict and method != CALIBRATED_PI:
        settings = settings.heeding(_task_models(models, task))

    behavior = None
    if models and method in ("behavior", "both"):
        behavior = BehaviorAdapter(profile, models, settings.behavior)

    reference = None
    if method != "behavior":
        optimizer_models = None if method == CALIBRATED_PI else models
        reference = task.reference(profile, optimizer_models, settings.reference, policy_response(profile, models))
    return calibrated_pipeline(profile, models, behavior, reference, task, settings.known)


def _baseline(method: str, profile: Profile, settings: MethodSettings, seed: int, task: Task) -> Pipeline:
    if settings.baselines is None:
        settings = settings.located(profile)
    models = load_models(profile, settings.baselines if task is VELOCITY else settings.models)
    if method == "osram":
        return Pipeline(profile, reference=Osram(profile, _load_osram(models.folder), settings.osram, seed))

    gains = _stored_gains(method, models, task)
    under = build_pipeline("behavior", profile, settings) if method == "behavior_pi" else None
    return pi_pipeline(profile, task, gains, under)


def _stored_gains(method: str, models: Models, task: Task) -> Array:
    """(gains, C) of a PI baseline, as `prepare` has tuned them."""
    task_loop = task.loop(models.profile, models=models)
    axes = task.axes[: task_loop.loop.size]
    tuned = models.of_task(task_loop.folder)

    names = gain_names(axes, method)
    if names[0] not in tuned.manifest.calibration:
        raise FileError(tuned.folder, f"has no gains for {method}; run `biped-adapt prepare --only baselines`")
    return np.reshape([tuned.calibration(name) for name in names], (-1, task_loop.loop.size))
