"""Gathers a driver's two sensor streams into one block per policy period. Stamps are in nanoseconds."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import Sensors

_EARLY_NS = 100_000  # a stamp that was rounded down still opens its period
GAP_S = 0.25  # without samples, after which nothing is known of the motion in between
_GAP_NS = round(GAP_S * 1e9)
LEAP_S = 0.025  # a stamp that is further ahead than this is believed only once the next one follows it
_KEPT = 256
_IMU_TIMEOUT_NS = 70_000_000
_BACKLOG = 32  # joint samples that may be handled before any of the IMU's, after a stall
_JUMP_SAMPLES = 5  # this many old stamps in a row are a clock that went back, and no late messages

Sample = tuple[int, Sequence[float] | Array]
Stamps = TypeVar("Stamps", int, Array)


def period_index(stamp: Stamps, period_s: float) -> Stamps:
    """The policy steps on the first joint sample of each index."""
    return (stamp + _EARLY_NS) // round(period_s * 1e9)


class SensorBlocks:
    """A joint sample is (position, velocity, effort); an IMU sample is (orientation, gyro, force)."""

    def __init__(self, period_s: float) -> None:
        self._period = period_s
        self._joints: deque[Sample] = deque(maxlen=_KEPT)
        self._imu: deque[Sample] = deque(maxlen=_KEPT)
        self._newest = {"joints": -_GAP_NS, "imu": -_GAP_NS}
        self._late = {"joints": 0, "imu": 0}
        self._held: dict[str, Sample | None] = {"joints": None, "imu": None}
        self._unpaired = self._refused_at = 0
        self._due: deque[int] = deque(maxlen=_KEPT)  # after a stall, each step that has queued up gets its turn
        self._integrated_to: int | None = None

    @property
    def imu_lost(self) -> bool:
        """Whether the joints have gone on for too long without a usable sample of the IMU."""
        if self._newest["imu"] < 0:
            return False
        newest = max(self._refused_at, self._newest["joints"] if self._unpaired > _BACKLOG else 0)
        return newest - self._newest["imu"] > _IMU_TIMEOUT_NS

    def add_joints(self, stamp: int, values: Sequence[float] | Array) -> None:
        for sample in self._believed("joints", (stamp, values)):
            previous = self._newest["joints"]
            if self._add("joints", self._joints, sample):
                self._unpaired += 1
                if period_index(sample[0], self._period) != period_index(previous, self._period):
                    self._due.append(sample[0])

    def add_imu(self, stamp: int, values: Sequence[float] | Array) -> None:
        for sample in self._believed("imu", (stamp, values)):
            if self._add("imu", self._imu, sample):
                self._unpaired = self._refused_at = 0

    def refuse_imu(self, stamp: int) -> None:
        """Note a sample that was invalid."""
        self._refused_at = min(stamp, self._newest["joints"])

    def _believed(self, name: str, sample: Sample) -> list[Sample]:
        """A sample that leaps ahead of both streams waits for the next, and is dropped unless that one follows it."""
        held = self._held[name]
        self._held[name] = None
        if held is not None and 0 <= sample[0] - held[0] < _GAP_NS:
            return [held, sample]
        if self._newest[name] >= 0 and sample[0] - max(self._newest.values()) > LEAP_S * 1e9:
            self._held[name] = sample
            return []
        return [sample]

    def _add(self, name: str, stream: deque[Sample], sample: Sample) -> bool:
        step = sample[0] - self._newest[name]
        self._late[name] = self._late[name] + 1 if step <= -_GAP_NS else 0
        if step <= 0 and self._late[name] < _JUMP_SAMPLES:
            return False
        if abs(step) >= _GAP_NS:
            stream.clear()
            self._integrated_to = None
            if name == "joints":
                self._due.clear()
        self._newest[name] = sample[0]
        stream.append(sample)
        return True

    def take(self) -> tuple[int, Sensors, bool] | None:
        """The stamp and samples of a period once the IMU has reached it, and whether they follow a gap."""
        while self._due and self._newest["imu"] >= self._due[0] - _EARLY_NS:
            stamp = self._due.popleft()
            joints = _pop_until(self._joints, stamp)
            imu = _pop_until(self._imu, stamp + _EARLY_NS)
            if joints and imu:
                return stamp, *self._pair(joints, imu)
        return None

    def _pair(self, joints: list[Sample], imu: list[Sample]) -> tuple[Sensors, bool]:
        (joint_stamps, joint_values) = zip(*joints, strict=True)
        (imu_stamps, imu_rows) = zip(*imu, strict=True)
        rows = [bisect_left(joint_stamps, at - _EARLY_NS, hi=len(joints) - 1) for at in imu_stamps[:-1]] + [-1]
        paired = np.array([joint_values[row] for row in rows]).reshape(1, len(rows), 3, -1)
        position = paired[:, :, 0]
        velocity = paired[:, :, 1]
        effort = paired[:, :, 2]
        start = self._integrated_to
        self._integrated_to = imu_stamps[-1]
        dt = np.array([(b - a) * 1e-9 for a, b in pairwise([imu_stamps[0] if start is None else start, *imu_stamps])])
        imu_values = np.array([imu_rows])
        orientation = imu_values[..., :4] / np.array([[math.hypot(*row[:4]) or 1.0] for row in imu_rows])
        sensors = Sensors(dt, position, velocity, effort, orientation, imu_values[..., 4:7], imu_values[..., 7:])
        return sensors, start is None


def _pop_until(stream: deque[Sample], stamp: int) -> list[Sample]:
    taken = []
    while stream and stream[0][0] <= stamp:
        taken.append(stream.popleft())
    return taken
