"""Keeps the heading and the line that the commands add up to.

A tracker removes the error of the velocity, but not the error of the pose that this has added up to. So the robot is
steered back as a vehicle is:

    added yaw rate = (heading error + cross-track error / lookahead) / course_time

The cross-track error is the distance sideways from the line. The distance along the line is not kept, so the robot
never hurries to catch up. Points and directions in the plane are complex numbers here, x + iy.
"""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.signals import RobotState

_LOOKAHEAD_M = 2.5  # so that the line is regained more slowly than the heading, without weaving
_LEAST_LINE_SPEED_M_S = 0.05  # below which there is no line to keep

# Larger errors are forgotten, and the steering stays gentle.
_LARGEST_HEADING_ERROR_RAD = 0.3
_LARGEST_CROSS_TRACK_ERROR_M = 0.5
_LARGEST_YAW_RATE_RAD_S = 0.15

# More than this in one step means that the frame has moved, as when outside odometry is first fused.
_JUMP_M = 0.2
_JUMP_RAD = 0.2


class Course:
    def __init__(self, period: float, batch: int) -> None:
        self._period = period
        self._last_pose: tuple[Array, Array] | None = None  # position and heading
        self._heading_error = np.zeros(batch)  # rad, wanted minus actual
        self._cross_track_error = np.zeros(batch)  # m, positive if the line is to the left of the direction of travel

    def step(self, state: RobotState, wanted: Array, forget: Array, course_time: float) -> Array:
        """(B,) the yaw rate to add to the (B, 3) wanted velocity. The (B,) robots that `forget` start a new course."""
        position = state.base_position_w[:, 0] + 1j * state.base_position_w[:, 1]
        heading = rotations.heading(rotations.matrix(state.orientation))
        last_position, last_heading = self._last_pose or (position, heading)
        self._last_pose = position, heading

        moved = position - last_position
        turned = np.angle(np.exp(1j * (heading - last_heading)))
        has_jumped = (np.abs(moved) > _JUMP_M) | (np.abs(turned) > _JUMP_RAD)
        forget = forget | has_jumped | (course_time == 0)
        self._integrate_heading_error(wanted, turned, forget)
        self._integrate_cross_track_error(wanted, moved, heading, forget)

        angle = self._heading_error + self._cross_track_error / _LOOKAHEAD_M
        return clamp(angle / max(course_time, self._period), -_LARGEST_YAW_RATE_RAD_S, _LARGEST_YAW_RATE_RAD_S)

    def _integrate_heading_error(self, wanted: Array, turned: Array, forget: Array) -> None:
        error = self._heading_error + wanted[:, 2] * self._period - turned
        error = clamp(error, -_LARGEST_HEADING_ERROR_RAD, _LARGEST_HEADING_ERROR_RAD)
        self._heading_error = np.where(forget, 0.0, error)

    def _integrate_cross_track_error(self, wanted: Array, moved: Array, heading: Array, forget: Array) -> None:
        wanted_velocity = wanted[:, 0] + 1j * wanted[:, 1]
        line_direction = heading + self._heading_error + np.angle(wanted_velocity)
        moved_left = (moved * np.exp(-1j * line_direction)).imag
        error = clamp(self._cross_track_error - moved_left, -_LARGEST_CROSS_TRACK_ERROR_M, _LARGEST_CROSS_TRACK_ERROR_M)

        has_line = (np.abs(wanted_velocity) > _LEAST_LINE_SPEED_M_S) & ~forget
        self._cross_track_error = np.where(has_line, error, 0.0)
