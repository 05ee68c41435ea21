"""Corrects the onboard estimate of one robot with an outside tracker: motion capture, or visual odometry.

The onboard estimate is smooth and prompt, but drifts. A tracker does not drift, but is late, may drop out, and has a
frame of its own. So the onboard estimate gives the motion, and the tracker corrects where that leads. Times are in
seconds.
"""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.robot.signals import RobotState

_LARGEST_DRIFT_M_S = 0.3  # the most that a broken tracker can add to the velocity
_LARGEST_TILT_ERROR_RAD = 0.35  # beyond this, the tracker describes another link or its frame is not level
_HEADING_JUMP_RAD = 0.3  # a larger error of the heading is a relocalization, as `external_jump` is for the position
_DRIFT_FADE_S = 2.0  # the time constant with which the drift is forgotten once the tracker has dropped out
_LONGEST_SPAN_S = 0.1  # that one measurement counts for, however long ago the last one was
_QUEUE_LENGTH = 256  # measurements that may wait for the next step


class ExternalOdometryParameters(Parameters):
    external_bandwidth: float = parameter(3.0, "How fast external_odom is followed; 0 ignores it", "rad/s", 0.0, 20.0)
    external_timeout: float = parameter(
        0.5, "Age at which external_odom is too late, or has dropped out", "s", 0.05, 2.0
    )
    external_jump: float = parameter(
        0.15, "Step in external_odom that is a relocalization and no motion", "m", 0.01, 5.0
    )


class _Measurement(NamedTuple):
    time: float
    position_w: Array  # (3,)
    orientation: Array  # (4,)
    linear_b: Array  # (3,)

    def has_pose_of(self, other: "_Measurement") -> bool:
        return bool((self.position_w == other.position_w).all() and (self.orientation == other.orientation).all())


class _Estimate(NamedTuple):
    time: float
    position_w: Array  # (3,) corrected
    onboard: RobotState


def _about_z(angle: float) -> Array:
    """The quaternion of a turn about the vertical."""
    return np.array([math.cos(angle / 2), 0.0, 0.0, math.sin(angle / 2)])


class ExternalOdometry:
    """An alpha-beta filter on top of the onboard estimate.

    It keeps the position p in the tracker's frame, the `yaw` from the onboard frame to that one, and the level
    `drift`, which is the velocity that the onboard estimate lacks. In each step,

        p += Rz(yaw) (onboard displacement) + drift dt

    A measurement is compared with the estimate of its own time, so a late one does no harm. With e the error of the
    position, T the time since the last measurement and g = 1 - exp(-external_bandwidth T), it makes

        p += g (2 - g) e        drift += g^2 / T e        yaw += g (error of the heading)

    These gains damp the filter critically.
    """

    status: str
    """One of "absent", "fused", "dropped out" and "ignored", or "refused: " and the cause."""

    def __init__(self, params: ExternalOdometryParameters | None = None) -> None:
        self.params = params or ExternalOdometryParameters()
        self.reset()

    def reset(self) -> None:
        self._history: deque[_Estimate] = deque()  # of the last `external_timeout`, oldest first
        self._waiting: deque[_Measurement] = deque(maxlen=_QUEUE_LENGTH)
        self._last_measurement: _Measurement | None = None
        self._fused_at = -math.inf
        self._has_fused_a_pose = False
        self._yaw = 0.0
        self._drift_w = np.zeros(3)
        self.status = "absent"

    @property
    def anchored(self) -> bool:
        """Whether poses are being fused. Velocities alone do not stop the drift."""
        return self._has_fused_a_pose and self.status == "fused"

    def measure(self, time: float, position_w: Array, orientation: Array, linear_b: Array) -> None:
        """The base's pose in the tracker's level frame, and its velocity in its own. The next `step` fuses them."""
        self._waiting.append(_Measurement(time, position_w, orientation, linear_b))

    def step(self, time: float, state: RobotState) -> RobotState:
        """Takes the onboard estimate, with a batch of one, and returns it corrected."""
        self._predict(time, state)
        while self._waiting and not self._is_early(self._waiting[0], time):
            self.status = self._fuse(self._waiting.popleft())
        if self._last_measurement is None:
            return state

        orientation = rotations.multiply(_about_z(self._yaw), state.orientation)
        drift_b = self._drift_w @ rotations.matrix(orientation)
        return replace(
            state,
            orientation=orientation,
            base_position_w=self._history[-1].position_w[None],
            linear_velocity_b=state.linear_velocity_b + drift_b,
        )

    def _predict(self, time: float, onboard: RobotState) -> None:
        """Adds the estimate of this time to the history, and drops those that no measurement may be as old as."""
        position_w = onboard.base_position_w[0]
        if self._history:
            last = self._history[-1]
            moved_w = onboard.base_position_w[0] - last.onboard.base_position_w[0]
            if self._last_measurement is not None:
                moved_w = self._in_trackers_frame(moved_w) + self._drift_w * (time - last.time)
                self._notice_dropout(time, time - last.time)
            position_w = last.position_w + moved_w

        self._history.append(_Estimate(time, position_w, onboard))
        while self._history[0].time < time - self.params.external_timeout:
            self._history.popleft()

    def _notice_dropout(self, time: float, span: float) -> None:
        if time - self._fused_at > self.params.external_timeout:
            self._drift_w *= math.exp(-span / _DRIFT_FADE_S)
            if self.status == "fused":
                self.status = "dropped out"

    def _is_early(self, measurement: _Measurement, now: float) -> bool:
        """Whether it should wait for the estimate of its time. One that is further ahead is on another clock."""
        return now < measurement.time < now + self.params.external_timeout

    def _fuse(self, measurement: _Measurement) -> str:
        """Returns the new status."""
        time = measurement.time
        if self.params.external_bandwidth == 0:
            return "ignored"
        if 0 <= self._fused_at - time < self.params.external_timeout:
            return self.status  # it is repeated, or a newer one has overtaken it
        if not self._history[0].time <= time <= self._history[-1].time:
            return f"refused: its stamps are {time - self._history[-1].time:+.2f} s from joint_states'"

        # Only a change between two measurements shows whether the tracker fills in the pose, or just the velocity.
        previous = self._last_measurement
        self._last_measurement = measurement
        if previous is None:
            return self.status

        estimate = self._estimate_at(time)
        onboard_rotation = rotations.matrix(estimate.onboard.orientation[0])
        span = min(time - self._fused_at, _LONGEST_SPAN_S)  # T
        gain = -math.expm1(-self.params.external_bandwidth * span)  # g
        if not measurement.has_pose_of(previous):
            measured_rotation = rotations.matrix(measurement.orientation)
            if measured_rotation[2] @ onboard_rotation[2] < math.cos(_LARGEST_TILT_ERROR_RAD):
                return "refused: its tilt is not the base's; it must describe the base link in a level frame"
            measured_yaw = float(rotations.heading(measured_rotation) - rotations.heading(onboard_rotation))
            yaw_error = math.remainder(measured_yaw - self._yaw, math.tau)
            self._follow_pose(estimate, measurement.position_w - estimate.position_w, yaw_error, gain, span)
        elif (measurement.linear_b != previous.linear_b).any():
            error_b = measurement.linear_b - estimate.onboard.linear_velocity_b[0]
            error_w = self._in_trackers_frame(onboard_rotation @ error_b)
            self._drift_w += gain * (error_w - self._drift_w)
        else:
            return "refused: it repeats one pose"

        self._bound_drift()
        self._fused_at = time
        return "fused"

    def _follow_pose(self, estimate: _Estimate, error_w: Array, yaw_error: float, gain: float, span: float) -> None:
        """The filter's update. An error that says nothing about the drift is taken in full, and leaves the drift."""
        is_first = not self._has_fused_a_pose
        follows_dropout = estimate.time - self._fused_at > self.params.external_timeout
        has_jumped = np.linalg.norm(error_w) > self.params.external_jump or abs(yaw_error) > _HEADING_JUMP_RAD
        self._has_fused_a_pose = True
        if is_first or follows_dropout or has_jumped:
            self._correct(estimate, yaw_error, error_w, np.zeros(3))
        else:
            shift_w = gain * (2 - gain) * error_w
            added_drift_w = gain**2 / span * error_w * [1, 1, 0]
            self._correct(estimate, gain * yaw_error, shift_w, added_drift_w)

    def _correct(self, pivot: _Estimate, yaw: float, shift_w: Array, added_drift_w: Array) -> None:
        """Corrects the past estimate `pivot`, and with it the path that the robot has walked since."""
        turn = rotations.matrix(_about_z(yaw))
        self._yaw = self._yaw + yaw
        self._drift_w = turn @ self._drift_w + added_drift_w

        # The next measurement will be newer, so one estimate from before this one is enough.
        while len(self._history) > 1 and self._history[1].time <= pivot.time:
            self._history.popleft()

        new_pivot_w = pivot.position_w + shift_w
        corrected: deque[_Estimate] = deque()
        for time, position_w, onboard in self._history:
            walked_w = turn @ (position_w - pivot.position_w)
            drifted_w = added_drift_w * (time - pivot.time)
            corrected.append(_Estimate(time, new_pivot_w + walked_w + drifted_w, onboard))
        self._history = corrected

    def _bound_drift(self) -> None:
        self._drift_w[2] = 0.0
        self._drift_w /= max(1.0, float(np.linalg.norm(self._drift_w)) / _LARGEST_DRIFT_M_S)

    def _estimate_at(self, time: float) -> _Estimate:
        """For a time within the history: the interpolated position, and the nearest onboard state."""
        index = next(index for index, estimate in enumerate(self._history) if estimate.time >= time)
        after = self._history[index]
        if index == 0:
            return after

        before = self._history[index - 1]
        share = (time - before.time) / (after.time - before.time)
        position_w = before.position_w + share * (after.position_w - before.position_w)
        nearest = after if share > 0.5 else before
        return _Estimate(time, position_w, nearest.onboard)

    def _in_trackers_frame(self, vector: Array) -> Array:
        """A (3,) vector of the onboard estimate's world."""
        return rotations.matrix(_about_z(self._yaw)) @ vector
