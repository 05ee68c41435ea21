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
_CONTACT_FIELDS = [field.name for field in fields(Contact)]


def _assemble(concerns: Array, contact: Array, foreseen: Array, least: Array, **parts: Array) -> Assessment:
    """From the payload's parts. `concerns` is (1, concerns), and `contact` is (1, fields, C) of 0 or 1."""
    least_log_odds = np.where(foreseen > 0, least, -np.inf)
    no_gain_slope = np.zeros((1, 1))
    contact_by_field = contact.swapaxes(0, 1) > 0
    return Assessment(
        blind=parts["blind"],
        concerns=dict(zip(_CONCERNS, concerns.T, strict=True)),
        torque=parts["torque"],
        contact=Contact(*contact_by_field),
        deviation=parts["deviation"],
        forecast=Forecast(parts["command"], least_log_odds, parts["safest"], parts["curvature"], no_gain_slope),
    )


class AssessmentPayload(Payload[Assessment]):
    """The encoding and the forecast's slope in the gains are not sent: only the behavior adapter needs them.

    A payload's numbers are finite, so log odds of minus infinity travel as a forecast that is not `foreseen`.
    """

    def __init__(self) -> None:
        super().__init__(
            _assemble,
            None,
            "blind",
            concerns=[_CONCERNS],
            torque=[],
            contact=[_CONTACT_FIELDS, AXES],
            deviation=[],
            foreseen=[],
            least=[],
            command=[AXES],
            safest=[AXES],
            curvature=[AXES],
        )

    def pack(self, value: Assessment) -> Array:
        foreseen = np.isfinite(value.forecast.least)
        parts: Any = SimpleNamespace(**vars(value), **vars(value.forecast), foreseen=foreseen)
        parts.concerns = [value.concerns[name] for name in _CONCERNS]
        parts.contact = [getattr(value.contact, name) for name in _CONTACT_FIELDS]
        parts.least = np.where(foreseen, value.forecast.least, 0.0)
        return super().pack(parts)


ASSESSMENT = AssessmentPayload()
