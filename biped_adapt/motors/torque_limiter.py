"""The last check between the stack and the motors: what was measured, and what may be sent."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import JointLimits
from biped_adapt.robot.signals import MotorCommand

_CREDIBLE_SPEED_FACTOR = 3.0  # times the limit: a speed beyond that is a bad reading, and no runaway joint


class TorqueLimiter:
    """For one robot. It limits torque and never a target, since policies aim beyond the joints' range on purpose."""

    def __init__(self, profile: Profile, impedance: bool) -> None:
        self._limits = JointLimits(profile)
        self._torque_limit = profile.torque_limit
        self._impedance = impedance
        self._usable = np.array([profile.default_pose, np.zeros_like(profile.default_pose)])
        self._sample = self._usable  # the latest. It is the same object as long as nothing is wrong with it

    @property
    def usable(self) -> Array:
        """The (2, J) angles and speeds that the torque is computed from: the last that were within their limits."""
        return self._usable

    def see(self, sample: Array) -> str:
        """Take (2, J) angles and speeds, with NaN for what is missing. Returns what is wrong with them, or nothing."""
        self._sample = sample
        problem = self._limits.problem(sample)
        if problem:
            self._usable = np.where(self._limits.within(sample), sample, self._usable)
        else:
            self._usable = sample
        return problem

    def effort(self, motors: MotorCommand, damping: bool, share: float = 1.0) -> Array:
        """The (J,) effort to send: finite, and such that the torque stays within a `share` of its limit.

        Where the motors close the loop, it is the feed-forward less the excess torque, since their own limit may be
        higher than the profile's.
        """
        position = self._usable[:1]
        speed = self._usable[1:]
        if damping and self._sample is not self._usable:
            # A runaway joint must be braked, but an old or absurd speed would drive one for ever.
            latest_speed = self._sample[1]
            is_credible = np.abs(latest_speed) < _CREDIBLE_SPEED_FACTOR * self._limits.high[1]
            speed = np.where(is_credible, latest_speed, 0.0)

        wanted = motors.torque(position, speed)[0]
        allowed = self._torque_limit if share == 1 else share * self._torque_limit
        torque = clamp(wanted, -allowed, allowed)
        if self._impedance:
            return torque - wanted + motors.effort[0]
        return torque

    def cuts(self, motors: MotorCommand, share: float) -> bool:
        """Whether a joint wants more than that share of its limit."""
        return bool((np.abs(motors.torque(*self._usable)) > share * self._torque_limit).any())
