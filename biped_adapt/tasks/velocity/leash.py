"""Keeps the correction from fighting a person or a wall, so that the robot does not lunge when it is let go."""

import numpy as np

from biped_adapt.adaptation.assessment.contact import Contact
from biped_adapt.adaptation.thresholds import Scaled
from biped_adapt.robot.signals import AXES, Array

_NEW_COMMAND_S = 0.5  # time constant of the anchor while an axis has yet to settle
_SETTLED_S = 10.0  # and afterwards, when only a slow change of the robot should move it


class Leash:
    """Bounds the correction around an anchor: the correction that tracking has needed. Arrays are (B, 3)."""

    def __init__(self, limits: Scaled, period: float, batch: int) -> None:
        self._limits, self._period = limits, period
        self._anchor = np.zeros((batch, len(AXES)))
        self._slack = np.full_like(self._anchor, np.inf)

    def step(self, correction: Array, contact: Contact) -> None:
        time_constant_s = np.where(contact.settled, _SETTLED_S, _NEW_COMMAND_S)
        frozen = contact.resisted | (contact.stalled & ~contact.settled)
        self._anchor += np.where(frozen, 0.0, (correction - self._anchor) * self._period / time_constant_s)
        self._slack = np.where(contact.settled, self._limits.settled_slack, np.inf)
        self._slack = np.where(contact.resisted, self._limits.contact_slack, self._slack)

    def bounds(self) -> tuple[Array, Array]:
        """The lowest and highest correction. None at all is always allowed."""
        return np.minimum(self._anchor - self._slack, 0), np.maximum(self._anchor + self._slack, 0)
