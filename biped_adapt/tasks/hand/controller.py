"""The task controller of loco-manipulation: from the hand's goal to a base velocity and the arm's joint targets.

The base follows the goal's mean over a stride, at the heading that it had when the goal came. The arm
makes up the rest, the gait's sway included. It works from the description alone, and never looks at
where the hand ends up: correcting that is an adapter's job.
"""

import numpy as np

from biped_adapt.control.bounded import clamp, follow, slew
from biped_adapt.robot import rotations
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, RobotState
from biped_adapt.tasks.hand.path import SPEED_SHARE
from biped_adapt.tasks.hand.signals import AHEAD_S, Reach

_RETURN_SPEED = 1.0  # rad/s, of an arm without a goal
_CORRECTION_SLEW, _CORRECTION_FADE_S = 1.0, 1.0  # m/s; for the largest one, once it is stale


class HandParameters(Parameters):
    ramped = True

    base_gain: float = parameter(2.0, "Base velocity per distance of the base from its place", "1/s", 0.0, 4.0)
    heading_gain: float = parameter(1.5, "Yaw rate per error in the heading", "1/s", 0.0, 4.0)
    base_lead: float = parameter(0.15, "How far ahead the base takes its velocity from the path", "s", 0.0, 0.7)
    arm_lead: float = parameter(1.0, "How far ahead the arm aims, as a share of its PD loop's lag", "", 0.0, 3.0)
    turn_lead: float = parameter(0.85, "The same against the base's rotation", "", 0.0, 3.0)
    arm_speed: float = parameter(6.0, "Fastest change of an arm joint's target", "rad/s", 0.1, 20.0)
    max_hand_correction: float = parameter(0.1, "Largest accepted correction of the hand's goal", "m", 0.0, 0.2)


def _at(ahead_w: Array, time: float) -> Array:
    place = min(max(time, 0.0) / AHEAD_S[1], len(AHEAD_S) - 1.001)
    index = int(place)
    return ahead_w[:, index] + (place - index) * (ahead_w[:, index + 1] - ahead_w[:, index])


class HandController:
    def __init__(self, profile: Profile, params: HandParameters | None = None) -> None:
        self.params, self._profile = params or HandParameters(), profile
        self.kinematics = ArmKinematics(profile)
        self._lag_s = float((profile.kd / profile.kp)[profile.in_arm].mean()) + profile.period / 2
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._solution = np.tile(self._profile.default_pose, (batch, 1))
        self._targets = self._solution[:, self._profile.in_arm]
        self._lags = np.zeros((self._profile.stride_steps, batch, 3))
        self._correction, self._heading, self._steps = np.zeros((batch, 3)), np.zeros(batch), 0

    def step(
        self, state: RobotState, hand_w: Array, ahead_w: Array | None, correction: Array | None
    ) -> tuple[Array, Array, Reach]:
        """The base's command (B, 3) and the arm's targets (B, A).

        `ahead_w` is the goal at the times `AHEAD_S`, or None for none. `correction` is an adapter's
        latest, or None if that is stale.
        """
        params, profile, arm = self.params, self._profile, self._profile.in_arm
        rotation = rotations.matrix(state.orientation)
        yaw, active = rotations.heading(rotation), np.full(len(hand_w), ahead_w is not None)
        self._correction = follow(
            self._correction,
            None if ahead_w is None else correction,
            params.max_hand_correction,
            _CORRECTION_SLEW * profile.period,
            profile.period / _CORRECTION_FADE_S,
        )
        if ahead_w is None:
            self._steps, self._lags[:] = 0, 0.0
            self._targets = slew(self._targets, profile.default_pose[arm], _RETURN_SPEED * profile.period)
            self._solution[:, arm] = self._targets
            still = np.repeat(hand_w[:, None], len(AHEAD_S), axis=1)
            return np.zeros_like(hand_w), self._targets, Reach(still, hand_w, self._correction, 0 * yaw, active)
        command = self._steer(state, yaw, ahead_w)
        goal_w = _at(ahead_w, params.arm_lead * self._lag_s) + rotations.turned(self._correction, yaw)
        shortfall = self._reach(state, rotations.unrotate(rotation, goal_w - state.base_position_w))
        return command, self._targets, Reach(ahead_w, hand_w, self._correction, shortfall, active)

    def _steer(self, state: RobotState, yaw: Array, ahead_w: Array) -> Array:
        params, profile = self.params, self._profile
        if not self._steps:
            self._heading = yaw
        lag = ahead_w[:, 0] - rotations.turned(self.kinematics.home_b, self._heading) - state.base_position_w
        lag[:, 2] = np.angle(np.exp(1j * (self._heading - yaw)))
        self._lags[self._steps % len(self._lags)] = lag
        self._steps += 1
        first, last = max(params.base_lead - profile.stride / 2, 0.0), params.base_lead + profile.stride / 2
        last = min(last, AHEAD_S[-1])
        pace = (_at(ahead_w, last) - _at(ahead_w, first)) / (last - first) * [1, 1, 0]
        command = pace + self._lags.mean(axis=0) * [params.base_gain, params.base_gain, params.heading_gain]
        low, high = SPEED_SHARE * profile.command_min, SPEED_SHARE * profile.command_max
        return clamp(rotations.turned(command, -yaw), low, high)

    def _reach(self, state: RobotState, goal_b: Array) -> Array:
        params, profile, kinematics, arm = self.params, self._profile, self.kinematics, self._profile.in_arm
        carried = params.arm_lead * self._lag_s * state.linear_velocity_b
        goal_b = goal_b - carried - params.turn_lead * self._lag_s * rotations.cross(state.angular_velocity_b, goal_b)
        self._solution = kinematics.solve(
            np.where(arm, self._solution, state.position), clamp(goal_b, *kinematics.workspace)
        )
        held_up = self._solution[:, arm] + kinematics.weight(self._solution) / profile.kp[arm]
        held_up = clamp(held_up, kinematics.lowest, kinematics.highest)
        self._targets = slew(self._targets, held_up, params.arm_speed * profile.period)
        return np.linalg.norm(kinematics.ee_b(self._solution) - goal_b, axis=1)
