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
from biped_adapt.tasks.hand.signals import AHEAD_S, TURN_INDICES, Reach

_RETURN_RAD_S = 1.0  # of the joints of an arm that has lost its goal
_CORRECTION_RATES = np.repeat([1.0, 4.0], 3)  # m/s and rad/s: the fastest change of a correction's shift and turn
_CORRECTION_FADE_S = 1.0  # in which the largest correction fades out, once it is stale


class HandController:
    """It drives its arm's part of the `targets` while there is a goal, and then takes the arm back to rest.

    A joint follows its target with a lag of kd / kp, and holding the target for a period adds half of that period. So
    the arm aims at where the goal will be after that lag, from where the base will be by then:

        goal in the base's frame = base(now + lag)^-1 (goal(now + lag) + correction)

    `arm_lead` scales the lag for what moves along, and `turn_lead` for what turns.
    """

    joints: Array
    """(A,) which of the free arms' joints are this arm's."""

    def __init__(self, profile: Profile, arm: Arm, targets: ArmTargets) -> None:
        from biped_adapt.tasks.hand.inverse_kinematics import InverseKinematics  # pink is slow to load

        self._profile = profile
        self._targets = targets
        self.kinematics = ArmKinematics(profile, arm)
        self._solver = InverseKinematics(profile, self.kinematics)
        self.joints = self.kinematics.own[profile.in_arm]

        joint_lags_s = (profile.driven_kd / profile.driven_kp)[self.kinematics.own]
        self._lag_s = float(joint_lags_s.mean()) + profile.period / 2
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._correction = np.zeros((batch, len(poses.POSE_AXES)))  # in the heading frame
        self._must_return_to_rest = False

    def cancel_return_to_rest(self) -> None:
        """Leaves an arm without a goal to whoever else sets its targets."""
        self._must_return_to_rest = False

    def step(
        self, state: RobotState, hand_w: Array, ahead_w: Array | None, correction: Array | None, params: HandParameters
    ) -> Reach:
        """Sets the arm's targets, and reports how.

        Args:
            hand_w: (B, 7) where the hand is believed to be. It only goes into the report.
            ahead_w: (B, len(AHEAD_S), 7) the goal's poses, or None if there is no goal.
            correction: (B, 6) the adapter's latest, or None if that is stale.
        """
        if ahead_w is None:
            self._follow_correction(None, params)
            self._return_to_rest()
            staying_w = np.repeat(hand_w[:, None], len(AHEAD_S), axis=1)
            return self._report(staying_w, hand_w, shortfall=np.zeros(len(hand_w)), active=False)

        self._follow_correction(correction, params)
        self._must_return_to_rest = True
        shortfall = self._move_arm(state, self._goal_b(state, ahead_w, params), params)
        return self._report(ahead_w, hand_w, shortfall, active=True)

    def _follow_correction(self, request: Array | None, params: HandParameters) -> None:
        """Within its bounds and rates. Without a request the correction fades out."""
        period = self._profile.period
        bound = np.repeat([params.max_hand_correction, params.max_hand_turn], 3)
        largest_step = _CORRECTION_RATES * period
        self._correction = follow(self._correction, request, bound, largest_step, period / _CORRECTION_FADE_S)

    def _goal_b(self, state: RobotState, ahead_w: Array, params: HandParameters) -> Array:
        """(B, 7) by the class's equation."""
        lead_s = params.arm_lead * self._lag_s
        turn_lead_s = params.turn_lead * self._lag_s

        heading = rotations.heading(rotations.matrix(state.orientation))
        goal_w = poses.shifted(goal_at(ahead_w, lead_s), poses.turned(self._correction, heading))

        shift_b = lead_s * state.linear_velocity_b
        turn_b = rotations.small_turn(turn_lead_s * state.angular_velocity_b)
        base_now_w = poses.pose(state.base_position_w, state.orientation)
        base_then_w = poses.compose(base_now_w, poses.pose(shift_b, turn_b))
        return poses.relative(base_then_w, goal_w)

    def _move_arm(self, state: RobotState, goal_b: Array, params: HandParameters) -> Array:
        """One step of the inverse kinematics. Returns (B,) by how far the new targets fall short of the goal, in m."""
        kinematics = self.kinematics
        within_workspace_b = poses.pose(clamp(goal_b[:, :3], *kinematics.workspace), goal_b[:, 3:])

        # The arm goes on from its last targets. A waist that it hangs from is taken as it will be after the lag.
        last_targets = self._targets.reference[:, self.joints]
        position = state.position + params.turn_lead * self._lag_s * state.velocity
        position[:, kinematics.own] = last_targets

        solved = self._solver.step(position, within_workspace_b)
        targets = slew(last_targets, solved, params.arm_speed * self._profile.period)
        self._targets.place(self.joints, targets)

        position[:, kinematics.own] = targets
        return np.linalg.norm(kinematics.hand_b(position)[:, :3] - goal_b[:, :3], axis=1)

    def _return_to_rest(self) -> None:
        if not self._must_return_to_rest:
            return
        default = self._profile.default_pose[self.kinematics.own]
        targets = slew(self._targets.reference[:, self.joints], default, _RETURN_RAD_S * self._profile.period)
        self._targets.place(self.joints, targets)
        self._must_return_to_rest = not np.allclose(targets, default)

    def _report(self, ahead_w: Array, hand_w: Array, shortfall: Array, active: bool) -> Reach:
        goals_w = ahead_w[:, TURN_INDICES]
        if active:
            turns_w = poses.difference(goals_w[:, 1:], goals_w[:, :-1])[..., 3:]
        else:
            turns_w = np.zeros_like(goals_w[:, 1:, :3])
        intervals_s = np.diff(AHEAD_S[TURN_INDICES])
        return Reach(
            ahead_w=ahead_w[..., :3],
            hand_w=hand_w[:, :3],
            correction=self._correction[:, :3],
            shortfall=shortfall,
            active=np.full(len(hand_w), active),
            goal_orientation=ahead_w[:, 0, 3:] if self.kinematics.has_orientation else hand_w[:, 3:],
            hand_orientation=hand_w[:, 3:],
            turn_rates_w=turns_w / intervals_s[:, None],
            turn_correction=self._correction[:, 3:],
        )
