"""How a policy answers a velocity command, as a few seconds of simulation show it.

Outside its dead band, each axis is a gain and a first-order lag. Inside, the policy stands still.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.robot.signals import AXES, Array

_PREFIX = "response_"
LEAST_GAIN = 0.2
"""An axis that answers with less than this share of its command counts as one that the policy does not have."""


@dataclass(frozen=True)
class PolicyResponse:
    gain: Array  # (3,) the velocity per unit of command
    lag_s: Array  # (3,)
    dead_band: Array  # (3,) the least command on each axis that makes it walk, or 0. Beyond the range if none does
    rocking_axis: int = 0  # along which the command alternates inside the dead band
    rocking_phase_rad: float = 0.0  # by which that leads the gait's phase

    @classmethod
    def ideal(cls) -> "PolicyResponse":
        return cls(np.ones(len(AXES)), np.zeros(len(AXES)), np.zeros(len(AXES)))

    @classmethod
    def from_numbers(cls, numbers: dict[str, float]) -> "PolicyResponse | None":
        """None if a manifest has none, as those of earlier releases do."""
        if f"{_PREFIX}rocking_axis" not in numbers:
            return None
        by_axis = (
            np.array([numbers[f"{_PREFIX}{name}_{axis}"] for axis in AXES]) for name in ("gain", "lag_s", "dead_band")
        )
        gain, lag_s, dead_band = by_axis
        axis, phase = numbers[f"{_PREFIX}rocking_axis"], numbers[f"{_PREFIX}rocking_phase_rad"]
        return cls(gain, lag_s, dead_band, round(axis), phase)

    def numbers(self) -> dict[str, float]:
        """For a manifest."""
        by_axis = {"gain": self.gain, "lag_s": self.lag_s, "dead_band": self.dead_band}
        named = {f"{name}_{axis}": values[i] for name, values in by_axis.items() for i, axis in enumerate(AXES)}
        named |= {"rocking_axis": self.rocking_axis, "rocking_phase_rad": self.rocking_phase_rad}
        return {_PREFIX + name: round(float(value), 3) for name, value in named.items()}

    @property
    def lacks(self) -> Array:
        """(3,) the axes that the policy does not answer at all."""
        return np.asarray(self.gain < LEAST_GAIN)

    def remarks(self) -> list[str]:
        """What an owner should know of this policy, in sentences."""
        sentences = [
            f"the policy does not answer a command of {axis}, so none is corrected"
            for axis, lacking in zip(AXES, self.lacks, strict=True)
            if lacking
        ]
        if self.dead_band.any():
            sentences.append(
                f"the policy stands still below a command of about {self.dead_band[:2].min():.2f} m/s; "
                f"to creep or turn on the spot it is rocked along {AXES[self.rocking_axis]}"
            )
        return sentences
