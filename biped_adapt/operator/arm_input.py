"""Checks what an operator or a planner asks of the arms by joint name."""

from collections.abc import Sequence

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage, unknown
from biped_adapt.robot.profile import Profile

_LARGEST_ANGLE_RAD = 2 * np.pi  # beyond which an angle must have been meant in degrees
_LONGEST_NAME = 60  # characters of a wrong name that an error repeats


def arm_goal(profile: Profile, names: Sequence[str], angles: Sequence[float] | Array) -> Array:
    """The free arms' (1, A) angles, with NaN for each joint that is not named. One bad entry refuses them all."""
    free = profile.arm_joint_names
    if not free:
        raise BadMessage(f"cannot be followed: {profile.name} {profile.why_no_arm}")
    if not names:
        raise BadMessage("names no joint")
    if len(names) != len(angles):
        raise BadMessage(f"has {len(names)} names but {len(angles)} positions")

    goal = np.full((1, len(free)), np.nan)
    for name, angle in zip(names, angles, strict=True):
        if name in profile.joint_names and name not in free:
            raise BadMessage(f"names '{name}', which is not a joint of a free arm")
        if name not in free:
            raise BadMessage(f"names an {unknown('joint', name[:_LONGEST_NAME], free)}")
        index = free.index(name)
        if not np.isnan(goal[0, index]):
            raise BadMessage(f"names '{name}' twice")
        if not np.isfinite(angle):
            raise BadMessage(f"holds a non-finite position for '{name}'")
        if abs(angle) > _LARGEST_ANGLE_RAD:
            raise BadMessage(f"holds {angle:g} for '{name}'; angles are in radians")
        goal[0, index] = angle
    return goal
