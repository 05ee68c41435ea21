"""The states and commands of Unitree's two families of robots, as C structs, and their checksum.

A struct is a NumPy dtype with the vendor's names. In a member's type, `f4` is a float32, `u1` a uint8 and `i2` an
int16, and a leading number makes an array: `3f4` is three float32.
"""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.drivers.cdr import StructCodec
from biped_adapt.drivers.unitree.motor_errors import GO_BITS, HG_BITS, ErrorBits

Struct = np.dtype[Any]
_CRC_BYTES = 4
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))  # of each byte
_HG_SLOTS = 35  # for motors, in a message
_GO_SLOTS = 20


def checksum(struct: Array) -> int:
    """Of a struct's bytes: CRC-32/MPEG-2 over all its 32-bit words but the last.

    zlib's CRC has the same polynomial, but takes the bits in the reverse order and inverts its result.
    """
    big_endian_words = struct[:-_CRC_BYTES].view("<u4").byteswap().tobytes()
    reversed_crc = zlib.crc32(big_endian_words.translate(_REVERSED_BITS)) ^ 0xFFFFFFFF
    return int.from_bytes(reversed_crc.to_bytes(_CRC_BYTES, "little").translate(_REVERSED_BITS), "big")


class Record:
    """One message, which is overwritten in place. `fields` and every view into it stay valid."""

    def __init__(self, kind: Struct) -> None:
        self._struct = np.zeros(kind.itemsize, np.uint8)
        self._codec = StructCodec(kind)
        self.fields: Array = self._struct.view(kind).reshape(())

    def read(self, data: bytes) -> None:
        self._codec.read_into(self._struct, data)

    @property
    def intact(self) -> bool:
        """Whether its CRC is right."""
        return int(self.fields["crc"]) == checksum(self._struct)

    def write(self, with_bad_crc: bool = False) -> bytes:
        """Set the CRC, and serialize."""
        crc = checksum(self._struct)
        self.fields["crc"] = crc ^ 1 if with_bad_crc else crc
        return self.serialize()

    def serialize(self) -> bytes:
        """As it is, for a message that has no CRC."""
        return self._codec.write(self._struct)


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
        """A view, with a row for each slot and a column for each of a motor's thermometers."""
        values = state.fields["motor_state"]["temperature"]
        if values.ndim == 2:
            return values
        return values.view(np.int8)[:, None]  # declared unsigned, documented signed

    def error_words(self, state: Record) -> Array:
        """A view, with a word for each slot."""
        motors = state.fields["motor_state"]
        if "motorstate" in (motors.dtype.names or ()):
            return motors["motorstate"]
        return motors["reserve"][:, 0]

    @property
    def has_mode_machine(self) -> bool:
        """Whether a state says which variant the robot is, which each command must repeat."""
        return "mode_machine" in (self.state.names or ())


def _struct(name: str, /, **members: Any) -> Struct:
    """`name` is as `unitree_hg/LowState`. All names count: DDS matches types by them."""
    family, _, message = name.partition("/")
    return np.dtype(list(members.items()), align=True, metadata={"name": f"{family}.msg.dds_.{message}_"})


# The members that these start with, in both families.
_IMU = {"quaternion": "4f4", "gyroscope": "3f4", "accelerometer": "3f4", "rpy": "3f4"}
_MOTOR_STATE = {"mode": "u1", "q": "f4", "dq": "f4", "ddq": "f4", "tau_est": "f4"}
_MOTOR_COMMAND = {"mode": "u1", "q": "f4", "dq": "f4", "tau": "f4", "kp": "f4", "kd": "f4"}


def _hg_family() -> Family:
    motor_state = _struct(
        "unitree_hg/MotorState",
        **_MOTOR_STATE,
        temperature="2i2",
        vol="f4",
        sensor="2u4",
        motorstate="u4",
        reserve="4u4",
    )
    state = _struct(
        "unitree_hg/LowState",
        version="2u4",
        mode_pr="u1",
        mode_machine="u1",
        tick="u4",
        imu_state=_struct("unitree_hg/IMUState", **_IMU, temperature="i2"),
        motor_state=(motor_state, _HG_SLOTS),
        wireless_remote="40u1",
        reserve="4u4",
        crc="u4",
    )
    command = _struct(
        "unitree_hg/LowCmd",
        mode_pr="u1",
        mode_machine="u1",
        motor_cmd=(_struct("unitree_hg/MotorCmd", **_MOTOR_COMMAND, reserve="u4"), _HG_SLOTS),
        reserve="4u4",
        crc="u4",
    )
    battery = _struct(
        "unitree_hg/BmsState",
        version_high="u1",
        version_low="u1",
        fn="u1",
        cell_vol="40u2",
        bmsvoltage="3u4",
        current="i4",
        soc="u1",
        soh="u1",
        temperature="12i2",
        cycle="u2",
        manufacturer_date="u2",
        bmsstate="5u4",
        reserve="3u4",
    )
    return Family(state, command, header={"mode_pr": 0}, error_bits=HG_BITS, battery=battery)


def _go_family() -> Family:
    start = {"head": "2u1", "level_flag": "u1", "frame_reserve": "u1", "sn": "2u4", "version": "2u4", "bandwidth": "u2"}
    motor_state = _struct(
        "unitree_go/MotorState",
        **_MOTOR_STATE,
        q_raw="f4",
        dq_raw="f4",
        ddq_raw="f4",
        temperature="u1",
        lost="u4",
        reserve="2u4",
    )
    battery = _struct(
        "unitree_go/BmsState",
        version_high="u1",
        version_low="u1",
        status="u1",
        soc="u1",
        current="i4",
        cycle="u2",
        bq_ntc="2u1",
        mcu_ntc="2u1",
        cell_vol="15u2",
    )
    state = _struct(
        "unitree_go/LowState",
        **start,
        imu_state=_struct("unitree_go/IMUState", **_IMU, temperature="u1"),
        motor_state=(motor_state, _GO_SLOTS),
        bms_state=battery,
        foot_force="4i2",
        foot_force_est="4i2",
        tick="u4",
        wireless_remote="40u1",
        bit_flag="u1",
        adc_reel="f4",
        temperature_ntc1="u1",
        temperature_ntc2="u1",
        power_v="f4",
        power_a="f4",
        fan_frequency="4u2",
        reserve="u4",
        crc="u4",
    )
    command = _struct(
        "unitree_go/LowCmd",
        **start,
        motor_cmd=(_struct("unitree_go/MotorCmd", **_MOTOR_COMMAND, reserve="3u4"), _GO_SLOTS),
        bms_cmd=_struct("unitree_go/BmsCmd", off="u1", reserve="3u1"),
        wireless_remote="40u1",
        led="12u1",
        fan="2u1",
        gpio="u1",
        reserve="u4",
        crc="u4",
    )
    return Family(state, command, header={"head": (0xFE, 0xEF), "level_flag": 0xFF}, error_bits=GO_BITS)


FAMILIES = {"unitree_hg": _hg_family(), "unitree_go": _go_family()}
