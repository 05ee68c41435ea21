"""Keeps the correction from fighting a person, a wall or the ground.

A correction that grows against a person or a wall makes the robot lunge when it is let go. One that grows against a
step that the toes have met topples it. So the correction stays near an anchor, and the anchor moves only while the
robot does.
"""

import numpy as np

from biped_adapt.adaptation.assessment.contact import Contact
from biped_adapt.adaptation.thresholds import Scaled
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import AXES

_NEW_COMMAND_S = 2.0  # time constant of the anchor while an axis has yet to settle
_SETTLED_S = 10.0  # and afterwards, when only a slow change of the robot should move it
_RAMP_S = 0.3  # for which a ramp's lead may outlast the ramp


class Leash:
    """The anchor is the correction that tracking has needed. Arrays are (B, 3)."""

    def __init__(self, limits: Scaled, period: float, batch: int) -> None:
        self._limits = limits
        self._period = period
        self._anchor = np.zeros((batch, len(AXES)))
        self._slack = np.zeros_like(self._anchor)
        self._since_ramp_s = np.zeros_like(self._anchor)

    def step(self, correction: Array, contact: Contact, ramping: Array) -> None:
        """While the wanted velocity is `ramping`, the correction is free to lead it."""
        time_constant_s = np.where(contact.settled, _SETTLED_S, _NEW_COMMAND_S)
        frozen = contact.resisted | (contact.stalled & ~contact.settled)
        self._anchor += np.where(frozen, 0.0, (correction - self._anchor) * self._period / time_constant_s)
        self._since_ramp_s = np.where(ramping, 0.0, self._since_ramp_s + self._period)
        is_leading = (self._since_ramp_s < _RAMP_S) & ~contact.settled
        self._slack = np.where(is_leading, np.inf, self._limits.slack)
        self._slack = np.where(contact.resisted, self._limits.contact_slack, self._slack)

    def bounds(self) -> tuple[Array, Array]:
        """The lowest and highest correction. None at all is always allowed."""
        return np.minimum(self._anchor - self._slack, 0), np.maximum(self._anchor + self._slack, 0)
