"""How a policy answers a velocity command, as a few seconds of simulation show it.

Outside its dead band, each axis is a gain and a first-order lag. Inside, the policy stands still.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biped_adapt.adaptation.thresholds import STALLED_SHARE, UNEVENNESS
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import AXES

DIRECTIONS = tuple(f"{sign}{axis}" for axis in AXES for sign in "+-")
_LEAST_GAIN = 0.05  # below which the policy does not have the axis at all
_LABELS = {  # of each field's values, in a manifest
    **dict.fromkeys(("gain", "lag_s", "dead_band"), AXES),
    **dict.fromkeys(("rocking_axis", "rocking_phase_rad"), DIRECTIONS),
}
_SCALARS = "rocking_rate", "unevenness", "torque"


@dataclass(frozen=True)
class PolicyResponse:
    """The defaults are of a policy that walks at once at the velocity that it is told."""

    gain: Array = field(default_factory=lambda: np.ones(len(AXES)))  # the velocity per unit of command
    lag_s: Array = field(default_factory=lambda: np.zeros(len(AXES)))
    dead_band: Array = field(default_factory=lambda: np.zeros(len(AXES)))
    """The least command on each axis that makes it walk. All zero without a dead band, and large where none does."""
    rocking_axis: Array = field(default_factory=lambda: np.zeros(len(DIRECTIONS)))
    """For a creep in each of `DIRECTIONS`: along which axis the command alternates inside the dead band."""
    rocking_phase_rad: Array = field(default_factory=lambda: np.zeros(len(DIRECTIONS)))
    """And by how much that leads the gait's phase."""
    rocking_rate: float = 0.0
    """Or how often in a stride it alternates, on a clock of its own. At 0 it keeps in step with the legs."""
    unevenness: float = 0.0
    """By how much the velocity over a stride wavers at a constant command: an RMS over the axes, in m/s and rad/s."""
    torque: float = 0.0  # the largest RMS torque of any motor in a healthy walk, as a share of its limit

    @classmethod
    def from_numbers(cls, numbers: dict[str, float]) -> "PolicyResponse | None":
        """None if a manifest has none, as those of earlier releases do."""
        if "response_torque" not in numbers:
            return None
        fields: dict[str, Any] = {
            name: np.array([numbers[f"response_{name}_{label}"] for label in labels])
            for name, labels in _LABELS.items()
        }
        fields |= {name: numbers[f"response_{name}"] for name in _SCALARS}
        return cls(**fields)

    def numbers(self) -> dict[str, float]:
        """For a manifest."""
        named = {
            f"response_{name}_{label}": value
            for name, labels in _LABELS.items()
            for label, value in zip(labels, getattr(self, name), strict=True)
        }
        named |= {f"response_{name}": getattr(self, name) for name in _SCALARS}
        return {name: round(float(value), 3) for name, value in named.items()}

    @property
    def lacks(self) -> Array:
        """(3,) the axes that the policy does not answer at all."""
        return np.asarray(self.gain < _LEAST_GAIN)

    @property
    def weak(self) -> Array:
        """(3,) the axes on which even a healthy robot looks held back. They include those that it `lacks`."""
        return np.asarray(self.gain < STALLED_SHARE)

    @property
    def fragility(self) -> float:
        """From 0 to 1. A policy that wavers on a healthy robot is busy keeping its balance.

        A quick tracker answers each waver with a sharp command, which does not lower the error, and topples the robot.
        """
        return float(UNEVENNESS.share(np.array(self.unevenness)))

    def remarks(self) -> list[str]:
        """What an owner should know of this policy, in sentences."""
        sentences = []
        for index in np.flatnonzero(self.weak):
            if self.lacks[index]:
                sentences.append(f"the policy does not answer a command of {AXES[index]}, so none is corrected")
            else:
                sentences.append(f"the policy makes only {self.gain[index]:.0%} of the {AXES[index]} that it is told")
        if self.dead_band.any():
            sentences.append(
                f"the policy needs a command of about {self.dead_band[:2].min():.2f} m/s to walk, "
                "so it is rocked to creep or to turn on the spot"
            )
        if self.fragility > 0:
            sentences.append("the policy walks unevenly even on a healthy robot, so its command is corrected gently")
        return sentences
