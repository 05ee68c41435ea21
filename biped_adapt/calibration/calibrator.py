"""The calibration as a stage of the step: it measures the robot, and says what to do about it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from biped_adapt.calibration.balance import Balanced
from biped_adapt.calibration.carrying import Carrying
from biped_adapt.calibration.estimator import MismatchEstimator
from biped_adapt.calibration.faults import JointFaults, Kind
from biped_adapt.calibration.finding import Finding
from biped_adapt.calibration.findings import Findings, Treatment
from biped_adapt.calibration.findings.joints import fault_finding, objection
from biped_adapt.calibration.memory import combined, recalled, remembered
from biped_adapt.calibration.moments import Moments
from biped_adapt.calibration.quantities import Quantities, Readings
from biped_adapt.calibration.remedies import Remedies, Remedy
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.robot.compensation import CompensationLimits
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Compensation, Memory, Motion, MotorCommand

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
        self._known = self._undone = self.estimator.belief.mean.copy()
        self._ground_turns_b = np.zeros((2, batch, 3))
        self._heat: Array | None = None
        self._remedy = self._applied = self._remedies.of(self._undone)
        self.compensation = Compensation.from_vector(self._limits.within(self._goal(self._remedy.steady)))

    @property
    def holding(self) -> Array:
        """(B,) whether the model explains the robot too badly for the corrections to follow it."""
        return self.estimator.misfit > self.params.max_misfit

    def step(self, motion: Motion, command: MotorCommand | None, walking: Array, heat: Array) -> Compensation:
        """`command` and `walking` are as for the estimator, and `heat` is as in `RobotState`."""
        mismatch = self.estimator.belief.mean.copy()
        self._faults.see(motion)
        if checked := self.estimator.step(motion, command, walking):
            self._update(*checked, mismatch, command, walking)
        links = motion.position - self._remedy.steady.zero
        wanted = self._applied.at(motion, self._carrying.torque(self._undone, links))
        self._heat = heat if (heat > 0).any() else None
        if self._heat is not None:  # a higher gain or a feed-forward means more current
            share = clamp(1 - heat / _SPARED_HEAT, 0.0, 1.0)
            wanted = replace(
                wanted, log_gain=np.minimum(wanted.log_gain, share * wanted.log_gain), effort=share * wanted.effort
            )
        vector = self._limits.toward(self.compensation.vector(), self._goal(wanted))
        self.compensation = Compensation.from_vector(vector)
        return self.compensation

    def readings(self) -> Readings:
        return self.quantities.read(self.estimator.belief)

    def findings(self, row: int = 0) -> list[Finding]:
        """What is wrong with that robot, worst first. After a fall, they are still those of the walk."""
        faults = self._faults.of(row)
        refusing = self._faults.in_stand(row)
        named = [fault_finding(fault, self._profile.joint_names, fault in refusing) for fault in faults]
        if any(fault.kind is not Kind.LIMP for fault in faults):
            return named  # the model is not this robot's, so its fit says nothing
        return named + self._findings.of(row, self._treatment(row), ~self._faults.unresponsive[row])

    def objection(self, row: int = 0) -> str:
        """Why that robot must not start to walk, or nothing."""
        return objection(self._faults.in_stand(row), self._profile.joint_names)

    def memory(self, row: int = 0) -> Memory:
        """What has been learned of that robot, for a later `start`. Nothing is learned while a joint has a fault."""
        if self._faults.of(row):
            return combined(self.start[row % len(self.start)]) if self.start else {}
        estimator = self.estimator
        return remembered(estimator.ledger.total, estimator.belief, estimator.causes, row)

    def _update(
        self, moments: Moments, balanced: Balanced, mismatch: Array, command: MotorCommand | None, walking: Array
    ) -> None:
        """After the estimator has checked those moments against that `mismatch`."""
        causes = self.estimator.causes
        faults = self._faults
        by_strength = balanced.slope[..., causes["joint_strength"]]
        faults.update(moments, balanced, by_strength, 1 + mismatch @ causes.strength.T, command, walking)
        self._findings.see(moments)
        self._undone = np.where(self.holding[:, None], self._undone, self.estimator.belief.mean)
        self._undone = np.where(faults.miswired[:, None], self._known, self._undone)
        arms_moment_b = self._carrying.center_moment(self._undone, moments.position[:, -1])
        self._remedy = self._remedies.of(self._undone, arms_moment_b, self._carrying.inertia_factor(self._undone))
        if (unresponsive := faults.unresponsive).any():
            self._remedy = _sparing(self._remedy, unresponsive)
        turns_b = np.array([self.estimator.ground.slope_b, self.estimator.ground.vertical_error_b])
        if self._profile.sees:  # the policy meets the slope itself
            turns_b[0] = 0.0
        turns_b = np.where(self.holding[:, None], self._ground_turns_b, turns_b)
        self._ground_turns_b = np.where(faults.miswired[:, None], 0.0, turns_b)
        self._applied = self._remedies.on_ground(self._remedy, *self._ground_turns_b)

    def _treatment(self, row: int) -> Treatment:
        wanted = self._remedy.steady.vector()[[row]]
        both = Compensation.from_vector(np.vstack([wanted, self._limits.within(wanted)]))
        wanted_alone, allowed = (Compensation(*parts) for parts in zip(*vars(both).values(), strict=True))
        heat = np.broadcast_to(0.0 if self._heat is None else self._heat, self._remedy.friction.shape)[row]
        return Treatment(self.params.enabled, bool(self.holding[row]), wanted_alone, allowed, heat)

    def _goal(self, wanted: Compensation) -> Array:
        vector = wanted.vector()
        return vector if self.params.enabled else np.zeros_like(vector)


def _sparing(remedy: Remedy, joints: Array) -> Remedy:
    """Without any change to the gains or the torque of those (B, J) joints."""
    steady = replace(
        remedy.steady,
        **{part: np.where(joints, 0.0, getattr(remedy.steady, part)) for part in ("log_gain", "damping", "effort")},
    )
    support = np.where(joints[:, None], 0.0, remedy.support)
    friction = np.where(joints, 0.0, remedy.friction)
    return Remedy(steady, support, friction, np.where(joints, 0.0, remedy.per_torque))
