"""The phase of the gait: the policy's own clock, or for a policy without one, read from the legs."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile

_TRACKING, _CENTERING = 1.0, 0.2  # rates, as shares of the gait's angular frequency


def lift_weights(profile: Profile) -> Array:
    """(J,) how much each joint raises the left foot above the right one, near the default pose."""
    pose = profile.default_pose[None]
    heights = Kinematics(profile).legs(pose, 0 * pose, np.zeros((1, 3))).jacobian_b[0, :, 2]
    return heights[0] - heights[1]


class GaitClock:
    """Without a clock, an oscillator follows the difference in the feet's heights, whatever its exact pace."""

    def __init__(self, profile: Profile) -> None:
        self._turn: Array | float = 2 * np.pi * profile.period / profile.stride
        self._default = profile.default_pose
        self._period = profile.period
        self._weights = None if profile.file.policy.clocked else lift_weights(profile)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._next = np.zeros(batch)
        self._center = np.zeros(batch)
        self._wave = np.zeros(batch, complex)

    def pace(self, strides_per_s: Array) -> None:
        self._turn = 2 * np.pi * self._period * strides_per_s

    def step(self, position: Array) -> Array:
        """The phase (B,) in radians, at (B, J) joint angles."""
        if self._weights is None:
            phase = self._next
            self._next = (self._next + self._turn) % (2 * np.pi)
            return phase
        self._wave = self._wave * np.exp(1j * self._turn)
        error = (position - self._default) @ self._weights - self._center - self._wave.real
        self._wave += -np.expm1(-_TRACKING * self._turn) * error
        self._center += _CENTERING * self._turn * error
        return np.angle(self._wave) % (2 * np.pi)
