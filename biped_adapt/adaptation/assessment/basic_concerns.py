"""The concerns that need no model: whether the feet carry the robot, whether they step, and whether it stumbles."""

import numpy as np

from biped_adapt.adaptation import guard, thresholds
from biped_adapt.adaptation.guard import Concerns
from biped_adapt.adaptation.history import History
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import gravity_b
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import RobotState

_TORQUE_TIME_CONSTANT_S = 3.0  # of the mean squared torque, which stands for a motor's heating
_TILT_TIME_CONSTANT_S = 2.0  # of the mean tilt. A stumble is measured from it, so that a steady lean is none


class BasicConcerns:
    """A tilt is (B, 2): the horizontal parts of gravity's direction in the base frame, which are about in rad."""

    def __init__(self, profile: Profile, batch: int) -> None:
        self._profile = profile
        self._last_stride = History(batch, profile.stride_steps, 3)  # left load, right load, velocity's uncertainty
        self._mean_square_torque = np.zeros((batch, len(profile.joint_names)))
        self._tilt = np.zeros((batch, 2))
        self._mean_tilt = np.zeros((batch, 2))
        self._has_started = False

    def step(self, state: RobotState) -> None:
        period = self._profile.period
        uncertainty = np.broadcast_to(state.uncertainty[:, None], (len(self._tilt), 1))
        sample = np.hstack([state.foot_load, uncertainty])
        self._tilt = gravity_b(state.orientation)[:, :2]
        if not self._has_started:
            self._start_from(sample)
        self._last_stride.push(sample)

        square_torque = np.square(state.effort / self._profile.torque_limit)
        self._mean_square_torque += (square_torque - self._mean_square_torque) * period / _TORQUE_TIME_CONSTANT_S
        self._mean_tilt += (self._tilt - self._mean_tilt) * period / _TILT_TIME_CONSTANT_S

    def torque(self) -> Array:
        """(B,) the largest RMS torque of any motor, as a share of its limit.

        The free arms are left out, since no adapter could lower their torque.
        """
        return np.sqrt(self._mean_square_torque[:, ~self._profile.in_arm].max(axis=1))

    def concerns(self) -> Concerns:
        left_load, right_load, uncertainty = self._last_stride.window.transpose(2, 0, 1)
        sudden_tilt = np.linalg.norm(self._tilt - self._mean_tilt, axis=1)
        return {
            guard.UNCERTAIN: thresholds.UNCERTAINTY_M_S.share(uncertainty.mean(axis=1)),
            guard.HELD: thresholds.SUPPORT.share((left_load + right_load).mean(axis=1)),
            guard.STUMBLING: thresholds.SUDDEN_TILT_RAD.share(sudden_tilt),
            guard.STANDING: thresholds.STEPPING.share((left_load - right_load).std(axis=1)),
        }

    def _start_from(self, sample: Array) -> None:
        """Take the past to have been like now. Zeros would count as unloaded feet, and the first tilt as a stumble."""
        self._mean_tilt = self._tilt.copy()
        for _ in range(self._profile.stride_steps):
            self._last_stride.push(sample)
        self._has_started = True
