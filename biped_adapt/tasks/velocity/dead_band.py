"""Gets a policy to step at a command that is too small for it.

Many policies stand still inside a dead band, an ellipsoid around the zero command. No constant command makes them
creep, that is, walk slowly, and an integrator only makes them stop and go. The remedy is pulse-width modulation: once a
stride, the command alternates along one axis between the two edges of the dead band, in such shares that its mean is
the command that was asked for. The policy then rocks from foot to foot, and answers the mean much as it answers a
larger command.

Some policies step unevenly while they creep, and pulses that follow their legs would be as uneven. Those get quicker
pulses on a steady clock, which average out within each stride.
"""

import numpy as np

from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import slew
from biped_adapt.policy.policy import PolicyParameters
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES

_SPEED_PER_UNIT = np.array([1.0, 1.0, 0.6])  # m/s per unit of each axis, to tell which one a creep is mostly along
_NO_AXIS = -1


def can_stand(profile: Profile, response: PolicyResponse) -> bool:
    """Whether the policy stops stepping at a zero command, so that any correction would keep it from resting."""
    return profile.stands_still or bool(response.dead_band.any())


class Rocking:
    """The modulator. The best axis and timing depend on the policy and on the direction of the creep.

    The step tests find them, and `PolicyResponse` holds them.
    """

    def __init__(self, profile: Profile, response: PolicyResponse) -> None:
        self._profile = profile
        self._response = response
        self._largest_step = PolicyParameters().correction_slew * profile.period  # that the policy accepts
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._clock_rad = 0.0  # turns once a stride
        self.added = np.zeros((batch, len(AXES)))
        """(B, 3) what the last step added to the command."""

    def step(self, command: Array, wanted: Array, phase: Array, active: Array) -> Array:
        """What to add to the (B, 3) command, for the (B,) robots that are `active`."""
        response = self._response
        if not response.dead_band.any():
            return self.added
        direction = _main_direction(wanted)
        axis = np.where(active, response.rocking_axis[direction], _NO_AXIS)
        return self.pulse(command, axis, phase + response.rocking_phase_rad[direction], response.rocking_rate)

    def pulse(self, command: Array, axis: Array, phase: Array, rate: Array | float) -> Array:
        """What to add to the (B, 3) command, to rock each robot along its `axis` (B,).

        The command is at its lower edge around a `phase` (B,) of zero. Where the `rate` is not zero, there are that
        many pulses in a stride, whatever the phase.
        """
        self._clock_rad += 2 * np.pi * self._profile.period / self._profile.stride
        phase = np.where(rate > 0, rate * self._clock_rad, phase)
        is_rocked = np.arange(len(AXES)) == axis[:, None]
        low, high = self._edges(command, is_rocked)

        # A triangle wave spends equal time at each level, so it is below the command for the right share of a stride.
        triangle = np.abs(phase % (2 * np.pi) - np.pi)[:, None] / np.pi
        carrier = low + triangle * (high - low)
        pulse = np.where(carrier < command, high, low)

        is_in_dead_band = is_rocked & (low < command) & (command < high)
        self.added = slew(self.added, np.where(is_in_dead_band, pulse - command, 0.0), self._largest_step)
        return self.added

    def _edges(self, command: Array, is_rocked: Array) -> tuple[Array, Array]:
        """Where the rocked axis leaves the ellipsoid, if the other axes keep their command. Each is (B, 3)."""
        semi_axes = self._response.dead_band
        used_by_others = np.square(np.where(is_rocked, 0.0, command / semi_axes)).sum(axis=1, keepdims=True)
        edge = semi_axes * np.sqrt(np.maximum(1 - used_by_others, 0.0))
        return np.maximum(-edge, self._profile.command_min), np.minimum(edge, self._profile.command_max)


def _main_direction(wanted: Array) -> Array:
    """(B,) the index into `DIRECTIONS` (+vx, -vx, +vy, ...) along which the (B, 3) wanted velocity mostly points."""
    axis = (np.abs(wanted) * _SPEED_PER_UNIT).argmax(axis=1)
    is_negative = wanted[np.arange(len(axis)), axis] < 0
    return np.where(is_negative, 2 * axis + 1, 2 * axis)
