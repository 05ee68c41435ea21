"""The robot's end of the protocol, for rehearsals. It does what the vendor's sources say, or else the worst."""

import json
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.drivers.unitree.commands import FIELDS
from biped_adapt.drivers.unitree.factory import RELEASE_MODE
from biped_adapt.drivers.unitree.messages import Record
from biped_adapt.drivers.unitree.remote import LOST, parse_chord, write_remote
from biped_adapt.drivers.unitree.table import MotorTable
from biped_adapt.drivers.unitree.tick import TICK_WRAP, slot_of
from biped_adapt.motors.joint_pd import hold
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import MotorCommand, Sensors

# Made up, so that there is something to watch: a motor at half its torque limit settles at 130 C.
_ROOM_C = 30.0
_RISE_AT_TORQUE_LIMIT_C = 400.0
_WARMING_S = 300.0  # the time constant
_HIGHEST_C = 127  # that a signed byte can report
_RELEASE_CHORD = {"L2", "R2"}  # on the remote, which releases the factory's controller


def _checked_chord(text: str) -> str:
    try:
        parse_chord(text)
    except BipedAdaptError as error:
        raise ValueError(str(error)) from None
    return text


class Rehearsal(Parameters):
    buttons: Annotated[str, AfterValidator(_checked_chord)] = parameter(
        "", "The remote's buttons that are down, as L2+Up"
    )
    stick_forward: float = parameter(0.0, "The left stick, forward", "", -1.0, 1.0)
    stick_left: float = parameter(0.0, "The left stick, to the left", "", -1.0, 1.0)
    stick_turn: float = parameter(0.0, "The right stick, to the left", "", -1.0, 1.0)
    remote_on: bool = parameter(True, "When false, the remote is off or out of range")
    battery: int = parameter(80, "The battery's charge; 0 for a robot that does not report it", "%", 0, 100)
    ailing_joint: str = parameter("", "The joint whose motor has the next two")
    temperature: int = parameter(0, "Its temperature, if that is higher than its own", "C", 0, 127)
    error_word: int = parameter(0, "Its error word; with a bit that disables a motor, it goes limp", "", 0, 2**32 - 1)
    bad_crc_every: int = parameter(0, "Every this many states, one has a wrong CRC; 0 for none", "", 0, 100_000)
    linked: bool = parameter(True, "When false, the cable is pulled")


class Firmware:
    """The motors keep their last command for ever. One with a wrong CRC, header or mode is ignored."""

    def __init__(self, table: MotorTable, body: Profile, first_tick: int = 0, machine: int = 0) -> None:
        self._table = table
        self._body = body
        self._first_tick = first_tick
        self._state_record = Record(table.family.state)
        self._command_record = Record(table.family.command)
        self._battery_record = None if table.family.battery is None else Record(table.family.battery)
        self._slots = np.array(table.slots(body.joint_names))
        self._motor_modes = [table.motors[table.names.index(name)].mode for name in body.joint_names]
        self._expected_header = dict(table.family.header)
        if table.family.has_mode_machine:
            self._state_record.fields["mode_machine"] = machine
            self._expected_header["mode_machine"] = machine

        self.factory_active = True
        self.ignored = 0
        """How many commands were ignored."""
        self.opens_slot = False
        """Whether the last state is the first of its 2 ms to arrive intact, which makes it a sample for the stack."""
        self._last_opened_slot: int | None = None
        self._command = hold(body, body.default_pose)
        self._degrees = np.full(len(self._slots), _ROOM_C)
        self._seconds = 0.0
        self._states_sent = 0
        self.params = Rehearsal()

    @property
    def command(self) -> MotorCommand:
        """What the motors do. One with a disabling error is limp."""
        command = self._command
        if not self.params.error_word & self._table.family.error_bits.disabling_mask:
            return command
        return replace(
            command,
            effort=np.where(self._is_ailing, 0.0, command.effort),
            kp=np.where(self._is_ailing, 0.0, command.kp),
            kd=np.where(self._is_ailing, 0.0, command.kd),
        )

    @property
    def params(self) -> Rehearsal:
        return self._params

    @params.setter
    def params(self, params: Rehearsal) -> None:
        self._params = params
        self._is_ailing = np.array([name == params.ailing_joint for name in self._body.joint_names])

        pressed = parse_chord(params.buttons)
        axes = [params.stick_left, params.stick_forward, params.stick_turn, 0.0]
        remote = write_remote(axes, pressed) if params.remote_on else LOST
        self._state_record.fields["wireless_remote"] = list(remote)
        if params.remote_on and pressed >= _RELEASE_CHORD:
            self._release_factory_controller()

        if self._battery_record is None:
            self._state_record.fields["bms_state"]["soc"] = params.battery
        else:
            self._battery_record.fields["soc"] = params.battery

    def battery_state(self) -> bytes | None:
        """The battery's own message, in a family that has one."""
        return None if self._battery_record is None else self._battery_record.serialize()

    def answer(self, request: int) -> str:
        """As the motion switcher."""
        if request == RELEASE_MODE:
            self._release_factory_controller()
        return json.dumps({"form": "0", "name": "ai" if self.factory_active else ""})

    def hear(self, data: bytes) -> None:
        """Take a command."""
        record = self._command_record
        record.read(data)
        motors = record.fields["motor_cmd"][self._slots]
        has_header = all(np.array_equal(record.fields[name], value) for name, value in self._expected_header.items())
        is_valid = has_header and record.intact and motors["mode"].tolist() == self._motor_modes
        if is_valid and not self.factory_active:
            self._command = MotorCommand(*(motors[name][None].astype(float) for name in FIELDS))
        else:
            self.ignored += 1

    def state(self, sensors: Sensors) -> bytes:
        """The state message for one sample of the simulated sensors."""
        params = self._params
        self._seconds += float(sensors.dt[0])
        self._states_sent += 1
        tick = (self._first_tick + round(1e3 * self._seconds)) % TICK_WRAP
        self._state_record.fields["tick"] = tick
        self._write_sensors(sensors)
        self._write_motor_condition(sensors)

        has_bad_crc = params.bad_crc_every > 0 and self._states_sent % params.bad_crc_every == 0
        self.opens_slot = params.linked and not has_bad_crc and slot_of(tick) != self._last_opened_slot
        if self.opens_slot:
            self._last_opened_slot = slot_of(tick)
        return self._state_record.write(with_bad_crc=has_bad_crc)

    def _release_factory_controller(self) -> None:
        if self.factory_active:
            self.factory_active = False
            self._command = hold(self._body, self._body.default_pose, stiffness=0.0)

    def _write_sensors(self, sensors: Sensors) -> None:
        motors = self._state_record.fields["motor_state"]
        motors["q"][self._slots] = sensors.position[0, 0]
        motors["dq"][self._slots] = sensors.velocity[0, 0]
        motors["tau_est"][self._slots] = sensors.effort[0, 0]
        imu = self._state_record.fields["imu_state"]
        imu["quaternion"] = sensors.orientation[0, 0]
        imu["gyroscope"] = sensors.gyro[0, 0]
        imu["accelerometer"] = sensors.specific_force[0, 0]

    def _write_motor_condition(self, sensors: Sensors) -> None:
        """The error words, and temperatures that rise with the square of the torque."""
        family = self._table.family
        settled = _ROOM_C + _RISE_AT_TORQUE_LIMIT_C * np.square(sensors.effort[0, 0] / self._body.torque_limit)
        self._degrees += (settled - self._degrees) * float(sensors.dt[0]) / _WARMING_S
        rehearsed_degrees = np.where(self._is_ailing, self._params.temperature, 0)
        degrees = np.maximum(np.minimum(self._degrees, _HIGHEST_C), rehearsed_degrees)
        family.temperatures(self._state_record)[self._slots] = degrees[:, None]
        family.error_words(self._state_record)[self._slots] = np.where(self._is_ailing, self._params.error_word, 0)
