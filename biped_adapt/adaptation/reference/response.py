"""How a policy answers a velocity command, as the simulated tests of `biped_adapt/step_tests.py` show it.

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

# The models' manifest.json stores each number under a name of its own: response_FIELD_LABEL, or response_FIELD.
_ARRAY_LABELS = {
    "gain": AXES,
    "lag_s": AXES,
    "dead_band": AXES,
    "rocking_axis": DIRECTIONS,
    "rocking_phase_rad": DIRECTIONS,
}
_SCALARS = "rocking_rate", "unevenness", "torque"


@dataclass(frozen=True)
class PolicyResponse:
    """The defaults are of a policy that walks at once at the velocity that it is told.

    To *rock* a policy is to alternate its command between the edges of its dead band, so that it walks at a velocity
    inside the band. `tasks/velocity/dead_band.py` does that.
    """

    gain: Array = field(default_factory=lambda: np.ones(len(AXES)))
    """(3,) the velocity per unit of command."""
    lag_s: Array = field(default_factory=lambda: np.zeros(len(AXES)))
    """(3,) the time constant with which the velocity follows the command."""
    dead_band: Array = field(default_factory=lambda: np.zeros(len(AXES)))
    """(3,) the least command that makes it walk. All zero without a dead band, and large where no command does."""
    rocking_axis: Array = field(default_factory=lambda: np.zeros(len(DIRECTIONS)))
    """(6,) for a slow walk in each of `DIRECTIONS`: the index of the axis along which the command alternates."""
    rocking_phase_rad: Array = field(default_factory=lambda: np.zeros(len(DIRECTIONS)))
    """(6,) by how much that alternation leads the gait's phase."""
    rocking_rate: float = 0.0
    """How often in a stride it alternates, on a clock of its own. At 0 it follows the gait's phase instead."""
    unevenness: float = 0.0
    """How much the velocity over a stride varies at a constant command: an RMS over the axes, in m/s and rad/s."""
    torque: float = 0.0
    """The largest RMS torque of any motor in a healthy walk, as a share of its limit."""

    @classmethod
    def from_numbers(cls, numbers: dict[str, float]) -> "PolicyResponse | None":
        """The inverse of `numbers`. None for a manifest that stores no response."""
        if "response_torque" not in numbers:
            return None
        fields: dict[str, Any] = {}
        for name, labels in _ARRAY_LABELS.items():
            fields[name] = np.array([numbers[f"response_{name}_{label}"] for label in labels])
        for name in _SCALARS:
            fields[name] = numbers[f"response_{name}"]
        return cls(**fields)

    def numbers(self) -> dict[str, float]:
        """Every value under its name in a manifest."""
        named = {}
        for name, labels in _ARRAY_LABELS.items():
            for label, value in zip(labels, getattr(self, name), strict=True):
                named[f"response_{name}_{label}"] = value
        for name in _SCALARS:
            named[f"response_{name}"] = getattr(self, name)
        return {name: round(float(value), 3) for name, value in named.items()}

    @property
    def missing_axes(self) -> Array:
        """(3,) a mask of the axes that the policy does not answer at all."""
        return np.asarray(self.gain < _LEAST_GAIN)

    @property
    def weak_axes(self) -> Array:
        """(3,) a mask of the axes on which even a healthy robot seems stalled. They include the missing ones."""
        return np.asarray(self.gain < STALLED_SHARE)

    @property
    def fragility(self) -> float:
        """From 0 to 1. A policy whose velocity varies on a healthy robot is busy keeping its balance.

        A quick tracker answers each variation with a sharp command. That leaves the error, and topples the robot.
        """
        return float(UNEVENNESS.share(np.array(self.unevenness)))

    def remarks(self) -> list[str]:
        """What an owner should know of this policy, in sentences."""
        sentences = []
        for index in np.flatnonzero(self.weak_axes):
            if self.missing_axes[index]:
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
