"""Judges whether the sensors agree with each other and with physics. `docs/sensors.md` lists the checks."""

from collections.abc import Iterable

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.estimation.contact import Feet, ground_wrench
from biped_adapt.estimation.health.imu import ImuSigns, angle_from_up
from biped_adapt.estimation.health.joints import PULLED, JointSigns
from biped_adapt.estimation.health.signs import Ailment, Sign
from biped_adapt.estimation.running_mean import RunningMean
from biped_adapt.robot.kinematics import Kinematics, Mount
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import MAX_TILT_RAD
from biped_adapt.robot.signals import Sensors

__all__ = ["DOWN", "LOST_IMU", "Ailment", "Health"]

DOWN = "down"
LOST_IMU = Ailment("imu", "imu is silent, invalid or on another clock", True)
_TOPPLED = Ailment(DOWN, "the robot is down: its gyro and its accelerometer say that it has tipped over", True)
_COLLAPSED = Ailment(DOWN, "the robot is down: its legs have folded", True)
_TIPPING_S = 1.5  # for which the gyro's turn is remembered
_FOLDED = 0.5  # share of a leg's length that both have lost
_ANKLE = 0.15  # share of a leg's length: a joint with a shorter lever on its foot
_PULLING_ABOVE_ANKLE = -0.2  # body weights
_RECOVERY_S = 1.5  # for which a sensor must be well before it is believed again


class Health:
    """Call `see_imu`, and then `see_legs`, with each block of samples."""

    def __init__(self, profile: Profile, kinematics: Kinematics) -> None:
        self._profile = profile
        self._kinematics = kinematics
        pose = profile.default_pose[None]
        legs = kinematics.legs(pose, np.zeros_like(pose), np.zeros((1, 3)))
        self._in_leg = legs.jacobian_b[0].any(axis=1)
        levers = np.linalg.norm(legs.jacobian_b[0, :, :3], axis=1)
        leg_length = levers.max()
        self._above_ankle = (levers > _ANKLE * leg_length).any(axis=0)
        self._folded_z = legs.position_b[0, :, 2].min() + _FOLDED * leg_length
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._batch = batch
        self._imu = ImuSigns(self._profile)
        self._joints = JointSigns(self._profile, self._in_leg)
        self._feet_z = RunningMean(0.1)
        self._angular_velocity_b = RunningMean(_TIPPING_S)
        self._toppled = np.zeros(batch, bool)
        self._falling = np.zeros(batch, bool)
        self._remaining: dict[Ailment, Array] = {}  # seconds until each robot is rid of it, oldest ailment first

    @property
    def mean_force(self) -> Array:
        """(B, 3) what the accelerometer has read of late."""
        return self._imu.force

    def see_imu(self, sensors: Sensors, turn: Array, span: float) -> None:
        self._remaining = {ailment: left - span for ailment, left in self._remaining.items() if left.max() > span}
        self._note(self._imu.step(sensors, turn, span, self._falling))

    def see_legs(self, sensors: Sensors, imu: Mount, feet: Feet, up: Array, span: float) -> None:
        """`up` is the estimator's own (B, 3) vertical in the IMU's frame."""
        load = np.where(feet.has_torques[:, None], rotations.rotate(feet.force, up), 0.0)
        for ailment, shown in self._joints.step(sensors, load, span):
            if ailment is PULLED and shown.any():
                shown = shown & self._pulled_above_ankle(sensors, imu, up)
            self._note([(ailment, shown)])
        self._see_fall(sensors, imu, feet, up, span)

    def _see_fall(self, sensors: Sensors, imu: Mount, feet: Feet, up: Array, span: float) -> None:
        """One witness is not enough: damping a robot for a broken accelerometer would be the cause of its fall."""
        filter_tilt, force_tilt = angle_from_up(rotations.rotate(imu.rotation_b, np.stack([up, self._imu.force])))
        gyro_b = rotations.rotate(imu.rotation_b, sensors.gyro.mean(axis=1))
        turned_b = _TIPPING_S * self._angular_velocity_b.step(gyro_b, span)
        has_tipped = (filter_tilt > MAX_TILT_RAD) | (np.hypot(turned_b[:, 0], turned_b[:, 1]) > 0.5 * MAX_TILT_RAD)
        is_lying = (force_tilt > 0.8 * MAX_TILT_RAD) & self._imu.settled & self.sound("accelerometer")
        self._toppled = is_lying & (has_tipped | self._toppled)

        feet_z = rotations.rotate(feet.position, imu.rotation_b[..., 2, :]) + imu.position_b[..., 2:]
        has_folded = self._feet_z.step(feet_z.min(axis=1), span) > self._folded_z
        self._falling = has_tipped | has_folded
        self._note([(_TOPPLED, self._toppled), (_COLLAPSED, has_folded)])

    def _pulled_above_ankle(self, sensors: Sensors, imu: Mount, up: Array) -> Array:
        """(B,) whether the knees and hips say so too. A miswired ankle fights the ground, which can pass for a pull."""
        force_b, up_b = (rotations.rotate(imu.rotation_b, vector) for vector in (self._imu.force, up))
        legs = self._kinematics.legs(sensors.position[:, -1], sensors.velocity.mean(axis=1), force_b)
        from_ground = (legs.unloaded_effort - sensors.effort.mean(axis=1)) / self._kinematics.weight
        force = ground_wrench(legs.jacobian_b * self._above_ankle, from_ground)[..., :3]
        return np.asarray(rotations.rotate(force, up_b).min(axis=1) < _PULLING_ABOVE_ANKLE)

    def _note(self, signs: Iterable[Sign]) -> None:
        for ailment, shown in signs:
            if shown.any():
                lasts = 1e-9 if ailment.sensor == DOWN else _RECOVERY_S
                self._remaining[ailment] = np.where(shown, lasts, self._remaining.get(ailment, 0.0))

    def sound(self, *sensors: str) -> Array:
        """(B,) whether nothing ails any of these."""
        well = np.ones(self._batch, bool)
        for ailment, left in self._remaining.items():
            if ailment.sensor in sensors:
                well &= left <= 0
        return well

    def ailment(self, row: int = 0) -> Ailment | None:
        """One robot's first fatal ailment, or else its first: one bad sensor can make others look bad."""
        present = [ailment for ailment, left in self._remaining.items() if left[row] > 0]
        return max(present, key=lambda ailment: ailment.fatal, default=None)

    def suspects(self) -> Array:
        """(B,) the sensor of each robot's `ailment`, or empty."""
        if not self._remaining:
            return np.full(self._batch, "")
        return np.array([ailment.sensor if ailment else "" for ailment in map(self.ailment, range(self._batch))])
