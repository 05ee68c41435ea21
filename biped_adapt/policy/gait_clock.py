"""The phase of the gait: the policy's own clock, or for a policy without one, read from the legs."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile

# The observer's gains, as shares of the gait's angular frequency.
_OSCILLATION_GAIN = 1.0
_CENTER_GAIN = 0.2


def lift_weights(profile: Profile) -> Array:
    """(J,) in m/rad: how much each joint raises the left foot above the right one, near the default pose."""
    pose = profile.default_pose[None]
    left, right = Kinematics(profile).legs(pose, 0 * pose, np.zeros((1, 3))).jacobian_b[0, :, 2]
    return left - right


class GaitClock:
    """A policy's own clock simply advances by one turn in each stride.

    For a policy without one, an observer fits a sinusoid to the left foot's height above the right one:

        height = center + Re(z)

    The complex amplitude z turns at the nominal stride frequency, and both z and the center are corrected by the fit's
    error. So it follows a gait that is somewhat faster or slower. The phase is the angle of z.
    """

    def __init__(self, profile: Profile) -> None:
        self._phase_step_rad: Array | float = 2 * np.pi * profile.period / profile.stride
        self._default_pose = profile.default_pose
        self._period = profile.period
        self._lift_weights = None if profile.file.policy.clocked else lift_weights(profile)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._next_phase = np.zeros(batch)
        self._center = np.zeros(batch)
        self._amplitude = np.zeros(batch, complex)

    def set_cadence(self, strides_per_s: Array) -> None:
        """(B,), for a policy whose cadence is one of its commands."""
        self._phase_step_rad = 2 * np.pi * self._period * strides_per_s

    def step(self, position: Array) -> Array:
        """The (B,) phase, from 0 to 2 pi, at (B, J) joint angles."""
        step_rad = self._phase_step_rad
        if self._lift_weights is None:
            phase = self._next_phase
            self._next_phase = (phase + step_rad) % (2 * np.pi)
            return phase

        self._amplitude = self._amplitude * np.exp(1j * step_rad)
        height = (position - self._default_pose) @ self._lift_weights
        error = height - self._center - self._amplitude.real
        self._amplitude += -np.expm1(-_OSCILLATION_GAIN * step_rad) * error
        self._center += _CENTER_GAIN * step_rad * error
        return np.angle(self._amplitude) % (2 * np.pi)
