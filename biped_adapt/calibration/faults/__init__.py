"""Watches for the faults of single joints, which no calibration can undo. `docs/findings.md` lists them."""

from collections import deque
from dataclasses import replace

import numpy as np

from biped_adapt.calibration.balance import BalanceCheck
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.faults.fault import JointFault, Kind
from biped_adapt.calibration.faults.limp import LimpByBalance, LimpByReport
from biped_adapt.calibration.faults.locked import Locked
from biped_adapt.calibration.faults.miswired import Miswired
from biped_adapt.calibration.faults.standing import Pose, StandTest
from biped_adapt.calibration.moments import Moments
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import Motion, MotorCommand

__all__ = ["JointFault", "JointFaults", "Kind"]

_STAND_GAIN_SHARE = 0.9  # of the standing kp, from which a robot that does not walk is in a stand and not passive
_ABSENT_UPDATES = 8  # for which a joint reports only zeros until it counts as absent: about a second
_LEAST_NOISY_SHARE = 0.75  # of the joints, whose speeds must show noise for one with none to stand out


class JointFaults:
    """Call `see` in each policy period, and `update` whenever the estimator has checked some moments.

    What a walk has shown stays named through a fall, until a walk contradicts it.
    """

    def __init__(self, body: Body, update_s: float) -> None:
        self._body = body
        self._limp_by_balance = LimpByBalance(body, update_s)
        self._limp_by_report = LimpByReport(body)
        self._locked = Locked(body)
        self._miswired = Miswired(body, update_s)
        self._motions: deque[Motion] = deque(maxlen=round(update_s / body.profile.period) + 1)
        self.reset(1)

    def reset(self, batch: int) -> None:
        for test in (self._limp_by_balance, self._limp_by_report, self._locked, self._miswired):
            test.reset(batch)
        self._motions.clear()
        self._stand_tests: dict[int, StandTest] = {}
        self._stands = np.zeros(batch, bool)
        self._blank_updates = np.zeros((batch, len(self._body.dofs)), int)

    @property
    def unresponsive(self) -> Array:
        """(B, J) the joints that more torque would not move."""
        return self._limp | self._locked.locked | self._absent

    @property
    def miswired(self) -> Array:
        """(B,) whether a walk has shown that the joints are not the ones that their readings say."""
        return self._miswired.found

    def see(self, motion: Motion) -> None:
        self._motions.append(motion)

    def update(
        self,
        moments: Moments,
        balance: BalanceCheck,
        by_strength: Array,
        strength: Array,
        command: MotorCommand | None,
        walking: Array,
    ) -> None:
        """`by_strength` is the balance's slope in each motor's strength, at the believed (B, J) `strength`."""
        upright = moments.upright & walking[:, None]
        checked = upright & (moments.samples > 0)
        if checked.any():
            self._limp_by_balance.step(moments, balance, by_strength, strength, checked)
            self._miswired.step(moments, balance, strength, self._limp, checked)
        self._locked.step(moments, balance, upright, checked)

        reported_torque = np.stack([motion.effort for motion in self._motions], axis=1)
        self._limp_by_report.step(moments, reported_torque)
        self._count_blanks(self._motions[-1])
        self._check_stands(moments, command, walking)

    def of(self, row: int) -> list[JointFault]:
        """One for each joint at most. A wrong motor table makes healthy motors look limp, so it comes first."""
        faults = _faults_of_kind(Kind.ABSENT, self._absent[row])
        faults += _faults_of_kind(Kind.LIMP, self._limp_by_report.limp[row])
        faults += _faults_of_kind(Kind.LOCKED, self._locked.locked[row])
        faults += self._miswired.faults(row)
        if row in self._stand_tests:
            faults += self._stand_tests[row].faults

        if not any(fault.is_wiring for fault in faults):
            for fault in _faults_of_kind(Kind.LIMP, self._limp_by_balance.limp[row]):
                reversal = self._miswired.possible_reversal(row, fault.joints[0])
                faults.append(replace(fault, alternative=reversal))
        return _first_for_each_joint(faults)

    def in_stand(self, row: int) -> list[JointFault]:
        """Those that the present stand shows, and that it would show to be gone."""
        if not self._stands[row]:
            return []

        profile = self._body.profile
        asked_nm = profile.stand_kp * np.abs(profile.default_pose - self._motions[-1].position[row])
        limp_under_load = self._limp_by_report.limp[row] & (asked_nm > self._limp_by_report.least_nm)
        shown = self._absent[row] | limp_under_load
        for fault in self._stand_tests[row].faults:
            shown[list(fault.joints)] = True
        return [fault for fault in self.of(row) if shown[list(fault.joints)].any()]

    @property
    def _limp(self) -> Array:
        return self._limp_by_balance.limp | self._limp_by_report.limp

    @property
    def _absent(self) -> Array:
        return self._blank_updates >= _ABSENT_UPDATES

    def _count_blanks(self, motion: Motion) -> None:
        """A driver fills the slot of a motor that is not there with zeros, as on a robot whose waist is bolted."""
        blank = (motion.position == 0) & (motion.velocity == 0) & (motion.effort == 0)
        others_show_noise = (motion.velocity != 0).mean(axis=1, keepdims=True) >= _LEAST_NOISY_SHARE
        counted = np.where(others_show_noise, self._blank_updates + 1, self._blank_updates)
        self._blank_updates = np.where(blank, counted, 0)

    def _check_stands(self, moments: Moments, command: MotorCommand | None, walking: Array) -> None:
        """Each stand gets a new test."""
        stood_before = self._stands
        if command is None or walking.all():
            self._stands = np.zeros_like(stood_before)
            self._stand_tests.clear()
            return

        is_stiff = (command.kp >= _STAND_GAIN_SHARE * self._body.profile.stand_kp).all(axis=1)
        self._stands = ~walking & is_stiff
        for row in np.flatnonzero(self._stands).tolist():
            if not stood_before[row]:
                self._stand_tests[row] = StandTest(self._body)
            self._stand_tests[row].step(self._pose(row, moments, command))

    def _pose(self, row: int, moments: Moments, command: MotorCommand) -> Pose:
        """With the angles as the encoders report them: the estimated zeros may have taken up part of a fault."""
        position = np.mean([motion.position[row] for motion in self._motions], axis=0)
        velocity = moments.velocity[row].mean(axis=0)
        torque = command.torque(position, velocity)[row]
        up_b = moments.up_b[row].mean(axis=0)
        return Pose(position, velocity, error=torque / command.kp[row], torque=torque, up_b=up_b)


def _faults_of_kind(kind: Kind, joints: Array) -> list[JointFault]:
    """One for each joint in a (J,) mask."""
    return [JointFault(kind, (joint,)) for joint in np.flatnonzero(joints).tolist()]


def _first_for_each_joint(faults: list[JointFault]) -> list[JointFault]:
    kept = []
    named_joints: set[int] = set()
    for fault in faults:
        if named_joints.isdisjoint(fault.joints):
            kept.append(fault)
            named_joints.update(fault.joints)
    return kept
