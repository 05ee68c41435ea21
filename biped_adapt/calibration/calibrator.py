"""The calibration as a stage of the step: it measures the robot, and says what to do about it."""

from dataclasses import replace

import numpy as np

from biped_adapt.calibration.estimator import MismatchEstimator
from biped_adapt.calibration.remedies import Remedies
from biped_adapt.control.compensation import CompensationLimits
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, Compensation, Motion, MotorCommand

_SPARED_HEAT = 0.5  # from which a motor gets no more than the policy's gains


class CalibratorParameters(Parameters):
    enabled: bool = parameter(True, "Undo the mismatch; otherwise only measure it, and fade out")


class Calibrator:
    """Step it once per policy period, also while the robot stands."""

    def __init__(self, profile: Profile, params: CalibratorParameters | None = None) -> None:
        self.params, self._profile = params or CalibratorParameters(), profile
        self.estimator = MismatchEstimator(profile)
        self._remedies = Remedies(self.estimator.body, self.estimator.causes)
        self._limits = CompensationLimits(profile)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.estimator.reset(batch)
        self._remedy = self._remedies.of(self.estimator.belief.mean)
        self.compensation = replace(Compensation.none(batch, len(self._profile.joint_names)), filtered=np.ones(batch))

    def step(self, motion: Motion, command: MotorCommand | None, walking: Array, heat: Array) -> Compensation:
        if self.estimator.step(motion, command, walking):
            self._remedy = self._remedies.of(self.estimator.belief.mean)
        goal = self._remedy.at(motion).vector()
        self.compensation = Compensation.from_vector(self._limits.toward(self.compensation.vector(), goal))
        return self.compensation
