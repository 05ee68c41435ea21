"""What the task controller tells the hand's loop."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.core.older_formats import former_reach, reach_without_orientations
from biped_adapt.robot.payloads import WXYZ, XYZ, Payload

AHEAD_S = 0.04 * np.arange(26)
"""The times from now at which the goal is known: every 40 ms for one second."""
TURN_INDICES = np.array([0, 3, 8, 16])
"""Into `AHEAD_S`: the times between which the goal's angular velocity is taken."""


@dataclass(frozen=True)
class Reach:
    """How the arm was driven in one step."""

    ahead_w: Array  # (B, len(AHEAD_S), 3) where the hand should be, from now on
    hand_w: Array  # (B, 3) where it is believed to be
    correction: Array  # (B, 3) added to the goal, in the heading frame, m
    shortfall: Array  # (B,) by how much the arm falls short of the corrected goal, m
    active: Array  # (B,) whether there is a goal at all
    goal_orientation: Array  # (B, 4) now. It is the hand's own, for an arm that cannot turn it at will
    hand_orientation: Array  # (B, 4)
    turn_rates_w: Array  # (B, len(TURN_INDICES) - 1, 3) of the goal, rad/s
    turn_correction: Array  # (B, 3) added to the goal's orientation: a rotation vector in the heading frame, rad

    @property
    def goal(self) -> Array:
        """(B, 7) the pose that the hand should have now, without the correction."""
        return poses.pose(self.ahead_w[:, 0], self.goal_orientation)

    @property
    def hand(self) -> Array:
        """(B, 7) the pose that it is believed to have."""
        return poses.pose(self.hand_w, self.hand_orientation)

    def shown(self) -> tuple[str, Array, Array] | None:
        """For the monitor: a name, and the first robot's wanted and actual pose."""
        if not self.active[0]:
            return None
        return "hand", self.goal[0], self.hand[0]


_TIME_LABELS = [str(index) for index in range(len(AHEAD_S))]
_INTERVAL_LABELS = [str(index) for index in range(len(TURN_INDICES) - 1)]

REACH = Payload(
    Reach,
    former_reach(_TIME_LABELS),
    ahead_w=[_TIME_LABELS, XYZ],
    hand_w=[XYZ],
    correction=[XYZ],
    shortfall=[],
    active=[],
    goal_orientation=[WXYZ],
    hand_orientation=[WXYZ],
    turn_rates_w=[_INTERVAL_LABELS, XYZ],
    turn_correction=[XYZ],
).ending_in(reach_without_orientations(len(_INTERVAL_LABELS)))
"""A `Reach` as the named numbers of a message."""
