"""How hard the optimizer may drive the robot: a range of commands that is earned by better tracking.

A policy can stall near the edge of its range, and get slower when told to go faster. No model of
its usual response sees that coming, so this compares the tracking error with that of half a stride ago.
"""

import numpy as np

from biped_adapt.adaptation.guard import ramp
from biped_adapt.adaptation.history import History
from biped_adapt.control.bounded import clamp
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, Array, PolicyCommand

_SIDES = np.array([-1.0, 1.0])[:, None]
_START, _FLOOR = 0.7, 0.5  # shares of the profile's range
_MARGIN = 0.2  # m/s or rad/s beyond the wanted velocity that is always allowed
_WIDEN, _NARROW = 0.1, 0.5  # per second


class Envelope:
    """Arrays are (B, 2, 3): the backward and the forward side of each axis, counted outward."""

    def __init__(self, profile: Profile, batch: int) -> None:
        self._period, self._range = profile.period, _SIDES * np.stack([profile.command_min, profile.command_max])
        self.edge = np.tile(_START * self._range, (batch, 1, 1))
        self._velocities = History(batch, profile.stride_steps // 2, len(AXES))

    def step(self, stride_velocity: Array, told: PolicyCommand) -> Array:
        """Returns the concern (B,) that driving harder has made tracking worse."""
        self._velocities.push(stride_velocity)
        command, wanted, now, before = (
            _SIDES * value[:, None]
            for value in (told.command, told.wanted, stride_velocity, self._velocities.window[:, 0])
        )
        pushing = (command > np.maximum(wanted + _MARGIN, _FLOOR * self._range)) & (now < wanted)
        worse = pushing * ramp(before - now, 0.015, 0.05)
        pressed = (command > self.edge - 0.05) & (now < wanted) & (worse == 0)
        edge = np.where(worse > 0, np.minimum(self.edge, command), self.edge)
        self.edge = clamp(edge + (_WIDEN * pressed - _NARROW * worse) * self._period, _FLOOR * self._range, self._range)
        return worse.max(axis=(1, 2))

    def bounds(self, wanted: Array) -> tuple[Array, Array]:
        """The lowest and highest command for (B, T, 3) wanted velocities."""
        edge = np.maximum(self.edge[:, None], np.minimum(_SIDES * wanted[:, :, None] + _MARGIN, self._range))
        return -edge[:, :, 0], edge[:, :, 1]
