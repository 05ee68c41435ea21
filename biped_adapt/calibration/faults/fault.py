"""What can be wrong with a single joint, beyond anything that a calibration could undo."""

from dataclasses import dataclass
from enum import Enum
from itertools import pairwise

import numpy as np

from biped_adapt.calibration.body import Body
from biped_adapt.core.arrays import Array


class Kind(str, Enum):
    LIMP = "limp"  # its motor gives no torque
    LOCKED = "locked"  # it cannot move
    STUCK = "stuck"  # it stays away from its target in a stand, which cannot tell limp from locked
    ABSENT = "absent"  # its slot reports nothing but zeros
    REVERSED = "reversed"
    SWAPPED = "swapped"


@dataclass(frozen=True)
class JointFault:
    kind: Kind
    joints: tuple[int, ...]  # two that are swapped, or else one
    alternative: "JointFault | None" = None  # one that fits the evidence about as well

    @property
    def is_wiring(self) -> bool:
        return self.kind in (Kind.REVERSED, Kind.SWAPPED)

    def rewired(self, values: Array) -> Array:
        """The joints' true (..., J) angles, speeds or torques, from the reported ones."""
        true = values.copy()
        joints = list(self.joints)
        if self.kind is Kind.REVERSED:
            true[..., joints] = -values[..., joints]
        elif self.kind is Kind.SWAPPED:
            true[..., joints] = values[..., joints[::-1]]
        return true


def leg_chains(body: Body) -> list[list[int]]:
    """The left and the right leg's joints, from the hip to the foot."""
    return [sorted(np.flatnonzero(leg).tolist(), key=lambda joint: body.dofs[joint]) for leg in body.legs]


def ankle_joints(body: Body) -> list[int]:
    """The last two joints of each leg."""
    left, right = leg_chains(body)
    return left[-2:] + right[-2:]


def wiring_faults(chain: list[int]) -> list[JointFault]:
    """Those that are tested for in one leg: each joint reversed, and each two neighbors swapped."""
    reversals = [JointFault(Kind.REVERSED, (joint,)) for joint in chain]
    return reversals + [JointFault(Kind.SWAPPED, pair) for pair in pairwise(chain)]
