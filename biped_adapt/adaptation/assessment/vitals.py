"""The concerns that need no model: how the robot is carried, whether it steps, and whether it has lurched."""

import numpy as np

from biped_adapt.adaptation import guard, thresholds
from biped_adapt.adaptation.guard import Concerns
from biped_adapt.adaptation.history import History
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import gravity_b
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import RobotState

_HEATING_S = 3.0  # over which the squared torque is averaged
_POSTURE_S = 2.0  # over which the lean is averaged, so that a steady lean is no lurch


class Vitals:
    def __init__(self, profile: Profile, batch: int) -> None:
        self._profile = profile
        self._recent = History(batch, profile.stride_steps, 3)  # both feet's load, and the uncertainty
        self._square_torque = np.zeros((batch, len(profile.joint_names)))
        self._lean = np.zeros((batch, 2))
        self._usual_lean = np.zeros((batch, 2))
        self._is_first = True

    def step(self, state: RobotState) -> None:
        period = self._profile.period
        uncertainty = np.broadcast_to(state.uncertainty[:, None], (len(self._lean), 1))
        self._lean = gravity_b(state.orientation)[:, :2]
        if self._is_first:  # or the empty past would count as unloaded feet, and the first lean as a lurch
            self._usual_lean = self._lean.copy()
        for _ in range(self._profile.stride_steps if self._is_first else 1):
            self._recent.push(np.hstack([state.foot_load, uncertainty]))
        square_torque = np.square(state.effort / self._profile.torque_limit)
        self._square_torque += (square_torque - self._square_torque) * period / _HEATING_S
        self._usual_lean += (self._lean - self._usual_lean) * period / _POSTURE_S
        self._is_first = False

    def torque(self) -> Array:
        """(B,) the largest RMS torque of any motor, as a share of its limit. No adapter could ease a free arm's."""
        return np.sqrt(self._square_torque[:, ~self._profile.in_arm].max(axis=1))

    def concerns(self) -> Concerns:
        left, right, uncertainty = self._recent.window.transpose(2, 0, 1)
        lurch = np.linalg.norm(self._lean - self._usual_lean, axis=1)
        return {
            guard.UNCERTAIN: thresholds.UNCERTAINTY_M_S.share(uncertainty.mean(axis=1)),
            guard.HELD: thresholds.SUPPORT.share((left + right).mean(axis=1)),
            guard.STUMBLING: thresholds.LURCH_RAD.share(lurch),
            guard.STANDING: thresholds.STEPPING.share((left - right).std(axis=1)),
        }
