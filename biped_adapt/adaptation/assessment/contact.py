"""Tells when a person or a wall resists the robot.

Onboard signals cannot tell a push from a mismatch, but they can tell when the trouble began. An axis that has tracked
its command is *settled*. An error that then appears under the same command is a contact, until it has outlasted a
person's patience. An axis that is told to move and does not is blocked, for as long as that lasts.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation import thresholds
from biped_adapt.adaptation.history import History, stride_weights
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, PolicyCommand

_BOUNCE_S = 0.5  # over which the speed is smoothed, since a robot bounces off a wall


@dataclass(frozen=True)
class Contact:
    """Each is (B, 3), by axis."""

    settled: Array  # it has tracked the present command
    stalled: Array  # it is told to move and does not, though perhaps not yet for long enough to be resisted
    resisted: Array  # something holds or pushes it, or just has

    def without(self, axes: Array) -> "Contact":
        """With no sign of contact on those (3,) axes."""
        return Contact(self.settled & ~axes, self.stalled & ~axes, self.resisted & ~axes)


class ContactDetector:
    def __init__(self, profile: Profile, limits: thresholds.Scaled, batch: int) -> None:
        self._period = profile.period
        self._limits = limits
        self._weights = stride_weights(profile)
        self._recent = History(batch, len(self._weights), 2 * len(AXES))
        shape = batch, len(AXES)
        self._smooth_velocity = np.zeros(shape)
        self._last_new_command = np.zeros(shape)
        self._tracked_s = np.zeros(shape)
        self._disturbed_s = np.zeros(shape)
        self._stalled_s = np.zeros(shape)
        self._release_s = np.zeros(shape)  # until a contact is over

    def step(self, velocity: Array, told: PolicyCommand, starting: bool) -> Contact:
        """`velocity` is (B, 3), in the heading frame."""
        limits = self._limits
        period = self._period
        wanted = told.wanted
        self._recent.push(np.hstack([velocity, told.command]))
        means = self._weights @ self._recent.window
        velocity = means[:, : len(AXES)]
        command = means[:, len(AXES) :]
        stalled, pushed = self._judge_progress(velocity, command, wanted)
        blocked = self._stalled_s > thresholds.BLOCKED_AFTER_S

        error = np.abs(velocity - wanted)
        settled = self._tracked_s >= limits.settling_s
        in_contact = self._release_s > 0
        disturbed = settled & (error > np.where(in_contact, limits.tracking_error, limits.contact_error))
        self._disturbed_s = np.where(disturbed, self._disturbed_s + period, 0.0)
        patience_s = np.where(pushed, thresholds.PUSH_PATIENCE_S, thresholds.PULL_PATIENCE_S)
        is_mismatch = (self._disturbed_s > patience_s) & ~stalled

        is_new = (np.abs(wanted - self._last_new_command) > limits.command_change).any(axis=1, keepdims=True)
        self._last_new_command = np.where(is_new, wanted, self._last_new_command)
        tracking = (settled | (error < limits.tracking_error)) & ~(is_new | is_mismatch | starting)
        self._tracked_s = np.where(tracking, self._tracked_s + period, 0.0)

        resisted = blocked | (disturbed & (pushed | stalled))
        self._release_s = np.where(resisted, thresholds.RELEASE_S, self._release_s - period)
        return Contact(settled, stalled, self._release_s > 0)

    def _judge_progress(self, velocity: Array, command: Array, wanted: Array) -> tuple[Array, Array]:
        """Whether each axis is stalled, and whether an error on it would move the robot where it was not told to go."""
        limits = self._limits
        period = self._period
        direction = np.sign(wanted)
        self._smooth_velocity += (velocity - self._smooth_velocity) * period / _BOUNCE_S
        progress = self._smooth_velocity * direction
        # A robot that the reference adapter has slowed down is not stalled.
        asked = np.minimum(np.abs(wanted), command * direction)
        moving = asked > limits.moving
        least = thresholds.STALLED_SHARE * asked
        driven_back = moving & (progress <= -limits.driven_back)
        falls_short = moving & (progress < least) & ~driven_back
        has_stopped = moving & (np.abs(velocity) < least)
        # The count runs down twice as fast as up, so that a bounce does not end a block but a release soon does.
        change_s = np.where(falls_short, period, -2 * period)
        self._stalled_s = clamp(self._stalled_s + change_s, 0.0, 1.5 * thresholds.BLOCKED_AFTER_S)
        on_the_spot = (np.abs(wanted) <= limits.moving).all(axis=1, keepdims=True)
        return (self._stalled_s > 0) | has_stopped, on_the_spot | driven_back
