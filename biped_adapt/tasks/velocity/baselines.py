"""The simple loop that velocity adaptation has to beat."""

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.history import History, stride_weights
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, GainAdjustment, PolicyCommand, RobotState

_SMOOTHING_S = 0.06  # of the wanted velocity's slope


class PILoop:
    """On the stride-averaged error, with anti-windup.

    `gains` are kp and ki. Two more, a lead in seconds and a factor, feed the wanted velocity forward.
    """

    def __init__(self, profile: Profile, gains: Array) -> None:
        self._profile = profile
        self._weights = stride_weights(profile)
        self._kp, self._ki, self._lead, self._factor = (*gains, 0.0, 1.0)[:4]
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._errors = History(batch, len(self._weights), len(AXES))
        self._integral, self._lagging = np.zeros((2, batch, len(AXES)))

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        period = self._profile.period
        wanted = told.wanted
        self._errors.push(
            wanted - planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        )
        error = self._weights @ self._errors.window
        slope = (wanted - self._lagging) / max(_SMOOTHING_S, period)
        self._lagging = self._lagging + slope * period
        prompt = self._factor * (wanted + self._lead * slope) - wanted + self._kp * error
        low = self._profile.command_min - wanted
        high = self._profile.command_max - wanted
        winding_up = np.where(error > 0, prompt + self._integral >= high, prompt + self._integral <= low)
        self._integral = self._integral + self._ki * error * period * ~winding_up
        return np.clip(prompt + self._integral, low, high)
