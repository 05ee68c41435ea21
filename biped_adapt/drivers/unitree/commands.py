"""Writes the robot's commands: the stack's for the profile's joints, and a hold for the others."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import slew
from biped_adapt.drivers.unitree.messages import Record
from biped_adapt.drivers.unitree.table import MotorTable
from biped_adapt.robot.profile import Profile

FIELDS = ("q", "dq", "tau", "kp", "kd")
_HOLD_SPEED_RAD_S = 1.0
_FULL_HOLD = 0.5  # share of the profile's stiffness from which the held joints have all of theirs


class Commands:
    def __init__(self, table: MotorTable, profile: Profile) -> None:
        self._table = table
        self._record = Record(table.family.command)
        for name, value in table.family.header.items():
            self._record.fields[name] = value
        motors = self._record.fields["motor_cmd"]
        motors["mode"][table.slots(table.names)] = [motor.mode for motor in table.motors]
        self._columns = [motors[name] for name in FIELDS]
        self._own = np.array(table.slots(profile.joint_names))
        self._is_held = ~np.isin(table.names, profile.joint_names)
        held = [motor for motor in table.motors if motor.name not in profile.joint_names]
        self._held = np.array([motor.slot for motor in held], int)
        self._goal, self._kp, self._kd = np.reshape([(each.hold_rad, each.kp, each.kd) for each in held], (-1, 3)).T
        self._full_kp = _FULL_HOLD * float(profile.kp.sum())
        self._pose = self._goal
        self.damping = np.zeros((len(FIELDS), len(self._own)))
        self.damping[-1] = profile.passive_kd

    def rest(self, position: Array) -> None:
        """With every motor's angle, while they have no stiffness. The hold starts from there."""
        self._pose = np.nan_to_num(position[self._is_held], posinf=0.0, neginf=0.0)

    def write(self, rows: Array, elapsed: float, machine: int) -> bytes:
        """`rows` are the `FIELDS` of the profile's joints. The held joints stiffen and soften with those."""
        for column, row in zip(self._columns, rows, strict=True):
            column[self._own] = row
        if len(self._held):
            self._pose = slew(self._pose, self._goal, _HOLD_SPEED_RAD_S * elapsed)
            position, _, _, kp, kd = self._columns
            position[self._held] = self._pose
            kd[self._held] = self._kd
            kp[self._held] = self._kp * min(float(rows[3].sum()) / self._full_kp, 1.0)
        if self._table.family.names_machine:
            self._record.fields["mode_machine"] = machine
        return self._record.write()
