"""Holds the heading and the line that the commands add up to.

A tracker removes the error of the velocity, but not what that has added up to. With psi the error of the heading, and d
the distance aside from the line, the robot is steered back as a vehicle is:

    added yaw rate = (psi + d / lookahead) / course_time

The distance along the line is not kept, so the robot never hurries to catch up.
"""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.signals import RobotState

_LOOKAHEAD_M = 2.5  # so that the line is regained more slowly than the heading, without weaving
_LARGEST_HEADING_RAD = 0.3
_LARGEST_ASIDE_M = 0.5
_LARGEST_TURN_RAD_S = 0.15
_LINE_SPEED_M_S = 0.05  # below which there is no line to hold
_JUMP_M, _JUMP_RAD = 0.2, 0.2  # in one step: the frame has moved, as when an outside tracker is first fused


class Course:
    def __init__(self, period: float, batch: int) -> None:
        self._period = period
        self._pose: tuple[Array, Array] | None = None
        self._heading_error = np.zeros(batch)  # wanted minus actual, rad
        self._aside = np.zeros(batch)  # of the line, to the left of the direction of travel, m

    def step(self, state: RobotState, wanted: Array, forget: Array, course_time: float) -> Array:
        """(B,) the yaw rate to add to the (B, 3) wanted velocity. Robots that `forget` start anew."""
        position = state.base_position_w[:, 0] + 1j * state.base_position_w[:, 1]
        heading = rotations.heading(rotations.matrix(state.orientation))
        last_position, last_heading = self._pose or (position, heading)
        self._pose = position, heading
        moved = position - last_position
        turned = np.angle(np.exp(1j * (heading - last_heading)))
        forget = forget | (np.abs(moved) > _JUMP_M) | (np.abs(turned) > _JUMP_RAD) | (course_time == 0)

        heading_error = self._heading_error + wanted[:, 2] * self._period - turned
        self._heading_error = np.where(forget, 0.0, clamp(heading_error, -_LARGEST_HEADING_RAD, _LARGEST_HEADING_RAD))
        travel = wanted[:, 0] + 1j * wanted[:, 1]
        bearing = heading + self._heading_error + np.angle(travel)
        aside = self._aside - (moved * np.exp(-1j * bearing)).imag
        has_line = (np.abs(travel) > _LINE_SPEED_M_S) & ~forget
        self._aside = np.where(has_line, clamp(aside, -_LARGEST_ASIDE_M, _LARGEST_ASIDE_M), 0.0)

        turn = (self._heading_error + self._aside / _LOOKAHEAD_M) / max(course_time, self._period)
        return clamp(turn, -_LARGEST_TURN_RAD_S, _LARGEST_TURN_RAD_S)
