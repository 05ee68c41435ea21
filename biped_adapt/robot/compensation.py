"""The bounds on what the calibration may do, and how a stage follows it within them."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp, slew
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Compensation

# A lead adds to the policy's gain on the speeds, and a long delay has left little margin for that.
LONGEST_LEAD_S = 0.005
# For each part of a `Compensation`, in its unit: the lowest value, the highest, and the fastest change per second.
_LIMITS = {
    "filtered": (0.0, 1.0, 3.0),
    "imu_tilt": (-0.12, 0.12, 0.1),
    "gyro_bias": (-0.1, 0.1, 0.05),
    "lead": (0.0, LONGEST_LEAD_S, 0.02),
    "zero": (-0.12, 0.12, 0.12),
    "stance": (-0.25, 0.25, 0.25),
    "log_gain": (np.log(0.65), np.log(2.0), 1.0),
    "damping": (0.0, 0.5, 0.5),
    "effort": (-0.4, 0.4, 15.0),
}
_EFFORT_FADE_PER_S = 2.0


class CompensationLimits:
    """`low`, `high` and the largest `step` in one policy period, each laid out as `Compensation.vector`."""

    def __init__(self, profile: Profile) -> None:
        parts = vars(Compensation.none(1, len(profile.joint_names)))
        table = np.repeat([_LIMITS[name] for name in parts], [part.size for part in parts.values()], axis=0)
        self.low, self.high, rate = table.T
        self.step = rate * profile.period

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
        self._take(self._limits.within(start.vector()))

    def step(self, request: Compensation | None) -> Compensation:
        """`request` is the calibrator's latest, or None if that is stale."""
        if request is not None and np.isfinite(goal := request.vector()).all():
            self._take(self._limits.toward(self._vector, goal))
        elif self.active:
            self._take(self._vector.copy())
            self.value.effort[:] = slew(self.value.effort, 0.0, _EFFORT_FADE_PER_S * self._profile.period)
        return self.value

    def _take(self, vector: Array) -> None:
        self._vector = vector
        self.value = Compensation.from_vector(vector)
        self.active = bool(vector.any())
