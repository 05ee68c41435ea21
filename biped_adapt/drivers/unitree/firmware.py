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
from biped_adapt.drivers.unitree.tick import slot_of
from biped_adapt.motors.joint_pd import hold
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import MotorCommand, Sensors

# Made up, so that there is something to watch: a motor at half its torque limit settles at 130 C.
_ROOM_C, _RISE_C, _WARMING_S = 30.0, 400.0, 300.0


def _chord(text: str) -> str:
    try:
        parse_chord(text)
    except BipedAdaptError as error:
        raise ValueError(str(error)) from None
    return text


class Rehearsal(Parameters):
    buttons: Annotated[str, AfterValidator(_chord)] = parameter("", "The remote's buttons that are down, as L2+Up")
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
        self._machine = machine
        self._state = Record(table.family.state)
        self._heard = Record(table.family.command)
        self._slots = np.array(table.slots(body.joint_names))
        self._modes = [table.motors[table.names.index(name)].mode for name in body.joint_names]
        self._degrees = np.full(len(self._slots), _ROOM_C)
        self._seconds = 0.0
        self._sent = 0
        self.factory_active = True
        self.ignored = 0
        self._command = hold(body, body.default_pose)
        self._battery = None if table.family.battery is None else Record(table.family.battery)
        self._slot: int | None = None
        self.opens_slot = False
        """Whether the last state is the first of its 2 ms to arrive intact, which makes it a sample for the stack."""
        self.params = Rehearsal()
        if table.family.names_machine:
            self._state.fields["mode_machine"] = machine

    @property
    def command(self) -> MotorCommand:
        """What the motors do."""
        command = self._command
        if not self.params.error_word & self._table.family.error_bits.disabling_mask:
            return command
        working = ~self._ailing
        return replace(command, effort=command.effort * working, kp=command.kp * working, kd=command.kd * working)

    @property
    def params(self) -> Rehearsal:
        return self._params

    @params.setter
    def params(self, params: Rehearsal) -> None:
        self._params = params
        pressed = parse_chord(params.buttons)
        axes = [params.stick_left, params.stick_forward, params.stick_turn, 0.0]
        self._state.fields["wireless_remote"] = list(write_remote(axes, pressed) if params.remote_on else LOST)
        if params.remote_on and pressed >= {"L2", "R2"}:
            self._release()
        battery = self._state.fields["bms_state"] if self._battery is None else self._battery.fields
        battery["soc"] = params.battery
        self._ailing = np.array([name == params.ailing_joint for name in self._body.joint_names])

    def battery_state(self) -> bytes | None:
        """The battery's own message, in a family that has one."""
        return None if self._battery is None else self._battery.serialize()

    def _release(self) -> None:
        if self.factory_active:
            self.factory_active = False
            self._command = hold(self._body, self._body.default_pose, stiffness=0.0)

    def answer(self, request: int) -> str:
        """As the motion switcher."""
        if request == RELEASE_MODE:
            self._release()
        return json.dumps({"form": "0", "name": "ai" * self.factory_active})

    def hear(self, data: bytes) -> None:
        family = self._table.family
        fields = self._heard.fields
        self._heard.read(data)
        header = family.header | ({"mode_machine": self._machine} if family.names_machine else {})
        motors = fields["motor_cmd"][self._slots]
        proper = all(np.array_equal(fields[name], value) for name, value in header.items())
        if self.factory_active or not (proper and self._heard.intact and motors["mode"].tolist() == self._modes):
            self.ignored += 1
        else:
            self._command = MotorCommand(*(motors[name][None].astype(float) for name in FIELDS))

    def state(self, sensors: Sensors) -> bytes:
        """For one sample."""
        params = self._params
        fields = self._state.fields
        family = self._table.family
        dt = float(sensors.dt[0])
        self._seconds = self._seconds + dt
        self._sent = self._sent + 1
        fields["tick"] = (self._first_tick + round(1e3 * self._seconds)) % 2**32
        for name, values in (("q", sensors.position), ("dq", sensors.velocity), ("tau_est", sensors.effort)):
            fields["motor_state"][name][self._slots] = values[0, 0]
        imu = fields["imu_state"]
        imu["quaternion"] = sensors.orientation[0, 0]
        imu["gyroscope"] = sensors.gyro[0, 0]
        imu["accelerometer"] = sensors.specific_force[0, 0]
        settled = _ROOM_C + _RISE_C * np.square(sensors.effort[0, 0] / self._body.torque_limit)
        self._degrees += (settled - self._degrees) * dt / _WARMING_S
        degrees = np.maximum(np.minimum(self._degrees, 127), self._ailing * params.temperature)
        family.temperatures(self._state)[self._slots] = degrees[:, None]
        family.error_words(self._state)[self._slots] = self._ailing * params.error_word
        damaged = bool(params.bad_crc_every) and self._sent % params.bad_crc_every == 0
        slot = slot_of(int(fields["tick"]))
        self.opens_slot = params.linked and not damaged and slot != self._slot
        if self.opens_slot:
            self._slot = slot
        return self._state.write(crc_error=damaged)
