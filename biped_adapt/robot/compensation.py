"""The bounds on what the calibration may do, and how a stage follows it within them."""

from typing import NamedTuple

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp, slew
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Compensation

# A lead adds to the policy's gain on the speeds, and a long delay has left little margin for that.
LONGEST_LEAD_S = 0.005
_EFFORT_FADE_PER_S = 2.0  # in torque limits, once the calibrator is silent


class _Limit(NamedTuple):
    low: float
    high: float
    rate_per_s: float


# For each part of a `Compensation`, in its unit.
_LIMITS = {
    "filtered": _Limit(0.0, 1.0, 3.0),  # a share
    "imu_tilt": _Limit(-0.12, 0.12, 0.1),  # rad
    "gyro_bias": _Limit(-0.1, 0.1, 0.05),  # rad/s
    "lead": _Limit(0.0, LONGEST_LEAD_S, 0.02),  # s
    "zero": _Limit(-0.12, 0.12, 0.12),  # rad
    "stance": _Limit(-0.25, 0.25, 0.25),  # rad
    "log_gain": _Limit(np.log(0.65), np.log(2.0), 1.0),
    "damping": _Limit(0.0, 0.5, 0.5),  # a share of kd
    "effort": _Limit(-0.4, 0.4, 15.0),  # a share of the torque limit
}


class CompensationLimits:
    """`low`, `high` and the largest `step` in one policy period, each laid out as `Compensation.vector`."""

    def __init__(self, profile: Profile) -> None:
        parts = vars(Compensation.none(1, len(profile.joint_names)))
        limits = [_LIMITS[name] for name in parts]
        sizes = [part.size for part in parts.values()]
        self.low, self.high, rate_per_s = np.repeat(limits, sizes, axis=0).T
        self.step = rate_per_s * profile.period

    def within(self, vector: Array) -> Array:
        return clamp(vector, self.low, self.high)

    def toward(self, vector: Array, goal: Array) -> Array:
        return slew(vector, self.within(goal), self.step)


class CompensationFollower:
    """Stands between the calibrator and a stage, so that neither a wrong nor a dead calibrator can jerk the robot.

    Without a request it holds what it has: the robot's mismatch is still there, and it may be standing because that is
    undone. Only the feed-forward fades, since it belongs to one moment of a stride.
    """

    def __init__(self, profile: Profile) -> None:
        self._limits = CompensationLimits(profile)
        self._profile = profile
        self.reset(1)

    def reset(self, batch: int, start: Compensation | None = None) -> None:
        """A walk may `start` with a compensation that is known already."""
        start = start or Compensation.none(batch, len(self._profile.joint_names))
        self._set(self._limits.within(start.vector()))

    def step(self, request: Compensation | None) -> Compensation:
        """`request` is the calibrator's latest, or None if that is stale."""
        goal = None if request is None else request.vector()
        if goal is not None and np.isfinite(goal).all():
            self._set(self._limits.toward(self._vector, goal))
        elif self.active:
            self._set(self._vector.copy())
            self.value.effort[:] = slew(self.value.effort, 0.0, _EFFORT_FADE_PER_S * self._profile.period)
        return self.value

    def _set(self, vector: Array) -> None:
        self._vector = vector
        self.value = Compensation.from_vector(vector)  # its parts are views of `_vector`
        self.active = bool(vector.any())
