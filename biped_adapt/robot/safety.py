"""The limits beyond which a robot has fallen or broken, and is better off damped.

Each rule is stated here for arrays. `motors/modes.py` adds the timing with which one robot faults on them, and
`would_fault` applies them to a batch of simulated ones.
"""

from collections.abc import Sequence
from operator import le

import numpy as np
import pinocchio as pin

from biped_adapt.core.arrays import Array
from biped_adapt.robot.description import load_model, q_indices, v_indices
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Sensors

MAX_TILT_RAD = 1.0  # of the base, beyond which the robot has fallen
WATCHDOG_S = 0.06  # a driver damps the joints when commands stop for this long
_LARGEST_TARGET_RAD = 1e3  # beyond this, a policy's output has diverged
_ANGLE_MARGIN_RAD = 0.25  # a policy may lean on a hard stop, which gives, and an encoder's zero may be off
_ANY_ANGLE_RAD = 4 * np.pi  # the limit of a joint that has none
_SPEED_MARGIN = 1.5  # a factor on the rated speed: an impact drives a joint faster than its motor can
_DEFAULT_SPEED_RAD_S = 50.0  # the limit of a joint that has no rated speed
_UNRATED_RAD_S = 1e3  # a description's speed limit of this size is a placeholder


def tilt(orientation: Array) -> Array:
    """The angle between a body's z axis and the vertical, for quaternions (..., 4)."""
    return 2 * np.arcsin(np.minimum(np.hypot(orientation[..., 1], orientation[..., 2]), 1.0))


def is_too_tilted(tilt_rad: Array | float, max_tilt_rad: float = MAX_TILT_RAD) -> Array:
    """NaN counts as too tilted."""
    return np.logical_not(tilt_rad <= max_tilt_rad)


def has_diverged(targets: Array) -> Array:
    """(B,) whether any of a policy's (B, J) targets is absurdly large, or not finite."""
    return np.asarray(~(np.abs(targets) < _LARGEST_TARGET_RAD).all(axis=1))


def would_fault(limits: "JointLimits", sensors: Sensors, orientation: Array, targets: Array) -> Array:
    """(B,) whether the stack would give each robot up, by the samples, estimate and targets of one policy period.

    Single samples beyond the joints' limits are forgiven, so it takes a whole period of them.
    """
    is_beyond_limits = limits.exceeded(sensors.position, sensors.velocity).all(axis=1)
    return is_too_tilted(tilt(orientation)) | has_diverged(targets) | is_beyond_limits


def undamped(profile: Profile) -> str:
    """Why a profile would fall on hardware and what to write in it, or nothing.

    A simulated joint may have damping of its own, and a real motor has next to none.
    """
    names = [joint.name for joint in profile.file.joints if not joint.kd]
    if not names:
        return ""
    joints = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
    return f"{joints} would walk with no damping, and fall. In {profile.path.name}, {_damping_to_write(profile)}"


def _damping_to_write(profile: Profile) -> str:
    """With `damping_is_kd`, no joint keeps the description's damping, so each one's kd must take it over."""
    model = load_model(profile)
    dampings = model.damping[v_indices(model, profile)]
    joints_by_kd: dict[float, list[str]] = {}
    for joint, damping in zip(profile.file.joints, dampings, strict=True):
        if not joint.kd and not damping:
            return f"give {joint.name} and every other joint the kd that the policy was trained with"
        kd_includes_damping = joint.kd and profile.file.damping_is_kd
        if damping and not kd_includes_damping:
            joints_by_kd.setdefault(joint.kd + damping, []).append(joint.name)

    gains = "; ".join(f"`kd: {kd:g}` for {', '.join(names)}" for kd, names in joints_by_kd.items())
    return f"write `damping_is_kd: true`, and add the description's damping to kd: {gains}"


def _angle_limits(model: pin.Model, profile: Profile) -> Array:
    """(2, J) the lowest and the highest angle, from the description."""
    limits = np.array([model.lowerPositionLimit, model.upperPositionLimit])[:, q_indices(model, profile)]
    is_limited = limits[0] < limits[1]
    return np.where(is_limited, limits, [[-np.inf], [np.inf]]).clip(-_ANY_ANGLE_RAD, _ANY_ANGLE_RAD)


def _speed_limits(model: pin.Model, profile: Profile) -> Array:
    """(J,) from the profile, or else from the description."""
    rated_speeds = model.velocityLimit[v_indices(model, profile)]
    limits = []
    for joint, rated in zip(profile.file.joints, rated_speeds, strict=True):
        if joint.speed_limit_rad_s:
            limits.append(joint.speed_limit_rad_s)
        elif 0 < rated < _UNRATED_RAD_S:
            limits.append(_SPEED_MARGIN * rated)
        else:
            limits.append(_DEFAULT_SPEED_RAD_S)
    return np.array(limits)


class JointLimits:
    """The measured angles and speeds that a healthy robot stays within. `low` and `high` are (2, J): angles, speeds."""

    def __init__(self, profile: Profile) -> None:
        model = load_model(profile)
        lowest_angles, highest_angles = _angle_limits(model, profile)
        speeds = _speed_limits(model, profile)
        self._names = profile.joint_names
        self.low = np.array([lowest_angles - _ANGLE_MARGIN_RAD, -speeds])
        self.high = np.array([highest_angles + _ANGLE_MARGIN_RAD, speeds])
        self._lows = self.low.ravel().tolist()
        self._highs = self.high.ravel().tolist()

    def within(self, measured: Array) -> Array:
        """For each value of (..., 2, J) angles and speeds. NaN is not within."""
        return (self.low <= measured) & (measured <= self.high)

    def exceeded(self, position: Array, velocity: Array) -> Array:
        """For each sample of (..., J) joints, whether any is beyond its limits."""
        return np.asarray(~self.within(np.stack([position, velocity], axis=-2)).all(axis=(-2, -1)))

    def allow(self, values: Sequence[float]) -> bool:
        """For one sample's angles and then its speeds. At sensor rate, NumPy's calls cost more than this."""
        return all(map(le, self._lows, values)) and all(map(le, values, self._highs))

    def problem(self, measured: Array) -> str:
        """What is wrong with one (2, J) sample, or nothing."""
        if self.allow(measured.ravel().tolist()):
            return ""
        row, joint = np.argwhere(~self.within(measured))[0]
        quantity, unit = ("position", "rad") if row == 0 else ("speed", "rad/s")
        return (
            f"the {quantity} of {self._names[joint]} is {measured[row, joint]:.3g} {unit}, "
            f"outside {self.low[row, joint]:.3g} to {self.high[row, joint]:.3g}"
        )
