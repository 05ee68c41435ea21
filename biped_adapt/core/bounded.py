"""What stands between an adapter and the robot."""

import numpy as np

from biped_adapt.core.arrays import Array


def clamp(value: Array, low: Array | float, high: Array | float) -> Array:
    """`np.clip` without its overhead, which exceeds the work on one robot's arrays."""
    return np.minimum(np.maximum(value, low), high)


def slew(value: Array, goal: Array | float, step: Array | float) -> Array:
    """Move toward `goal` by at most `step`."""
    return value + clamp(goal - value, -step, step)


def follow(value: Array, request: Array | None, bound: Array | float, step: Array | float, fade: float) -> Array:
    """Track an adapter's (B, N) request within a bound and a rate.

    With no request, or a non-finite one, fade to zero by the share `fade` of the bound.
    """
    if request is None:
        return slew(value, 0.0, fade * np.maximum(bound, np.abs(value)))
    followed = slew(value, clamp(request, -bound, bound), step)
    finite = np.isfinite(request)
    if finite.all():
        return followed
    return np.where(finite.all(axis=1, keepdims=True), followed, follow(value, None, bound, step, fade))
