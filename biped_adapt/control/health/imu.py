"""Compares an IMU's three signals with each other, with gravity, and with the joints' motion."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.control.health.signs import Ailment, Mean, Sign, Stillness
from biped_adapt.robot import rotations
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY, Array, Sensors

_FROZEN_S = 0.19  # an IMU of 10 Hz whose rows repeat is not frozen
_TURNING_RAD_S, _MOVING_RAD_S = 0.03, 0.5
_WRONG_WEIGHT, _WRONG_GRAVITY_RAD = 0.4, 0.45

WEIGHTLESS = Ailment("accelerometer", "imu's acceleration does not average 1 g: it must be in m/s^2, with gravity")
MISALIGNED = Ailment(
    "orientation", "imu's orientation disagrees with its accelerometer: check the order of the quaternion's parts"
)
SPINNING = Ailment(
    "gyro", "imu's angular velocity disagrees with its orientation: it must be in rad/s, in the IMU's frame"
)


def angle_from_up(force_w: Array) -> Array:
    return np.arctan2(np.hypot(force_w[..., 0], force_w[..., 1]), force_w[..., 2])


def _size(vectors: Array) -> Array:
    return np.sqrt(np.square(vectors).sum(axis=-1))


class ImuSigns:
    def __init__(self, profile: Profile) -> None:
        terms = {term.term for term in profile.file.policy.terms}
        tilt, spin = bool(terms & {"gravity", "roll_pitch", "euler"}), "angular_velocity" in terms
        self._frozen = Ailment("imu", "imu is frozen: its stamps advance, but its values do not", tilt or spin)
        self._frozen_tilt = Ailment("orientation", "imu's orientation is frozen while the robot turns", tilt)
        self._frozen_gyro = Ailment("gyro", "imu's angular velocity is frozen while the robot walks", spin)
        self._frozen_force = Ailment(
            "accelerometer", "imu's acceleration is frozen while the robot walks", "accelerometer" in terms
        )
        self._no_tilt = Ailment("accelerometer", "imu has no orientation, and no acceleration to find one from", tilt)
        self._legs = ~profile.in_arm
        self._still, self._joints_still = Stillness(), Stillness()
        self._force, self._force_w, self._rates, self._powers = Mean(0.4), Mean(0.5), Mean(0.15), Mean(1.0)
        self._pace, self._turning = Mean(0.2), Mean(0.2)
        self._weighed_upright: Array = np.zeros(1, bool)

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
        oriented, gyro = sensors.oriented, sensors.dt @ sensors.gyro / span
        rates = self._rates.step(np.stack([gyro, turn / span]), span)
        signals = np.concatenate([sensors.orientation, sensors.gyro, sensors.specific_force], axis=-1)
        still = np.minimum.reduceat(self._still.step(signals, span), [0, 4, 7], axis=1) > _FROZEN_S
        alive = self._joints_still.step(sensors.position, span).min(axis=1) == 0
        moving = self._pace.step(np.abs(sensors.velocity[:, -1, self._legs]).max(axis=1), span) > _MOVING_RAD_S
        turning = self._turning.step(_size(rates[0]), span) > _TURNING_RAD_S
        force = sensors.specific_force.mean(axis=1)
        weighs = np.abs(_size(self._force.step(force, span)) / GRAVITY - 1) <= _WRONG_WEIGHT
        self._weighed_upright = np.where(falling, self._weighed_upright, weighs)
        weightless = self._force.settled & ~weighs & ~self._weighed_upright

        yield self._frozen, still.all(axis=1) & alive
        yield self._frozen_tilt, still[:, 0] & oriented & turning & moving
        yield self._frozen_gyro, still[:, 1] & moving
        yield self._no_tilt, (weightless | still[:, 2] & moving) & ~oriented
        yield WEIGHTLESS, weightless
        yield self._frozen_force, still[:, 2] & moving & force.any(axis=1)
        force_w = self._force_w.step(rotations.rotate(rotations.matrix(sensors.orientation[:, -1]), force), span)
        yield MISALIGNED, oriented & self._force.settled & weighs & (angle_from_up(force_w) > _WRONG_GRAVITY_RAD)
        rate, error = np.sqrt(self._powers.step(np.square([rates[1], rates[0] - rates[1]]).sum(axis=-1), span))
        yield SPINNING, oriented & self._powers.settled & (error > 0.6 * rate + 0.12)
