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


def unturned(imu: tuple[Array, Array, Array], angle: float, speed: float) -> tuple[Array, Array, Array]:
    """What an IMU behind a joint about z would read in front of it."""
    (w, x, y, z) = imu[0].tolist()
    cos = math.cos(angle / 2)
    sin = math.sin(angle / 2)
    orientation = np.array([w * cos + z * sin, x * cos - y * sin, y * cos + x * sin, z * cos - w * sin])
    cos = math.cos(angle)
    sin = math.sin(angle)
    gyro, force = ([cos * x - sin * y, sin * x + cos * y, z] for x, y, z in (imu[1].tolist(), imu[2].tolist()))
    return orientation, np.array([gyro[0], gyro[1], gyro[2] - speed]), np.array(force)


class States:
    def __init__(self, table: MotorTable, profile: Profile, check_crc: bool = True, epoch: int = 0) -> None:
        self.table = table
        self.profile = profile
        self._check_crc = check_crc
        self._checksummed = False
        self._record = record = Record(table.family.state)
        self._slots = np.array(table.slots(table.names))
        self._motors = record.fields["motor_state"]
        self._imu = tuple(record.fields["imu_state"][name] for name in ("quaternion", "gyroscope", "accelerometer"))
        self._waist = table.names.index(table.imu.behind) if table.imu.behind and imu_on_base(profile) else None
        self._errors = table.family.error_words(record)
        self._temperatures = table.family.temperatures(record)
        self.clock = TickClock(epoch)
        self.bad_crcs = 0
        self.machine = 0
        self.remote = LOST
        self.present = np.ones(len(table.motors), bool)
        self.error_words = np.zeros(len(self._slots), int)
        self.temperatures = self._temperatures[self._slots]
        self.battery_percent = 0
        """Zero in a family whose states lack it."""
        self._slot: int | None = None
        self._forces: list[Array] = []

    def read(self, data: bytes, now: int) -> Sample | None:
        """The first state of each 2 ms is a sample, at once. `now` is the host's time in nanoseconds.

        Every state that is intact, sample or not, updates the remote, the error words and the rest.
        """
        fields = self._record.fields
        self._record.read(data)
        if self._check_crc and (self._checksummed or fields["crc"]):  # the vendor's simulator leaves it at zero
            if not self._record.intact:
                self.bad_crcs += 1
                return None
            self._checksummed = True
        self._read_condition()
        if (stamp := self.clock.stamp(int(fields["tick"]), now)) is None:
            return None
        self._forces.append(self._imu[2].copy())
        if self.clock.slot == self._slot:
            return None
        self._slot = self.clock.slot
        return self._sample(stamp)

    def _read_condition(self) -> None:
        fields = self._record.fields
        family = self.table.family
        self.remote = fields["wireless_remote"].tobytes()
        if family.names_machine and (machine := int(fields["mode_machine"])) != self.machine:
            self.machine = machine
            self.present = np.array([machine not in motor.absent_in for motor in self.table.motors])
        self.error_words = self._errors[self._slots] * self.present
        self.temperatures = self._temperatures[self._slots]
        if family.battery is None:
            self.battery_percent = int(fields["bms_state"]["soc"])

    def _sample(self, stamp: int) -> Sample:
        """The specific force is the mean since the last sample: the estimator must miss no impact."""
        position, velocity, effort = (self._motors[name][self._slots] for name in ("q", "dq", "tau_est"))
        force = np.add.reduce(self._forces) / len(self._forces)
        self._forces.clear()
        imu = self._imu[0].copy(), self._imu[1].copy(), force
        if self._waist is not None and math.isfinite(angle := float(position[self._waist])):
            imu = unturned(imu, angle, float(velocity[self._waist]))
        return Sample(stamp, (position, velocity, effort), imu)

    def heat(self) -> tuple[Array, Array]:
        """For each motor, the temperature that is nearest its limit, and how near: 0 is warm, and 1 hot."""
        warm = np.array(self.table.warm_c)
        hot = np.array(self.table.hot_c)
        shares = (self.temperatures - warm) / (hot - warm)
        worst = np.arange(len(shares)), shares.argmax(axis=1)
        return self.temperatures[worst] * self.present, np.where(self.present, shares[worst], -1.0)
