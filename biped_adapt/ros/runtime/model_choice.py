"""Which models a stack runs with. The nodes and what starts them decide alike. This module needs no ROS."""

from typing import NamedTuple

from biped_adapt.adaptation.assessment.latent_map import LatentMap
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.pipeline import has_models, load_models
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.tasks.interface import Task


class ModelChoice(NamedTuple):
    models: Models | None
    distrusted: dict[str, str]
    """By adapter, why the verdict on the task's models speaks against it."""
    unusable: str = ""
    """Why the robot's usual models are left out, if it has some."""


def choose_models(profile: Profile, task: Task, folder: str) -> ModelChoice:
    """A `folder` that was asked for must hold models that fit. The usual one need not."""
    if not folder and not has_models(profile):
        return ModelChoice(None, {})
    try:
        models = load_models(profile, folder)
        LatentMap.load(models)  # only to see that it opens
        task_models = models.of_task(task.loop(profile).folder)
        return ModelChoice(models, task_models.distrusted)
    except BipedAdaptError as error:
        if folder:
            raise
        return ModelChoice(None, {}, str(error))
