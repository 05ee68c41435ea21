"""Where the hand is: by the joints and the base's estimate, corrected with a measured pose if there is one."""

import math
from bisect import bisect_left
from collections import deque
from typing import NamedTuple

import numpy as np

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.signals import RobotState
from biped_adapt.tasks.hand.path import oriented

_BANDWIDTH_RAD_S = 40.0  # with which the offset follows the measurements
_LONGEST_SPAN_S = 0.05  # that one measurement counts for, however long ago the last one was
_TIMEOUT_S = 0.5  # the age at which a measurement is too late, or the tracker has dropped out
_FADE_S = 2.0  # the time constant with which the offset is then forgotten
_QUEUE_LENGTH = 256  # measurements that may wait for the next step
# Beyond these a measurement is of something else, or in another frame.
_LARGEST_OFFSET_M = 0.15
_LARGEST_OFFSET_RAD = 0.35


class _TimedPose(NamedTuple):
    time: float  # s
    pose_w: Array  # (B, 7)


class HandEstimator:
    """The kinematics are prompt, and a tracker is right. So the estimate is the kinematics plus a low-passed offset:

        offset += (1 - exp(-bandwidth T)) (measured - kinematics - offset)

    T is the time since the last measurement. Each is compared with the kinematics of its own time, so a late one does
    no harm.
    """

    status: str
    """One of "absent", "fused" and "dropped out", or what is wrong with the measurements."""

    def __init__(self, kinematics: ArmKinematics) -> None:
        self._kinematics = kinematics
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._history: deque[_TimedPose] = deque()  # by the kinematics, of the last `_TIMEOUT_S`, oldest first
        self._waiting: deque[_TimedPose] = deque(maxlen=_QUEUE_LENGTH)
        self._offset_w = np.zeros((batch, len(poses.POSE_AXES)))
        self._fused_at = -math.inf
        self.status = "absent"

    def measure(self, time: float, pose_w: Array) -> None:
        """A tracker's (B, 7) poses, for the next `step` to fuse. An orientation that is not filled in is left out."""
        self._waiting.append(_TimedPose(time, pose_w))

    def step(self, time: float, state: RobotState) -> Array:
        """The hand's (B, 7) pose in odom."""
        hand_w = self._kinematics.hand_w(state.position, state.base_position_w, state.orientation)
        if self._history and time <= self._history[-1].time:  # the driver's clock was set back
            self.reset(len(hand_w))
        if self._history and time - self._fused_at > _TIMEOUT_S:
            self._fade_offset(time - self._history[-1].time)

        self._history.append(_TimedPose(time, hand_w))
        while self._history[0].time < time - _TIMEOUT_S:
            self._history.popleft()

        while self._waiting and not _is_early(self._waiting[0], time):
            self.status = self._fuse(self._waiting.popleft())
        return poses.shifted(hand_w, self._offset_w) if self._offset_w.any() else hand_w

    def _fade_offset(self, span_s: float) -> None:
        self._offset_w = self._offset_w * math.exp(-span_s / _FADE_S)
        if self.status.startswith("fused"):
            self.status = "dropped out"

    def _fuse(self, measured: _TimedPose) -> str:
        """Returns the new status."""
        now = self._history[-1].time
        if not now - _TIMEOUT_S <= measured.time <= now:
            return f"refused: its stamps are {measured.time - now:+.2f} s from joint_states'"
        if measured.time <= max(self._fused_at, self._history[0].time):
            return self.status  # it is repeated, overtaken, or from before the history

        offset_w = poses.difference(measured.pose_w, self._kinematics_at(measured.time))
        distance = np.linalg.norm(offset_w[:, :3], axis=1)
        angle = np.linalg.norm(offset_w[:, 3:], axis=1)
        is_near = distance <= _LARGEST_OFFSET_M
        if not is_near.any():
            return f"refused: {distance.min():.2f} m from where the joints put the hand; use external_odom's frame"

        has_orientation = oriented(measured.pose_w[:, 3:]) & self._kinematics.has_orientation
        has_other_axes = has_orientation & (angle > _LARGEST_OFFSET_RAD)
        offset_w[~has_orientation | has_other_axes, 3:] = 0.0

        span_s = min(measured.time - self._fused_at, _LONGEST_SPAN_S)
        gain = -math.expm1(-_BANDWIDTH_RAD_S * span_s)
        self._offset_w = self._offset_w + np.where(is_near[:, None], gain * (offset_w - self._offset_w), 0.0)
        self._fused_at = measured.time
        if has_other_axes.all():
            return "fused in position only: its axes are not those of the profile's hand_link"
        return "fused"

    def _kinematics_at(self, time: float) -> Array:
        """(B, 7) interpolated, for a time within the history."""
        index = bisect_left([entry.time for entry in self._history], time)
        before = self._history[index - 1]
        after = self._history[index]
        change = poses.difference(after.pose_w, before.pose_w)
        return poses.shifted(before.pose_w, change * (time - before.time) / (after.time - before.time))


def _is_early(measured: _TimedPose, now: float) -> bool:
    """Whether it should wait for the kinematics of its time. One that is further ahead is on another clock."""
    return now < measured.time < now + _TIMEOUT_S
