"""Turns raw sensors into what the policy would have sensed in simulation.

The corrections have two sources. The calibration's `Compensation` has the encoders' zeros, the tilt of the IMU's
mount and the gyro's bias. `BaseFilter` has the error of the orientation that the IMU reports, the IMU's delay and the
joints' flex. While the compensation is all zeros, neither is applied, and the policy gets the sensors as they are.
"""

from dataclasses import replace

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp, slew
from biped_adapt.estimation.base_filter import BaseFilter
from biped_adapt.robot.compensation import CompensationFollower
from biped_adapt.robot.kinematics import Mount
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Compensation, RobotState, Sensors

_FADE_S = 0.4  # in which the filter's corrections fade out or in, so that the policy sees no jump
_LARGEST_TILT_ERROR_RAD = 0.2  # of an IMU's own orientation. A filter that differs by more is the one that is wrong
# The most that is taken of the filter's estimates.
_LONGEST_IMU_DELAY_S = 0.02
_LARGEST_FLEX_RAD = 0.08


class SensorCorrection:
    """Applies a `Compensation`, and what the filter knew one step ago, so that the policy need not wait for the filter.

    The error of an IMU's own orientation changes slowly. So the orientation of this step is the reported one, turned
    by the angle that lay between it and the filter's in the last. With exp() the rotation by a small vector,

        gyro         w = reading - gyro_bias
        orientation  R = exp(share * tilt_error) R_reported exp(w (lead + share * imu_delay))
        joints       q = reading - zero - share * flex * torque / torque_limit - stance + lead dq/dt

    `gyro_bias`, `zero`, `stance` and `lead` are the compensation's. `tilt_error`, `imu_delay` and `flex` are the
    filter's, and `share`, from 0 to 1, is how far they are used. It is the compensation's `filtered`, and falls to zero
    while the filter is in doubt.

    `stance` and `lead` correct no sensor. The first hides from the policy an offset that the calibration gives the
    joints, and the second extrapolates the posture to make up for a delay. `actual_posture` takes both back.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.follower = CompensationFollower(profile)
        """Keeps the compensation within its bounds and rates. It is `active` unless that is all zeros."""
        self.reset(1)

    def reset(self, batch: int) -> None:
        """Forgets what the filter knew. The compensation stays."""
        self._confidence = np.ones(batch)  # in the filter, from 0 to 1
        self._tilt_error_w = np.zeros((batch, 3))  # the rotation vector from the reported tilt to the filter's
        self._imu_delay_s = np.zeros(batch)
        self._flex_rad = np.zeros(batch)

    @property
    def compensation(self) -> Compensation:
        return self.follower.value

    def zeroed(self, sensors: Sensors) -> Sensors:
        """The samples with each encoder's zero taken out."""
        if not self.follower.active:
            return sensors
        return replace(sensors, position=sensors.position - self.compensation.zero[:, None])

    def mounted(self, imu: Mount) -> Mount:
        """The IMU's true mount: the profile's, turned by the tilt that the calibration has found."""
        if not self.follower.active:
            return imu
        no_yaw = np.zeros(len(self._confidence))
        turn = rotations.small_turn(np.column_stack([self.compensation.imu_tilt, no_yaw]))
        return Mount(
            position_b=imu.position_b,
            rotation_b=rotations.matrix(turn) @ imu.rotation_b,
            linear_velocity_b=imu.linear_velocity_b,
            angular_velocity_b=imu.angular_velocity_b,
            quaternion=rotations.multiply(turn, imu.quaternion),
        )

    def posture(self, sensors: Sensors, imu: Mount, orientation: Array) -> RobotState:
        """The joints, and the base's orientation and angular velocity, at the last sample.

        `sensors` are `zeroed` already, and `imu` is `mounted`. `orientation` (B, 4) is the IMU's.
        """
        position = sensors.position[:, -1]
        gyro = sensors.gyro[:, -1]
        if self.follower.active:
            share = (self._confidence * self.compensation.filtered)[:, None]
            gyro = gyro - self.compensation.gyro_bias
            orientation = self._corrected_orientation(orientation, gyro, share)
            position = self._corrected_joints(sensors, share)

        base_orientation = rotations.multiply(orientation, imu.quaternion * rotations.CONJUGATE)
        angular_velocity_b = rotations.rotate(imu.rotation_b, gyro) - imu.angular_velocity_b
        return RobotState.of_posture(position, sensors.velocity[:, -1], base_orientation, angular_velocity_b)

    def _corrected_orientation(self, reported: Array, gyro: Array, share: Array) -> Array:
        ahead_s = self.compensation.lead[:, None] + share * self._imu_delay_s[:, None]
        extrapolated = rotations.multiply(reported, rotations.small_turn(gyro * ahead_s))
        return rotations.multiply(rotations.small_turn(share * self._tilt_error_w), extrapolated)

    def _corrected_joints(self, sensors: Sensors, share: Array) -> Array:
        torque_share = clamp(sensors.effort[:, -1] / self._profile.torque_limit, -1.0, 1.0)
        flex = share * self._flex_rad[:, None] * torque_share
        extrapolation = self.compensation.lead[:, None] * sensors.velocity[:, -1]
        return sensors.position[:, -1] - flex - self.compensation.stance + extrapolation

    def keep_filter_estimates(self, base: BaseFilter, reported: Array, believed: Array) -> None:
        """Keeps the filter's estimates for the next `posture`. Call it after the filter's step.

        `reported` is the IMU's (B, 4) orientation. `believed` (B,) says whether the sensors and the filter are sound.
        """
        if not self.follower.active:
            return

        # The filter's vertical, as the reported orientation puts it in the world. It is (0, 0, 1) if the two agree.
        filter_up = rotations.matrix(base.steady_orientation)[:, 2]
        up_w = rotations.rotate(rotations.matrix(reported), filter_up)
        is_usable = believed & (up_w[:, 2] > np.cos(_LARGEST_TILT_ERROR_RAD))
        self._confidence = slew(self._confidence, np.where(is_usable, 1.0, 0.0), self._profile.period / _FADE_S)

        # A filter in doubt changes nothing here. Its last usable estimates stay, and fade out with the confidence.
        self._tilt_error_w[is_usable, :2] = up_w[is_usable][:, [1, 0]] * [1, -1]  # up_w x (0, 0, 1)
        self._imu_delay_s[is_usable] = clamp(base.imu_delay[is_usable], 0.0, _LONGEST_IMU_DELAY_S)
        self._flex_rad[is_usable] = clamp(base.flex[is_usable], 0.0, _LARGEST_FLEX_RAD)
