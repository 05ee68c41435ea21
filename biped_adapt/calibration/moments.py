"""Smooths a walk into moments: instants at each of which the laws of motion can be checked.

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
from biped_adapt.core.rotations import cross
from biped_adapt.robot.signals import Motion, MotorCommand

LONGEST_DELAY_S = 0.06  # from a command to the motors. Commands are kept for this long
UPRIGHT_COSINE = np.cos(0.5)  # a robot that leans by more than 0.5 rad is falling, and is not measured

_SPACING_S = 0.04  # between moments
_WIDTH_S = 0.018  # the window's standard deviation
_FULL_FRICTION_RAD_S = 0.1  # the speed at which dry friction is nearly full
_LARGEST_FLEX_SHARE = 0.4  # of a motor's torque that its joint's flex may hide from the PD law
_LONGEST_IMU_DELAY_S = 0.02  # that is undone, since it is undone only to the first order
_SATURATION_START = 0.7  # the share of its torque limit from which a motor starts to count as saturated
_SATURATION_RANGE = 0.3  # from there to the limit


@dataclass(frozen=True)
class Moments:
    """N moments of each robot. Vectors are in the base's frame, and all is corrected for the believed mismatch."""

    # By joint, (B, N, J).
    position: Array  # of the links, which zeros and flex set apart from the encoders
    velocity: Array
    angle_rate: Array  # the velocity from the angles: its noise cancels over time, so it shows the slowest motion
    acceleration: Array
    friction_direction: Array  # from -1 to 1
    friction_direction_by_speed: Array
    torque: Array  # that the PD law asks of each motor
    torque_rate: Array
    torque_by_delay: Array
    log_torque_by_flex: Array  # the share by which the torque grows for each radian of flex
    saturated: Array  # the share of the window in which a motor is near its limit

    # Of the base, (B, N, 3).
    angular_velocity: Array
    angular_acceleration: Array
    gyro_bias: Array  # as in `Motion`, in the IMU's frame
    specific_force: Array  # at the base's origin

    world_axes_b: Array  # (B, N, 3, 3) the world's x, y and up as rows
    imu_rotation_b: Array  # (B, N, 3, 3)
    samples: Array  # (B, N) of the sensors in each period, or zero if any period is not to be believed

    @property
    def up_b(self) -> Array:
        """(B, N, 3)"""
        return self.world_axes_b[:, :, 2]

    @property
    def upright(self) -> Array:
        """(B, N) whether the robot leans little enough to be measured."""
        return self.world_axes_b[..., 2, 2] > UPRIGHT_COSINE


@dataclass(frozen=True)
class _BaseMotion:
    """The fields of `Moments` that come from the IMU."""

    angular_velocity: Array
    angular_acceleration: Array
    specific_force: Array
    world_axes_b: Array
    imu_rotation_b: Array


def torque_command(torque: Array) -> MotorCommand:
    """The command that asks for just that (B, J) torque, with no PD law."""
    zeros = np.zeros_like(torque)
    return MotorCommand(position=zeros, velocity=zeros, effort=torque, kp=zeros, kd=zeros)


def _windows(period_s: float) -> tuple[Array, Array, Array]:
    """Weights, oldest first, for a signal's mean, its first derivative and its second.

    Simpson's rule and the central difference match to the fourth order. Both are widened by a binomial. In squared
    periods, Simpson's rule has a variance of 1/3, and each pair of the binomial's passes adds 1/2.
    """
    pairs_of_passes = max(round(2 * (_WIDTH_S / period_s) ** 2 - 2 / 3), 0)
    binomial = np.ones(1)
    for _ in range(2 * pairs_of_passes):
        binomial = np.convolve(binomial, [0.5, 0.5])

    mean = np.convolve(binomial, np.array([1, 4, 1]) / 6)
    rate = np.convolve(binomial, np.array([-1, 0, 1]) / (2 * period_s))
    second_rate = np.convolve(binomial, np.array([1, -2, 1]) / period_s**2)
    return mean, rate, second_rate


def _window_for_each_moment(window: Array, count: int, spacing: int) -> Array:
    """(N, T) weights over all T periods: the window, `spacing` periods later in each row."""
    padded = np.pad(window, (0, (count - 1) * spacing))
    return np.array([np.roll(padded, moment * spacing) for moment in range(count)])


def _smooth_matrices(weights: Array, matrices: Array) -> Array:
    """(B, N, 3, 3) from (B, T, 3, 3)."""
    flat = matrices.reshape(*matrices.shape[:2], 9)
    return (weights @ flat).reshape(len(matrices), -1, 3, 3)


class Smoother:
    """Keeps the last T policy periods, and turns them into `count` moments once in `steps` periods."""

    def __init__(self, body: Body, causes: Causes, count: int) -> None:
        self._body = body
        self._causes = causes
        period_s = body.profile.period
        spacing = max(round(_SPACING_S / period_s), 1)
        self.steps = count * spacing

        mean, rate, second_rate = _windows(period_s)
        self.mean_noise_gain = np.linalg.norm(mean)
        """What is left of white noise on each period, in a moment's mean."""
        self.rate_noise_gain = np.linalg.norm(rate)
        """Likewise in its rate, in 1/s."""
        self._mean = _window_for_each_moment(mean, count, spacing)
        self._rate = _window_for_each_moment(rate, count, spacing)
        self._second_rate = _window_for_each_moment(second_rate, count, spacing)

        self._periods = self._mean.shape[1]
        self._kept_commands = self._periods + int(LONGEST_DELAY_S / period_s) + 2
        self._motions: deque[Motion] = deque(maxlen=self._periods)
        self._commands: deque[MotorCommand] = deque(maxlen=self._kept_commands)

    def clear(self) -> None:
        self._motions.clear()
        self._commands.clear()

    def add(self, motion: Motion, command: MotorCommand | None) -> None:
        """`command` is the mean of what the motors were told in that period. Without, the reported torque counts."""
        if command is None:
            command = torque_command(motion.effort)
        self._motions.append(motion)
        if self._commands:
            self._commands.append(command)
        else:  # the first command also stands for the unknown ones before it
            self._commands.extend([command] * self._kept_commands)

    @property
    def ready(self) -> bool:
        return len(self._motions) == self._periods

    def feasible(self, mismatch: Array) -> Array:
        """The nearest (B, P) mismatch for which moments can be made: its delay lies within the kept commands."""
        delay = self._causes["delay"]
        mismatch = mismatch.copy()
        mismatch[:, delay] = mismatch[:, delay].clip(0, LONGEST_DELAY_S)
        return mismatch

    def moments(self, mismatch: Array) -> Moments:
        """Of the kept periods, with the sensors and the commands corrected for a feasible (B, P) mismatch."""
        periods = self._stacked_motions()
        torque, torque_by_delay, log_torque_by_flex = self._pd_torque(periods, mismatch)
        torque_share = torque / self._body.profile.torque_limit
        saturated = np.clip(np.abs(torque_share) / _SATURATION_RANGE - _SATURATION_START / _SATURATION_RANGE, 0, 1)
        friction_direction = np.tanh(periods.velocity / _FULL_FRICTION_RAD_S)

        zero = mismatch[:, None, self._causes["zero"]]
        flex = mismatch[:, None, self._causes["flex"]]
        link_position = periods.position - zero - flex * torque_share
        base = self._base_motion(periods, link_position, mismatch)

        mean = self._mean
        rate = self._rate
        return Moments(
            position=mean @ link_position,
            velocity=mean @ periods.velocity,
            angle_rate=rate @ link_position,
            acceleration=rate @ periods.velocity,
            friction_direction=mean @ friction_direction,
            friction_direction_by_speed=mean @ (1 - friction_direction**2) / _FULL_FRICTION_RAD_S,
            torque=mean @ torque,
            torque_rate=rate @ torque,
            torque_by_delay=mean @ torque_by_delay,
            log_torque_by_flex=mean @ log_torque_by_flex,
            saturated=mean @ saturated,
            angular_velocity=base.angular_velocity,
            angular_acceleration=base.angular_acceleration,
            gyro_bias=mean @ periods.gyro_bias,
            specific_force=base.specific_force,
            world_axes_b=base.world_axes_b,
            imu_rotation_b=base.imu_rotation_b,
            samples=np.where(mean > 0, periods.samples[:, None], np.inf).min(axis=-1),
        )

    def _stacked_motions(self) -> Motion:
        """The kept periods as one, whose fields are (B, T, ...)."""
        by_period = [vars(motion).values() for motion in self._motions]
        by_field = zip(*by_period, strict=True)
        return Motion(*(np.array(field).swapaxes(0, 1) for field in by_field))

    def _base_motion(self, periods: Motion, link_position: Array, mismatch: Array) -> _BaseMotion:
        """Moves the IMU's readings to the base's origin.

        The IMU sits at r, and a waist may move it at the velocity u. With the base's angular velocity w,

            force at the origin = force at the IMU - (dw/dt x r + w x (w x r + 2 u) + du/dt)
        """
        imu = self._body.kinematics.imu(link_position, periods.velocity)
        tilt = np.column_stack([mismatch[:, self._causes["tilt"]], np.zeros(len(mismatch))])
        imu_rotation_b = rotations.matrix(rotations.small_turn(tilt))[:, None] @ imu.rotation_b
        imu_rotation_b = np.broadcast_to(imu_rotation_b, (*link_position.shape[:2], 3, 3))
        gyro_b = rotations.rotate(imu_rotation_b, periods.gyro - mismatch[:, None, self._causes["gyro_bias"]])
        force_b = rotations.rotate(imu_rotation_b, periods.specific_force)
        world_axes_b = rotations.matrix(periods.orientation) @ imu_rotation_b.swapaxes(-1, -2)

        # A late IMU is read that much later, to the first order.
        mean = self._mean
        rate = self._rate
        imu_delay_s = periods.imu_delay[:, -1, None, None].clip(0, _LONGEST_IMU_DELAY_S)
        imu_mean = mean + imu_delay_s * rate
        imu_rate = rate + imu_delay_s * self._second_rate

        imu_angular_velocity_b = np.broadcast_to(imu.angular_velocity_b, gyro_b.shape)
        angular_velocity = imu_mean @ gyro_b - mean @ imu_angular_velocity_b
        angular_acceleration = imu_rate @ gyro_b - rate @ imu_angular_velocity_b

        lever_b = mean @ np.broadcast_to(imu.position_b, gyro_b.shape)
        imu_velocity_b = np.broadcast_to(imu.linear_velocity_b, gyro_b.shape)
        tangential = cross(angular_acceleration, lever_b)
        centripetal_and_coriolis = cross(
            angular_velocity, cross(angular_velocity, lever_b) + 2 * (mean @ imu_velocity_b)
        )
        relative_acceleration = tangential + centripetal_and_coriolis + rate @ imu_velocity_b
        return _BaseMotion(
            angular_velocity=angular_velocity,
            angular_acceleration=angular_acceleration,
            specific_force=imu_mean @ force_b - relative_acceleration,
            world_axes_b=_smooth_matrices(imu_mean, world_axes_b),
            imu_rotation_b=_smooth_matrices(mean, imu_rotation_b),
        )

    def _pd_torque(self, periods: Motion, mismatch: Array) -> tuple[Array, Array, Array]:
        """The PD law's torque in each period, its derivative in the delay, and its logarithm's in the flex: (B, T, J).

            torque = (delayed(kp target + kd speed + effort) - kp q - kd dq) / (1 - kp flex / limit)

        The divisor refers the law to the link's angle and not the encoder's, so a strength is what the policy meets.
        """
        period_s = self._body.profile.period
        limit = self._body.profile.torque_limit
        commands = np.array([list(vars(command).values()) for command in self._commands])
        target, speed, effort, kp, kd = np.moveaxis(commands, 0, 2)

        # A gain that changes acts at once on the measured state, and only the target is late.
        now = np.arange(-self._periods, 0)
        kp = kp[:, now]
        kd = kd[:, now]
        robots = np.arange(len(mismatch))[:, None]

        def commanded(when: Array) -> Array:
            return kp * target[robots, when] + kd * speed[robots, when] + effort[robots, when]

        whole_periods, fraction = np.divmod(mismatch[:, self._causes["delay"]] / period_s, 1)
        sent_at = now - whole_periods.astype(int)
        newer = commanded(sent_at)
        older = commanded(sent_at - 1)
        delayed = newer + fraction[..., None] * (older - newer)
        by_encoders = delayed - kp * periods.position - kd * periods.velocity

        flex_share = np.clip(kp * mismatch[:, None, self._causes["flex"]] / limit, -1, _LARGEST_FLEX_SHARE)
        torque = by_encoders / (1 - flex_share)
        sensitivity = np.where(np.abs(torque) < limit, 1 / (1 - flex_share), 0.0)  # a clipped torque does not change
        torque_by_delay = sensitivity * (older - newer) / period_s
        log_torque_by_flex = sensitivity * kp / limit
        return np.clip(torque, -limit, limit), torque_by_delay, log_torque_by_flex
