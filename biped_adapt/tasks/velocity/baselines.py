"""The benchmark's baseline: the simple loop that velocity adaptation has to beat."""

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.history import History, stride_weights
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, GainAdjustment, PolicyCommand, RobotState

_SLOPE_TIME_CONSTANT_S = 0.06  # of the filter that differentiates the wanted velocity


class PILoop:
    """A plain PI loop, with no guard. With w the wanted velocity, and e its error over the last stride,

        correction = kp e + ki integral(e) + factor (w + lead dw/dt) - w

    The integral stops where the command meets the end of its range. `gains` are (kp, ki), or (kp, ki, lead in s,
    factor) for a loop with feed-forward.
    """

    def __init__(self, profile: Profile, gains: Array) -> None:
        self._profile = profile
        self._stride_weights = stride_weights(profile)
        no_feed_forward = 0.0, 1.0
        self._kp, self._ki, self._lead_s, self._factor = (*gains, *no_feed_forward)[:4]
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._errors = History(batch, len(self._stride_weights), len(AXES))
        self._integral = np.zeros((batch, len(AXES)))
        self._filtered_wanted = np.zeros((batch, len(AXES)))

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        """The (B, 3) correction. It takes the arguments of `ReferenceAdapter.step`, and ignores the last two."""
        period = self._profile.period
        wanted = told.wanted
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        self._errors.push(wanted - velocity)
        error = self._stride_weights @ self._errors.window

        slope = (wanted - self._filtered_wanted) / max(_SLOPE_TIME_CONSTANT_S, period)
        self._filtered_wanted = self._filtered_wanted + slope * period
        feed_forward = self._factor * (wanted + self._lead_s * slope) - wanted
        without_integral = feed_forward + self._kp * error

        low = self._profile.command_min - wanted
        high = self._profile.command_max - wanted
        correction = without_integral + self._integral
        is_saturated = np.where(error > 0, correction >= high, correction <= low)
        self._integral = self._integral + np.where(is_saturated, 0.0, self._ki * error * period)
        return np.clip(without_integral + self._integral, low, high)
