"""What a gamepad asks for. Which button or axis means what is data."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.resources import find_config
from biped_adapt.core.userfile import Section, Version, read_yaml

DAMP = "damp"
RELEASE = "release"
SILENT_S = 0.5  # without a message, after which the gamepad counts as lost
_PRESSED = 0.5  # the value from which a button, or an axis that serves as one, is down


class Input(Section):
    """A button or an axis, by its index in a joy message."""

    button: NonNegativeInt | None = None
    axis: NonNegativeInt | None = None
    sign: int = 1

    @model_validator(mode="after")
    def _one_of_them(self) -> "Input":
        if (self.button is None) == (self.axis is None) or abs(self.sign) != 1:
            raise ValueError("give either a button or an axis, and a sign of 1 or -1")
        return self

    def value(self, axes: Sequence[float], buttons: Sequence[int]) -> float:
        is_axis = self.button is None
        values = axes if is_axis else buttons
        index = self.axis if is_axis else self.button
        if index is None or index >= len(values):
            kind = "axes" if is_axis else "buttons"
            raise BadMessage(f"joy has {len(values)} {kind}, and none with index {index}: is this the right gamepad?")
        return self.sign * float(values[index])

    def is_pressed(self, axes: Sequence[float], buttons: Sequence[int]) -> bool:
        return self.value(axes, buttons) > _PRESSED


Chord = Annotated[list[Input], Field(min_length=1)]
"""Inputs that are pressed together."""


class Mapping(Section):
    """`docs/gamepad.md` explains the keys."""

    version: Version = 1
    stand: Chord
    walk: Chord
    damp: Chord
    halt: list[Input] = []
    vx: Input
    vy: Input
    yaw_rate: Input
    dead_zone: Annotated[float, Field(ge=0, le=0.5)] = 0.08

    @model_validator(mode="after")
    def _distinct(self) -> "Mapping":
        chords = {name: set(getattr(self, name)) for name in ("damp", "halt", "stand", "walk") if getattr(self, name)}
        for name, chord in chords.items():
            for other_name, other_chord in chords.items():
                if other_name != name and other_chord <= chord:
                    raise ValueError(f"whoever presses {name} presses {other_name} too")
        return self

    def sticks(self, axes: Sequence[float], buttons: Sequence[int]) -> Array:
        """(3,) for the axes of a command: from -1 to 1, and rising from zero at the edge of the dead zone."""
        values = [stick.value(axes, buttons) for stick in (self.vx, self.vy, self.yaw_rate)]
        if not math.isfinite(sum(values)):
            raise BadMessage("joy holds a non-finite value, and is ignored")
        deflection = (np.abs(values) - self.dead_zone) / (1 - self.dead_zone)
        return np.sign(values) * np.clip(deflection, 0, 1)


def load_mapping(name: str | Path) -> Mapping:
    return read_yaml(find_config("gamepad", name), Mapping)


class Chords:
    """Turns joy messages into requests, each at the moment when its chord becomes complete.

    An input is *armed* once it has been seen up, since the start, a silence or the last damping. Only armed inputs
    count, so that a stuck button never starts the robot. Damping works without that.
    """

    def __init__(self, mapping: Mapping) -> None:
        self._damp = mapping.damp
        self._chords = {"halt": mapping.halt, "stand": mapping.stand, "walk": mapping.walk}  # the first one wins
        self._inputs = [*mapping.halt, *mapping.stand, *mapping.walk]
        self._armed: set[Input] = set()
        self._complete: set[str] = set()  # the chords that were, in the last message
        self._heard_at = -math.inf
        self._is_damping = False

    def hear(self, now: float, axes: Sequence[float], buttons: Sequence[int]) -> str:
        """The request in one message, or empty. `DAMP` is repeated while it is pressed, and followed by `RELEASE`."""
        was_damping = self._is_damping
        self._is_damping = all(each.is_pressed(axes, buttons) for each in self._damp)
        if self._is_damping or now - self._heard_at > SILENT_S:
            self._armed.clear()
        self._heard_at = now
        if self._is_damping:
            return DAMP

        pressed = {each for each in self._inputs if each.is_pressed(axes, buttons)}
        self._armed |= set(self._inputs) - pressed
        if was_damping:  # a button that the chords share need not be let go first
            self._armed |= set(self._damp)

        counted = pressed & self._armed
        complete_before = self._complete
        self._complete = {name for name, chord in self._chords.items() if chord and counted >= set(chord)}
        if was_damping:
            return RELEASE
        for name in self._chords:
            if name in self._complete and name not in complete_before:
                return name
        return ""
