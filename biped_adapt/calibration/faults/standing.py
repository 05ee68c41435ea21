"""Finds the faults of a joint that show while one robot stands in its default pose."""

from dataclasses import dataclass, replace

import numpy as np

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.faults.fault import JointFault, Kind, ankle_joints, leg_chains, wiring_faults
from biped_adapt.calibration.faults.statics import Statics
from biped_adapt.calibration.moments import UPRIGHT_COSINE
from biped_adapt.core.arrays import Array

_RESTING_RAD_S = 0.5  # a pose with a faster leg joint is not static
_CHECKS = 3  # in a row that name a fault, or clear it
_STUCK_RAD = 0.1  # from its target, for a joint to be suspected
_TOLERANCE_RAD = 0.09  # by which a flat sole may seem tilted
_BADLY_ZEROED_RAD = 0.17  # the same on a robot with bad zeros

# Misfits of `Statics`.
_SUSPICIOUS_MISFIT = 13.0  # above which a healthy robot does not fit
_GOOD_MISFIT = 10.0  # below which an explanation fits
_DECISIVE_MARGIN = 8.0  # by which one explanation must beat another
_CLOSE_MARGIN = 5.0  # within which the runner-up is named as an alternative
_ABOVE_ANKLE_PENALTY = 4.0  # a wrong motor table is less likely in a hip or a knee
_SECOND_FAULT_PENALTY = 2.0  # and in both legs

Explanation = tuple[JointFault, ...]  # one fault, the same fault in both legs, or none


@dataclass(frozen=True)
class Pose:
    """Of one robot at one moment."""

    position: Array  # (J,)
    velocity: Array
    error: Array  # the target less the position
    torque: Array  # that the PD law asks for
    up_b: Array


class StandTest:
    """A fault is named if no ground could explain the legs as they are reported, and some ground could with the fault.

    A wrong motor table hides again when the robot is lifted. So it stays named until a pose contradicts it.
    """

    def __init__(self, body: Body) -> None:
        self._statics = Statics(body)
        self._in_leg = body.in_leg
        self._ankles = set(ankle_joints(body))
        left, right = (wiring_faults(chain) for chain in leg_chains(body))
        self._wirings: list[Explanation] = [(fault,) for fault in left + right]
        if len(left) == len(right):
            self._wirings += zip(left, right, strict=True)

        self.faults: Explanation = ()
        self._votes = 0

    def step(self, pose: Pose) -> None:
        moves = np.abs(pose.velocity[self._in_leg]).max() > _RESTING_RAD_S
        if moves or pose.up_b[2] < UPRIGHT_COSINE:
            self._votes = 0
            return

        healthy_misfit = self._misfit(pose, ())
        proposed: Explanation = ()
        if self.faults:
            calls_for_change = self._is_refuted(pose, healthy_misfit)
        else:
            if healthy_misfit > _SUSPICIOUS_MISFIT:
                proposed = self._best_explanation(pose, healthy_misfit)
            calls_for_change = bool(proposed)

        self._votes = self._votes + 1 if calls_for_change else 0
        if self._votes >= _CHECKS:
            self.faults = proposed
            self._votes = 0

    def _is_refuted(self, pose: Pose, healthy_misfit: float) -> bool:
        fault = self.faults[0]
        if fault.is_wiring:
            return self._misfit(pose, self.faults) > healthy_misfit + _DECISIVE_MARGIN
        has_reached_target = abs(pose.error[fault.joints[0]]) < _STUCK_RAD / 2
        return healthy_misfit < _GOOD_MISFIT or has_reached_target

    def _best_explanation(self, pose: Pose, healthy_misfit: float) -> Explanation:
        """Or none, unless it fits well and far better than a healthy robot."""
        far_from_target = np.flatnonzero(self._in_leg & (np.abs(pose.error) > _STUCK_RAD)).tolist()
        candidates = self._wirings + [(JointFault(Kind.STUCK, (joint,)),) for joint in far_from_target]
        misfits = {faults: self._misfit(pose, faults) + self._penalty(faults) for faults in candidates}
        best, *others = sorted(misfits, key=lambda faults: misfits[faults])
        if misfits[best] > _GOOD_MISFIT or misfits[best] > healthy_misfit - _DECISIVE_MARGIN:
            return ()

        # Bad zeros tilt a sole too. They can pass for most faults, but hardly for the two angles of a swapped ankle.
        is_ankle_swap = best[0].kind is Kind.SWAPPED and self._ankles.issuperset(best[0].joints)
        if not is_ankle_swap and self._misfit(pose, (), _BADLY_ZEROED_RAD) < _SUSPICIOUS_MISFIT:
            return ()

        runner_up = next(faults for faults in others if set(faults).isdisjoint(best))
        if misfits[runner_up] < misfits[best] + _CLOSE_MARGIN and len(best) == 1:
            return (replace(best[0], alternative=runner_up[0]),)
        return best

    def _penalty(self, faults: Explanation) -> float:
        """What is added to the misfit of an explanation that is less likely beforehand."""
        penalty = _SECOND_FAULT_PENALTY * (len(faults) - 1)
        if faults[0].is_wiring and not self._ankles.issuperset(faults[0].joints):
            penalty += _ABOVE_ANKLE_PENALTY
        return penalty

    def _misfit(self, pose: Pose, faults: Explanation, tolerance_rad: float = _TOLERANCE_RAD) -> float:
        """Of the statics, if the robot has those faults."""
        position = pose.position
        torque = pose.torque
        for fault in faults:
            position = fault.rewired(position)
            torque = fault.rewired(torque)
        stuck = tuple(fault.joints[0] for fault in faults if not fault.is_wiring)
        return self._statics.misfit(position, torque, pose.up_b, stuck, tolerance_rad)
