"""The methods that the benchmark compares, each as a pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.calibration.calibrator import Calibrator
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

_BASELINES = "pi", "pi_lead", "behavior_pi", "osram"
METHODS = "off", CHANCE, *_BASELINES, CALIBRATION, CALIBRATED_PI, "behavior", "reference", "both"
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
        """With the folders that this computer would use, for another one to be sent."""
        if self.models is not None:
            return replace(self, models=self.models.expanduser(), baselines=self.models.expanduser() / BASELINES)
        return replace(self, models=find_models(profile), baselines=find_models(profile, BASELINES))

    def heeding(self, models: Models) -> "MethodSettings":
        """With the parameters that a robot would start with."""
        names = models.distrusted if self.heed_verdict else {}
        return replace(self, **{name: getattr(self, name).model_copy(update=WITHOUT_TRUST[name]) for name in names})


def disabled_adapters(
    profile: Profile, settings: MethodSettings, task: Task = VELOCITY, methods: Iterable[str] = ("both",)
) -> dict[str, str]:
    """Those of the methods' adapters whose models do not act, and why. Whatever reports a result names them."""
    used = {name for method in methods for name in _ADAPTERS_OF.get(method, ())}
    if not (used and settings.heed_verdict):
        return {}
    if (models := _models_if_any(profile, settings)) is None:
        return dict.fromkeys(sorted(used), "there are no models; `biped-adapt prepare` trains them")
    return {name: why for name, why in _judged(models, task).distrusted.items() if name in used}


def _models_if_any(profile: Profile, settings: MethodSettings) -> Models | None:
    """A folder that was asked for must hold models. The usual one need not."""
    if settings.models in (None, find_models(profile)) and not has_models(profile):
        return None
    return load_models(profile, settings.models)


def _judged(models: Models, task: Task) -> Models:
    return models.of_task(task.loop(models.profile).folder)


def save_osram(folder: Path, layers: Layers) -> None:
    arrays = {
        f"{name}{index}": part for index, layer in enumerate(layers) for name, part in zip("wb", layer, strict=True)
    }
    write_arrays(folder / _OSRAM_FILE, _OSRAM_VERSION, arrays)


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
    if method in _BASELINES:
        return _baseline(method, profile, settings if settings.baselines else settings.located(profile), seed, task)
    models = load_models(profile, settings.models) if method == "behavior" else _models_if_any(profile, settings)
    if models and settings.heed_verdict and method != CALIBRATED_PI:
        settings = settings.heeding(_judged(models, task))
    behavior = None
    reference = None
    if models and method in ("behavior", "both"):
        behavior = BehaviorAdapter(profile, models, settings.behavior)
    if method != "behavior":
        planning_with = None if method == CALIBRATED_PI else models
        reference = task.reference(profile, planning_with, settings.reference, policy_response(profile, models))
    return calibrated_pipeline(profile, models, behavior, reference, task, settings.known)


def _baseline(method: str, profile: Profile, settings: MethodSettings, seed: int, task: Task) -> Pipeline:
    models = load_models(profile, settings.baselines if task is VELOCITY else settings.models)
    if method == "osram":
        arrays = read_arrays(models.folder / _OSRAM_FILE, _OSRAM_VERSION)
        layers = [(arrays[f"w{index}"], arrays[f"b{index}"]) for index in range(len(HIDDEN) + 1)]
        return Pipeline(profile, reference=Osram(profile, layers, settings.osram, seed))
    loop = task.loop(profile, models=models)
    tuned = models.of_task(loop.folder)
    names = gain_names(task.axes[: loop.loop.size], method)
    if names[0] not in tuned.manifest.calibration:
        raise FileError(tuned.folder, f"has no gains for {method}; run `biped-adapt prepare --only baselines`")
    under = build_pipeline("behavior", profile, settings) if method == "behavior_pi" else None
    gains = np.reshape([tuned.calibration(name) for name in names], (-1, loop.loop.size))
    return pi_pipeline(profile, task, gains, under)
