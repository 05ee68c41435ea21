"""Where the hand is: by the joints and the base's estimate, corrected with a measured pose if there is one."""

import math
from bisect import bisect_left
from collections import deque

import numpy as np

from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.signals import Array, RobotState

_BANDWIDTH = 40.0  # rad/s
_TIMEOUT_S, _FADE_S = 0.5, 2.0
_FARTHEST_M = 0.15  # beyond which a measurement is of something else, or in another frame


class HandEstimator:
    """Each measurement is compared with the kinematics of its own time, so a late one does no harm."""

    def __init__(self, kinematics: ArmKinematics) -> None:
        self._kinematics = kinematics
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._past: deque[tuple[float, Array]] = deque()
        self._waiting: deque[tuple[float, Array]] = deque(maxlen=256)
        self._offset_w, self._fused_at, self.status = np.zeros((batch, 3)), -math.inf, "absent"

    def measure(self, time: float, position_w: Array) -> None:
        self._waiting.append((time, position_w))

    def step(self, time: float, state: RobotState) -> Array:
        hand_w = self._kinematics.ee_w(state.position, state.base_position_w, state.orientation)
        if self._past and time <= self._past[-1][0]:  # the driver's clock was set back
            self.reset(len(hand_w))
        if self._past and time - self._fused_at > _TIMEOUT_S:
            self._offset_w = self._offset_w * math.exp((self._past[-1][0] - time) / _FADE_S)
            self.status = "dropped out" if self.status == "fused" else self.status
        self._past.append((time, hand_w))
        while self._past[0][0] < time - _TIMEOUT_S:
            self._past.popleft()
        while self._waiting and not time < self._waiting[0][0] < time + _TIMEOUT_S:
            self.status = self._fuse(*self._waiting.popleft())
        return hand_w + self._offset_w

    def _fuse(self, time: float, position_w: Array) -> str:
        times = [then for then, _ in self._past]
        if not times[-1] - _TIMEOUT_S <= time <= times[-1]:
            return f"refused: its stamps are {time - times[-1]:+.2f} s from joint_states'"
        if time <= max(self._fused_at, times[0]):
            return self.status
        index = bisect_left(times, time)
        (start, before), (end, after) = self._past[index - 1], self._past[index]
        offset_w = position_w - before - (after - before) * (time - start) / (end - start)
        distance = np.linalg.norm(offset_w, axis=1, keepdims=True)
        gain = -math.expm1(-_BANDWIDTH * min(time - self._fused_at, 0.05)) * (distance <= _FARTHEST_M)
        self._offset_w = self._offset_w + gain * (offset_w - self._offset_w)
        if not gain.any():
            return f"refused: {distance.min():.2f} m from where the joints put the hand; use external_odom's frame"
        self._fused_at = time
        return "fused"
