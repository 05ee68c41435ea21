"""The states and commands as C structs, their checksum, and their form on the wire.

A generic serializer takes half a millisecond for one of these. A struct's bytes only need to be moved.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.drivers.unitree.motor_errors import GO_BITS, HG_BITS, ErrorBits

LITTLE_CDR = b"\x00\x01"
_HEADER = 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
Struct = np.dtype[Any]


def _struct(family: str, name: str, **members: Any) -> Struct:
    """The names count: DDS matches types by them."""
    return np.dtype(list(members.items()), align=True, metadata={"name": f"{family}.msg.dds_.{name}_"})


def _scalars(kind: Struct, offset: int = 0) -> Iterator[range]:
    if kind.subdtype:
        for index in range(kind.shape[0]):
            yield from _scalars(kind.base, offset + index * kind.base.itemsize)
    elif kind.fields:
        for member, at, *_ in kind.fields.values():
            yield from _scalars(member, offset + at)
    else:
        yield range(offset, offset + kind.itemsize)


def checksum(struct: Array) -> int:
    """Of a struct's bytes: CRC-32/MPEG-2 over all its 32-bit words but the last, which is zlib's CRC in a mirror."""
    mirrored = zlib.crc32(struct[:-4].view("<u4").byteswap().tobytes().translate(_MIRRORED)) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_MIRRORED), "big")


class Record:
    """One message, which is overwritten in place. `fields` and every view into it stay valid."""

    def __init__(self, kind: Struct) -> None:
        self._struct = np.zeros(kind.itemsize, np.uint8)
        self.fields: Array = self._struct.view(kind).reshape(())
        in_struct = list[int]()
        on_wire = list[int]()
        at = _HEADER
        for scalar in _scalars(kind):  # CDR aligns each scalar, and C each nested struct as well
            at += -at % len(scalar)
            in_struct += scalar
            on_wire += range(at, at := at + len(scalar))
        self._in_struct = np.array(in_struct)
        self._on_wire = np.array(on_wire)
        self._wire = np.zeros(at, np.uint8)
        self._wire[:2] = list(LITTLE_CDR)

    def read(self, data: bytes) -> None:
        if len(data) < len(self._wire):
            raise BadMessage("a message is cut short")
        self._struct[self._in_struct] = np.frombuffer(data, np.uint8)[self._on_wire]

    @property
    def intact(self) -> bool:
        return int(self.fields["crc"]) == checksum(self._struct)

    def write(self, crc_error: int = 0) -> bytes:
        self.fields["crc"] = checksum(self._struct) ^ crc_error
        return self.serialize()

    def serialize(self) -> bytes:
        """As it is, for a message that has no CRC."""
        self._wire[self._on_wire] = self._struct[self._in_struct]
        return self._wire.tobytes()


@dataclass(frozen=True)
class Family:
    state: Struct
    command: Struct
    header: dict[str, Any]
    """What every command starts with."""
    error_bits: ErrorBits
    battery: Struct | None = None
    """The battery's own message, or None if the battery is part of the state."""

    def temperatures(self, state: Record) -> Array:
        """A view, with a row for each slot."""
        values = state.fields["motor_state"]["temperature"]
        return values if values.ndim == 2 else values.view(np.int8)[:, None]  # declared unsigned, documented signed

    def error_words(self, state: Record) -> Array:
        motors = state.fields["motor_state"]
        return motors["motorstate"] if "motorstate" in (motors.dtype.names or ()) else motors["reserve"][:, 0]

    @property
    def names_machine(self) -> bool:
        """Whether a state says which variant the robot is, which each command must repeat."""
        return "mode_machine" in (self.state.names or ())


_IMU = {"quaternion": "4f4", "gyroscope": "3f4", "accelerometer": "3f4", "rpy": "3f4"}
_MOTOR_STATE = {"mode": "u1"} | dict.fromkeys(("q", "dq", "ddq", "tau_est"), "f4")
_MOTOR_COMMAND = {"mode": "u1"} | dict.fromkeys(("q", "dq", "tau", "kp", "kd"), "f4")


def _hg(family: str = "unitree_hg") -> Family:
    rest = {"temperature": "2i2", "vol": "f4", "sensor": "2u4", "motorstate": "u4", "reserve": "4u4"}
    modes = {"mode_pr": "u1", "mode_machine": "u1"}
    ending = {"reserve": "4u4", "crc": "u4"}
    state = _struct(
        family, "LowState", version="2u4", **modes, tick="u4",
        imu_state=_struct(family, "IMUState", **_IMU, temperature="i2"),
        motor_state=(_struct(family, "MotorState", **_MOTOR_STATE, **rest), 35), wireless_remote="40u1", **ending,
    )  # fmt: skip
    motor = _struct(family, "MotorCmd", **_MOTOR_COMMAND, reserve="u4")
    command = _struct(family, "LowCmd", **modes, motor_cmd=(motor, 35), **ending)
    battery = _struct(
        family, "BmsState", version_high="u1", version_low="u1", fn="u1", cell_vol="40u2", bmsvoltage="3u4",
        current="i4", soc="u1", soh="u1", temperature="12i2", cycle="u2", manufacturer_date="u2", bmsstate="5u4",
        reserve="3u4",
    )  # fmt: skip
    return Family(state, command, {"mode_pr": 0}, HG_BITS, battery)


def _go(family: str = "unitree_go") -> Family:
    start = {"head": "2u1", "level_flag": "u1", "frame_reserve": "u1", "sn": "2u4", "version": "2u4", "bandwidth": "u2"}
    rest = {"q_raw": "f4", "dq_raw": "f4", "ddq_raw": "f4", "temperature": "u1", "lost": "u4", "reserve": "2u4"}
    battery = _struct(
        family, "BmsState", version_high="u1", version_low="u1", status="u1", soc="u1", current="i4", cycle="u2",
        bq_ntc="2u1", mcu_ntc="2u1", cell_vol="15u2",
    )  # fmt: skip
    state = _struct(
        family, "LowState", **start, imu_state=_struct(family, "IMUState", **_IMU, temperature="u1"),
        motor_state=(_struct(family, "MotorState", **_MOTOR_STATE, **rest), 20), bms_state=battery,
        foot_force="4i2", foot_force_est="4i2", tick="u4", wireless_remote="40u1", bit_flag="u1", adc_reel="f4",
        temperature_ntc1="u1", temperature_ntc2="u1", power_v="f4", power_a="f4", fan_frequency="4u2",
        reserve="u4", crc="u4",
    )  # fmt: skip
    command = _struct(
        family, "LowCmd", **start, motor_cmd=(_struct(family, "MotorCmd", **_MOTOR_COMMAND, reserve="3u4"), 20),
        bms_cmd=_struct(family, "BmsCmd", off="u1", reserve="3u1"),
        wireless_remote="40u1", led="12u1", fan="2u1", gpio="u1", reserve="u4", crc="u4",
    )  # fmt: skip
    return Family(state, command, {"head": (0xFE, 0xEF), "level_flag": 0xFF}, GO_BITS)


FAMILIES = {"unitree_hg": _hg(), "unitree_go": _go()}
