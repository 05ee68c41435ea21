"""Checks the units of a driver's joint positions, velocities and efforts."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.estimation.driver_checks.finding import Finding
from biped_adapt.estimation.driver_checks.stream import Stream
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import JointLimits

_MOVING_RAD_S = 0.1  # the RMS speed from which a joint's velocity can be checked
_VELOCITY_TOLERANCE = 0.35  # share by which a velocity may differ from the rate of its position
_LARGEST_EFFORT = 2  # in torque limits. More is another unit


def check_joint_units(joints: Stream, profile: Profile) -> Iterator[Finding]:
    position, velocity, effort = joints.values.swapaxes(0, 1)  # each (N, J)
    yield _check_limits(position, velocity, profile)
    yield _check_velocities(joints, position, velocity, profile)
    yield from _check_efforts(effort, profile)


def _check_limits(position: Array, velocity: Array, profile: Profile) -> Finding:
    limits = JointLimits(profile)
    is_beyond = limits.exceeded(position, velocity)
    if not is_beyond.any():
        return Finding("units", "ok", "joint positions and speeds are within the description's limits")
    first = is_beyond.argmax()
    detail = limits.problem(np.stack([position[first], velocity[first]]))
    return Finding("units", "FAIL", detail, "send radians, not degrees, with the description's zero and direction")


def _check_velocities(joints: Stream, position: Array, velocity: Array, profile: Profile) -> Finding:
    """Fits reported velocity = factor * rate of the position, for each joint, by least squares over the windows."""
    first, last = joints.windows()
    rate = (position[last] - position[first]) / joints.window_durations()
    reported = joints.window_means(velocity)
    factors = (rate * reported).sum(axis=0) / np.maximum(np.square(rate).sum(axis=0), 1e-12)

    has_moved = np.square(rate).mean(axis=0) > _MOVING_RAD_S**2
    is_wrong = has_moved & (np.abs(factors - 1) > _VELOCITY_TOLERANCE)
    if is_wrong.any():
        joint = is_wrong.argmax()
        detail = f"the velocity of {profile.joint_names[joint]} is {factors[joint]:.2g} times its position's rate"
        return Finding("units", "FAIL", detail, "send rad/s at the joint, after the gearbox")
    if not has_moved.all():
        detail = f"{np.count_nonzero(~has_moved)} joints did not move, so their velocities are unchecked"
        return Finding("units", "note", detail, "move each joint by hand while preflight listens")
    return Finding("units", "ok", "joint velocities agree with the positions")


def _check_efforts(effort: Array, profile: Profile) -> Iterator[Finding]:
    """Plausible efforts give no finding, since nothing here shows that they are right."""
    remedy = "send each motor's torque in N m; the estimator is more accurate with it"
    if (np.abs(effort) > _LARGEST_EFFORT * profile.torque_limit).any():
        detail = f"an effort of {np.abs(effort).max():.3g} is far beyond the torque limit"
        yield Finding("units", "FAIL", detail, remedy)
    elif not effort.any():
        yield Finding("units", "note", "every effort is zero", remedy)
