"""Signs that come seconds before a fall, while the gait is still steady."""

import numpy as np

from biped_adapt.adaptation.guard import ramp
from biped_adapt.adaptation.history import History
from biped_adapt.control.bounded import clamp
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import gravity_b, heading, matrix
from biped_adapt.robot.signals import Array, RobotState

_GYRO_ERROR_RAD_S = 0.25


def _wrapped(angle: Array) -> Array:
    return (angle + np.pi) % (2 * np.pi) - np.pi


class Slip:
    """A foot twists on the ground while it carries the robot. Unlike sliding, that shows without the estimator."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._kinematics = profile, Kinematics(profile)

    def reset(self, batch: int) -> None:
        self._twist = History(batch, self._profile.stride_steps, 1)
        self._yaw, self._load = np.zeros((2, batch, 2))
        self._heading, self._rate = np.zeros((2, batch, 1))

    def step(self, state: RobotState, tolerated: float) -> Array:
        """The concern (B,): none up to the `tolerated` mean rate over a stride, and full at twice that."""
        rotation, period = matrix(state.orientation), self._profile.period
        yaw = heading(rotation[:, None] @ self._kinematics.foot_rotations(state.position))
        # A tracker or a compass may set the heading anew. What the gyro has not felt is no turn.
        base, rate = heading(rotation)[:, None], (rotation[:, 2] * state.angular_velocity_b).sum(axis=1, keepdims=True)
        unfelt = _wrapped(base - self._heading) - (rate + self._rate) / 2 * period
        unfelt -= clamp(unfelt, -_GYRO_ERROR_RAD_S * period, _GYRO_ERROR_RAD_S * period)
        turn = np.abs(_wrapped(yaw - self._yaw - unfelt))
        loaded = ramp(np.minimum(state.foot_load, self._load), 0.3, 0.6)
        self._twist.push((turn * loaded).sum(axis=1, keepdims=True) / period)
        self._yaw, self._load, self._heading, self._rate = yaw, state.foot_load, base, rate
        return ramp(self._twist.window.mean(axis=(1, 2)), tolerated, 2 * tolerated)


class Lean:
    """The robot lists to one side over a whole stride. The faster it walks, the sooner it then falls."""

    def __init__(self, profile: Profile, batch: int) -> None:
        self._roll = History(batch, profile.stride_steps, 1)

    def step(self, state: RobotState, tolerated: float) -> Array:
        """The concern (B,): none up to the `tolerated` angle, and full at twice that."""
        self._roll.push(gravity_b(state.orientation)[:, 1:2])
        return ramp(np.abs(self._roll.window.mean(axis=(1, 2))), tolerated, 2 * tolerated)
