"""The last check between the stack and the motors: what was measured, and what may be sent."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import JointLimits
from biped_adapt.robot.signals import MotorCommand

_CREDIBLE_SPEED = 3.0  # times the limit


class TorqueLimiter:
    """For one robot. It limits torque and never a target, since policies aim beyond the joints' range on purpose."""

    def __init__(self, profile: Profile, impedance: bool) -> None:
        self._limits = JointLimits(profile)
        self._torque_limit = profile.torque_limit
        self._impedance = impedance
        self._good = self._sample = np.array([profile.default_pose, np.zeros_like(profile.default_pose)])

    @property
    def usable(self) -> Array:
        """The (2, J) angles and speeds that the torque is computed from: the last that were within their limits."""
        return self._good

    def see(self, sample: Array) -> str:
        """Take (2, J) angles and speeds, with NaN for what is missing. Returns what is wrong with them, or nothing."""
        self._sample = sample
        problem = self._limits.problem(sample)
        self._good = np.where(self._limits.within(sample), sample, self._good) if problem else sample
        return problem

    def effort(self, motors: MotorCommand, damping: bool, share: float = 1.0) -> Array:
        """The (J,) effort to send: finite, and such that the torque stays within a `share` of its limit.

        Where the motors close the loop, it is the feed-forward less what exceeds the limit, in case theirs is higher.
        """
        position = self._good[:1]
        speed = self._good[1:]
        if damping and self._sample is not self._good:
            # A runaway joint must be braked, but an old or absurd speed would drive one for ever.
            speed = np.where(np.abs(self._sample[1]) < _CREDIBLE_SPEED * self._limits.high[1], self._sample[1], 0.0)
        wanted = motors.torque(position, speed)[0]
        limit = self._torque_limit
        allowed = limit if share == 1 else share * limit
        effort = clamp(wanted, -allowed, allowed)
        return effort - wanted + motors.effort[0] if self._impedance else effort

    def cuts(self, motors: MotorCommand, share: float) -> bool:
        """Whether a joint wants more than that share of its limit."""
        return bool((np.abs(motors.torque(*self._good)) > share * self._torque_limit).any())
