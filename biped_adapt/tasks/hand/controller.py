"""The task controller of one arm: from the hand's goal to the arm's joint angles.

The arm makes up for what the base does not do, the gait's sway included. It works from the description alone, and
never looks at where the hand ends up: correcting that is an adapter's job.
"""

import numpy as np

from biped_adapt.core import poses, rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp, follow, slew
from biped_adapt.policy.arm_targets import ArmTargets
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.profile import Arm, Profile
from biped_adapt.robot.signals import RobotState
from biped_adapt.tasks.hand.parameters import HandParameters
from biped_adapt.tasks.hand.path import goal_at
from biped_adapt.tasks.hand.signals import AHEAD_S, TURN_TIMES, Reach

_RETURN_RAD_S = 1.0  # of an arm that has lost its goal
_CORRECTION_SLEWS = np.repeat([1.0, 4.0], 3)  # m/s and rad/s
_CORRECTION_FADE_S = 1.0  # for the largest one, once it is stale


class HandController:
    """It drives its arm's part of the `targets` while there is a goal, and then takes the arm back to rest."""

    def __init__(self, profile: Profile, arm: Arm, targets: ArmTargets) -> None:
        from biped_adapt.tasks.hand.inverse_kinematics import InverseKinematics  # pink is slow to load

        self._profile = profile
        self._targets = targets
        self.kinematics = ArmKinematics(profile, arm)
        self._solver = InverseKinematics(profile, self.kinematics)
        self.joints = self.kinematics.own[profile.in_arm]
        """(A,) this arm's, among those of the free arms."""
        self._lag_s = float((profile.driven_kd / profile.driven_kp)[self.kinematics.own].mean()) + profile.period / 2
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._correction = np.zeros((batch, len(poses.POSE_AXES)))
        self.returning = False

    def step(
        self, state: RobotState, hand_w: Array, ahead_w: Array | None, correction: Array | None, params: HandParameters
    ) -> Reach:
        """`ahead_w` is the goal's pose at the times `AHEAD_S`, or None for none.

        `correction` (B, 6) is an adapter's latest, or None if that is stale.
        """
        period = self._profile.period
        batch = len(hand_w)
        bound = np.repeat([params.max_hand_correction, params.max_hand_turn], 3)
        request = None if ahead_w is None else correction
        self._correction = follow(
            self._correction, request, bound, _CORRECTION_SLEWS * period, period / _CORRECTION_FADE_S
        )
        if ahead_w is None:
            self._return_to_rest()
            return self._report(np.repeat(hand_w[:, None], len(AHEAD_S), axis=1), hand_w, np.zeros(batch), False)
        self.returning = True
        return self._report(ahead_w, hand_w, self._reach(state, ahead_w, params), True)

    def _reach(self, state: RobotState, ahead_w: Array, params: HandParameters) -> Array:
        """Aims at where the goal will be, from where the base will be, once the arm's PD loop has followed.

        Returns by how much the arm falls short.
        """
        kinematics = self.kinematics
        lead_s = params.arm_lead * self._lag_s
        yaw = rotations.heading(rotations.matrix(state.orientation))
        goal_w = poses.shifted(goal_at(ahead_w, lead_s), poses.turned(self._correction, yaw))
        motion_b = poses.pose(
            lead_s * state.linear_velocity_b,
            rotations.small_turn(params.turn_lead * self._lag_s * state.angular_velocity_b),
        )
        base_w = poses.compose(poses.pose(state.base_position_w, state.orientation), motion_b)
        goal_b = poses.relative(base_w, goal_w)
        allowed_b = poses.pose(clamp(goal_b[:, :3], *kinematics.workspace), goal_b[:, 3:])

        position = state.position + params.turn_lead * self._lag_s * state.velocity  # of which a waist counts
        position[:, kinematics.own] = before = self._targets.reference[:, self.joints]
        angles = slew(before, self._solver.step(position, allowed_b), params.arm_speed * self._profile.period)
        self._targets.place(self.joints, angles)
        position[:, kinematics.own] = angles
        return np.linalg.norm(kinematics.hand_b(position)[:, :3] - goal_b[:, :3], axis=1)

    def _return_to_rest(self) -> None:
        if self.returning:
            default = self._profile.default_pose[self.kinematics.own]
            angles = slew(self._targets.reference[:, self.joints], default, _RETURN_RAD_S * self._profile.period)
            self._targets.place(self.joints, angles)
            self.returning = not np.allclose(angles, default)

    def _report(self, ahead_w: Array, hand_w: Array, shortfall: Array, active: bool) -> Reach:
        turning = ahead_w[:, TURN_TIMES]
        turns_w = poses.difference(turning[:, 1:], turning[:, :-1])[..., 3:]
        return Reach(
            ahead_w=ahead_w[..., :3],
            hand_w=hand_w[:, :3],
            correction=self._correction[:, :3],
            shortfall=shortfall,
            active=np.full(len(hand_w), active),
            goal_orientation=ahead_w[:, 0, 3:] if self.kinematics.has_orientation else hand_w[:, 3:],
            hand_orientation=hand_w[:, 3:],
            turn_rates_w=turns_w / np.diff(AHEAD_S[TURN_TIMES])[:, None],
            turn_correction=self._correction[:, 3:],
        )
