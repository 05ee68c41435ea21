"""A sign that comes seconds before a fall, while the gait is still steady."""

import numpy as np

from biped_adapt.adaptation.guard import ramp
from biped_adapt.adaptation.history import History
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import Array, PolicyCommand, RobotState

_SLOWEST_RANGE = 0.3  # m/s, for a direction in which the profile allows little or nothing


class Runaway:
    """The robot walks fast, and much faster than it was told to, as when it is dragged.

    Its gait is then a faster one, for which the adaptation network would blame the motors.
    """

    def __init__(self, profile: Profile, batch: int) -> None:
        self._forward = np.maximum(profile.command_max[:2], _SLOWEST_RANGE)
        self._backward = np.maximum(-profile.command_min[:2], _SLOWEST_RANGE)
        self._velocities = History(batch, profile.stride_steps, 2)
        self._asked = History(batch, round(1.5 * profile.stride_steps), 2)  # slowing down takes that long

    def step(self, state: RobotState, told: PolicyCommand) -> Array:
        """The concern, (B,)."""
        self._velocities.push(
            planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)[:, :2]
        )
        self._asked.push(np.hypot(*np.array([told.wanted, told.command]).T[:2]))
        mean = self._velocities.window.mean(axis=1)
        excess = np.hypot(*mean.T) - self._asked.window.max(axis=(1, 2))
        share = np.hypot(*(mean / np.where(mean > 0, self._forward, self._backward)).T)
        return ramp(excess, 0.15, 0.3) * ramp(share, 0.4, 0.55)
