"""The means over one policy period, of the sensors and of the motors' command, from which the calibration works."""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.estimation.base_filter import BaseFilter
from biped_adapt.estimation.sampling import period_index
from biped_adapt.robot.signals import Motion, MotorCommand, Sensors

_SPAN_TOLERANCE = 0.3  # of the period
_LARGEST_BIAS_RAD_S = 0.3  # more is a jump of the filter


class SensorMeans:
    def __init__(self, period_s: float) -> None:
        self._period = period_s
        self.reset()

    def reset(self) -> None:
        self._last: Array | None = None
        self._orientation: Array | None = None

    def step(self, sensors: Sensors, base: BaseFilter, foot_load: Array, believed: Array) -> Motion:
        """Angles and rates are of an instant, so their mean is by the trapezoid rule, from the last period's end."""
        samples = np.concatenate([sensors.position, sensors.velocity, sensors.effort, sensors.gyro], axis=-1)
        count, joints = sensors.position.shape[1:]
        start = samples[:, 0] if self._last is None else self._last
        self._last = samples[:, -1]
        means = (samples.sum(axis=1) + (start - self._last) / 2) / count
        gyro = means[:, 3 * joints :]
        orientation = base.steady_orientation
        whole = abs(sensors.dt.sum() / self._period - 1) < _SPAN_TOLERANCE
        return Motion(
            position=means[:, :joints],
            velocity=means[:, joints : 2 * joints],
            effort=means[:, 2 * joints : 3 * joints],
            gyro=gyro,
            specific_force=sensors.specific_force.mean(axis=1) - base.force_bias + base.level_force_bias,
            orientation=rotations.multiply(orientation, rotations.small_turn(-gyro * self._period / 2)),
            gyro_bias=self._unexplained_spin(sensors, orientation),
            imu_delay=base.imu_delay.copy(),
            foot_load=foot_load,
            samples=np.where(believed & whole, float(count), 0.0),
        )

    def _unexplained_spin(self, sensors: Sensors, orientation: Array) -> Array:
        """What the gyro reads beyond the filter's turn. It shows a large bias before the filter has learned that."""
        before = self._orientation
        self._orientation = orientation
        if before is None:
            return np.zeros((len(orientation), 3))
        unexplained = sensors.dt @ sensors.gyro - rotations.turn_between(before, orientation)
        return clamp(unexplained / self._period, -_LARGEST_BIAS_RAD_S, _LARGEST_BIAS_RAD_S)


class CommandMeans:
    """For one robot, whose motors get a command with each joint sample. Stamps are in nanoseconds."""

    def __init__(self, period_s: float) -> None:
        self._period = period_s
        self._index = -1
        self._commands: list[MotorCommand] = []
        self._repeats: list[int] = []  # of each: in a walk, one command answers most of a period's samples

    def add(self, stamp: int, command: MotorCommand) -> MotorCommand | None:
        """At the first sample of a period, returns the mean of the commands that led up to it."""
        mean = None
        if (index := period_index(stamp, self._period)) != self._index and self._commands:
            rows = [np.concatenate(list(vars(each).values()), axis=None) for each in self._commands]
            mean = MotorCommand(*(np.dot(self._repeats, rows) / sum(self._repeats)).reshape(len(vars(command)), 1, -1))
            self._commands = []
            self._repeats = []
        self._index = index
        if self._commands and command is self._commands[-1]:
            self._repeats[-1] += 1
        else:
            self._commands.append(command)
            self._repeats.append(1)
        return mean
