"""The remote's bytes in a state, as the axes and buttons of a gamepad. Left and up are positive, as in ROS."""

import math
import struct
from collections.abc import Collection, Sequence

from biped_adapt.core.errors import BipedAdaptError, unknown

BUTTONS = ("R1", "L1", "start", "select", "R2", "L2", "F1", "F2", "A", "B", "X", "Y", "Up", "Right", "Down", "Left")
"""In the order of their bits."""
# The head, the buttons' bits, the axes left x, right x and right y, 4 unused bytes, left y, and 16 unused bytes.
_LAYOUT = struct.Struct("<2sH3f4xf16x")
_HEAD = b"\x55\x51"
LOST = bytes(_LAYOUT.size)
"""What a state holds while the remote is off or out of range, by the vendor's SDK."""
_KEYS = slice(2, 4)  # the bytes with the buttons' bits
_REPEAT_S = 0.04  # between two readings while no button changes

Reading = tuple[list[float], list[int]]
"""The axes and the buttons of a Joy message."""


def read_remote(data: bytes) -> Reading:
    """The axes are the left stick's sideways and forward, and then the right's."""
    _, keys, left_x, right_x, right_y, left_y = _LAYOUT.unpack(data)
    axes = [0.0 - left_x, left_y, 0.0 - right_x, right_y]  # a plain minus would make -0.0 of a centered stick
    buttons = [(keys >> bit) & 1 for bit in range(len(BUTTONS))]
    return axes, buttons


def write_remote(axes: Sequence[float], pressed: Collection[str]) -> bytes:
    """The reverse, with the buttons by name."""
    left_sideways, left_forward, right_sideways, right_forward = axes
    keys = sum(1 << BUTTONS.index(name) for name in pressed)
    return _LAYOUT.pack(_HEAD, keys, -left_sideways, -right_sideways, right_forward, left_forward)


class Remote:
    """Thins the remote's bytes out to a gamepad's rate. Times are the host's, in seconds."""

    def __init__(self) -> None:
        self.lost = False
        self._keys = b""
        self._passed_at = -math.inf

    def hear(self, data: bytes, now: float) -> Reading | None:
        """What to publish for one state: a change of the buttons at once, and otherwise a reading now and then.

        A lost remote gives nothing, like a lost gamepad. Its zeros would read as centered sticks, and so give the robot
        back to the cmd_vel that the operator was overriding.
        """
        self.lost = data == LOST
        is_repeat = data[_KEYS] == self._keys and now - self._passed_at < _REPEAT_S
        if self.lost or is_repeat:
            return None
        self._keys = data[_KEYS]
        self._passed_at = now
        return read_remote(data)


def parse_chord(text: str) -> set[str]:
    """As `L2+Up`."""
    known = {name.lower(): name for name in BUTTONS}
    names = text.replace("+", " ").split()
    for name in names:
        if name.lower() not in known:
            raise BipedAdaptError(unknown("button", name, BUTTONS))
    return {known[name.lower()] for name in names}
