"""Watches for the faults of single joints, which no calibration can undo. `docs/findings.md` lists them."""

from collections import deque
from dataclasses import replace

import numpy as np

from biped_adapt.calibration.balance import Balanced
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.faults.fault import JointFault, Kind
from biped_adapt.calibration.faults.limp import LimpByBalance, LimpByReport
from biped_adapt.calibration.faults.locked import Locked
from biped_adapt.calibration.faults.miswired import Miswired
from biped_adapt.calibration.faults.standing import Pose, Standing
from biped_adapt.calibration.moments import Moments
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import Motion, MotorCommand

__all__ = ["JointFault", "JointFaults", "Kind"]

_UPRIGHT = np.cos(0.5)
_HELD_STIFFNESS = 0.9  # of the standing gains
_ABSENT_UPDATES = 8
_LIVELY = 0.75  # the share of the joints whose speeds must show noise, for one with none to stand out


class JointFaults:
    """Call `see` in each policy period, and `update` whenever the estimator has checked some moments.

    What a walk has shown stays named through a fall, until a walk contradicts it.
    """

    def __init__(self, body: Body, update_s: float) -> None:
        self._body = body
        self._by_balance = LimpByBalance(body, update_s)
        self._by_report = LimpByReport(body)
        self._locked = Locked(body)
        self._miswired = Miswired(body, update_s)
        self._motions: deque[Motion] = deque(maxlen=round(update_s / body.profile.period) + 1)
        self.reset(1)

    def reset(self, batch: int) -> None:
        for test in (self._by_balance, self._by_report, self._locked, self._miswired):
            test.reset(batch)
        self._motions.clear()
        self._standing: dict[int, Standing] = {}
        self._held = np.zeros(batch, bool)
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
        balanced: Balanced,
        by_strength: Array,
        strength: Array,
        command: MotorCommand | None,
        walking: Array,
    ) -> None:
        """`by_strength` is the balance's slope in each motor's strength, at the believed (B, J) `strength`."""
        upright = (moments.world[..., 2, 2] > _UPRIGHT) & walking[:, None]
        checked = upright & (moments.samples > 0)
        if checked.any():
            self._by_balance.step(moments, balanced, by_strength, strength, checked)
            self._miswired.step(moments, balanced, strength, self._limp, checked)
        self._locked.step(moments, balanced, upright, checked)
        self._by_report.step(moments, np.stack([motion.effort for motion in self._motions], axis=1))
        self._count_blanks(self._motions[-1])
        self._check_stands(moments, command, walking)

    def of(self, row: int) -> list[JointFault]:
        """One for each joint at most. A wrong table makes sound motors look limp, so it comes first."""

        def each(kind: Kind, shown: Array) -> list[JointFault]:
            return [JointFault(kind, (joint,)) for joint in np.flatnonzero(shown[row]).tolist()]

        faults = each(Kind.ABSENT, self._absent) + each(Kind.LIMP, self._by_report.limp)
        faults += each(Kind.LOCKED, self._locked.locked) + self._miswired.faults(row)
        faults += self._standing[row].faults if row in self._standing else ()
        if not any(fault.is_wiring for fault in faults):
            limp = each(Kind.LIMP, self._by_balance.limp)
            faults += [replace(fault, alternative=self._miswired.open_reversal(row, *fault.joints)) for fault in limp]
        distinct: list[JointFault] = []
        for fault in faults:
            if not any(set(fault.joints) & set(other.joints) for other in distinct):
                distinct.append(fault)
        return distinct

    def in_stand(self, row: int) -> list[JointFault]:
        """Those that the present stand shows, and that it would show to be gone."""
        if not self._held[row]:
            return []
        error = np.abs(self._body.profile.default_pose - self._motions[-1].position[row])
        silent = self._by_report.limp[row] & (self._body.profile.stand_kp * error > self._by_report.least_nm)
        shown = self._absent[row] | silent
        shown[[joint for fault in self._standing[row].faults for joint in fault.joints]] = True
        return [fault for fault in self.of(row) if shown[list(fault.joints)].any()]

    @property
    def _limp(self) -> Array:
        return self._by_balance.limp | self._by_report.limp

    @property
    def _absent(self) -> Array:
        return self._blank_updates >= _ABSENT_UPDATES

    def _count_blanks(self, motion: Motion) -> None:
        """A driver fills the slot of a motor that is not there with zeros, as on a robot whose waist is bolted."""
        blank = (motion.position == 0) & (motion.velocity == 0) & (motion.effort == 0)
        lively = (motion.velocity != 0).mean(axis=1, keepdims=True) >= _LIVELY
        self._blank_updates = np.where(blank, self._blank_updates + lively, 0)

    def _check_stands(self, moments: Moments, command: MotorCommand | None, walking: Array) -> None:
        was_held = self._held
        self._held = np.zeros_like(self._held)
        if command is None or walking.all():
            self._standing.clear()
            return
        self._held = ~walking & (command.kp >= _HELD_STIFFNESS * self._body.profile.stand_kp).all(axis=1)
        for row in np.flatnonzero(self._held).tolist():
            if not was_held[row]:
                self._standing[row] = Standing(self._body)
            # As the encoders report it: the estimated zeros may have taken up part of a fault.
            position = np.mean([motion.position[row] for motion in self._motions], axis=0)
            velocity = moments.velocity[row].mean(axis=0)
            world = moments.world[row].mean(axis=0)
            torque = command.torque(position, velocity)[row]
            self._standing[row].step(Pose(position, velocity, torque / command.kp[row], torque, world[2]))
