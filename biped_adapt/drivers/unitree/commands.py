"""Writes the robot's commands: the stack's for the profile's joints, and a fixed pose for its spare motors.

A spare motor is one that the profile lacks, as the arms are under a policy for the legs.
"""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import slew
from biped_adapt.drivers.unitree.messages import Record
from biped_adapt.drivers.unitree.table import MotorTable
from biped_adapt.robot.profile import Profile

FIELDS = ("q", "dq", "tau", "kp", "kd")
"""Of a motor's command: position, velocity, feed-forward torque and gains. They are the rows of a (5, J) command."""
KP_ROW = FIELDS.index("kp")
KD_ROW = FIELDS.index("kd")
_SPARE_SPEED_RAD_S = 1.0  # at which a spare motor goes to its pose
_FULL_STIFFNESS_FROM = 0.5  # share of the profile's stiffness from which the spare motors have all of theirs


class Commands:
    def __init__(self, table: MotorTable, profile: Profile) -> None:
        self._table = table
        self._record = Record(table.family.command)
        for name, value in table.family.header.items():
            self._record.fields[name] = value
        motors = self._record.fields["motor_cmd"]
        motors["mode"][table.slots(table.names)] = [motor.mode for motor in table.motors]
        self._field_views = [motors[name] for name in FIELDS]  # each with a value for every slot
        self._profile_slots = np.array(table.slots(profile.joint_names))

        spare = [motor for motor in table.motors if motor.name not in profile.joint_names]
        self._is_spare = ~np.isin(table.names, profile.joint_names)
        self._spare_slots = np.array([motor.slot for motor in spare], int)
        self._spare_pose = np.array([motor.hold_rad for motor in spare], float)
        self._spare_kp = np.array([motor.kp for motor in spare], float)
        self._spare_kd = np.array([motor.kd for motor in spare], float)
        self._spare_targets = self._spare_pose
        self._total_kp_for_full_stiffness = _FULL_STIFFNESS_FROM * float(profile.kp.sum())

        self.damping = np.zeros((len(FIELDS), len(self._profile_slots)))
        """The command that only damps."""
        self.damping[KD_ROW] = profile.passive_kd

    def see_limp_position(self, position: Array) -> None:
        """With every motor's angle, while they have no stiffness. The spare motors start from there."""
        self._spare_targets = np.nan_to_num(position[self._is_spare], posinf=0.0, neginf=0.0)

    def write(self, rows: Array, elapsed_s: float, machine: int) -> bytes:
        """For the (5, J) command of the profile's joints, `elapsed_s` after the last one."""
        for view, row in zip(self._field_views, rows, strict=True):
            view[self._profile_slots] = row
        if len(self._spare_slots):
            self._command_spare_motors(float(rows[KP_ROW].sum()), elapsed_s)
        if self._table.family.has_mode_machine:
            self._record.fields["mode_machine"] = machine
        return self._record.write()

    def _command_spare_motors(self, total_kp: float, elapsed_s: float) -> None:
        """They stiffen and soften with the profile's joints."""
        self._spare_targets = slew(self._spare_targets, self._spare_pose, _SPARE_SPEED_RAD_S * elapsed_s)
        stiffness = min(total_kp / self._total_kp_for_full_stiffness, 1.0)
        position, _, _, kp, kd = self._field_views
        position[self._spare_slots] = self._spare_targets
        kp[self._spare_slots] = self._spare_kp * stiffness
        kd[self._spare_slots] = self._spare_kd
