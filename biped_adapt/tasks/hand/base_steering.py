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

_LARGEST_INTEGRAL = 0.25  # m/s and rad/s: enough for a policy's drift, and little against a person who holds the robot
_WRIST_YAW_RAD = 0.6  # by which the goal may be turned about the vertical before the robot turns with it
_UPSIDE_DOWN = 0.5  # cos(tilt / 2) for a goal that is tilted by 120 degrees. Beyond that it has no clear heading
_XY_ONLY = np.array([1.0, 1.0, 0.0])


def _wrapped(angle: Array) -> Array:
    """Into -pi to pi."""
    return np.angle(np.exp(1j * angle))


class BaseSteering:
    """A PID loop with feed-forward on the base's (x, y, heading).

    The base's target is where it must stand for the resting hand to be on the goal. With e the target less the base,

        command = the path's velocity + gain e + base_damping de/dt + base_integral * integral of e

    The gain is `base_gain` for x and y, and `heading_gain` for the heading, which has no damping. The path's velocity,
    e and de/dt are each taken over one stride, so that the gait's sway cancels.

    The robot keeps the heading that it had when the goal came, for as long as the arm can turn the hand as wanted.
    """

    def __init__(self, profile: Profile, kinematics: ArmKinematics) -> None:
        self._profile = profile
        self._kinematics = kinematics
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._errors_w = np.zeros((self._profile.stride_steps, batch, 3))  # a ring buffer of the last stride's e
        self._integral = np.zeros((batch, 3))  # in the heading frame, where a policy's drift is constant
        self._target_heading = np.zeros(batch)
        self._steps = 0

    def step(self, state: RobotState, ahead_w: Array, params: HandParameters) -> Array:
        """The (B, 3) velocity command, for the goal's (B, len(AHEAD_S), 7) poses."""
        profile = self._profile
        heading = rotations.heading(rotations.matrix(state.orientation))
        if self._steps == 0:
            self._target_heading = heading
        self._target_heading = self._heading_within_reach(self._target_heading, ahead_w[:, 0, 3:])

        error_w = self._error(ahead_w[:, 0, :3], state.base_position_w, heading)
        mean_error_w, error_rate_w = self._over_a_stride(error_w)

        gains = np.array([params.base_gain, params.base_gain, params.heading_gain])
        path_velocity_w = self._path_velocity(ahead_w, params.base_lead)
        velocity_w = path_velocity_w + gains * mean_error_w + params.base_damping * error_rate_w
        command = self._integral + rotations.turned(velocity_w, -heading)

        integral_step = params.base_integral * rotations.turned(mean_error_w, -heading) * profile.period
        self._integral = clamp(self._integral + integral_step, -_LARGEST_INTEGRAL, _LARGEST_INTEGRAL)
        return clamp(command, SPEED_SHARE * profile.command_min, SPEED_SHARE * profile.command_max)

    def _heading_within_reach(self, heading: Array, goal_orientation: Array) -> Array:
        """(B,) the heading nearest to this one from which the arm can give the hand that (B, 4) orientation."""
        if not self._kinematics.has_orientation:
            return heading

        # The turn from the resting hand to the goal. Its quaternion's w and z are the part about the vertical.
        turn = rotations.multiply(goal_orientation, self._kinematics.rest_b[3:] * rotations.CONJUGATE)
        goal_heading = 2 * np.arctan2(turn[:, 3], turn[:, 0])
        has_heading = np.hypot(turn[:, 0], turn[:, 3]) > _UPSIDE_DOWN

        wrist_yaw = _wrapped(goal_heading - heading)
        excess = wrist_yaw - clamp(wrist_yaw, -_WRIST_YAW_RAD, _WRIST_YAW_RAD)
        return heading + np.where(has_heading, excess, 0.0)

    def _error(self, goal_w: Array, base_position_w: Array, heading: Array) -> Array:
        """(B, 3) e: along the world's x and y in m, and of the heading in rad."""
        target_w = goal_w - rotations.turned(self._kinematics.rest_b[:3], self._target_heading)
        error_w = target_w - base_position_w
        error_w[:, 2] = _wrapped(self._target_heading - heading)
        return error_w

    def _over_a_stride(self, error_w: Array) -> tuple[Array, Array]:
        """Stores this step's e. Returns its mean and its rate over the last stride, both (B, 3)."""
        oldest = self._steps % len(self._errors_w)
        rate_w = (error_w - self._errors_w[oldest]) / self._profile.stride * _XY_ONLY
        self._errors_w[oldest] = error_w
        self._steps += 1
        return self._errors_w.mean(axis=0), rate_w

    def _path_velocity(self, ahead_w: Array, lead_s: float) -> Array:
        """(B, 3) the goal's level velocity, over the stride whose middle is `lead_s` ahead, as far as it is known."""
        first_s = max(lead_s - self._profile.stride / 2, 0.0)
        last_s = min(lead_s + self._profile.stride / 2, AHEAD_S[-1])
        displacement_w = goal_at(ahead_w, last_s)[:, :3] - goal_at(ahead_w, first_s)[:, :3]
        return displacement_w / (last_s - first_s) * _XY_ONLY
