"""Gets a policy to step at a command that is too small for it.

Many policies stand still inside a dead band, an ellipsoid around the zero command. No constant command makes them
creep, and an integrator only makes them stop and go. The remedy is pulse-width modulation: once a stride, the command
alternates along one axis between the two edges of the dead band, in such shares that its mean is the command that was
asked for. The policy then rocks from foot to foot, and answers the mean much as it answers a larger command.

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

_AS_SPEED = np.array([1.0, 1.0, 0.6])  # m/s per unit of each axis, to tell which one a creep is mostly along


def can_stand(profile: Profile, response: PolicyResponse) -> bool:
    """Whether the policy stops stepping at a zero command, so that any correction would keep it from resting."""
    return profile.stands_still or bool(response.dead_band.any())


class Rocking:
    """Which axis and which timing work best depends on the policy, and on the direction in which it is to creep."""

    def __init__(self, profile: Profile, response: PolicyResponse) -> None:
        self._profile = profile
        self._response = response
        self._step = PolicyParameters().correction_slew * profile.period  # as fast as the policy accepts it
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._clock_rad = 0.0  # turns once a stride
        self.added = np.zeros((batch, len(AXES)))
        """What the last step added to the command."""

    def step(self, command: Array, wanted: Array, phase: Array, active: Array) -> Array:
        """What to add to the (B, 3) command, for the (B,) robots that are `active`."""
        response = self._response
        if not response.dead_band.any():
            return self.added
        axis = (np.abs(wanted) * _AS_SPEED).argmax(axis=1)
        direction = 2 * axis + (wanted[np.arange(len(axis)), axis] < 0)
        rocking_axis = np.where(active, response.rocking_axis[direction], -1)
        leading_phase = phase + response.rocking_phase_rad[direction]
        return self.pulse(command, rocking_axis, leading_phase, response.rocking_rate)

    def pulse(self, command: Array, axis: Array, phase: Array, rate: Array | float) -> Array:
        """One step along the (B,) axes. The command is at its lower edge around a `phase` of zero.

        Where the `rate` is not zero, there are that many pulses in a stride, whatever the phase.
        """
        self._clock_rad += 2 * np.pi * self._profile.period / self._profile.stride
        phase = np.where(rate > 0, rate * self._clock_rad, phase)
        band = self._response.dead_band
        rocked = np.arange(len(AXES)) == axis[:, None]
        others = np.square(np.where(rocked, 0.0, command / band)).sum(axis=1, keepdims=True)
        edge = band * np.sqrt(np.maximum(1 - others, 0.0))
        low = np.maximum(-edge, self._profile.command_min)
        high = np.minimum(edge, self._profile.command_max)
        inside = rocked & (low < command) & (command < high)
        # A triangle wave spends equal time at each level, so it is below the command for the right share of a stride.
        triangle = np.abs(phase % (2 * np.pi) - np.pi)[:, None] / np.pi
        pulse = np.where(low + triangle * (high - low) < command, high, low)
        self.added = slew(self.added, np.where(inside, pulse - command, 0.0), self._step)
        return self.added
