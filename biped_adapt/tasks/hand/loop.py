"""The hand's task for the reference adapter: the command is a shift of the goal, and the response is the hand's error.

Both are in the heading frame, so the loop looks the same wherever the robot is. The wanted response is zero. The model
is told the path ahead, and so predicts the error that the task controller is about to make on it.

The loop counts in decimeters. An angle counts as the distance that it makes at the end of a lever.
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
from biped_adapt.tasks.hand.signals import AHEAD_S, TURN_INDICES, Reach

_POSITION_AXES = 3
_POSE_AXES = 6
_LEVER_M = 0.25  # for each radian
_TO_METERS = np.repeat([1.0, _LEVER_M], 3)  # the factors on a difference of poses

# The stored models were trained on this context. A change of it, or of the factors in `_context`, needs new ones.
_VELOCITY_INDICES = np.array([0, 1, 2, 3, 4, 6, 9, 13, 19])  # into `AHEAD_S`: the path's velocity is between these
_GAIT_HARMONICS = (3, 4, 5)  # multiples of the gait's phase, of which it has the cosine and the sine
_STATE_VECTORS = 4  # the goal's offset from the resting hand, the base's two velocities, and its command
_POSITION_CONTEXT_SIZE = 3 * (len(_VELOCITY_INDICES) - 1) + 3 * _STATE_VECTORS + 2 * len(_GAIT_HARMONICS)
_ORIENTATION_CONTEXT_SIZE = 3 * (len(TURN_INDICES) - 1) + 3


class HandLoop(TaskLoop):
    """It has six axes if the arm can turn the hand at will, and else the three of the position."""

    folder = "loco_manipulation"
    unit = 0.1  # m
    pi_gains = PIGains(kp=0.35, ki=1.5)  # an arm's own PD loop has unit gain, and lags by about 0.1 s

    def __init__(self, profile: Profile, response: PolicyResponse | None = None, models: Models | None = None) -> None:
        """With `models`, it has the axes that those were trained for."""
        kinematics = ArmKinematics(profile)
        self._rest_b = kinematics.rest_b
        if models:
            axes = stored_axes(models.of_task(self.folder))
        elif kinematics.has_orientation:
            axes = _POSE_AXES
        else:
            axes = _POSITION_AXES

        self._has_orientation = axes > _POSITION_AXES
        context_size = _POSITION_CONTEXT_SIZE
        if self._has_orientation:
            context_size += _ORIENTATION_CONTEXT_SIZE

        # The model's past spans a stride, so that the sway of the last one tells that of the next.
        block = max(1, round(profile.stride_steps / PAST))
        no_smoothing = np.ones(1, np.float32)  # the sway is part of the error
        self.loop = Loop(axes, block, no_smoothing, context_size)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._no_error = np.zeros((batch, 1 + HORIZON * self.loop.block, self.loop.size))

    def step(
        self, state: RobotState, told: PolicyCommand, assessment: Assessment, params: ReferenceParameters
    ) -> Reading:
        reach: Reach = told.detail
        heading = rotations.heading(rotations.matrix(state.orientation))
        error = poses.turned(poses.difference(reach.hand, reach.goal), -heading)
        correction = np.hstack([reach.correction, reach.turn_correction])

        is_idle = reach.active == 0  # a message brings it as a number
        concerns = {
            "idle": np.where(is_idle, 1.0, 0.0),
            "out of reach": OUT_OF_REACH_M.share(reach.shortfall),
            RISKY: FALL_CHANCE.share(assessment.forecast.chance),  # a shift of the hand's goal is no way to lower it
        }
        return Reading(
            response=self._in_loop_units(error),
            command=self._in_loop_units(correction),
            wanted=self._no_error,
            context=self._context(state, told, heading),
            concerns=concerns,
            idle=is_idle,
        )

    def error(self, response: Array, wanted: Array) -> tuple[str, float]:
        return "hand_error_m", float(np.linalg.norm(response[:3]))

    def bounds(self, wanted: Array, params: ReferenceParameters) -> tuple[Array, Array]:
        return wanted - params.max_correction, wanted + params.max_correction

    def deliver(self, correction: Array, authority: Array) -> Array:
        """(B, 6), with zeros for axes that the loop lacks. The distances that stand for angles become angles again."""
        missing_axes = _POSE_AXES - self.loop.size
        return np.pad(correction, [(0, 0), (0, missing_axes)]) / _TO_METERS

    def _in_loop_units(self, change: Array) -> Array:
        """The loop's axes of a (B, 6) difference of poses in m and rad."""
        return (change * _TO_METERS / self.unit)[:, : self.loop.size]

    def _context(self, state: RobotState, told: PolicyCommand, heading: Array) -> Array:
        """The path ahead, the arm's pose, the base's motion and the gait's phase. The factors even out their sizes."""
        reach: Reach = told.detail
        intervals_s = np.diff(AHEAD_S[_VELOCITY_INDICES])
        path_velocities_w = np.diff(reach.ahead_w[:, _VELOCITY_INDICES], axis=1) / intervals_s[:, None]
        path_velocities = rotations.turned(path_velocities_w, -heading[:, None])

        level_base_w = poses.pose(state.base_position_w, rotations.about_vertical(heading))
        goal_from_rest = poses.difference(poses.relative(level_base_w, reach.goal), self._rest_b)

        parts = [
            0.5 * flatten(path_velocities),
            2.0 * goal_from_rest[:, :3],
            0.5 * state.linear_velocity_b,
            0.3 * state.angular_velocity_b,
            0.5 * told.command,
        ]
        for multiple in _GAIT_HARMONICS:
            cosine_and_sine = harmonics(multiple * told.phase, 1)[:, 1:]
            parts.append(0.1 * cosine_and_sine)
        if self._has_orientation:
            turn_rates = rotations.turned(reach.turn_rates_w, -heading[:, None])
            parts.append(0.3 * flatten(turn_rates))
            parts.append(0.5 * goal_from_rest[:, 3:])
        return np.hstack(parts)
