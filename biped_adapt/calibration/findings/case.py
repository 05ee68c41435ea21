"""All that the findings on one robot are made from."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.findings.words import joint_words
from biped_adapt.calibration.quantities import Quantities, Quantity
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import Compensation

ROBOT = "robot"  # the subject of a finding that is about no part of it
# By which a size must be above zero. A robot has about a hundred quantities, and is asked every second.
_STANDARD_DEVIATIONS = 3.0
_HYSTERESIS = 0.75  # of its thresholds, down to which a finding stays

Key = tuple[str, str]  # a finding's kind and subject


@dataclass(frozen=True)
class Value:
    """An estimate and its standard deviation."""

    value: float
    spread: float

    def times(self, factor: float) -> "Value":
        return Value(self.value * factor, self.spread * abs(factor))


@dataclass(frozen=True)
class Draft:
    """A finding before it is ranked, with the parts of its text apart."""

    key: Key
    headline: str
    what: str  # is wrong, and what else it could be
    action: str  # of the stack
    advice: str
    torque_error_nm: float  # that it causes in this robot's walk, over all joints
    size: Value  # the words are kept for as long as this hardly changes


@dataclass(frozen=True)
class Treatment:
    """What the stack does for one robot. The arrays of its compensations have no batch axis."""

    enabled: bool
    frozen: bool  # whether the corrections stay as they were, because the model does not fit
    wanted: Compensation
    allowed: Compensation  # the same within its bounds
    heat: Array  # (J,)

    def action(self, done: str, part: str, joints: Array | slice = slice(None)) -> str:
        """The sentence for a remedy that is `done` by that `part` of the compensation."""
        if not self.enabled:
            return "The calibration is off, so nothing is done about it."
        if self.frozen:
            return "The correction is held as it was, because the robot's forces do not fit its model just now."

        wanted = np.atleast_1d(getattr(self.wanted, part))[joints]
        allowed = np.atleast_1d(getattr(self.allowed, part))[joints]
        is_bounded = (np.abs(wanted) > np.abs(allowed)) & (allowed != 0)
        return f"{done}, but only as far as is safe." if is_bounded.any() else f"{done}."


@dataclass(frozen=True)
class WalkRms:
    """(J,) RMS values of one robot's walk."""

    torque: Array
    torque_rate: Array
    speed: Array


@dataclass(frozen=True)
class Case:
    """One robot's state of knowledge, and the means to read it."""

    body: Body
    causes: Causes
    quantities: Quantities
    belief: Belief  # of this robot alone
    walk_rms: WalkRms
    treatment: Treatment
    responsive: Array  # (J,) the joints with no fault of their own
    shown: Collection[Key]  # the findings of the last time

    def read(self, quantity: Quantity | str) -> list[Value]:
        """Its K values. A name is looked up in the table of `Quantities`."""
        if isinstance(quantity, str):
            quantity = self.quantities.table[quantity]
        reading = self.quantities.read_one(quantity, self.belief)
        return list(map(Value, reading.value[0].tolist(), reading.spread[0].tolist()))

    def read_linear(self, slopes: Array, floor: float, nominal: float = 0.0) -> Value:
        """Of one linear function of the mismatch, which may be far better known than its parts."""
        return self.read(Quantity(slopes[None], floor, nominal))[0]

    def stands_out(
        self, key: Key, size: float, spread: float, least: float, sigmas: float = _STANDARD_DEVIATIONS
    ) -> bool:
        """Whether a `size` is above the `least` that matters, and that many standard deviations above zero."""
        threshold = max(least, sigmas * spread)
        if key in self.shown:
            threshold *= _HYSTERESIS
        return size > threshold

    def name(self, joint: int) -> str:
        return self.body.profile.joint_names[joint]

    def words(self, joint: int) -> str:
        return joint_words(self.name(joint))

    @property
    def toppling_nm(self) -> float:
        """The moment that tips the robot over, for each radian that it leans."""
        return self.body.weight * self.body.height
