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
SILENT_S = 0.5
_PRESSED = 0.5


class Input(Section):
    button: NonNegativeInt | None = None
    axis: NonNegativeInt | None = None
    sign: int = 1

    @model_validator(mode="after")
    def _one_of_them(self) -> "Input":
        if (self.button is None) == (self.axis is None) or abs(self.sign) != 1:
            raise ValueError("give either a button or an axis, and a sign of 1 or -1")
        return self

    def value(self, axes: Sequence[float], buttons: Sequence[int]) -> float:
        kind, values, index = ("axes", axes, self.axis) if self.button is None else ("buttons", buttons, self.button)
        if index is None or index >= len(values):
            raise BadMessage(f"joy has {len(values)} {kind}, and none with index {index}: is this the right gamepad?")
        return self.sign * float(values[index])


Chord = Annotated[list[Input], Field(min_length=1)]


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
            if within := [other for other in chords if other != name and chords[other] <= chord]:
                raise ValueError(f"whoever presses {name} presses {within[0]} too")
        return self

    def sticks(self, axes: Sequence[float], buttons: Sequence[int]) -> Array:
        """For each axis of a command, from -1 to 1, and rising from zero at the edge of the dead zone."""
        values = [stick.value(axes, buttons) for stick in (self.vx, self.vy, self.yaw_rate)]
        if not math.isfinite(sum(values)):
            raise BadMessage("joy holds a non-finite value, and is ignored")
        return np.sign(values) * np.clip((np.abs(values) - self.dead_zone) / (1 - self.dead_zone), 0, 1)


def load_mapping(name: str | Path) -> Mapping:
    return read_yaml(find_config("gamepad", name), Mapping)


class Chords:
    """A button counts once it has been seen up, since the start or a silence. Damping needs no such thing."""

    def __init__(self, mapping: Mapping) -> None:
        self._damp = mapping.damp
        self._chords = {name: getattr(mapping, name) for name in ("halt", "stand", "walk")}
        self._armed: set[Input] = set()
        self._held: set[str] = set()
        self._heard_at = -math.inf
        self._damping = False

    def hear(self, now: float, axes: Sequence[float], buttons: Sequence[int]) -> str:
        """The request in one message, or nothing. `DAMP` is repeated while it is held, and followed by `RELEASE`."""
        damped = self._damping
        self._damping = all(each.value(axes, buttons) > _PRESSED for each in self._damp)
        if self._damping or now - self._heard_at > SILENT_S:
            self._armed.clear()
        self._heard_at = now
        if self._damping:
            return DAMP
        pressed = {each: each.value(axes, buttons) > _PRESSED for chord in self._chords.values() for each in chord}
        self._armed |= {each for each, down in pressed.items() if not down} | set(self._damp if damped else ())
        counted = {each for each in self._armed if pressed.get(each)}
        before = self._held
        self._held = {name for name, each in self._chords.items() if each and counted >= set(each)}
        return RELEASE if damped else next((name for name in self._chords if name in self._held - before), "")
