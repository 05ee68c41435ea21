"""Loco-manipulation: the command is a shift of the hand's goal, and the response is the hand's error.

Both are in the heading frame, so the loop looks the same wherever the robot is. The model is told the
path ahead, and so predicts the error that the task controller is about to make on it.
"""

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.guard import RISKY
from biped_adapt.adaptation.history import flatten, harmonics
from biped_adapt.adaptation.reference.closed_loop import HORIZON, PAST
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.adaptation.reference.task_loop import Loop, PIGains, Reading, TaskLoop
from biped_adapt.adaptation.thresholds import FALL_CHANCE, OUT_OF_REACH_M
from biped_adapt.robot import rotations
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.payloads import XYZ
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, PolicyCommand, RobotState
from biped_adapt.tasks.hand.signals import AHEAD_S, Reach

_PACES = np.array([0, 1, 2, 3, 4, 6, 9, 13, 19])  # of `AHEAD_S`: the path's velocity is taken between these
_CONTEXT = 3 * (len(_PACES) - 1) + 12 + 6


class HandLoop(TaskLoop):
    folder, unit = "loco_manipulation", 0.1
    pi_gains = PIGains(kp=0.35, ki=1.5)  # an arm's own PD loop has unit gain, and lags by about 0.1 s

    def __init__(self, profile: Profile, response: PolicyResponse | None = None) -> None:
        # The past spans a stride, so that the sway of the last one tells that of the next.
        self.loop = Loop(len(XYZ), max(1, round(profile.stride_steps / PAST)), np.ones(1, np.float32), _CONTEXT)
        self._home_b = ArmKinematics(profile).home_b
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._no_error = np.zeros((batch, 1 + HORIZON * self.loop.block, len(XYZ)))

    def step(
        self, state: RobotState, told: PolicyCommand, assessment: Assessment, params: ReferenceParameters
    ) -> Reading:
        hand: Reach = told.detail
        back = -rotations.heading(rotations.matrix(state.orientation))
        goal_w = hand.ahead_w[:, 0]
        paces = np.diff(hand.ahead_w[:, _PACES], axis=1) / np.diff(AHEAD_S[_PACES])[:, None]
        context = [
            0.5 * flatten(rotations.turned(paces, back[:, None])),
            2.0 * (rotations.turned(goal_w - state.base_position_w, back) - self._home_b),
            0.5 * state.linear_velocity_b,
            0.3 * state.angular_velocity_b,
            0.5 * told.command,
            0.1 * np.concatenate([harmonics(turns * told.phase, 1)[:, 1:] for turns in (3, 4, 5)], axis=1),
        ]
        concerns = {
            "idle": 1.0 - hand.active,
            "out of reach": OUT_OF_REACH_M.share(hand.shortfall),
            RISKY: FALL_CHANCE.share(assessment.forecast.chance),  # a shift of the hand's goal is no way to lower it
        }
        error = rotations.turned(hand.hand_w - goal_w, back)
        response, command = error / self.unit, hand.correction / self.unit
        return Reading(response, command, self._no_error, np.hstack(context), concerns, idle=hand.active == 0)

    def error(self, response: Array, wanted: Array) -> tuple[str, float]:
        return "hand_error_m", float(np.linalg.norm(response))

    def bounds(self, wanted: Array, params: ReferenceParameters) -> tuple[Array, Array]:
        return wanted - params.max_correction, wanted + params.max_correction
