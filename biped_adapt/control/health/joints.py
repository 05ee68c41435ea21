"""Compares the legs' angles, speeds and torques with each other, with the clock, and with the ground."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.control.health.signs import Ailment, Mean, Sign, Stillness
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, Sensors

_FROZEN_S = 0.45
_BEAT_ERROR, _SPARSE_ERROR = 0.08, 0.135  # by which steps may differ from the period, and with one sample seem to
_PULLING, _CRUSHING = -0.3, 3.0  # body weights on one foot, and on both
_BRISK_RAD_S = 0.2

PULLED = Ailment(
    "torques", "the joint torques say that the ground pulls on a foot: check their signs, and that each leg joint works"
)
CRUSHED = Ailment("torques", "the joint torques are far too large for the robot's weight: they must be in N m")


class JointSigns:
    def __init__(self, profile: Profile, in_leg: Array) -> None:
        """`in_leg` is (2, J): which joints move the left foot, and which the right."""
        self._period, self._legs = profile.period, np.flatnonzero(in_leg.any(axis=0))
        self._shares = (in_leg / in_leg.sum(axis=1, keepdims=True))[:, self._legs].T
        self._names = [profile.joint_names[joint] for joint in self._legs]
        off = f"the steps are not {profile.period:g} s apart, as the policy needs"
        self._off_beat = Ailment("timing", off)
        self._off_pace = Ailment("timing", f"the joints move further or less far than their speeds say, as when {off}")
        self._still, self._changing, self._loads, self._beat = Stillness(), Mean(0.3), Mean(0.2), Mean(0.5)
        self._speeds, self._agreement = Mean(0.08), Mean(0.7)
        self._last: tuple[Array, Array] | None = None

    def step(self, sensors: Sensors, load: Array, span: float) -> Iterator[Sign]:
        """`load` is (B, 2): each foot's vertical force by the torques, or zero if there are none."""
        position, velocity = sensors.position[..., self._legs], sensors.velocity[..., self._legs]
        before, self._last = self._last, (position[:, -1], velocity[:, -1])
        if before is None:
            return
        still = self._still.step(position, span)
        lively = ((self._changing.step(still == 0, span) > 0.8) @ self._shares).max(axis=1, keepdims=True) > 0.8
        yield from self._named("the encoder of {} is frozen", (still > _FROZEN_S) & lively)

        loads = self._loads.step(load, span) * self._beat.settled
        yield PULLED, loads.min(axis=1) < _PULLING
        yield CRUSHED, loads.sum(axis=1) > _CRUSHING

        beat = self._beat.step(np.full(len(load), min(span / self._period, 2.0)), self._period)
        yield self._off_beat, self._beat.settled & (np.abs(beat - 1) > _BEAT_ERROR)
        moved = (position[:, -1] - before[0]) / span
        told = velocity.mean(axis=1) + (before[1] - velocity[:, -1]) / (2 * velocity.shape[1])
        if span < 2 * self._period:  # across a stall, nobody knows how the joints moved
            yield from self._against_speeds(moved, told, _BEAT_ERROR if len(sensors.dt) > 3 else _SPARSE_ERROR, span)

    def _against_speeds(self, moved: Array, told: Array, error: float, span: float) -> Iterator[Sign]:
        moved, told = self._speeds.step(np.stack([moved, told]), span)
        angles, speeds, shared = self._agreement.step(np.stack([moved * moved, told * told, moved * told]), span)
        if not self._agreement.settled:
            return
        brisk = np.maximum(angles, speeds) > _BRISK_RAD_S**2
        unlike = (np.maximum(angles, speeds) > (2 * _BRISK_RAD_S) ** 2) & (shared < 0.25 * np.maximum(angles, speeds))
        yield from self._named("the speed of {} is not the rate of its angle", unlike)
        # A speed that is sampled once a step misleads for the quickest joints, so every joint must agree.
        pace = np.sqrt(angles / (speeds + 1e-9))
        long, short = ((off | ~brisk).all(axis=1) for off in (pace > 1 + error, pace < 1 - error))
        yield self._off_pace, (brisk.sum(axis=1) > 3) & (long | short)

    def _named(self, text: str, shown: Array) -> Iterator[Sign]:
        for joint in np.flatnonzero(shown.any(axis=0)):
            yield Ailment(self._names[joint], text.format(self._names[joint])), shown[:, joint]
