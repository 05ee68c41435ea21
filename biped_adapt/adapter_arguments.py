"""Checks the arguments of `Adapter.step`, and turns them into the stack's arrays. A refusal names the argument."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.operator.arm_input import arm_goal
from biped_adapt.perception.scanner import point_count
from biped_adapt.robot.profile import Profile

_ABSURD = 1e5  # in SI units: no signal of a robot is this large
_ABSURD_TIME_S = 1e11  # far beyond the seconds since 1970
_NORM_TOLERANCE = 0.05  # of a quaternion, which allows for a few printed digits


def samples(name: str, values: ArrayLike, width: int, limit: float = _ABSURD) -> Array:
    """(K, width), from one sample or from a row for each."""
    rows = _numbers(name, values)
    if rows.ndim != 2 or rows.shape[1] != width or not len(rows):
        raise BipedAdaptError(
            f"{name} has shape {np.shape(values)}; expected {width} values, or a row of them a sample"
        )
    if not np.abs(rows).max() < limit:
        raise BipedAdaptError(f"{name} holds a non-finite or absurd value")
    return rows


def sensor_signals(
    joints: int,
    position: ArrayLike,
    velocity: ArrayLike,
    effort: ArrayLike | None,
    orientation: ArrayLike | None,
    gyro: ArrayLike,
    acceleration: ArrayLike,
) -> list[Array]:
    """Each as (1, K, width), in the order of `Sensors`. A single sample is repeated, and an absent signal is zero."""
    signals = [
        samples("position", position, joints),
        samples("velocity", velocity, joints),
        _optional_samples("effort", effort, joints),
        _normalized(_optional_samples("orientation", orientation, 4)),
        samples("gyro", gyro, 3),
        samples("acceleration", acceleration, 3),
    ]
    counts = [len(rows) for rows in signals]
    longest = max(counts)
    if any(count not in (1, longest) for count in counts):
        raise BipedAdaptError(f"the sensors have different numbers of samples: {counts}")
    return [np.broadcast_to(rows, (1, longest, rows.shape[1])) for rows in signals]


def seconds(time: float | None) -> float | None:
    return None if time is None else float(samples("time", time, 1, _ABSURD_TIME_S)[-1, 0])


def arm_angles(profile: Profile, arm_command: Mapping[str, float] | None) -> Array | None:
    """(1, A), with NaN for a joint that is not named. None if none is."""
    named = _by_name("arm_command", arm_command)
    if not named:
        return None
    try:
        return arm_goal(profile, list(named), list(named.values()))
    except BipedAdaptError as refusal:
        raise BipedAdaptError(f"arm_command {refusal}") from None


def changed_extras(profile: Profile, present: Array, extra_commands: Mapping[str, float] | None) -> Array:
    """The (1, E) `present` extra commands, with those that are named changed."""
    policy = profile.file.policy
    changes = _by_name("extra_commands", extra_commands)
    policy.require_extras(changes)

    values = present.copy()
    for name, value in changes.items():
        values[0, list(policy.extra_commands).index(name)] = value
    return values


def raw_scan(profile: Profile, height_scan: ArrayLike | None) -> Array | None:
    """(1, N). It may hold NaN, for the map's holes."""
    if height_scan is None:
        return None
    if not profile.sees:
        raise BipedAdaptError(f"height_scan is given, but {profile.name}'s policy has no such term")
    scan = _numbers("height_scan", height_scan)
    count = point_count(profile)
    if scan.shape != (1, count):
        raise BipedAdaptError(f"height_scan has shape {np.shape(height_scan)}; expected {count} values")
    return scan


def _numbers(name: str, values: ArrayLike) -> Array:
    try:
        return np.array(values, float, ndmin=2)
    except (TypeError, ValueError):
        raise BipedAdaptError(f"{name} is not an array of numbers") from None


def _optional_samples(name: str, values: ArrayLike | None, width: int) -> Array:
    if values is None or not np.array(values, object).size:
        return np.zeros((1, width))
    return samples(name, values, width)


def _normalized(orientation: Array) -> Array:
    """All zeros stand for an IMU that reports no orientation."""
    if not orientation.any():
        return orientation
    norms = np.linalg.norm(orientation, axis=1, keepdims=True)
    if np.abs(norms - 1).max() > _NORM_TOLERANCE:
        raise BipedAdaptError("orientation is not a unit quaternion")
    return orientation / norms


def _by_name(name: str, values: Mapping[str, float] | None) -> dict[str, float]:
    if values is None:
        return {}
    try:
        return {str(key): float(value) for key, value in values.items()}
    except (AttributeError, TypeError, ValueError):
        raise BipedAdaptError(f"{name} is not a mapping of names to numbers") from None
