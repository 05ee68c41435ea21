"""The PI loop that the reference adapter is compared with, for the hand."""

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.core import poses, rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand, RobotState
from biped_adapt.tasks.hand.parameters import HandParameters
from biped_adapt.tasks.hand.signals import Reach

_AXES = len(poses.POSE_AXES)
_OUT_OF_REACH_M = 0.02  # an arm that falls this short of its goal cannot follow a larger shift


class PILoop:
    """On the hand's error e in the heading frame, which needs no averaging over a stride:

        shift of the goal = kp e + ki * integral of e

    The integral does not wind up while the shift is at its limit, or the goal is out of the arm's reach.
    """

    def __init__(self, profile: Profile, gains: Array) -> None:
        """`gains` (2, ..., C) are kp and ki for the first 3 or all 6 axes. Any others get no shift."""
        params = HandParameters()
        self._period = profile.period
        self._limit = np.repeat([params.max_hand_correction, params.max_hand_turn], 3)
        unused_axes = np.zeros((*gains.shape[:-1], _AXES - gains.shape[-1]))
        self._kp, self._ki = np.concatenate([gains, unused_axes], axis=-1)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._integral = np.zeros((batch, _AXES))

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        """The (B, 6) shift, in m and rad."""
        reach: Reach = told.detail
        heading = rotations.heading(rotations.matrix(state.orientation))
        error = poses.turned(poses.difference(reach.goal, reach.hand), -heading)

        shift = self._kp * error + self._integral
        is_saturated = (np.abs(shift) >= self._limit) | (reach.shortfall[:, None] > _OUT_OF_REACH_M)
        would_wind_up = is_saturated & (error * shift > 0)
        self._integral = self._integral + np.where(would_wind_up, 0.0, self._ki * error * self._period)
        return np.clip(self._kp * error + self._integral, -self._limit, self._limit)
