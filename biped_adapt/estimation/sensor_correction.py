"""Turns raw sensors into what the policy would have sensed in simulation."""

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

_HANDOVER_S = 0.4  # from the filter's knowledge to the raw sensors, and back
_LARGEST_TILT_ERROR_RAD = 0.2  # of an IMU's own orientation. A filter that differs by more is the one that is lost
_LONGEST_IMU_DELAY_S = 0.02
_LARGEST_FLEX_RAD = 0.08


class SensorCorrection:
    """Applies a `Compensation`, and what the filter knew one step ago, so that the policy need not wait for the filter.

    The error of an IMU's own orientation changes slowly. So the orientation of this step is the reported one, turned
    by the angle that lay between it and the filter's in the last.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.follower = CompensationFollower(profile)
        self.reset(1)

    def reset(self, batch: int) -> None:
        """Forgets what the filter knew. The compensation stays."""
        self._belief = np.ones(batch)  # in the filter, from 0 to 1
        self._tilt_error_w = np.zeros((batch, 3))
        self._imu_delay = np.zeros(batch)
        self._flex = np.zeros(batch)

    @property
    def compensation(self) -> Compensation:
        return self.follower.value

    def learn(self, base: BaseFilter, reported: Array, believed: Array) -> None:
        """Call it after the filter's step. `reported` is the IMU's (B, 4) orientation, and `believed` is (B,)."""
        if not self.follower.active:
            return
        up_w = rotations.rotate(rotations.matrix(reported), rotations.matrix(base.steady_orientation)[:, 2])
        believed = believed & (up_w[:, 2] > np.cos(_LARGEST_TILT_ERROR_RAD))
        self._belief = slew(self._belief, np.where(believed, 1.0, 0.0), self._profile.period / _HANDOVER_S)
        # What a filter in doubt says is not taken up. Its last good word fades instead.
        self._tilt_error_w[believed, :2] = up_w[believed][:, [1, 0]] * [1, -1]
        self._imu_delay[believed] = clamp(base.imu_delay[believed], 0.0, _LONGEST_IMU_DELAY_S)
        self._flex[believed] = clamp(base.flex[believed], 0.0, _LARGEST_FLEX_RAD)

    def zeroed(self, sensors: Sensors) -> Sensors:
        """With the joints' true angles."""
        if not self.follower.active:
            return sensors
        return replace(sensors, position=sensors.position - self.compensation.zero[:, None])

    def mounted(self, imu: Mount) -> Mount:
        """The IMU's true mount, from the profile's."""
        if not self.follower.active:
            return imu
        turn = rotations.small_turn(np.column_stack([self.compensation.imu_tilt, np.zeros(len(self._belief))]))
        return Mount(imu.position_b, rotations.matrix(turn) @ imu.rotation_b, imu.linear_velocity_b,
                     imu.angular_velocity_b, rotations.multiply(turn, imu.quaternion))  # fmt: skip

    def posture(self, sensors: Sensors, imu: Mount, orientation: Array) -> RobotState:
        """At the last of the `zeroed` samples, for the `mounted` IMU with that (B, 4) orientation."""
        position = sensors.position[:, -1]
        velocity = sensors.velocity[:, -1]
        gyro = sensors.gyro[:, -1]
        if self.follower.active:
            compensation = self.compensation
            filtered = (self._belief * compensation.filtered)[:, None]
            lead = compensation.lead[:, None]
            gyro = gyro - compensation.gyro_bias
            ahead = rotations.small_turn(gyro * (lead + filtered * self._imu_delay[:, None]))
            levelling = rotations.small_turn(filtered * self._tilt_error_w)
            orientation = rotations.multiply(levelling, rotations.multiply(orientation, ahead))
            torque_share = clamp(sensors.effort[:, -1] / self._profile.torque_limit, -1.0, 1.0)
            flex = filtered * self._flex[:, None] * torque_share
            position = position - flex - compensation.stance + lead * velocity
        base = rotations.multiply(orientation, imu.quaternion * rotations.CONJUGATE)
        spin_b = rotations.rotate(imu.rotation_b, gyro) - imu.angular_velocity_b
        return RobotState.of_posture(position, velocity, base, spin_b)
