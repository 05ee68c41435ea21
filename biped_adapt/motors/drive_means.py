"""What one robot's motors were told in each policy period, for the calibration. Stamps are in nanoseconds."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.estimation.period_means import CommandMeans
from biped_adapt.robot.payloads import Drive
from biped_adapt.robot.signals import MotorCommand


class DriveMeans:
    """A period has a flag only if each of its commands had it."""

    def __init__(self, period_s: float, impedance: bool) -> None:
        self._means = CommandMeans(period_s)
        self._impedance = impedance
        self._begin(np.zeros(0))

    def add(
        self, stamp: int, command: MotorCommand, sample: Array, powered: bool, walking: bool, sound: bool
    ) -> Drive | None:
        """`command` answers the (2, J) angles and speeds. The first sample of a period returns the period before."""
        drive = None
        if (mean := self._means.add(stamp, command)) is not None:
            effort = mean.effort if self._impedance else mean.effort + self._held_torque(mean, sample)
            flags = np.array([[self._powered], [self._walking], [self._sound]], float)
            drive = Drive(mean.position, mean.velocity, effort, mean.kp, mean.kd, *flags)
        if drive is not None or not self._count:
            self._begin(sample)
        self._count += 1
        self._powered &= powered
        self._walking &= walking
        self._sound &= sound
        return drive

    def _begin(self, sample: Array) -> None:
        self._first = sample
        self._count = 0
        self._powered = self._walking = self._sound = True

    def _held_torque(self, mean: MotorCommand, last: Array) -> Array:
        """A host that closes the PD loop holds each torque until the next sample, while the joint moves on.

        Over N samples, that adds (kp (q_N - q_0) + kd (dq_N - dq_0)) / 2N to the PD law's torque on the mean motion.
        """
        moved, sped_up = (last - self._first) / (2 * self._count)
        return mean.kp * moved + mean.kd * sped_up
