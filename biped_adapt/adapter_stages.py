"""Chooses the models and the adapters for `Adapter`, from its argument `adapt`."""

import warnings
from pathlib import Path

from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.reference.adapter import ReferenceAdapter
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.pipeline import has_models, load_models
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import ADAPTERS
from biped_adapt.robot.verdict import WITHOUT_TRUST, distrust
from biped_adapt.step_tests import policy_response
from biped_adapt.tasks import VELOCITY

_AT_THE_CALLER = 3  # the stack level of a warning: the user's line that makes the `Adapter`


def choose_models(adapt: str, profile: Profile, folder: str | Path | None) -> Models | None:
    """Where no network is to act, models only give the deviation and the risk of a fall, and may be missing."""
    if folder:
        return load_models(profile, folder)
    if adapt != "behavior" and not has_models(profile):
        if adapt in ("reference", "both"):
            message = "there are no models, so a PI loop tracks; `biped-adapt prepare` trains them"
            warnings.warn(message, stacklevel=_AT_THE_CALLER)
        return None
    try:
        return load_models(profile)
    except BipedAdaptError as error:
        if adapt not in ("calibration", "pi"):
            error.args = (*error.args[:-1], f'{error.args[-1]}; adapt="pi" needs no models')
            raise
        warnings.warn(f"running without the models: {error}", stacklevel=_AT_THE_CALLER)
        return None


def choose_adapters(
    adapt: str, profile: Profile, models: Models | None, heed_verdict: bool
) -> dict[str, BehaviorAdapter | ReferenceAdapter]:
    """By name. One that `adapt` leaves out only observes, if there are models to do that with."""
    settings: dict[str, dict[str, object]] = {name: {"enabled": adapt in (name, "both")} for name in ADAPTERS.values()}
    distrusted = models.distrusted if models and heed_verdict else {}
    for name, why in distrusted.items():
        if settings[name]["enabled"]:
            settings[name] |= WITHOUT_TRUST[name]
            warnings.warn(f"{distrust(name, why)}. heed_verdict=False overrules that", stacklevel=_AT_THE_CALLER)
    if adapt == "pi":
        settings["reference"] = {"tracker": "pi"}

    adapters: dict[str, BehaviorAdapter | ReferenceAdapter] = {}
    if models:
        behavior = BehaviorParameters().model_copy(update=settings["behavior"])
        adapters["behavior"] = BehaviorAdapter(profile, models, behavior)
    reference = ReferenceParameters().model_copy(update=settings["reference"])
    if models or reference.enabled:
        response = policy_response(profile, models) if reference.enabled else None
        adapters["reference"] = VELOCITY.reference(profile, models, reference, response)
    return adapters
