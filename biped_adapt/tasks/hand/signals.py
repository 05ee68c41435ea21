"""What the task controller tells the hand's loop."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.robot.payloads import XYZ, Former, Payload
from biped_adapt.robot.signals import Array

AHEAD_S = 0.04 * np.arange(26)
"""The times from now at which the goal is known."""
_TIMES = [str(index) for index in range(len(AHEAD_S))]


@dataclass(frozen=True)
class Reach:
    """How the arm was driven in one step."""

    ahead_w: Array  # (B, len(AHEAD_S), 3) where the hand should be, from now on
    hand_w: Array  # (B, 3) where it is believed to be
    correction: Array  # (B, 3) added to the goal, in the heading frame, m
    shortfall: Array  # (B,) by how much the arm cannot reach that sum, m
    active: Array  # (B,) whether there is a goal at all

    def shown(self) -> tuple[str, Array, Array] | None:
        return ("hand", self.ahead_w[0, 0], self.hand_w[0]) if self.active[0] else None


_FORMER = Former("hand/drive", [*_TIMES, "hand", "correction", "shortfall/active"], lambda rows: rows.T.ravel()[:-1])
REACH = Payload(Reach, _FORMER, ahead_w=[_TIMES, XYZ], hand_w=[XYZ], correction=[XYZ], shortfall=[], active=[])
