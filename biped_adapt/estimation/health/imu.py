"""Compares an IMU's three signals with each other, with gravity, and with the joints' motion."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array, norm
from biped_adapt.estimation.health.signs import Ailment, Sign, TimeUnchanged
from biped_adapt.estimation.running_mean import RunningMean
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY, Sensors

_FROZEN_S = 0.19  # an IMU of 10 Hz whose rows repeat is not frozen
_TURNING_RAD_S = 0.03  # of the IMU, from which its orientation must change
_MOVING_RAD_S = 0.5  # of the quickest leg joint, from which the IMU must show motion
_WRONG_WEIGHT = 0.4  # share of 1 g by which the mean specific force may be off
_WRONG_GRAVITY_RAD = 0.45  # between that force and the reported vertical
_GYRO_ERROR_SHARE = 0.6  # of the orientation's RMS rate, by which the gyro may differ from it
_GYRO_ERROR_RAD_S = 0.12  # on top of that, for a bias and noise
_ORIENTATION, _GYRO, _FORCE = range(3)
_FIRST_COLUMNS = [0, 4, 7]  # of those three, side by side

WEIGHTLESS = Ailment("accelerometer", "imu's acceleration does not average 1 g: it must be in m/s^2, with gravity")
MISALIGNED = Ailment(
    "orientation", "imu's orientation disagrees with its accelerometer: check the order of the quaternion's parts"
)
SPINNING = Ailment(
    "gyro", "imu's angular velocity disagrees with its orientation: it must be in rad/s, in the IMU's frame"
)


def angle_from_up(force_w: Array) -> Array:
    return np.arctan2(np.hypot(force_w[..., 0], force_w[..., 1]), force_w[..., 2])


class ImuSigns:
    def __init__(self, profile: Profile) -> None:
        terms = {term.term for term in profile.file.policy.terms}
        needs_tilt = bool(terms & {"gravity", "roll_pitch", "euler"})
        needs_gyro = "angular_velocity" in terms
        needs_force = "accelerometer" in terms
        self._frozen = Ailment(
            "imu", "imu is frozen: its stamps advance, but its values do not", needs_tilt or needs_gyro
        )
        self._frozen_tilt = Ailment("orientation", "imu's orientation is frozen while the robot turns", needs_tilt)
        self._frozen_gyro = Ailment("gyro", "imu's angular velocity is frozen while the robot walks", needs_gyro)
        self._frozen_force = Ailment("accelerometer", "imu's acceleration is frozen while the robot walks", needs_force)
        self._no_tilt = Ailment(
            "accelerometer", "imu has no orientation, and no acceleration to find one from", needs_tilt
        )
        self._legs = ~profile.in_arm
        self._imu_unchanged = TimeUnchanged()
        self._joints_unchanged = TimeUnchanged()
        self._force = RunningMean(0.4)
        self._force_w = RunningMean(0.5)
        self._rates = RunningMean(0.15)  # the gyro's and the orientation's, filtered alike so that they can be compared
        self._squared_rates = RunningMean(1.0)
        self._joint_speed = RunningMean(0.2)
        self._turning_rate = RunningMean(0.2)
        self._was_right_upright: Array = np.zeros(1, bool)

    @property
    def force(self) -> Array:
        """The recent mean of the specific force, (B, 3)."""
        return self._force.value

    @property
    def settled(self) -> bool:
        return self._force.settled

    def step(self, sensors: Sensors, turn: Array, span: float, falling: Array) -> Iterator[Sign]:
        """`turn` is the (B, 3) rotation that the reported orientation has made since the last step.

        A robot that is `falling` (B,) does weigh less, so an accelerometer that was right until then is not blamed.
        """
        oriented = sensors.oriented
        gyro_rate, reported_rate = self._rates.step(np.stack([sensors.dt @ sensors.gyro / span, turn / span]), span)
        signals = np.concatenate([sensors.orientation, sensors.gyro, sensors.specific_force], axis=-1)
        frozen = np.minimum.reduceat(self._imu_unchanged.step(signals, span), _FIRST_COLUMNS, axis=1) > _FROZEN_S
        joints_change = self._joints_unchanged.step(sensors.position, span).min(axis=1) == 0
        quickest_joint = np.abs(sensors.velocity[:, -1, self._legs]).max(axis=1)
        moving = self._joint_speed.step(quickest_joint, span) > _MOVING_RAD_S
        turning = self._turning_rate.step(norm(gyro_rate), span) > _TURNING_RAD_S

        force = sensors.specific_force.mean(axis=1)
        shows_one_g = np.abs(norm(self._force.step(force, span)) / GRAVITY - 1) <= _WRONG_WEIGHT
        self._was_right_upright = np.where(falling, self._was_right_upright, shows_one_g)
        weightless = self._force.settled & ~shows_one_g & ~self._was_right_upright
        force_is_frozen = frozen[:, _FORCE] & moving

        yield self._frozen, frozen.all(axis=1) & joints_change
        yield self._frozen_tilt, frozen[:, _ORIENTATION] & oriented & turning & moving
        yield self._frozen_gyro, frozen[:, _GYRO] & moving
        yield self._no_tilt, (weightless | force_is_frozen) & ~oriented
        yield WEIGHTLESS, weightless
        yield self._frozen_force, force_is_frozen & force.any(axis=1)

        force_w = self._force_w.step(rotations.rotate(rotations.matrix(sensors.orientation[:, -1]), force), span)
        yield MISALIGNED, oriented & self._force.settled & shows_one_g & (angle_from_up(force_w) > _WRONG_GRAVITY_RAD)

        squares = np.square([reported_rate, gyro_rate - reported_rate]).sum(axis=-1)
        rms_rate, rms_error = np.sqrt(self._squared_rates.step(squares, span))
        gyro_disagrees = rms_error > _GYRO_ERROR_SHARE * rms_rate + _GYRO_ERROR_RAD_S
        yield SPINNING, oriented & self._squared_rates.settled & gyro_disagrees
