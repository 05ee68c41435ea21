"""Limits on size and rate. They stand between an adapter's output and the robot."""

import numpy as np

from biped_adapt.core.arrays import Array


def clamp(value: Array, low: Array | float, high: Array | float) -> Array:
    """`np.clip` without its overhead, which exceeds the work on one robot's arrays."""
    return np.minimum(np.maximum(value, low), high)


def slew(value: Array, goal: Array | float, step: Array | float) -> Array:
    """Move toward `goal` by at most `step`."""
    return value + clamp(goal - value, -step, step)


def follow(value: Array, request: Array | None, bound: Array | float, step: Array | float, fade: float) -> Array:
    """One step of a (B, N) value toward an adapter's request: by at most `step`, and never beyond +-`bound`.

    With no request, or a non-finite one, the value moves toward zero instead, by the share `fade` of the bound.
    """
    if request is None:
        return slew(value, 0.0, fade * np.maximum(bound, np.abs(value)))

    followed = slew(value, clamp(request, -bound, bound), step)
    is_finite = np.isfinite(request)
    if is_finite.all():
        return followed

    faded = follow(value, None, bound, step, fade)
    return np.where(is_finite.all(axis=1, keepdims=True), followed, faded)
