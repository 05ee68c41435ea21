"""Gathers a driver's two sensor streams into one block per policy period. Stamps are in nanoseconds.

The joints and the IMU come as separate messages, at rates of their own and in any order. The joints set the beat: a
block ends with the first joint sample of each period, and is ready once the IMU has reached that stamp too. It has one
row for each of the IMU's samples, with the joint sample of the same time beside it.
"""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import Sensors

GAP_S = 0.25
"""After this long without samples, nothing is known of the motion in between."""
LEAP_S = 0.025
"""A stamp that is further ahead than this is accepted only once the next one follows it."""

_GAP_NS = round(GAP_S * 1e9)
_ROUNDING_NS = 100_000  # stamps this close count as the same, so that one that was rounded down still opens its period
_IMU_TIMEOUT_NS = 70_000_000  # for which the joints may go on without the IMU
_QUEUE_LENGTH = 256  # samples: a whole `GAP_S` at 1 kHz
_LONGEST_BACKLOG = 32  # joint samples that may be handled before any of the IMU's, after this process has stalled
_CLOCK_RESET_SAMPLES = 5  # this many old stamps in a row are a clock that went back, and no late messages

Sample = tuple[int, Sequence[float] | Array]
"""A stamp, and the values of one message."""
Stamps = TypeVar("Stamps", int, Array)


def period_index(stamp: Stamps, period_s: float) -> Stamps:
    """Which policy period a stamp is in. The policy steps on the first joint sample of each."""
    return (stamp + _ROUNDING_NS) // round(period_s * 1e9)


class _Queue:
    """The samples of one topic that are in no block yet, oldest first."""

    def __init__(self) -> None:
        self.samples: deque[Sample] = deque(maxlen=_QUEUE_LENGTH)
        self.newest = -_GAP_NS
        """The last stamp that was accepted. It starts so far back that the first sample follows a gap."""
        self.unconfirmed: Sample | None = None
        """A sample that has leaped ahead, and waits for the next."""
        self.old_in_a_row = 0
        """How many of the last samples were a whole gap older than `newest`."""

    def pop_until(self, stamp: int) -> list[Sample]:
        popped = []
        while self.samples and self.samples[0][0] <= stamp:
            popped.append(self.samples.popleft())
        return popped


class SensorBlocks:
    """For one robot. Add each message as it comes, and then `take` the blocks that are ready."""

    def __init__(self, period_s: float) -> None:
        self._period = period_s
        self._joints = _Queue()
        self._imu = _Queue()
        self._block_ends: deque[int] = deque(maxlen=_QUEUE_LENGTH)  # after a stall, each that has queued up is taken
        self._last_block_imu_stamp: int | None = None  # None at the start, and after a gap

        # Both are since the IMU's last usable sample.
        self._joint_samples_without_imu = 0
        self._imu_refused_at = 0

    @property
    def imu_lost(self) -> bool:
        """Whether the joints have gone on for too long without a usable sample of the IMU."""
        if self._imu.newest < 0:
            return False  # it has not started yet
        missing_until = self._imu_refused_at
        if self._joint_samples_without_imu > _LONGEST_BACKLOG:
            missing_until = max(missing_until, self._joints.newest)
        return missing_until - self._imu.newest > _IMU_TIMEOUT_NS

    def add_joints(self, stamp: int, values: Sequence[float] | Array) -> None:
        """`values` are the J positions, then the J velocities, and then the J efforts."""
        for sample in self._confirmed(self._joints, (stamp, values)):
            previous_stamp = self._joints.newest
            if not self._append(self._joints, sample):
                continue
            self._joint_samples_without_imu += 1
            if period_index(sample[0], self._period) != period_index(previous_stamp, self._period):
                self._block_ends.append(sample[0])

    def add_imu(self, stamp: int, values: Sequence[float] | Array) -> None:
        """`values` are the orientation's 4, then the gyro's 3, and then the specific force's 3."""
        for sample in self._confirmed(self._imu, (stamp, values)):
            if self._append(self._imu, sample):
                self._joint_samples_without_imu = 0
                self._imu_refused_at = 0

    def refuse_imu(self, stamp: int) -> None:
        """Notes a sample that was invalid. Its stamp may be wrong too, so it counts as no later than the joints'."""
        self._imu_refused_at = min(stamp, self._joints.newest)

    def take(self) -> tuple[int, Sensors, bool] | None:
        """The next block that is ready: its stamp, its samples, and whether they follow a gap."""
        while self._block_ends and self._imu.newest >= self._block_ends[0] - _ROUNDING_NS:
            stamp = self._block_ends.popleft()
            joints = self._joints.pop_until(stamp)
            imu = self._imu.pop_until(stamp + _ROUNDING_NS)
            if joints and imu:
                follows_gap = self._last_block_imu_stamp is None
                return stamp, self._block(joints, imu), follows_gap
        return None

    def _confirmed(self, queue: _Queue, sample: Sample) -> list[Sample]:
        """The samples to go on with, now that this one has come.

        One stamp from the future would make all the right ones after it look late. So a sample that leaps ahead of
        both streams waits for the next, and is dropped unless that one follows it.
        """
        stamp = sample[0]
        waiting = queue.unconfirmed
        queue.unconfirmed = None
        if waiting is not None and 0 <= stamp - waiting[0] < _GAP_NS:
            return [waiting, sample]

        has_started = queue.newest >= 0
        if has_started and stamp - max(self._joints.newest, self._imu.newest) > LEAP_S * 1e9:
            queue.unconfirmed = sample
            return []
        return [sample]

    def _append(self, queue: _Queue, sample: Sample) -> bool:
        """Returns whether the sample was accepted. One that is late or repeated is not."""
        stamp = sample[0]
        advance_ns = stamp - queue.newest
        queue.old_in_a_row = queue.old_in_a_row + 1 if advance_ns <= -_GAP_NS else 0
        clock_went_back = queue.old_in_a_row >= _CLOCK_RESET_SAMPLES
        if advance_ns <= 0 and not clock_went_back:
            return False

        if abs(advance_ns) >= _GAP_NS:
            self._forget_before_gap(queue)
        queue.newest = stamp
        queue.samples.append(sample)
        return True

    def _forget_before_gap(self, queue: _Queue) -> None:
        queue.samples.clear()
        self._last_block_imu_stamp = None
        if queue is self._joints:
            self._block_ends.clear()

    def _block(self, joints: list[Sample], imu: list[Sample]) -> Sensors:
        """A batch of one, with a row for each of the IMU's samples."""
        imu_stamps, imu_rows = zip(*imu, strict=True)
        start = imu_stamps[0] if self._last_block_imu_stamp is None else self._last_block_imu_stamp
        self._last_block_imu_stamp = imu_stamps[-1]
        dt = np.array([(later - earlier) * 1e-9 for earlier, later in pairwise([start, *imu_stamps])])

        joint_values = _joints_at(imu_stamps, joints)
        imu_values = np.array([imu_rows])
        # An IMU without an orientation sends zeros for it, which must stay zeros.
        quaternion_lengths = np.array([[math.hypot(*row[:4]) or 1.0] for row in imu_rows])
        return Sensors(
            dt=dt,
            position=joint_values[:, :, 0],
            velocity=joint_values[:, :, 1],
            effort=joint_values[:, :, 2],
            orientation=imu_values[..., :4] / quaternion_lengths,
            gyro=imu_values[..., 4:7],
            specific_force=imu_values[..., 7:],
        )


def _joints_at(stamps: Sequence[int], joints: list[Sample]) -> Array:
    """(1, K, 3, J): for each of K stamps, the first joint sample that is no older. The last stamp gets the newest."""
    joint_stamps, joint_rows = zip(*joints, strict=True)
    newest = len(joints) - 1
    indices = [bisect_left(joint_stamps, stamp - _ROUNDING_NS, hi=newest) for stamp in stamps[:-1]]
    indices.append(newest)
    return np.array([joint_rows[index] for index in indices]).reshape(1, len(stamps), 3, -1)
