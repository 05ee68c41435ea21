"""The limits beyond which a robot has fallen or broken, and is better off damped."""

from collections.abc import Sequence
from operator import le

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.description import load_model
from biped_adapt.robot.profile import Profile

MAX_TILT_RAD = 1.0
WATCHDOG_S = 0.06  # a driver damps the joints when commands stop for this long
_ANGLE_MARGIN_RAD = 0.25  # a policy may lean on a hard stop, which gives, and an encoder's zero may be off
_SPEED_MARGIN = 1.5  # an impact drives a joint faster than its motor can
_DEFAULT_SPEED_RAD_S = 50.0
_ANY_ANGLE_RAD = 4 * np.pi


def tilt(orientation: Array) -> Array:
    """The angle between a body's z axis and the vertical, for quaternions (..., 4)."""
    return 2 * np.arcsin(np.minimum(np.hypot(orientation[..., 1], orientation[..., 2]), 1.0))


def undamped(profile: Profile) -> str:
    """Why a profile would fall on hardware and what to write in it, or nothing.

    A simulated joint may have damping of its own, and a real motor has next to none.
    """
    if not (names := [joint.name for joint in profile.file.joints if not joint.kd]):
        return ""
    joints = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
    return f"{joints} would walk with no damping, and fall. In {profile.path.name}, {_damping_to_write(profile)}"


def _damping_to_write(profile: Profile) -> str:
    """With `damping_is_kd`, no joint keeps the description's damping, so each one's kd must take it over."""
    model = load_model(profile)
    joints_by_kd: dict[float, list[str]] = {}
    for joint in profile.file.joints:
        damping = model.damping[model.joints[model.getJointId(joint.name)].idx_v]
        if not (joint.kd or damping):
            return f"give {joint.name} and every other joint the kd that the policy was trained with"
        if damping and not (joint.kd and profile.file.damping_is_kd):
            joints_by_kd.setdefault(joint.kd + damping, []).append(joint.name)
    gains = "; ".join(f"`kd: {kd:g}` for {', '.join(names)}" for kd, names in joints_by_kd.items())
    return f"write `damping_is_kd: true`, and add the description's damping to kd: {gains}"


class JointLimits:
    """The measured angles and speeds that a healthy robot stays within. `low` and `high` have a row for each."""

    def __init__(self, profile: Profile) -> None:
        model = load_model(profile)
        self._names = profile.joint_names
        joints = [model.joints[model.getJointId(name)] for name in self._names]
        angles = np.array([model.lowerPositionLimit, model.upperPositionLimit])[:, [joint.idx_q for joint in joints]]
        angles = np.where(angles[0] < angles[1], angles, [[-np.inf], [np.inf]]).clip(-_ANY_ANGLE_RAD, _ANY_ANGLE_RAD)
        rated = [model.velocityLimit[joint.idx_v] for joint in joints]
        speeds = np.array(
            [
                joint.speed_limit_rad_s or (_SPEED_MARGIN * speed if 0 < speed < 1e3 else _DEFAULT_SPEED_RAD_S)
                for joint, speed in zip(profile.file.joints, rated, strict=True)
            ]
        )
        self.low = np.array([angles[0] - _ANGLE_MARGIN_RAD, -speeds])
        self.high = np.array([angles[1] + _ANGLE_MARGIN_RAD, speeds])
        self._lows = self.low.ravel().tolist()
        self._highs = self.high.ravel().tolist()

    def within(self, measured: Array) -> Array:
        """For each value of (..., 2, J) angles and speeds. NaN is not within."""
        return (self.low <= measured) & (measured <= self.high)

    def exceeded(self, position: Array, velocity: Array) -> Array:
        """For each sample of (..., J) joints."""
        return np.asarray(~self.within(np.stack([position, velocity], axis=-2)).all(axis=(-2, -1)))

    def allow(self, values: Sequence[float]) -> bool:
        """For one sample's angles and then its speeds. At sensor rate, NumPy's calls cost more than this."""
        return all(map(le, self._lows, values)) and all(map(le, values, self._highs))

    def problem(self, measured: Array) -> str:
        """What is wrong with one (2, J) sample, or nothing."""
        if self.allow(measured.ravel().tolist()):
            return ""
        row, joint = np.argwhere(~self.within(measured))[0]
        quantity, unit = (("position", "rad"), ("speed", "rad/s"))[row]
        return (
            f"the {quantity} of {self._names[joint]} is {measured[row, joint]:.3g} {unit}, "
            f"outside {self.low[row, joint]:.3g} to {self.high[row, joint]:.3g}"
        )
