"""Walks the base after the hand's goal, so that the arm has to make up only for the gait's sway."""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import RobotState
from biped_adapt.tasks.hand.parameters import HandParameters
from biped_adapt.tasks.hand.path import SPEED_SHARE, goal_at
from biped_adapt.tasks.hand.signals import AHEAD_S

_LARGEST_INTEGRAL = 0.25  # m/s and rad/s: enough for a policy's drift, and little against a robot that is held
_WRIST_YAW_RAD = 0.6  # by which the goal may be turned about the vertical before the robot turns with it


def _wrapped(angle: Array) -> Array:
    return np.angle(np.exp(1j * angle))


class BaseSteering:
    """The base's place is where the resting hand would be on the goal. With e its mean lag over a stride,

        command = the path's velocity + gain e + damping de/dt + integral gain * integral of e

    The robot keeps the heading that it had when the goal came, for as long as the arm can turn the hand as wanted.
    """

    def __init__(self, profile: Profile, kinematics: ArmKinematics) -> None:
        self._profile = profile
        self._kinematics = kinematics
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._lags = np.zeros((self._profile.stride_steps, batch, 3))
        self._integral = np.zeros((batch, 3))
        self._heading = np.zeros(batch)
        self._steps = 0

    def step(self, state: RobotState, ahead_w: Array, params: HandParameters) -> Array:
        """The (B, 3) velocity command, for the goal's poses at the times `AHEAD_S`."""
        profile = self._profile
        yaw = rotations.heading(rotations.matrix(state.orientation))
        self._heading = self._within_reach(self._heading if self._steps else yaw, ahead_w[:, 0, 3:])
        place_w = ahead_w[:, 0, :3] - rotations.turned(self._kinematics.rest_b[:3], self._heading)
        lag = place_w - state.base_position_w
        lag[:, 2] = _wrapped(self._heading - yaw)
        oldest = self._steps % len(self._lags)
        growth = (lag - self._lags[oldest]) / profile.stride * [1, 1, 0]
        self._lags[oldest] = lag
        self._steps += 1

        first_s = max(params.base_lead - profile.stride / 2, 0.0)
        last_s = min(params.base_lead + profile.stride / 2, AHEAD_S[-1])
        velocity_w = (goal_at(ahead_w, last_s) - goal_at(ahead_w, first_s))[:, :3] / (last_s - first_s) * [1, 1, 0]
        mean_lag = self._lags.mean(axis=0)
        gains = params.base_gain * np.array([1, 1, 0]) + params.heading_gain * np.array([0, 0, 1])
        command = self._integral + rotations.turned(velocity_w + gains * mean_lag + params.base_damping * growth, -yaw)
        integral = self._integral + params.base_integral * rotations.turned(mean_lag, -yaw) * profile.period
        self._integral = clamp(integral, -_LARGEST_INTEGRAL, _LARGEST_INTEGRAL)
        return clamp(command, SPEED_SHARE * profile.command_min, SPEED_SHARE * profile.command_max)

    def _within_reach(self, heading: Array, goal_orientation: Array) -> Array:
        """The nearest heading from which the arm can give the hand that orientation."""
        if not self._kinematics.has_orientation:
            return heading
        turn = rotations.multiply(goal_orientation, self._kinematics.rest_b[3:] * rotations.CONJUGATE)
        beyond = _wrapped(2 * np.arctan2(turn[:, 3], turn[:, 0]) - heading)
        is_clear = np.hypot(turn[:, 0], turn[:, 3]) > 0.5  # a hand that is upside down has no heading to speak of
        return heading + np.where(is_clear, beyond - clamp(beyond, -_WRIST_YAW_RAD, _WRIST_YAW_RAD), 0.0)
