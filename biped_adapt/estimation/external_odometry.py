"""Corrects the onboard estimate of one robot with motion capture or visual odometry. Times are in seconds.

The correction is a turn about the vertical, a shift, and a horizontal drift velocity. Each
measurement is compared with the onboard estimate of its own time, so a late one does no harm.
"""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.robot.signals import RobotState

_MAX_DRIFT = 0.3  # m/s: the most that a broken tracker can add to the velocity
_MAX_TILT_ERROR_RAD = 0.35
_JUMP_RAD = 0.3
_FADE_S = 2.0


class ExternalOdometryParameters(Parameters):
    external_bandwidth: float = parameter(3.0, "How fast external_odom is followed; 0 ignores it", "rad/s", 0.0, 20.0)
    external_timeout: float = parameter(
        0.5, "Age at which external_odom is too late, or has dropped out", "s", 0.05, 2.0
    )
    external_jump: float = parameter(
        0.15, "Step in external_odom that is a relocalization and no motion", "m", 0.01, 5.0
    )


def _about_z(angle: float) -> Array:
    return np.array([math.cos(angle / 2), 0.0, 0.0, math.sin(angle / 2)])


def _wrap(angle: float) -> float:
    return math.remainder(angle, math.tau)


class ExternalOdometry:
    def __init__(self, params: ExternalOdometryParameters | None = None) -> None:
        self.params = params or ExternalOdometryParameters()
        self.reset()

    def reset(self) -> None:
        self._past: deque[tuple[float, Array, RobotState]] = deque()  # with the corrected position
        self._waiting: deque[tuple[float, Array, Array, Array]] = deque(maxlen=256)
        self._last: tuple[Array, Array] | None = None
        self._fused_at = -math.inf
        self._turn = 0.0
        self._drift_w = np.zeros(3)
        self._anchored = False
        self.status = "absent"

    @property
    def anchored(self) -> bool:
        """Whether poses are being fused. Velocities alone do not stop the drift."""
        return self._anchored and self.status == "fused"

    def measure(self, time: float, position_w: Array, orientation: Array, linear_b: Array) -> None:
        """The base's pose in the tracker's level frame, and its velocity."""
        self._waiting.append((time, position_w, orientation, linear_b))

    def step(self, time: float, state: RobotState) -> RobotState:
        """Takes the onboard estimate, with a batch of one."""
        position = state.base_position_w[0]
        if self._past:
            then, position, before = self._past[-1]
            moved = state.base_position_w[0] - before.base_position_w[0]
            position = position + (self._turned(moved) + self._drift_w * (time - then) if self._last else moved)
            if self._last and time - self._fused_at > self.params.external_timeout:
                self._drift_w *= math.exp((then - time) / _FADE_S)
                self.status = "dropped out" if self.status == "fused" else self.status
        self._past.append((time, position, state))
        while self._past[0][0] < time - self.params.external_timeout:
            self._past.popleft()
        while self._waiting and not time < self._waiting[0][0] < time + self.params.external_timeout:
            self.status = self._fuse(*self._waiting.popleft())
        if self._last is None:
            return state
        orientation = rotations.multiply(_about_z(self._turn), state.orientation)
        return replace(
            state,
            orientation=orientation,
            base_position_w=self._past[-1][1][None],
            linear_velocity_b=state.linear_velocity_b + self._drift_w @ rotations.matrix(orientation),
        )

    def _turned(self, vector: Array) -> Array:
        return rotations.matrix(_about_z(self._turn)) @ vector

    def _fuse(self, time: float, position_w: Array, orientation: Array, linear_b: Array) -> str:
        rate = self.params.external_bandwidth
        if not rate:
            return "ignored"
        if 0 <= self._fused_at - time < self.params.external_timeout:  # repeated, or overtaken
            return self.status
        if not self._past[0][0] <= time <= self._past[-1][0]:
            return f"refused: its stamps are {time - self._past[-1][0]:+.2f} s from joint_states'"
        pose = np.concatenate([position_w, orientation])
        last = self._last
        self._last = pose, linear_b
        if last is None:
            return self.status
        expected_w, state = self._estimate_at(time)
        rotation = rotations.matrix(state.orientation[0])
        span = min(time - self._fused_at, 0.1)
        gain = -math.expm1(-rate * span)
        if (pose != last[0]).any():
            measured = rotations.matrix(orientation)
            if measured[2] @ rotation[2] < math.cos(_MAX_TILT_ERROR_RAD):
                return "refused: its tilt is not the base's; it must describe the base link in a level frame"
            turn = _wrap(float(rotations.heading(measured) - rotations.heading(rotation)) - self._turn)
            self._follow_pose(position_w - expected_w, turn, time, gain, span)
        elif (linear_b != last[1]).any():  # a source with no pose
            error_w = self._turned(rotation @ (linear_b - state.linear_velocity_b[0]))
            self._drift_w += gain * (error_w - self._drift_w)
        else:
            return "refused: it repeats one pose"
        self._drift_w[2] = 0.0
        self._drift_w /= max(1.0, float(np.linalg.norm(self._drift_w)) / _MAX_DRIFT)
        self._fused_at = time
        return "fused"

    def _follow_pose(self, error_w: Array, turn: float, time: float, gain: float, span: float) -> None:
        """A critically damped filter, or a fresh start where the error says nothing about the drift."""
        params = self.params
        lost = not self._anchored or time - self._fused_at > params.external_timeout
        if lost or np.linalg.norm(error_w) > params.external_jump or abs(turn) > _JUMP_RAD:
            self._anchored = True
            self._correct(time, turn, error_w, np.zeros(3))
        else:
            self._correct(time, gain * turn, gain * (2 - gain) * error_w, gain**2 / span * error_w * [1, 1, 0])

    def _correct(self, since: float, turn: float, shift_w: Array, drift_w: Array) -> None:
        """Also for the way that the robot has come since the measurement."""
        pivot = self._estimate_at(since)[0]
        rotation = rotations.matrix(_about_z(turn))
        self._turn = self._turn + turn
        self._drift_w = rotation @ self._drift_w + drift_w
        while len(self._past) > 1 and self._past[1][0] <= since:
            self._past.popleft()
        self._past = deque(
            (time, pivot + shift_w + rotation @ (position - pivot) + drift_w * (time - since), state)
            for time, position, state in self._past
        )

    def _estimate_at(self, time: float) -> tuple[Array, RobotState]:
        """The interpolated position, and the nearest onboard state."""
        index = next(index for index, entry in enumerate(self._past) if entry[0] >= time)
        before = self._past[max(index - 1, 0)]
        after = self._past[index]
        share = (time - before[0]) / (after[0] - before[0]) if index else 1.0
        return before[1] + share * (after[1] - before[1]), (after if share > 0.5 else before)[2]
