"""The assessment as a payload: all of it that the reference adapter reads."""

from dataclasses import fields
from types import SimpleNamespace
from typing import Any

import numpy as np

from biped_adapt.adaptation.assessment.assessor import SHARED, Assessment
from biped_adapt.adaptation.assessment.contact import Contact
from biped_adapt.adaptation.assessment.risk import Forecast
from biped_adapt.adaptation.guard import STANDING
from biped_adapt.core.arrays import Array
from biped_adapt.robot.payloads import Payload
from biped_adapt.robot.signals import AXES

_CONCERNS = (*SHARED, STANDING)
_CONTACT = [field.name for field in fields(Contact)]


def _assembled(concerns: Array, contact: Array, foreseen: Array, least: Array, **parts: Array) -> Assessment:
    least = np.where(foreseen > 0, least, -np.inf)
    no_slope = np.zeros((1, 1))
    return Assessment(
        blind=parts["blind"],
        concerns=dict(zip(_CONCERNS, concerns.T, strict=True)),
        torque=parts["torque"],
        contact=Contact(*(contact.swapaxes(0, 1) > 0)),
        deviation=parts["deviation"],
        forecast=Forecast(parts["command"], least, parts["safest"], parts["curvature"], no_slope),
    )


class AssessmentPayload(Payload[Assessment]):
    """The encoding and the forecast's slope in the gains stay behind, with the behavior adapter that needs them.

    A payload's numbers are finite, so log odds of minus infinity travel as a forecast that is not `foreseen`.
    """

    def __init__(self) -> None:
        signs: dict[str, Any] = {"concerns": [_CONCERNS], "torque": [], "contact": [_CONTACT, AXES], "deviation": []}
        forecast = dict.fromkeys(("command", "safest", "curvature"), (AXES,))
        super().__init__(_assembled, None, "blind", **signs, foreseen=[], least=[], **forecast)

    def pack(self, value: Assessment) -> Array:
        foreseen = np.isfinite(value.forecast.least)
        flat: Any = SimpleNamespace(**vars(value), **vars(value.forecast), foreseen=foreseen)
        flat.concerns = [value.concerns[name] for name in _CONCERNS]
        flat.contact = [getattr(value.contact, name) for name in _CONTACT]
        flat.least = np.where(foreseen, value.forecast.least, 0.0)
        return super().pack(flat)


ASSESSMENT = AssessmentPayload()
