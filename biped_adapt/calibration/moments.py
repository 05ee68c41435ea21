"""Smooths a walk into moments, at each of which the laws of motion can be checked.

Accelerations are the noisiest part of those laws. So every signal is averaged over about a tenth of a second, and rates
are taken with the derivative of the same window. The laws are nearly linear over that time, and hold for the averages.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import Motion, MotorCommand

LONGEST_DELAY_S = 0.06
_SPACING_S = 0.04  # between moments
_WIDTH_S = 0.018  # the window's standard deviation
_CREEP_RAD_S = 0.1  # the speed at which dry friction is nearly full
_LARGEST_FLEX_SHARE = 0.4  # of a motor's torque that its joint's flex may hide from the PD law


@dataclass(frozen=True)
class Moments:
    """N moments of each robot: (B, N, ...). Vectors are in the base's frame, and all is corrected as far as known."""

    position: Array  # of the links
    velocity: Array
    angle_rate: Array  # the velocity by the angles: its noise cancels over time, so it shows the slowest motion
    acceleration: Array
    direction: Array  # of dry friction, from -1 to 1
    direction_by_speed: Array  # its slope in the speed
    torque: Array  # that the PD law asks of each motor
    torque_rate: Array
    torque_by_delay: Array  # its slope in the delay
    torque_growth: Array  # the share by which it grows for each radian of flex
    saturated: Array  # the share of the window in which a motor is near its limit
    spin: Array
    spin_rate: Array
    gyro_bias: Array  # as in `Motion`, in the IMU's frame
    specific_force: Array  # at the base's origin
    world: Array  # (B, N, 3, 3) its axes x, y and up as rows
    imu_rotation_b: Array
    samples: Array  # (B, N) of the sensors in each period, or zero if any period is not to be believed


def _windows(period_s: float) -> tuple[Array, Array, Array]:
    """Weights, oldest first, for a signal's mean, its rate, and the rate of that.

    Simpson's rule and the central difference match to the fourth order. Both are widened by a binomial.
    """
    binomial = np.ones(1)
    for _ in range(2 * max(round(2 * (_WIDTH_S / period_s) ** 2 - 2 / 3), 0)):
        binomial = np.convolve(binomial, [0.5, 0.5])
    stencils = np.array([1, 4, 1]) / 6, np.array([-1, 0, 1]) / (2 * period_s), np.array([1, -2, 1]) / period_s**2
    mean, rate, second = (np.convolve(binomial, stencil) for stencil in stencils)
    return mean, rate, second


class Smoother:
    """Keeps the last periods, and turns them into `count` moments once in `steps` periods."""

    def __init__(self, body: Body, causes: Causes, count: int) -> None:
        self._body = body
        self._causes = causes
        period = body.profile.period
        windows = _windows(period)
        spacing = max(round(_SPACING_S / period), 1)
        self.steps = count * spacing
        self._length = len(windows[0]) + (count - 1) * spacing
        self.mean_gain, self.rate_gain = np.linalg.norm(windows[0]), np.linalg.norm(windows[1])
        """What is left of white noise in a period's mean."""
        self.mean, self._rate, self._second = (
            np.array([np.roll(np.pad(window, (0, self._length - len(window))), n * spacing) for n in range(count)])
            for window in windows
        )
        self._motions: deque[Motion] = deque(maxlen=self._length)
        self._commands: deque[MotorCommand] = deque(maxlen=self._length + int(LONGEST_DELAY_S / period) + 2)

    def clear(self) -> None:
        self._motions.clear()
        self._commands.clear()

    def add(self, motion: Motion, command: MotorCommand | None) -> None:
        """`command` is the mean of what the motors were told in that period. Without, the reported torque counts."""
        if command is None:
            nothing = np.zeros_like(motion.effort)
            command = MotorCommand(nothing, nothing, motion.effort, nothing, nothing)
        self._motions.append(motion)
        self._commands.extend([command] * (1 if self._commands else self._commands.maxlen or 1))

    @property
    def ready(self) -> bool:
        return len(self._motions) == self._length

    def feasible(self, mismatch: Array) -> Array:
        """The nearest mismatch for which moments can be made."""
        mismatch = mismatch.copy()
        causes = self._causes
        mismatch[:, causes["delay"]] = mismatch[:, causes["delay"]].clip(0, LONGEST_DELAY_S)
        return mismatch

    def moments(self, mismatch: Array) -> Moments:
        causes = self._causes
        mean = self.mean
        rate = self._rate
        parts = zip(*(vars(motion).values() for motion in self._motions), strict=True)
        periods = Motion(*(np.array(part).swapaxes(0, 1) for part in parts))
        torque, by_delay, growth = self._torque(periods, mismatch)
        load_share = torque / self._body.profile.torque_limit
        position = periods.position - mismatch[:, None, causes["zero"]] - mismatch[:, None, causes["flex"]] * load_share

        imu = self._body.kinematics.imu(position, periods.velocity)
        tilt = np.column_stack([mismatch[:, causes["tilt"]], np.zeros(len(mismatch))])
        imu_rotation_b = rotations.matrix(rotations.small_turn(tilt))[:, None] @ imu.rotation_b
        imu_rotation_b = np.broadcast_to(imu_rotation_b, (*position.shape[:2], 3, 3))
        gyro = rotations.rotate(imu_rotation_b, periods.gyro - mismatch[:, None, causes["gyro_bias"]])
        force = rotations.rotate(imu_rotation_b, periods.specific_force)
        lever, slide, twist = (
            np.broadcast_to(part, gyro.shape)
            for part in (imu.position_b, imu.linear_velocity_b, imu.angular_velocity_b)
        )
        # A late IMU is read that much later, to the first order.
        late = periods.imu_delay[:, -1, None, None].clip(0, 0.02)
        imu_mean = mean + late * rate
        imu_rate = rate + late * self._second
        spin = imu_mean @ gyro - mean @ twist
        spin_rate = imu_rate @ gyro - rate @ twist
        lever = mean @ lever
        swept = rotations.cross(spin, lever) + 2 * (mean @ slide)
        carried = rotations.cross(spin_rate, lever) + rotations.cross(spin, swept) + rate @ slide

        def smoothed(weights: Array, matrices: Array) -> Array:
            return (weights @ matrices.reshape(*matrices.shape[:2], 9)).reshape(len(matrices), -1, 3, 3)

        direction = np.tanh(periods.velocity / _CREEP_RAD_S)
        return Moments(
            position=mean @ position,
            velocity=mean @ periods.velocity,
            angle_rate=rate @ position,
            acceleration=rate @ periods.velocity,
            direction=mean @ direction,
            direction_by_speed=mean @ (1 - direction**2) / _CREEP_RAD_S,
            torque=mean @ torque,
            torque_rate=rate @ torque,
            torque_by_delay=mean @ by_delay,
            torque_growth=mean @ growth,
            saturated=mean @ np.clip(np.abs(load_share) / 0.3 - 0.7 / 0.3, 0, 1),
            spin=spin,
            spin_rate=spin_rate,
            gyro_bias=mean @ periods.gyro_bias,
            specific_force=imu_mean @ force - carried,
            world=smoothed(imu_mean, rotations.matrix(periods.orientation) @ imu_rotation_b.swapaxes(-1, -2)),
            imu_rotation_b=smoothed(mean, imu_rotation_b),
            samples=np.where(mean > 0, periods.samples[:, None], np.inf).min(axis=-1),
        )

    def _torque(self, periods: Motion, mismatch: Array) -> tuple[Array, Array, Array]:
        """The PD law's torque in each period, (B, T, J), and its slopes in the delay and the flex.

        torque = (delayed(kp target + kd speed + effort) - kp q - kd dq) / (1 - kp flex / limit)

        The divisor refers the law to the link's angle and not the encoder's, so a strength is what the policy feels.
        """
        period = self._body.profile.period
        limit = self._body.profile.torque_limit
        commands = np.array([list(vars(each).values()) for each in self._commands])
        target, speed, effort, kp, kd = np.moveaxis(commands, 0, 2)
        # A gain that changes acts at once on the measured state, and only the target is late.
        whole, part = np.divmod(mismatch[:, self._causes["delay"]] / period, 1)
        rows = np.arange(len(mismatch))[:, None]
        now = np.arange(-self._length, 0)
        kp = kp[:, now]
        kd = kd[:, now]
        newer, older = (
            kp * target[rows, index] + kd * speed[rows, index] + effort[rows, index]
            for index in (now - whole.astype(int), now - whole.astype(int) - 1)
        )
        asked = newer + part[..., None] * (older - newer) - kp * periods.position - kd * periods.velocity
        hidden = np.clip(kp * mismatch[:, None, self._causes["flex"]] / limit, -1, _LARGEST_FLEX_SHARE)
        torque = asked / (1 - hidden)
        free = np.where(np.abs(torque) < limit, 1 / (1 - hidden), 0.0)
        return np.clip(torque, -limit, limit), free * (older - newer) / period, free * kp / limit
