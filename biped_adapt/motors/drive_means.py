"""What one robot's motors were told in each policy period, for the calibration. Stamps are in nanoseconds."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.estimation.period_means import CommandMeans
from biped_adapt.robot.payloads import Drive
from biped_adapt.robot.signals import MotorCommand


class DriveMeans:
    """Averages the commands. A period is `powered`, `walking` or `sound` only if each of its commands was."""

    def __init__(self, period_s: float, impedance: bool) -> None:
        self._means = CommandMeans(period_s)
        self._impedance = impedance
        self._begin(np.zeros(0))

    def add(
        self, stamp: int, command: MotorCommand, sample: Array, powered: bool, walking: bool, sound: bool
    ) -> Drive | None:
        """`command` answers the (2, J) angles and speeds. The first sample of a period returns the period before."""
        drive = None
        mean = self._means.add(stamp, command)
        if mean is not None:
            drive = self._finished_period(mean, sample)
        if drive is not None or self._count == 0:
            self._begin(sample)

        self._count += 1
        self._powered &= powered
        self._walking &= walking
        self._sound &= sound
        return drive

    def _finished_period(self, mean: MotorCommand, last_sample: Array) -> Drive:
        effort = mean.effort
        if not self._impedance:
            effort = effort + self._zero_order_hold_torque(mean, last_sample)
        flags = np.array([[self._powered], [self._walking], [self._sound]], float)
        return Drive(mean.position, mean.velocity, effort, mean.kp, mean.kd, *flags)

    def _begin(self, sample: Array) -> None:
        self._first_sample = sample
        self._count = 0
        self._powered = True
        self._walking = True
        self._sound = True

    def _zero_order_hold_torque(self, mean: MotorCommand, last_sample: Array) -> Array:
        """A host that closes the PD loop holds each torque until the next sample, while the joint moves on.

        Over N samples, that adds (kp (q_N - q_0) + kd (dq_N - dq_0)) / 2N to the PD law's torque on the mean motion.
        """
        angle_term, speed_term = (last_sample - self._first_sample) / (2 * self._count)
        return mean.kp * angle_term + mean.kd * speed_term
