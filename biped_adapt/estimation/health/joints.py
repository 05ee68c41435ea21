"""Compares the legs' angles, speeds and torques with each other, with the clock, and with the ground."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.estimation.health.signs import Ailment, Sign, TimeUnchanged
from biped_adapt.estimation.running_mean import RunningMean
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Sensors

_FROZEN_S = 0.45  # about a step of the feet, in which every leg joint moves
_MOSTLY = 0.8  # of the steps in which a joint must change, and of a leg's joints that must, for that leg to be moving
_TIMING_ERROR = 0.08  # share of the policy's period, by which steps may differ from it
_SPARSE_TIMING_ERROR = 0.135  # by which they may seem to, with one sample a step
_PULLING_LOAD = -0.3  # body weights on one foot
_CRUSHING_LOAD = 3.0  # body weights on both
_FAST_RAD_S = 0.2  # RMS, from which a joint's speed can be compared with its angle
_LEAST_AGREEMENT = 0.25  # of the two: the mean of their product, over the larger mean square

PULLED = Ailment(
    "torques", "the joint torques say that the ground pulls on a foot: check their signs, and that each leg joint works"
)
CRUSHED = Ailment("torques", "the joint torques are far too large for the robot's weight: they must be in N m")


class JointSigns:
    def __init__(self, profile: Profile, in_leg: Array) -> None:
        """`in_leg` is (2, J): which joints move the left foot, and which the right."""
        self._period = profile.period
        self._legs = np.flatnonzero(in_leg.any(axis=0))
        self._mean_by_leg = (in_leg / in_leg.sum(axis=1, keepdims=True))[:, self._legs].T
        self._names = [profile.joint_names[joint] for joint in self._legs]
        off = f"the steps are not {profile.period:g} s apart, as the policy needs"
        self._wrong_period = Ailment("timing", off)
        self._wrong_speeds = Ailment(
            "timing", f"the joints move further or less far than their speeds say, as when {off}"
        )
        self._unchanged = TimeUnchanged()
        self._changing_share = RunningMean(0.3)
        self._loads = RunningMean(0.2)
        self._periods_per_step = RunningMean(0.5)
        self._speeds = RunningMean(0.08)  # from the angles and as reported, filtered alike so that they can be compared
        self._speed_products = RunningMean(0.7)
        self._last: tuple[Array, Array] | None = None

    def step(self, sensors: Sensors, load: Array, span: float) -> Iterator[Sign]:
        """`load` is (B, 2): each foot's vertical force by the torques, or zero if there are none."""
        position = sensors.position[..., self._legs]
        velocity = sensors.velocity[..., self._legs]
        before = self._last
        self._last = position[:, -1], velocity[:, -1]
        if before is None:
            return
        last_position, last_velocity = before

        unchanged_s = self._unchanged.step(position, span)
        is_changing = self._changing_share.step(unchanged_s == 0, span) > _MOSTLY
        a_leg_moves = (is_changing @ self._mean_by_leg).max(axis=1, keepdims=True) > _MOSTLY
        yield from self._named("the encoder of {} is frozen", (unchanged_s > _FROZEN_S) & a_leg_moves)

        loads = self._loads.step(load, span)
        if self._periods_per_step.settled:  # by then the impact of the start is over
            yield PULLED, loads.min(axis=1) < _PULLING_LOAD
            yield CRUSHED, loads.sum(axis=1) > _CRUSHING_LOAD

        periods = self._periods_per_step.step(np.full(len(load), min(span / self._period, 2.0)), self._period)
        yield self._wrong_period, self._periods_per_step.settled & (np.abs(periods - 1) > _TIMING_ERROR)

        if span < 2 * self._period:  # across a stall, nobody knows how the joints moved
            by_angles = (position[:, -1] - last_position) / span
            reported = velocity.mean(axis=1) + (last_velocity - velocity[:, -1]) / (2 * velocity.shape[1])  # trapezoids
            tolerance = _TIMING_ERROR if len(sensors.dt) > 3 else _SPARSE_TIMING_ERROR
            yield from self._compare_speeds(by_angles, reported, tolerance, span)

    def _compare_speeds(self, by_angles: Array, reported: Array, tolerance: float, span: float) -> Iterator[Sign]:
        by_angles, reported = self._speeds.step(np.stack([by_angles, reported]), span)
        products = np.stack([by_angles * by_angles, reported * reported, by_angles * reported])
        angles_square, reported_square, product = self._speed_products.step(products, span)
        if not self._speed_products.settled:
            return
        larger_square = np.maximum(angles_square, reported_square)
        disagrees = (larger_square > (2 * _FAST_RAD_S) ** 2) & (product < _LEAST_AGREEMENT * larger_square)
        yield from self._named("the speed of {} is not the rate of its angle", disagrees)

        # A speed that is sampled once a step misleads for the quickest joints, so every joint must agree.
        is_fast = larger_square > _FAST_RAD_S**2
        ratio = np.sqrt(angles_square / (reported_square + 1e-9))
        all_further = ((ratio > 1 + tolerance) | ~is_fast).all(axis=1)
        all_less_far = ((ratio < 1 - tolerance) | ~is_fast).all(axis=1)
        yield self._wrong_speeds, (is_fast.sum(axis=1) > 3) & (all_further | all_less_far)

    def _named(self, text: str, shown: Array) -> Iterator[Sign]:
        for joint in np.flatnonzero(shown.any(axis=0)):
            yield Ailment(self._names[joint], text.format(self._names[joint])), shown[:, joint]
