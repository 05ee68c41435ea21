"""Gets a policy to step at a command that is too small for it.

Many policies stand still inside a dead band, an ellipsoid around the zero command. No constant command makes them
creep, and an integrator only makes them stop and go. The remedy is pulse-width modulation: once a stride, the command
alternates along one axis between the two edges of the dead band, in such shares that its mean is the command that was
asked for. The policy then rocks from foot to foot, and answers the mean much as it answers a larger command.
"""

import numpy as np

from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.control.bounded import slew
from biped_adapt.control.policy import PolicyParameters
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, Array


def can_stand(profile: Profile, response: PolicyResponse) -> bool:
    """Whether the policy stops stepping at a zero command, so that any correction would keep it from resting."""
    return profile.stands_still or bool(response.dead_band.any())


class Rocking:
    """`axis` and `phase_rad` may be set to one value for each robot, to compare them."""

    def __init__(self, profile: Profile, response: PolicyResponse) -> None:
        self._profile, self._band = profile, response.dead_band
        self._step = PolicyParameters().correction_slew * profile.period  # as fast as the policy accepts it
        self.axis: Array | int = response.rocking_axis
        self.phase_rad: Array | float = response.rocking_phase_rad
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.added = np.zeros((batch, len(AXES)))
        """What the last step added to the command."""

    def step(self, command: Array, phase: Array, active: Array) -> Array:
        """What to add to the (B, 3) command, for the (B,) robots that are `active`."""
        if not self._band.any():
            return self.added
        rocked = np.arange(len(AXES)) == np.reshape(self.axis, (-1, 1))
        others = np.square(np.where(rocked, 0.0, command / self._band)).sum(axis=1, keepdims=True)
        edge = self._band * np.sqrt(np.maximum(1 - others, 0.0))
        low, high = np.maximum(-edge, self._profile.command_min), np.minimum(edge, self._profile.command_max)
        inside = rocked & active[:, None] & (low < command) & (command < high)
        # A triangle wave spends equal time at each level, so it is below the command for the right share of a stride.
        triangle = np.abs((phase + self.phase_rad) % (2 * np.pi) - np.pi)[:, None] / np.pi
        pulse = np.where(low + triangle * (high - low) < command, high, low)
        self.added = slew(self.added, np.where(inside, pulse - command, 0.0), self._step)
        return self.added
