"""What stands between an adapter and the robot."""

import numpy as np

from biped_adapt.robot.signals import Array


def slew(value: Array, goal: Array | float, step: Array | float) -> Array:
    """Move toward `goal` by at most `step`."""
    return value + np.minimum(np.maximum(goal - value, -step), step)


def follow(value: Array, request: Array | None, bound: Array, step: Array | float, fade: float) -> Array:
    """Track an adapter's (B, N) request within a bound and a rate.

    With no request, or a non-finite one, fade to zero by the share `fade` of the bound.
    """
    faded = slew(value, 0.0, fade * np.maximum(bound, np.abs(value)))
    if request is None:
        return faded
    usable = np.isfinite(request).all(axis=1, keepdims=True)
    return np.where(usable, slew(value, np.minimum(np.maximum(request, -bound), bound), step), faded)
