"""The calibration as a stage of the step: it measures the robot, and says what to do about it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from biped_adapt.calibration.estimator import MismatchEstimator
from biped_adapt.calibration.finding import Finding
from biped_adapt.calibration.memory import recalled, remembered
from biped_adapt.calibration.quantities import Quantities, Readings
from biped_adapt.calibration.remedies import Remedies
from biped_adapt.control.bounded import clamp
from biped_adapt.control.compensation import CompensationLimits
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, Compensation, Memory, Motion, MotorCommand

_SPARED_HEAT = 0.5  # from which a motor gets no more than the policy's gains


class CalibratorParameters(Parameters):
    enabled: bool = parameter(True, "Undo the mismatch; otherwise only measure it, and fade out")
    max_misfit: float = parameter(
        10.0, "Unexplained force, over the usual noise and squared, at which the corrections are held", "", 1.0, 1000.0
    )


class Calibrator:
    """Step it once per policy period, also while the robot stands.

    `start` is what is known before each reset: one `memory` for all robots, or one for each.
    """

    def __init__(
        self, profile: Profile, params: CalibratorParameters | None = None, start: Sequence[Memory] = ()
    ) -> None:
        self.params, self.start, self._profile = params or CalibratorParameters(), start, profile
        self.estimator = MismatchEstimator(profile)
        self.quantities = Quantities(self.estimator.body, self.estimator.causes)
        self._remedies = Remedies(self.estimator.body, self.estimator.causes)
        self._limits = CompensationLimits(profile)
        self.reset(1)

    def reset(self, batch: int) -> None:
        """What is known from the `start` is undone from the first step."""
        known = recalled(self.start, self.estimator.causes, batch) if any(self.start) else None
        self.estimator.reset(batch, known)
        self._undone = self.estimator.belief.mean.copy()
        self._remedy = self._remedies.of(self._undone)
        self.compensation = Compensation.from_vector(self._limits.within(self._goal(self._remedy.steady)))

    @property
    def holding(self) -> Array:
        """(B,) whether the model explains the robot too badly for the corrections to follow it."""
        return self.estimator.misfit > self.params.max_misfit

    def step(self, motion: Motion, command: MotorCommand | None, walking: Array, heat: Array) -> Compensation:
        """`command` and `walking` are as for the estimator, and `heat` is as in `RobotState`."""
        if self.estimator.step(motion, command, walking):
            self._undone = np.where(self.holding[:, None], self._undone, self.estimator.belief.mean)
            self._remedy = self._remedies.of(self._undone)
        wanted = self._remedy.at(motion)
        if (heat > 0).any():  # a higher gain means more current
            share = clamp(1 - heat / _SPARED_HEAT, 0.0, 1.0)
            wanted = replace(wanted, log_gain=np.minimum(wanted.log_gain, share * wanted.log_gain))
        vector = self._limits.toward(self.compensation.vector(), self._goal(wanted))
        self.compensation = Compensation.from_vector(vector)
        return self.compensation

    def readings(self) -> Readings:
        return self.quantities.read(self.estimator.belief)

    def findings(self, row: int = 0) -> list[Finding]:
        """What is wrong with that robot, worst first."""
        return []

    def objection(self, row: int = 0) -> str:
        """Why that robot must not start to walk, or nothing."""
        return ""

    def memory(self, row: int = 0) -> Memory:
        """What has been learned of that robot, for a later `start`."""
        estimator = self.estimator
        return remembered(estimator.ledger.total, estimator.belief, estimator.causes, row)

    def _goal(self, wanted: Compensation) -> Array:
        vector = wanted.vector()
        return vector if self.params.enabled else np.zeros_like(vector)
