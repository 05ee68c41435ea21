"""What the task controller tells the hand's loop."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core import poses, rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.payloads import WXYZ, XYZ, Former, Payload

AHEAD_S = 0.04 * np.arange(26)
"""The times from now at which the goal is known."""
TURN_TIMES = np.array([0, 3, 8, 16])
"""Those of them between which the goal's angular velocity is taken."""
_TIMES = [str(index) for index in range(len(AHEAD_S))]
_SPANS = [str(index) for index in range(len(TURN_TIMES) - 1)]


@dataclass(frozen=True)
class Reach:
    """How the arm was driven in one step."""

    ahead_w: Array  # (B, len(AHEAD_S), 3) where the hand should be, from now on
    hand_w: Array  # (B, 3) where it is believed to be
    correction: Array  # (B, 3) added to the goal, in the heading frame, m
    shortfall: Array  # (B,) by how much the arm cannot reach that sum, m
    active: Array  # (B,) whether there is a goal at all
    goal_orientation: Array  # (B, 4) now. It is the hand's own, for an arm that cannot turn it at will
    hand_orientation: Array  # (B, 4)
    turn_rates_w: Array  # (B, len(TURN_TIMES) - 1, 3) of the goal, rad/s
    turn_correction: Array  # (B, 3) a rotation vector, as `correction`

    @property
    def goal(self) -> Array:
        return poses.pose(self.ahead_w[:, 0], self.goal_orientation)

    @property
    def hand(self) -> Array:
        return poses.pose(self.hand_w, self.hand_orientation)

    def shown(self) -> tuple[str, Array, Array] | None:
        return ("hand", self.goal[0], self.hand[0]) if self.active[0] else None


_FORMER = Former("hand/drive", [*_TIMES, "hand", "correction", "shortfall/active"], lambda rows: rows.T.ravel()[:-1])
REACH = Payload(
    Reach,
    _FORMER,
    ahead_w=[_TIMES, XYZ],
    hand_w=[XYZ],
    correction=[XYZ],
    shortfall=[],
    active=[],
    goal_orientation=[WXYZ],
    hand_orientation=[WXYZ],
    turn_rates_w=[_SPANS, XYZ],
    turn_correction=[XYZ],
).ending_in(np.concatenate([rotations.IDENTITY, rotations.IDENTITY, np.zeros(3 * len(_SPANS) + 3)]))
