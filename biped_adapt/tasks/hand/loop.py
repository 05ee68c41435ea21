"""Loco-manipulation: the command is a shift of the hand's goal, and the response is the hand's error.

Both are in the heading frame, so the loop looks the same wherever the robot is. The model is told the
path ahead, and so predicts the error that the task controller is about to make on it.
"""

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.guard import RISKY
from biped_adapt.adaptation.history import flatten, harmonics
from biped_adapt.adaptation.reference.closed_loop import HORIZON, PAST, stored_axes
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.adaptation.reference.task_loop import Loop, PIGains, Reading, TaskLoop
from biped_adapt.adaptation.thresholds import FALL_CHANCE, OUT_OF_REACH_M
from biped_adapt.core import poses, rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import PolicyCommand, RobotState
from biped_adapt.tasks.hand.signals import AHEAD_S, TURN_TIMES, Reach

_VELOCITY_TIMES = np.array([0, 1, 2, 3, 4, 6, 9, 13, 19])  # of `AHEAD_S`: the path's velocity is taken between these
_POSITION_CONTEXT = 3 * (len(_VELOCITY_TIMES) - 1) + 12 + 6
_ORIENTATION_CONTEXT = 3 * (len(TURN_TIMES) - 1) + 3
_LEVER_M = 0.25  # an angle counts as much as the way that it makes at this distance


class HandLoop(TaskLoop):
    """It has six axes if the arm can turn the hand at will, and else the three of the position."""

    folder = "loco_manipulation"
    unit = 0.1
    pi_gains = PIGains(kp=0.35, ki=1.5)  # an arm's own PD loop has unit gain, and lags by about 0.1 s

    def __init__(self, profile: Profile, response: PolicyResponse | None = None, models: Models | None = None) -> None:
        """With `models`, it has the axes that those were trained for."""
        kinematics = ArmKinematics(profile)
        size = stored_axes(models.of_task(self.folder)) if models else 6 if kinematics.has_orientation else 3
        context = _POSITION_CONTEXT + (_ORIENTATION_CONTEXT if size > 3 else 0)
        # The past spans a stride, so that the sway of the last one tells that of the next.
        self.loop = Loop(size, max(1, round(profile.stride_steps / PAST)), np.ones(1, np.float32), context)
        self._rest_b = kinematics.rest_b
        self._meters = np.repeat([1.0, _LEVER_M], 3)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._no_error = np.zeros((batch, 1 + HORIZON * self.loop.block, self.loop.size))

    def step(
        self, state: RobotState, told: PolicyCommand, assessment: Assessment, params: ReferenceParameters
    ) -> Reading:
        reach: Reach = told.detail
        back = -rotations.heading(rotations.matrix(state.orientation))
        concerns = {
            "idle": 1.0 - reach.active,
            "out of reach": OUT_OF_REACH_M.share(reach.shortfall),
            RISKY: FALL_CHANCE.share(assessment.forecast.chance),  # a shift of the hand's goal is no way to lower it
        }
        return Reading(
            response=self._in_units(poses.turned(poses.difference(reach.hand, reach.goal), back)),
            command=self._in_units(np.hstack([reach.correction, reach.turn_correction])),
            wanted=self._no_error,
            context=self._context(state, told, back),
            concerns=concerns,
            idle=reach.active == 0,
        )

    def error(self, response: Array, wanted: Array) -> tuple[str, float]:
        return "hand_error_m", float(np.linalg.norm(response[:3]))

    def bounds(self, wanted: Array, params: ReferenceParameters) -> tuple[Array, Array]:
        return wanted - params.max_correction, wanted + params.max_correction

    def deliver(self, correction: Array, authority: Array) -> Array:
        """Always for all six axes, with the angles as such."""
        return np.pad(correction, [(0, 0), (0, len(self._meters) - self.loop.size)]) / self._meters

    def _in_units(self, change: Array) -> Array:
        return (change * self._meters / self.unit)[:, : self.loop.size]

    def _context(self, state: RobotState, told: PolicyCommand, back: Array) -> Array:
        """The path ahead, the arm's pose, the base's motion and the gait's phase. The factors even out their sizes."""
        reach: Reach = told.detail
        velocities_w = np.diff(reach.ahead_w[:, _VELOCITY_TIMES], axis=1) / np.diff(AHEAD_S[_VELOCITY_TIMES])[:, None]
        level_w = poses.pose(state.base_position_w, rotations.about_vertical(-back))
        from_rest = poses.difference(poses.relative(level_w, reach.goal), self._rest_b)
        parts = [
            0.5 * flatten(rotations.turned(velocities_w, back[:, None])),
            2.0 * from_rest[:, :3],
            0.5 * state.linear_velocity_b,
            0.3 * state.angular_velocity_b,
            0.5 * told.command,
            *(0.1 * harmonics(turns * told.phase, 1)[:, 1:] for turns in (3, 4, 5)),
        ]
        if self.loop.size > 3:
            parts += [0.3 * flatten(rotations.turned(reach.turn_rates_w, back[:, None])), 0.5 * from_rest[:, 3:]]
        return np.hstack(parts)
