"""Keeps the adapters from fighting a person or a wall, which onboard signals cannot tell from a mismatch.

What they can tell is when the trouble began. Once the robot tracks a command, the correction stays
near what that took, until the command changes or the new error has outlasted a person's patience.
An axis that is told to move and does not is held likewise, for as long as that lasts.
"""

import numpy as np

from biped_adapt.control.bounded import clamp
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, Array, PolicyCommand

# Speeds are in m/s or rad/s.
_TRACKED, _RESISTED, _NEW_COMMAND, _SLOW = 0.06, 0.11, 0.05, 0.12
_SLACK, _TAUT = 0.25, 0.04  # how far the correction may stray, and how far against resistance
_BLOCKED_SHARE, _BLOCKED_S = 0.3, 1.5
_SETTLING_S, _RESTED_S = 0.6, 3.5
_PATIENCE_S, _PUSH_S = 1.0, 12.0
_FOLLOWING_S, _CREEPING_S = 0.5, 10.0
_WARY_S = 1.5  # after a release, while the closed-loop model still has the resistance in its history


class Leash:
    """Arrays are (B, 3), by axis."""

    def __init__(self, profile: Profile, batch: int) -> None:
        self._period, self._starting = profile.period, round(1.5 * profile.stride_steps)
        self._anchor, self._command, self._tracked, self._strained, self._short, self._wary = np.zeros(
            (6, batch, len(AXES))
        )
        self._held, self._recent = np.zeros((batch, len(AXES)), bool), np.zeros((batch, len(AXES)))
        self.rested = np.zeros(batch, bool)
        """Whether the robot has been on the spot for so long that only a push can change its correction."""

    @property
    def resisted(self) -> Array:
        """(B,) whether something holds or pushes the robot, or just has."""
        return np.asarray((self._wary > 0).any(axis=1))

    def step(self, stride_velocity: Array, told: PolicyCommand) -> None:
        period, wanted, self._starting = self._period, told.wanted, max(self._starting - 1, 0)
        speed, error = np.abs(wanted), np.abs(stride_velocity - wanted)
        self._recent = self._recent + (stride_velocity - self._recent) * period / _FOLLOWING_S  # it may bounce
        along = self._recent * np.sign(wanted)
        short = (speed > _SLOW) & (along < _BLOCKED_SHARE * speed) & (along > -_SLOW)
        slow = (speed > _SLOW) & (np.abs(stride_velocity) < _BLOCKED_SHARE * speed)
        self._short = clamp(self._short + np.where(short, period, -2 * period), 0, 1.5 * _BLOCKED_S)
        blocked = self._short > _BLOCKED_S

        settled = self._tracked >= _SETTLING_S
        resting = (speed <= _SLOW).all(axis=1, keepdims=True)
        strained = error > np.where(self._wary > 0, _TRACKED, _RESISTED)
        self._strained = np.where(settled & strained, self._strained + period, 0.0)
        displaced = resting | (speed > _SLOW) & (along <= -_SLOW)  # moved where it was not told to go
        outlasted = (self._strained > np.where(displaced, _PUSH_S, _PATIENCE_S)) & (self._short == 0) & ~slow
        changed = (np.abs(wanted - self._command) > _NEW_COMMAND).any(axis=1, keepdims=True)
        self._command = np.where(changed, wanted, self._command)
        tracked = (self._tracked + period) * (settled | (error < _TRACKED)) * (not self._starting)
        self._tracked = tracked * ~(changed | outlasted)

        self.rested = np.ravel(resting) & (self._tracked.max(axis=1) > _RESTED_S)

        against = blocked | (self._strained > 0) & (displaced | short | slow)
        self._wary = np.where(against, _WARY_S, np.maximum(self._wary - period, 0))
        self._held = settled | (self._wary > 0)
        rate = np.where(self._held, (self._wary == 0) / _CREEPING_S, ((self._short == 0) & ~slow) / _FOLLOWING_S)
        self._anchor = self._anchor + rate * period * (told.command - wanted - self._anchor)

    def bounds(self) -> tuple[Array, Array]:
        """The lowest and highest correction. None at all is always allowed."""
        slack = np.where(self._held, np.where(self._wary > 0, _TAUT, _SLACK), np.inf)
        return np.minimum(self._anchor - slack, 0), np.maximum(self._anchor + slack, 0)
