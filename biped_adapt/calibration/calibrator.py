"""The calibration as a stage of the step: it measures the robot, and says what to do about it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from biped_adapt.calibration.balance import BalanceCheck
from biped_adapt.calibration.carrying import Carrying
from biped_adapt.calibration.estimator import MismatchEstimator
from biped_adapt.calibration.faults import JointFaults, Kind
from biped_adapt.calibration.finding import Finding
from biped_adapt.calibration.findings import Findings, Treatment
from biped_adapt.calibration.findings.joints import fault_finding, objection
from biped_adapt.calibration.memory import combined, recalled, remembered
from biped_adapt.calibration.moments import Moments
from biped_adapt.calibration.quantities import Quantities, Readings
from biped_adapt.calibration.remedies import Remedies
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.robot.compensation import CompensationLimits
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Compensation, Memory, Motion, MotorCommand

_TOO_HOT = 0.5  # `RobotState.heat` from which a motor gets no more than the policy's gains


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
        self.params = params or CalibratorParameters()
        self.start = start
        self._profile = profile
        self.estimator = MismatchEstimator(profile)
        self.quantities = Quantities(self.estimator.body, self.estimator.causes)
        self._remedies = Remedies(self.estimator.body, self.estimator.causes)
        self._carrying = Carrying(self.estimator.body, self.estimator.causes)
        self._limits = CompensationLimits(profile)
        self._faults = JointFaults(self.estimator.body, self.estimator.update_s)
        self._findings = Findings(self.estimator, self.quantities)
        self.reset(1)

    def reset(self, batch: int) -> None:
        """What is known from the `start` is undone from the first step."""
        known = recalled(self.start, self.estimator.causes, batch) if any(self.start) else None
        self.estimator.reset(batch, known)
        self._faults.reset(batch)
        self._findings.reset(batch, informed=known is not None)

        self._mismatch_at_start = self.estimator.belief.mean.copy()
        self._corrected_mismatch = self._mismatch_at_start
        self._ground_turns_b = np.zeros((2, batch, 3))  # `Ground`'s slope and vertical error, as far as corrected
        self._heat: Array | None = None  # while any motor is hot
        self._remedy = self._remedies.of(self._corrected_mismatch)
        self._remedy_on_ground = self._remedy
        self.compensation = Compensation.from_vector(self._limits.within(self._goal(self._remedy.steady)))

    @property
    def holding(self) -> Array:
        """(B,) whether the model explains the robot too badly for the corrections to follow it."""
        return self.estimator.misfit > self.params.max_misfit

    def step(self, motion: Motion, command: MotorCommand | None, walking: Array, heat: Array) -> Compensation:
        """`command` and `walking` are as for the estimator, and `heat` is as in `RobotState`."""
        mismatch = self.estimator.belief.mean.copy()
        self._faults.see(motion)
        checked = self.estimator.step(motion, command, walking)
        if checked is not None:
            moments, balance = checked
            self._update_faults(moments, balance, mismatch, command, walking)
            self._findings.see(moments)
            self._update_remedy(moments)
            self._update_ground_remedy()

        link_position = motion.position - self._remedy.steady.zero
        hand_load_torque = self._carrying.torque(self._corrected_mismatch, link_position)
        wanted = self._remedy_on_ground.at(motion, hand_load_torque)
        self._heat = heat if (heat > 0).any() else None
        if self._heat is not None:
            wanted = _derated(wanted, heat)

        vector = self._limits.toward(self.compensation.vector(), self._goal(wanted))
        self.compensation = Compensation.from_vector(vector)
        return self.compensation

    def readings(self) -> Readings:
        return self.quantities.read(self.estimator.belief)

    def findings(self, row: int = 0) -> list[Finding]:
        """What is wrong with that robot, worst first. After a fall, they are still those of the walk."""
        faults = self._faults.of(row)
        in_stand = self._faults.in_stand(row)
        named = [fault_finding(fault, self._profile.joint_names, fault in in_stand) for fault in faults]
        if any(fault.kind is not Kind.LIMP for fault in faults):
            return named  # the model is not this robot's, so its fit says nothing
        responsive = ~self._faults.unresponsive[row]
        return named + self._findings.of(row, self._treatment(row), responsive)

    def objection(self, row: int = 0) -> str:
        """Why that robot must not start to walk, or nothing."""
        return objection(self._faults.in_stand(row), self._profile.joint_names)

    def memory(self, row: int = 0) -> Memory:
        """What has been learned of that robot, for a later `start`. Nothing is learned while a joint has a fault."""
        if self._faults.of(row):
            return combined(self.start[row % len(self.start)]) if self.start else {}
        estimator = self.estimator
        return remembered(estimator.evidence.total, estimator.belief, estimator.causes, row)

    def _update_faults(
        self, moments: Moments, balance: BalanceCheck, mismatch: Array, command: MotorCommand | None, walking: Array
    ) -> None:
        """After the estimator has checked those moments against that `mismatch`."""
        causes = self.estimator.causes
        by_strength = balance.slope[..., causes["joint_strength"]]
        strength = 1 + mismatch @ causes.strength.T
        self._faults.update(moments, balance, by_strength, strength, command, walking)

    def _update_remedy(self, moments: Moments) -> None:
        """It follows the belief, unless the model does not fit. Of a miswired robot nothing measured is believed."""
        mismatch = np.where(self.holding[:, None], self._corrected_mismatch, self.estimator.belief.mean)
        mismatch = np.where(self._faults.miswired[:, None], self._mismatch_at_start, mismatch)
        self._corrected_mismatch = mismatch

        arms_moment_b = self._carrying.center_moment(mismatch, moments.position[:, -1])
        self._remedy = self._remedies.of(mismatch, arms_moment_b, self._carrying.inertia_factor(mismatch))
        unresponsive = self._faults.unresponsive
        if unresponsive.any():
            self._remedy = self._remedy.without(unresponsive)

    def _update_ground_remedy(self) -> None:
        """Under the same rules as `_update_remedy`."""
        ground = self.estimator.ground
        turns_b = np.array([ground.slope_b, ground.vertical_error_b])
        if self._profile.sees:  # a policy with a height scan meets the slope itself
            turns_b[0] = 0.0
        turns_b = np.where(self.holding[:, None], self._ground_turns_b, turns_b)
        self._ground_turns_b = np.where(self._faults.miswired[:, None], 0.0, turns_b)

        slope_b, vertical_error_b = self._ground_turns_b
        self._remedy_on_ground = self._remedies.on_ground(self._remedy, slope_b, vertical_error_b)

    def _treatment(self, row: int) -> Treatment:
        wanted = self._remedy.steady.vector()[[row]]
        heat = 0.0 if self._heat is None else self._heat
        return Treatment(
            enabled=self.params.enabled,
            frozen=bool(self.holding[row]),
            wanted=_without_batch_axis(wanted),
            allowed=_without_batch_axis(self._limits.within(wanted)),
            heat=np.broadcast_to(heat, self._remedy.friction.shape)[row],
        )

    def _goal(self, wanted: Compensation) -> Array:
        """The vector that the compensation moves toward."""
        vector = wanted.vector()
        return vector if self.params.enabled else np.zeros_like(vector)


def _derated(wanted: Compensation, heat: Array) -> Compensation:
    """A higher gain or a feed-forward means more current, so a hot motor gets less of both. A lowered gain stays."""
    share = clamp(1 - heat / _TOO_HOT, 0.0, 1.0)
    log_gain = np.minimum(wanted.log_gain, share * wanted.log_gain)
    return replace(wanted, log_gain=log_gain, effort=share * wanted.effort)


def _without_batch_axis(vector: Array) -> Compensation:
    """From the vector of a batch of one."""
    parts = vars(Compensation.from_vector(vector)).values()
    return Compensation(*(part[0] for part in parts))
