"""What the bits of a motor's error word mean, and which of them a walk cannot survive.

The vendor names the bits and does not grade them. A bit counts as disabling here if the motor then cannot know its
angle or hear its commands. With any other it may still work, and damping the robot would be the cause of its fall.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core.arrays import Array

DISABLED_AFTER_S = 0.06  # a walk outlasts a motor that drops out for less than this
REMEMBERED_S = 1.0  # so that an error in a single state still reaches the operator


@dataclass(frozen=True)
class ErrorBits:
    warnings: dict[int, str]
    disabling: dict[int, str]
    no_commands: int = 0
    """The bit by which a motor says that it gets no commands, which is no error while none are sent."""

    @property
    def disabling_mask(self) -> int:
        return sum(self.disabling)

    def describe(self, word: int) -> str:
        name_by_bit = self.warnings | self.disabling
        names = [name_by_bit[bit] for bit in sorted(name_by_bit) if word & bit]
        return f"{word:#x} ({', '.join(names) or 'not in the manual'})"


HG_BITS = ErrorBits(
    warnings={
        0x1: "overcurrent",
        0x2: "brief overvoltage",
        0x4: "lasting overvoltage",
        0x8: "brief undervoltage",
        0x10: "chip too hot",
        0x20: "MOSFETs too hot or cold",
        0x40: "MOSFET temperature implausible",
        0x80: "casing too hot or cold",
        0x100: "casing temperature implausible",
        0x200: "winding too hot",
        0x4000: "unexpected reset",
        0x20000: "in calibration mode",
        0x40000: "bad checksum on its bus",
        0x80000: "firmware too old",
    },
    disabling={
        0x400: "rotor encoder 1 failed",
        0x800: "rotor encoder 2 failed",
        0x1000: "output encoder failed",
        0x2000: "bad calibration data",
        0x8000: "locked",
        0x10000: "chip failed its check",
        0x40000000: "hears no commands",
        0x80000000: "disconnected",
    },
    no_commands=0x40000000,
)
GO_BITS = ErrorBits(
    warnings={
        0x1: "overcurrent",
        0x2: "overvoltage",
        0x4: "drive too hot",
        0x8: "undervoltage",
        0x10: "winding too hot",
    },
    disabling={0x20: "encoder failed", 0x100: "disconnected"},
)


class MotorErrors:
    """Follows every motor's error word through every state. Times are the robot's stamps, in seconds."""

    def __init__(self, bits: ErrorBits, motors: int) -> None:
        self._bits = bits
        self.recent = np.zeros(motors, np.int64)
        """Each motor's bits since it was last free of errors for `REMEMBERED_S`."""
        self.disabled = np.zeros(motors, bool)
        """Whether each motor has had a disabling bit for `DISABLED_AFTER_S` on end."""
        self._seen_at = np.zeros(motors)
        self._disabling_since = np.full(motors, np.inf)

    def see(self, words: Array, now: float, commanding: bool) -> bool:
        """Returns whether `recent` or `disabled` has changed."""
        if not (words.any() or self.recent.any()):
            return False
        words = words.astype(np.int64)
        if not commanding:
            words &= ~self._bits.no_commands
        self._seen_at[words != 0] = now
        recent = np.where(now - self._seen_at < REMEMBERED_S, self.recent | words, 0)

        has_disabling_bit = (words & self._bits.disabling_mask) != 0
        self._disabling_since = np.where(has_disabling_bit, np.minimum(self._disabling_since, now), np.inf)
        disabled = now - self._disabling_since >= DISABLED_AFTER_S

        changed = (recent != self.recent).any() or (disabled != self.disabled).any()
        self.recent = recent
        self.disabled = disabled
        return bool(changed)
