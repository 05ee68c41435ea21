"""The limit beyond which a walking robot has fallen, and is better off damped."""

import numpy as np

from biped_adapt.robot.signals import Array

MAX_TILT_RAD = 1.0


def tilt(orientation: Array) -> Array:
    """The angle between a body's z axis and the vertical, for quaternions (..., 4)."""
    return 2 * np.arcsin(np.minimum(np.hypot(orientation[..., 1], orientation[..., 2]), 1.0))
