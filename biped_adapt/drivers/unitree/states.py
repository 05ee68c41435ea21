"""Turns the robot's states into the samples of the driver contract, and watches its motors."""

import math
from typing import NamedTuple

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.drivers.unitree.messages import Record
from biped_adapt.drivers.unitree.remote import LOST
from biped_adapt.drivers.unitree.table import MotorTable, imu_on_base
from biped_adapt.drivers.unitree.tick import TickClock
from biped_adapt.robot.profile import Profile


class Sample(NamedTuple):
    stamp: int
    joints: tuple[Array, Array, Array]  # position, velocity and effort of every motor of the table
    imu: tuple[Array, Array, Array]  # orientation, gyro and specific force


def _rotated_about_z(vector: Array, angle: float) -> list[float]:
    x, y, z = vector.tolist()
    cos = math.cos(angle)
    sin = math.sin(angle)
    return [cos * x - sin * y, sin * x + cos * y, z]


def _imu_in_base_axes(imu: tuple[Array, Array, Array], angle: float, speed: float) -> tuple[Array, Array, Array]:
    """What an IMU on a torso would read on the base. The waist between them turns about z, by `angle` at `speed`.

    orientation_b = orientation * Rz(-angle)
    gyro_b        = Rz(angle) gyro - (0, 0, speed)
    force_b       = Rz(angle) force
    """
    orientation, gyro, force = imu
    w, x, y, z = orientation.tolist()
    cos = math.cos(angle / 2)
    sin = math.sin(angle / 2)
    orientation_b = [w * cos + z * sin, x * cos - y * sin, y * cos + x * sin, z * cos - w * sin]

    gyro_b = _rotated_about_z(gyro, angle)
    gyro_b[2] -= speed
    return np.array(orientation_b), np.array(gyro_b), np.array(_rotated_about_z(force, angle))


class States:
    """Arrays by motor are in the order of the table. `epoch` is as for `TickClock`."""

    def __init__(self, table: MotorTable, profile: Profile, check_crc: bool = True, epoch: int = 0) -> None:
        self.table = table
        self.profile = profile
        self.clock = TickClock(epoch)
        self._check_crc = check_crc
        self._has_seen_good_crc = False
        self._slots = np.array(table.slots(table.names))
        self._waist: int | None = None  # the motor between the IMU and the base, if the profile has the IMU on the base
        if table.imu.behind and imu_on_base(profile):
            self._waist = table.names.index(table.imu.behind)

        # Views into the latest state.
        self._record = Record(table.family.state)
        self._motors = self._record.fields["motor_state"]
        self._orientation = self._record.fields["imu_state"]["quaternion"]
        self._gyro = self._record.fields["imu_state"]["gyroscope"]
        self._force = self._record.fields["imu_state"]["accelerometer"]
        self._error_words_by_slot = table.family.error_words(self._record)
        self._temperatures_by_slot = table.family.temperatures(self._record)

        self.bad_crcs = 0
        self.machine = 0
        """The robot's variant, which the vendor calls `mode_machine`."""
        self.present = np.ones(len(table.motors), bool)
        """Whether this variant has each motor."""
        self.remote = LOST
        self.error_words = np.zeros(len(self._slots), int)
        self.temperatures = self._temperatures_by_slot[self._slots]
        self.battery_percent = 0
        """Zero in a family whose states lack it."""
        self._sampled_time_slot: int | None = None
        self._forces_since_sample: list[Array] = []

    def read(self, data: bytes, now: int) -> Sample | None:
        """The first state of each 2 ms is a sample, at once. `now` is the host's time in nanoseconds.

        Every state that is intact, sample or not, updates the remote, the error words and the rest.
        """
        self._record.read(data)
        if not self._passes_crc():
            self.bad_crcs += 1
            return None
        self._read_condition()

        stamp = self.clock.stamp(int(self._record.fields["tick"]), now)
        if stamp is None:
            return None
        self._forces_since_sample.append(self._force.copy())
        if self.clock.slot == self._sampled_time_slot:
            return None
        self._sampled_time_slot = self.clock.slot
        return self._sample(stamp)

    def heat(self) -> tuple[Array, Array]:
        """For each motor, the temperature that is nearest its limit, in C, and how near: 0 is warm, and 1 hot."""
        warm = np.array(self.table.warm_c)
        hot = np.array(self.table.hot_c)
        heat = (self.temperatures - warm) / (hot - warm)
        worst = (np.arange(len(heat)), heat.argmax(axis=1))
        return np.where(self.present, self.temperatures[worst], 0), np.where(self.present, heat[worst], -1.0)

    def _passes_crc(self) -> bool:
        """The vendor's simulator leaves the CRC at zero. That passes, unless the sender has shown that it sets one."""
        if not self._check_crc or not (self._has_seen_good_crc or self._record.fields["crc"]):
            return True
        intact = self._record.intact
        self._has_seen_good_crc |= intact
        return intact

    def _read_condition(self) -> None:
        fields = self._record.fields
        family = self.table.family
        self.remote = fields["wireless_remote"].tobytes()
        if family.has_mode_machine and int(fields["mode_machine"]) != self.machine:
            self.machine = int(fields["mode_machine"])
            self.present = np.array([self.machine not in motor.absent_in for motor in self.table.motors])
        self.error_words = np.where(self.present, self._error_words_by_slot[self._slots], 0)
        self.temperatures = self._temperatures_by_slot[self._slots]
        if family.battery is None:
            self.battery_percent = int(fields["bms_state"]["soc"])

    def _sample(self, stamp: int) -> Sample:
        """The specific force is the mean since the last sample: the estimator must miss no impact."""
        position = self._motors["q"][self._slots]
        velocity = self._motors["dq"][self._slots]
        effort = self._motors["tau_est"][self._slots]
        mean_force = np.add.reduce(self._forces_since_sample) / len(self._forces_since_sample)
        self._forces_since_sample.clear()

        imu = (self._orientation.copy(), self._gyro.copy(), mean_force)
        if self._waist is not None and math.isfinite(position[self._waist]):
            imu = _imu_in_base_axes(imu, float(position[self._waist]), float(velocity[self._waist]))
        return Sample(stamp, (position, velocity, effort), imu)
