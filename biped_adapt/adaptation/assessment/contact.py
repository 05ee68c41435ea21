"""Tells when a person or a wall resists the robot.

Onboard signals cannot tell a push from a mismatch, but they can tell when the trouble began. Each axis of the velocity
is judged by itself, on its mean over a stride:

    settled     it has tracked the present command for about a stride
    disturbed   it is settled, and now has a large error. One that outlasts any person's push is a mismatch
    pushed      the robot is told to stay on the spot, or is driven against its command
    stalled     it is told to move, and does not
    blocked     it has been stalled for longer than a policy takes to start

An axis is *resisted* if it is blocked, or if it is disturbed and also pushed or stalled.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation import thresholds
from biped_adapt.adaptation.history import History, stride_weights
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, PolicyCommand

_BOUNCE_TIME_CONSTANT_S = 0.5  # with which the speed is smoothed further, since a robot bounces off a wall
_STALL_RECOVERY = 2  # the stalled time runs down this much faster than up: a bounce ends no block, but a release does
_LONGEST_STALL_S = 1.5 * thresholds.BLOCKED_AFTER_S  # that is counted, so that a long block ends as soon as a short one


@dataclass(frozen=True)
class Contact:
    """Each is (B, 3), by axis."""

    settled: Array  # it has tracked the present command
    stalled: Array  # it is told to move and does not, though perhaps not yet for long enough to be resisted
    resisted: Array  # something blocks or pushes it, or just has

    def without(self, axes: Array) -> "Contact":
        """With no sign of contact on the axes of a (3,) mask."""
        return Contact(self.settled & ~axes, self.stalled & ~axes, self.resisted & ~axes)


class ContactDetector:
    def __init__(self, profile: Profile, limits: thresholds.Scaled, batch: int) -> None:
        self._period = profile.period
        self._limits = limits
        self._stride_weights = stride_weights(profile)
        self._last_stride = History(batch, len(self._stride_weights), 2 * len(AXES))  # velocity and command

        shape = batch, len(AXES)
        self._smooth_velocity = np.zeros(shape)
        self._last_new_command = np.zeros(shape)
        self._tracked_s = np.zeros(shape)
        self._disturbed_s = np.zeros(shape)
        self._stalled_s = np.zeros(shape)
        self._contact_left_s = np.zeros(shape)

    def step(self, velocity: Array, told: PolicyCommand, starting: bool) -> Contact:
        """`velocity` is (B, 3), in the heading frame. No axis settles while the walk is `starting`."""
        limits = self._limits
        self._last_stride.push(np.hstack([velocity, told.command]))
        means = self._stride_weights @ self._last_stride.window
        stride_velocity = means[:, : len(AXES)]
        stride_command = means[:, len(AXES) :]
        error = np.abs(stride_velocity - told.wanted)

        stalled, pushed = self._judge_progress(stride_velocity, stride_command, told.wanted)
        blocked = self._stalled_s > thresholds.BLOCKED_AFTER_S
        settled = self._tracked_s >= limits.settling_s

        # With hysteresis: a contact lasts until the axis tracks again.
        large_error = np.where(self._contact_left_s > 0, limits.tracking_error, limits.contact_error)
        disturbed = settled & (error > large_error)
        is_mismatch = self._outlasts_a_person(disturbed, pushed) & ~stalled

        must_settle_anew = self._is_new_command(told.wanted) | is_mismatch | starting
        is_tracking = (settled | (error < limits.tracking_error)) & ~must_settle_anew
        self._tracked_s = np.where(is_tracking, self._tracked_s + self._period, 0.0)

        resisted = blocked | (disturbed & (pushed | stalled))
        self._contact_left_s = np.where(resisted, thresholds.AFTER_CONTACT_S, self._contact_left_s - self._period)
        return Contact(settled, stalled, resisted=self._contact_left_s > 0)

    def _judge_progress(self, velocity: Array, command: Array, wanted: Array) -> tuple[Array, Array]:
        """Whether each axis is stalled, and whether it is pushed. All are (B, 3)."""
        limits = self._limits
        period = self._period
        direction = np.sign(wanted)
        self._smooth_velocity += (velocity - self._smooth_velocity) * period / _BOUNCE_TIME_CONSTANT_S
        progress = self._smooth_velocity * direction

        # The command counts if it is the smaller: a robot that the reference adapter has slowed down is not stalled.
        asked_speed = np.minimum(np.abs(wanted), command * direction)
        should_move = asked_speed > limits.least_judged_speed
        least_speed = thresholds.STALLED_SHARE * asked_speed
        is_driven_back = should_move & (progress <= -limits.driven_back_speed)
        falls_short = should_move & (progress < least_speed) & ~is_driven_back
        has_stopped = should_move & (np.abs(velocity) < least_speed)

        change_s = np.where(falls_short, period, -_STALL_RECOVERY * period)
        self._stalled_s = clamp(self._stalled_s + change_s, 0.0, _LONGEST_STALL_S)
        stalled = (self._stalled_s > 0) | has_stopped

        is_on_the_spot = (np.abs(wanted) <= limits.least_judged_speed).all(axis=1, keepdims=True)
        return stalled, is_on_the_spot | is_driven_back

    def _outlasts_a_person(self, disturbed: Array, pushed: Array) -> Array:
        """(B, 3) whether an axis has been disturbed for longer than a person would push or pull."""
        self._disturbed_s = np.where(disturbed, self._disturbed_s + self._period, 0.0)
        return self._disturbed_s > np.where(pushed, thresholds.LONGEST_PUSH_S, thresholds.LONGEST_PULL_S)

    def _is_new_command(self, wanted: Array) -> Array:
        """(B, 1) whether the wanted velocity has changed on any axis, since it was last new."""
        has_changed = np.abs(wanted - self._last_new_command) > self._limits.command_change
        is_new = np.asarray(has_changed.any(axis=1, keepdims=True))
        self._last_new_command = np.where(is_new, wanted, self._last_new_command)
        return is_new
