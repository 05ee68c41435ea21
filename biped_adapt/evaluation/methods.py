"""The methods that the benchmark compares, each as a pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.task_loop import ReferenceParameters
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.evaluation.osram import HIDDEN, Layers, Osram, OsramSettings
from biped_adapt.evaluation.pi import GAINS, gain_names, pi_pipeline
from biped_adapt.pipeline import Pipeline, find_models, load_models
from biped_adapt.robot.errors import BipedAdaptError, FileError, unknown
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Memory
from biped_adapt.robot.storage import read_arrays, write_arrays
from biped_adapt.robot.verdict import CALIBRATION, CHANCE
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.interface import Task

METHODS = ("off", CHANCE, "pi", "pi_lead", "behavior_pi", "osram", CALIBRATION, "behavior", "reference", "both")
_VELOCITY_ONLY = ("pi_lead", "behavior_pi", "osram")
_ADAPTERS_OF = {
    "behavior_pi": ("behavior",),
    "behavior": ("behavior",),
    "reference": ("reference",),
    "both": ("behavior", "reference"),
}
BASELINES = "baselines"  # the subfolder of a robot's models
_OSRAM_FILE, _OSRAM_VERSION = "osram.npz", 1


@dataclass(frozen=True)
class MethodSettings:
    models: Path | None = None
    behavior: BehaviorParameters = field(default_factory=BehaviorParameters)
    reference: ReferenceParameters = field(default_factory=ReferenceParameters)
    osram: OsramSettings = field(default_factory=OsramSettings)
    baselines: Path | None = None
    heed_verdict: bool = True  # as on a robot, an adapter that is not trusted only observes
    known: Memory = field(default_factory=dict)  # what the calibration starts from. Arrays, so a worker needs no file

    def located(self, profile: Profile) -> "MethodSettings":
        """With the folders that this computer would use, for another one to be sent."""
        if self.models is not None:
            return replace(self, models=self.models.expanduser(), baselines=self.models.expanduser() / BASELINES)
        return replace(self, models=find_models(profile), baselines=find_models(profile, BASELINES))

    def heeding(self, models: Models) -> "MethodSettings":
        """With each adapter disabled that a robot would start disabled."""
        names = models.distrusted if self.heed_verdict else {}
        return replace(self, **{name: getattr(self, name).model_copy(update={"enabled": False}) for name in names})


def disabled_adapters(
    profile: Profile, settings: MethodSettings, task: Task = VELOCITY, methods: Iterable[str] = ("both",)
) -> dict[str, str]:
    """Those of the methods' adapters that `build_pipeline` disables, and why. Whatever reports a result names them."""
    used = {name for method in methods for name in _ADAPTERS_OF.get(method, ())}
    if not (used and settings.heed_verdict):
        return {}
    models = _judged(load_models(profile, settings.models), task)
    return {name: why for name, why in models.distrusted.items() if name in used}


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
        return Pipeline(profile, task=task, calibrator=Calibrator(profile, start=[settings.known]))
    settings = settings if settings.baselines else settings.located(profile)
    apart = method in ("pi", *_VELOCITY_ONLY) and task is VELOCITY
    models = load_models(profile, settings.baselines if apart else settings.models)
    if method in GAINS:
        tuned, names = models.of_task(task.loop(profile).folder), gain_names(task, method)
        if names[0] not in tuned.manifest.calibration:
            raise FileError(tuned.folder, f"has no gains for {method}; run `biped-adapt prepare --only baselines`")
        under = build_pipeline("behavior", profile, settings).behavior if method == "behavior_pi" else None
        gains = np.reshape([tuned.calibration(name) for name in names], (-1, len(task.axes)))
        return pi_pipeline(profile, task, gains, under)
    if method == "osram":
        arrays = read_arrays(models.folder / _OSRAM_FILE, _OSRAM_VERSION)
        layers = [(arrays[f"w{index}"], arrays[f"b{index}"]) for index in range(len(HIDDEN) + 1)]
        return Pipeline(profile, reference=Osram(profile, layers, settings.osram, seed))
    if settings.heed_verdict:
        settings = settings.heeding(_judged(models, task))
    behavior = BehaviorAdapter(profile, models, settings.behavior) if method != "reference" else None
    reference = task.reference(profile, models, settings.reference) if method != "behavior" else None
    return Pipeline(profile, behavior, reference, task, calibrator=Calibrator(profile, start=[settings.known]))
