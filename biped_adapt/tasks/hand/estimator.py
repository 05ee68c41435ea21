"""Where the hand is: by the joints and the base's estimate, corrected with a measured pose if there is one."""

import math
from bisect import bisect_left
from collections import deque

import numpy as np

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.signals import RobotState
from biped_adapt.tasks.hand.path import oriented

_BANDWIDTH = 40.0  # rad/s
_TIMEOUT_S = 0.5
_FADE_S = 2.0
# Beyond these a measurement is of something else, or in another frame.
_FARTHEST_M, _FARTHEST_RAD = 0.15, 0.35


class HandEstimator:
    """Each measurement is compared with the kinematics of its own time, so a late one does no harm."""

    def __init__(self, kinematics: ArmKinematics) -> None:
        self._kinematics = kinematics
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._past: deque[tuple[float, Array]] = deque()
        self._waiting: deque[tuple[float, Array]] = deque(maxlen=256)
        self._offset_w = np.zeros((batch, len(poses.POSE_AXES)))
        self._fused_at = -math.inf
        self.status = "absent"

    def measure(self, time: float, pose_w: Array) -> None:
        """(B, 7). An orientation that is not filled in is left out."""
        self._waiting.append((time, pose_w))

    def step(self, time: float, state: RobotState) -> Array:
        hand_w = self._kinematics.hand_w(state.position, state.base_position_w, state.orientation)
        if self._past and time <= self._past[-1][0]:  # the driver's clock was set back
            self.reset(len(hand_w))
        if self._past and time - self._fused_at > _TIMEOUT_S:
            self._offset_w = self._offset_w * math.exp((self._past[-1][0] - time) / _FADE_S)
            self.status = "dropped out" if self.status.startswith("fused") else self.status
        self._past.append((time, hand_w))
        while self._past[0][0] < time - _TIMEOUT_S:
            self._past.popleft()
        while self._waiting and not time < self._waiting[0][0] < time + _TIMEOUT_S:
            self.status = self._fuse(*self._waiting.popleft())
        return poses.shifted(hand_w, self._offset_w) if self._offset_w.any() else hand_w

    def _fuse(self, time: float, pose_w: Array) -> str:
        times = [then for then, _ in self._past]
        if not times[-1] - _TIMEOUT_S <= time <= times[-1]:
            return f"refused: its stamps are {time - times[-1]:+.2f} s from joint_states'"
        if time <= max(self._fused_at, times[0]):
            return self.status
        index = bisect_left(times, time)
        (start, before) = self._past[index - 1]
        (end, after) = self._past[index]
        then_w = poses.shifted(before, poses.difference(after, before) * (time - start) / (end - start))
        offset_w = poses.difference(pose_w, then_w)
        distance, angle = np.linalg.norm(offset_w.reshape(-1, 2, 3), axis=-1).T
        is_near = distance <= _FARTHEST_M
        if not is_near.any():
            return f"refused: {distance.min():.2f} m from where the joints put the hand; use external_odom's frame"

        has_orientation = oriented(pose_w[:, 3:]) & self._kinematics.has_orientation
        is_askew = has_orientation & (angle > _FARTHEST_RAD)
        offset_w[~has_orientation | is_askew, 3:] = 0.0
        gain = -math.expm1(-_BANDWIDTH * min(time - self._fused_at, 0.05))
        self._offset_w = self._offset_w + np.where(is_near[:, None], gain * (offset_w - self._offset_w), 0.0)
        self._fused_at = time
        if is_askew.all():
            return "fused in position only: its axes are not those of the profile's hand_link"
        return "fused"
