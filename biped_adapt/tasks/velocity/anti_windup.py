"""Keeps the correction from winding up against a person, a wall or the ground.

A correction that grows against a person or a wall makes the robot lunge when it is let go. One that grows against a
step that the toes have met topples it. A fixed bound cannot prevent that, since a mismatch may need a large correction.
So the bounds move, and only while the robot does.
"""

import numpy as np

from biped_adapt.adaptation.assessment.contact import Contact
from biped_adapt.adaptation.thresholds import Scaled
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import AXES

_NEW_COMMAND_TIME_CONSTANT_S = 2.0  # of the center, while an axis has yet to track its command
_SETTLED_TIME_CONSTANT_S = 10.0  # and afterwards, when only a slow change of the robot should move it
_AFTER_RAMP_S = 0.3  # for which the correction that leads a ramp may outlast the ramp


class AntiWindup:
    """Bounds the correction around a center, which is the correction that tracking has needed so far:

        center - margin <= correction <= center + margin
        d center / dt = (correction - center) / time constant

    The margin is narrow while something resists the robot, and unlimited while the correction leads a ramp of the
    wanted velocity. Each axis is on its own. Arrays are (B, 3), in m/s and rad/s.
    """

    def __init__(self, limits: Scaled, period: float, batch: int) -> None:
        self._limits = limits
        self._period = period
        self._center = np.zeros((batch, len(AXES)))
        self._margin = np.zeros_like(self._center)
        self._since_ramp_s = np.zeros_like(self._center)

    def step(self, correction: Array, contact: Contact, ramping: Array) -> None:
        """`correction` is the one in effect. `ramping` says on which axes the wanted velocity is on a ramp."""
        self._follow_correction(correction, contact)
        self._choose_margin(contact, ramping)

    def bounds(self) -> tuple[Array, Array]:
        """The lowest and the highest correction. They always include zero."""
        lowest = np.minimum(self._center - self._margin, 0)
        highest = np.maximum(self._center + self._margin, 0)
        return lowest, highest

    def _follow_correction(self, correction: Array, contact: Contact) -> None:
        """Low-pass the correction into the center: fast while a command is new, and not at all during contact."""
        time_constant_s = np.where(contact.settled, _SETTLED_TIME_CONSTANT_S, _NEW_COMMAND_TIME_CONSTANT_S)
        step = (correction - self._center) * self._period / time_constant_s
        fails_to_start = contact.stalled & ~contact.settled
        self._center += np.where(contact.resisted | fails_to_start, 0.0, step)

    def _choose_margin(self, contact: Contact, ramping: Array) -> None:
        self._since_ramp_s = np.where(ramping, 0.0, self._since_ramp_s + self._period)
        is_leading_ramp = (self._since_ramp_s < _AFTER_RAMP_S) & ~contact.settled
        without_contact = np.where(is_leading_ramp, np.inf, self._limits.correction_margin)
        self._margin = np.where(contact.resisted, self._limits.contact_correction_margin, without_contact)
