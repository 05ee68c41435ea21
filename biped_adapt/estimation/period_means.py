"""The means over one policy period, of the sensors and of the motors' command, from which the calibration works."""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.estimation.base_filter import BaseFilter
from biped_adapt.estimation.sampling import period_index
from biped_adapt.robot.signals import Motion, MotorCommand, Sensors

_SPAN_TOLERANCE = 0.3  # share of the period by which a block may be longer or shorter, and still count as one period
_LARGEST_GYRO_BIAS_RAD_S = 0.3  # more is a jump of the filter


class SensorMeans:
    """Averages the raw sensors over each period, and adds what the filter knows of it."""

    def __init__(self, period_s: float) -> None:
        self._period = period_s
        self.reset()

    def reset(self) -> None:
        self._last_sample: Array | None = None
        self._last_orientation: Array | None = None

    def step(self, sensors: Sensors, base: BaseFilter, foot_load: Array, believed: Array) -> Motion:
        """`base` has taken these samples already. `believed` (B,) says whether the sensors and the filter are sound."""
        sample_count, joints = sensors.position.shape[1:]
        samples = np.concatenate([sensors.position, sensors.velocity, sensors.effort, sensors.gyro], axis=-1)
        means = self._trapezoid_mean(samples)
        gyro = means[:, 3 * joints :]

        # Only the bias along gravity is taken out. That across it is in the `steady_orientation`, as a tilt.
        force = sensors.specific_force.mean(axis=1) - base.force_bias + base.level_force_bias
        orientation = base.steady_orientation
        half_a_period_back = rotations.small_turn(-gyro * self._period / 2)

        is_whole_period = abs(sensors.dt.sum() / self._period - 1) < _SPAN_TOLERANCE
        return Motion(
            position=means[:, :joints],
            velocity=means[:, joints : 2 * joints],
            effort=means[:, 2 * joints : 3 * joints],
            gyro=gyro,
            specific_force=force,
            orientation=rotations.multiply(orientation, half_a_period_back),
            gyro_bias=self._gyro_bias(sensors, orientation),
            imu_delay=base.imu_delay.copy(),
            foot_load=foot_load,
            samples=np.where(believed & is_whole_period, float(sample_count), 0.0),
        )

    def _trapezoid_mean(self, samples: Array) -> Array:
        """(B, C) from (B, K, C). Each sample is of an instant, and the period starts at the last one's last sample."""
        start = samples[:, 0] if self._last_sample is None else self._last_sample
        end = samples[:, -1]
        self._last_sample = end
        return (samples.sum(axis=1) + (start - end) / 2) / samples.shape[1]

    def _gyro_bias(self, sensors: Sensors, orientation: Array) -> Array:
        """(B, 3) rad/s that the gyro reads beyond the filter's turn. It shows a large bias before the filter has it."""
        before = self._last_orientation
        self._last_orientation = orientation
        if before is None:
            return np.zeros((len(orientation), 3))
        unexplained_turn = sensors.dt @ sensors.gyro - rotations.turn_between(before, orientation)
        return clamp(unexplained_turn / self._period, -_LARGEST_GYRO_BIAS_RAD_S, _LARGEST_GYRO_BIAS_RAD_S)


class CommandMeans:
    """For one robot, whose motors get a command with each joint sample. Stamps are in nanoseconds."""

    def __init__(self, period_s: float) -> None:
        self._period = period_s
        self._period_index = -1
        # In a walk one command answers most of a period's samples. So it is kept once, with a count.
        self._commands: list[MotorCommand] = []
        self._counts: list[int] = []

    def add(self, stamp: int, command: MotorCommand) -> MotorCommand | None:
        """At the first sample of a period, returns the mean of the commands that led up to it."""
        index = period_index(stamp, self._period)
        starts_period = index != self._period_index
        self._period_index = index
        mean = self._take_mean() if starts_period and self._commands else None

        if self._commands and command is self._commands[-1]:
            self._counts[-1] += 1
        else:
            self._commands.append(command)
            self._counts.append(1)
        return mean

    def _take_mean(self) -> MotorCommand:
        """Of the commands so far, which are then forgotten."""
        part_count = len(vars(self._commands[0]))
        flattened = [np.concatenate(list(vars(command).values()), axis=None) for command in self._commands]
        mean = np.dot(self._counts, flattened) / sum(self._counts)
        self._commands = []
        self._counts = []
        return MotorCommand(*mean.reshape(part_count, 1, -1))
