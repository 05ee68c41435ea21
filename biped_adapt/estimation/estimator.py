"""Estimates the base's motion from the IMU and the legs, and says how far that can be believed.

It is leg odometry in a Kalman filter, after Bloesch et al., "State estimation for legged robots", 2012. A step is:

1. `SensorCorrection` applies the joints' zeros and the IMU's mount, as the calibration has found them.
2. `ImuPrediction` has `Health` check the IMU, and moves `BaseFilter` on by those of its signals that are sound.
3. `LegCorrection` corrects the filter with the feet that stand, and `Health` checks the joints.
4. `SensorCorrection` makes the posture that the policy is given: the joints, the orientation and the angular velocity.
5. The filter's velocity and position are moved from the IMU to the base, and `HeightFilter` gives the height.

The result is a `RobotState`: that posture, the base's velocity and its position in odom, the load on each foot, the
velocity's uncertainty, and the name of any suspect sensor. The base's position is in odom, which is the filter's world
turned about the vertical to the heading that the IMU reports.
"""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.estimation.base_filter import BaseFilter
from biped_adapt.estimation.contact import Feet, FootKinematics
from biped_adapt.estimation.ground_height import HeightFilter, Levelling
from biped_adapt.estimation.heading_drift import HeadingDrift
from biped_adapt.estimation.health import Health
from biped_adapt.estimation.imu_prediction import ImuPrediction, orientation_at_rest
from biped_adapt.estimation.leg_correction import LegCorrection
from biped_adapt.estimation.parameters import EstimatorParameters
from biped_adapt.estimation.sensor_correction import SensorCorrection
from biped_adapt.robot.kinematics import Kinematics, Mount
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY, RobotState, Sensors

_LOST_M_S = 0.45  # a filter that is this unsure of the velocity is not believed about the tilt either


class StateEstimator:
    """Takes all samples since its last step, and returns the state at the last of them.

    Without a compensation, the state's posture is what the sensors report, since that is what the policy
    would be given without this stack. The filter uses the reported orientation only to start or restart, and in place
    of a gyro or an accelerometer that is of no use.
    """

    filter: BaseFilter
    believed: Array
    """(B,) whether the sensors and the filter were sound in the last step."""

    def __init__(self, profile: Profile, params: EstimatorParameters | None = None) -> None:
        self.params = params or EstimatorParameters()
        self._profile = profile
        self._kinematics = Kinematics(profile)
        self._foot_kinematics = FootKinematics(profile, self._kinematics)
        self.health = Health(profile, self._kinematics)
        self.correction = SensorCorrection(profile)
        self.level_ground = False
        """Whether to keep the ground at zero. Otherwise the height follows slopes and steps."""
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.health.reset(batch)
        self.correction.reset(batch)
        self._has_started = False
        self._must_restart_filter = False
        self._heading_drift = HeadingDrift(batch)
        self._levelling = Levelling(batch)
        self._imu_position_w = np.zeros((batch, 3))
        self._last_filter_position_w = np.zeros((batch, 3))

    def restart_filter(self) -> None:
        """In the next step the filter takes its tilt from the sensors again, as at the start. The position stays."""
        self._must_restart_filter = self._has_started

    def posture(self, raw: Sensors) -> RobotState:
        """The joints and the base's orientation. They need not wait for the filter if the IMU is `oriented`."""
        sensors, imu = self._calibrated(raw)
        return self.correction.posture(sensors, imu, self._heading_drift.without_drift(sensors.orientation[:, -1]))

    def step(self, raw: Sensors) -> RobotState:
        sensors, imu = self._calibrated(raw)
        span = float(sensors.dt.sum())
        time_has_passed = self._has_started and span > 0
        if not self._has_started:
            self.filter = BaseFilter(orientation_at_rest(sensors))
            self._prediction = ImuPrediction(self.filter, self.health, sensors)
            self._has_started = True
        if self._must_restart_filter:
            self.filter.restart(np.ones(len(sensors.gyro), bool), orientation_at_rest(sensors))
            self._must_restart_filter = False

        if time_has_passed:
            self._prediction.step(sensors, span, self._legs.foot_velocity_w, self.params)
        up = rotations.matrix(self.filter.orientation)[:, 2]
        force = sensors.specific_force[:, len(sensors.dt) // 2 :].mean(axis=1)
        usable_force = np.where(self._prediction.uses_accelerometer[:, None], force, GRAVITY * up)
        feet = self._foot_kinematics.feet(sensors, imu, usable_force)
        if time_has_passed:
            self._correct(raw, imu, feet, span)
        else:
            self._legs: LegCorrection = LegCorrection(self.filter, feet)
            self._heights = HeightFilter(self._profile, self.filter.position_w[:, 2])

        reported = np.where(sensors.oriented[:, None], sensors.orientation[:, -1], self.filter.orientation)
        imu_orientation = self._heading_drift.without_drift(reported)
        posture = self.correction.posture(sensors, imu, imu_orientation)
        uncertainty = np.sqrt(self.filter.velocity_variance + np.square(self._legs.foot_velocity_w).sum(axis=1))
        suspects = self.health.suspects()
        self.believed = (suspects == "") & (uncertainty < _LOST_M_S)
        self.correction.keep_filter_estimates(self.filter, imu_orientation, self.believed)
        if time_has_passed:  # after the posture, so that `posture` and this step give one heading
            unreported_rate = self._prediction.unreported_turn / span
            self._heading_drift.step(self.correction.compensation.gyro_bias, unreported_rate, up, span)

        imu_position_w = self._imu_position(imu_orientation)
        if time_has_passed and not self.level_ground:
            imu_position_w[:, 2] = self._imu_height(feet, span)
        return RobotState(
            position=posture.position,
            velocity=posture.velocity,
            effort=sensors.effort.mean(axis=1),
            orientation=posture.orientation,
            angular_velocity_b=posture.angular_velocity_b,
            linear_velocity_b=self._base_velocity_b(imu, posture.angular_velocity_b),
            base_position_w=imu_position_w - rotations.rotate(rotations.matrix(posture.orientation), imu.position_b),
            foot_load=self._legs.load,
            uncertainty=uncertainty,
            suspect=suspects,
            specific_force=force,
            heat=np.zeros((len(force), 1)),  # no sensor here shows it: a driver reports it apart
        )

    def _calibrated(self, raw: Sensors) -> tuple[Sensors, Mount]:
        sensors = self.correction.zeroed(raw)
        imu = self._kinematics.imu(sensors.position[:, -1], sensors.velocity[:, -1])
        return sensors, self.correction.mounted(imu)

    def _correct(self, raw: Sensors, imu: Mount, feet: Feet, span: float) -> None:
        has_torques = feet.has_torques & self.health.sound("torques")
        self._legs.step(feet, has_torques, span, self.params, self.level_ground)
        self.health.see_legs(raw, imu, feet, rotations.matrix(self.filter.orientation)[:, 2], span)

    def _base_velocity_b(self, imu: Mount, angular_velocity_b: Array) -> Array:
        """The IMU's velocity, less what the base's turning and the joints between the two add to it."""
        in_imu_frame = rotations.unrotate(rotations.matrix(self.filter.orientation), self.filter.velocity_w)
        added_b = rotations.cross(angular_velocity_b, imu.position_b) + imu.linear_velocity_b
        return rotations.rotate(imu.rotation_b, in_imu_frame) - added_b

    def _imu_position(self, imu_orientation: Array) -> Array:
        """In odom. The filter has a heading of its own, so each of its steps is turned to the reported heading."""
        difference = rotations.multiply(imu_orientation, self.filter.orientation * rotations.CONJUGATE)
        heading_difference = 2 * np.arctan2(difference[:, 3], difference[:, 0])
        moved_w = self.filter.position_w - self._last_filter_position_w
        self._last_filter_position_w = self.filter.position_w.copy()
        self._imu_position_w = self._imu_position_w + rotations.turned(moved_w, heading_difference)
        return self._imu_position_w

    def _imu_height(self, feet: Feet, span: float) -> Array:
        """(B,) in odom. The legs are taken as they were at the IMU's time, and without their flex."""
        base = self.filter
        feet_then = (
            feet.position - base.imu_delay[:, None, None] * feet.rate - base.flex[:, None, None] * feet.flex_shift
        )
        up = rotations.matrix(base.steady_orientation)[:, 2]
        sole_heights = ((feet_then[:, :, None] + feet.soles) * up[:, None, None]).sum(axis=-1).min(axis=-1)
        self._heights.step(self._prediction.rise, sole_heights, self._legs.load, span)
        if self._profile.sees:  # a map is built on this height, and a step that counts late would bend it
            return self._heights.height
        moved_w = base.velocity_w[:, :2] * span
        return self._heights.height - self._levelling.step(self._heights.ground, moved_w, self.params.level_slope, span)
