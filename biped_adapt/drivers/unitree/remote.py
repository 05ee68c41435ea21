"""The remote's bytes in a state, as the axes and buttons of a gamepad. Left and up are positive, as in ROS."""

import struct
from collections.abc import Collection, Sequence

from biped_adapt.robot.errors import BipedAdaptError, unknown

BUTTONS = ("R1", "L1", "start", "select", "R2", "L2", "F1", "F2", "A", "B", "X", "Y", "Up", "Right", "Down", "Left")
_LAYOUT = struct.Struct("<2xH3f4xf16x")


def read_remote(data: bytes) -> tuple[list[float], list[int]]:
    """The axes are the left stick's sideways and forward, and then the right's."""
    keys, lx, rx, ry, ly = _LAYOUT.unpack(data)
    return [0.0 - lx, ly, 0.0 - rx, ry], [keys >> bit & 1 for bit in range(len(BUTTONS))]


def write_remote(axes: Sequence[float], pressed: Collection[str]) -> bytes:
    return _LAYOUT.pack(sum(1 << BUTTONS.index(name) for name in pressed), -axes[0], -axes[2], axes[3], axes[1])


def parse_chord(text: str) -> set[str]:
    """As `L2+Up`."""
    known, names = {name.lower(): name for name in BUTTONS}, text.replace("+", " ").split()
    if strangers := [name for name in names if name.lower() not in known]:
        raise BipedAdaptError(unknown("button", strangers[0], BUTTONS))
    return {known[name.lower()] for name in names}
