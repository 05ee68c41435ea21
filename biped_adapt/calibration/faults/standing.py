"""Finds the faults of a joint that show while one robot is held in its default pose."""

from dataclasses import dataclass, replace

import numpy as np

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.faults.fault import JointFault, Kind, leg_chains, wiring_faults
from biped_adapt.calibration.faults.statics import Statics
from biped_adapt.core.arrays import Array

_RESTING_RAD_S = 0.5
_UPRIGHT = np.cos(0.5)
_CHECKS = 3  # in a row that name a fault, or clear it
# Misfits of the statics: above which the sound robot does not fit, below which a fault does, and the least difference.
_UNSOUND, _FITS, _DECISIVE = 13.0, 10.0, 8.0
_TOLERANCE_RAD, _BADLY_ZEROED_RAD = 0.09, 0.17  # by which a flat sole may seem tilted
_STUCK_RAD = 0.1  # from its target
_ABOVE_THE_ANKLE, _SECOND_FAULT = 4.0, 2.0  # added to the misfit of a wrong table that is less likely
_AS_GOOD = 5.0


@dataclass(frozen=True)
class Pose:
    """Of one robot at one moment."""

    position: Array  # (J,)
    velocity: Array
    error: Array  # the target less the position
    torque: Array  # that the PD law asks for
    up_b: Array


class Standing:
    """A fault is named if no ground could explain the legs as they are reported, and some ground could with the fault.

    A wrong motor table hides again when the robot is lifted. So it stays named until a pose contradicts it.
    """

    def __init__(self, body: Body) -> None:
        self._statics = Statics(body)
        self._in_leg = body.legs.any(axis=0)
        left, right = (wiring_faults(chain) for chain in leg_chains(body))
        self._wirings: list[tuple[JointFault, ...]] = [(fault,) for fault in left + right]
        self._wirings += zip(left, right, strict=True) if len(left) == len(right) else []
        self._ankles = {joint for chain in leg_chains(body) for joint in chain[-2:]}
        self.clear()

    def clear(self) -> None:
        self.faults: tuple[JointFault, ...] = ()
        self._votes = 0

    def step(self, pose: Pose) -> None:
        if np.abs(pose.velocity[self._in_leg]).max() > _RESTING_RAD_S or pose.up_b[2] < _UPRIGHT:
            self._votes = 0
            return
        sound = self._misfit(pose, ())
        if self.faults:
            self._votes = self._votes + 1 if self._is_refuted(pose, sound) else 0
            if self._votes >= _CHECKS:
                self.clear()
            return
        faults = self._explanation(pose, sound) if sound > _UNSOUND else ()
        self._votes = self._votes + 1 if faults else 0
        if self._votes >= _CHECKS:
            self.faults = faults
            self._votes = 0

    def _is_refuted(self, pose: Pose, sound: float) -> bool:
        if not self.faults[0].is_wiring:
            return sound < _FITS or abs(pose.error[self.faults[0].joints[0]]) < _STUCK_RAD / 2
        return self._misfit(pose, self.faults) > sound + _DECISIVE

    def _explanation(self, pose: Pose, sound: float) -> tuple[JointFault, ...]:
        far = np.flatnonzero(self._in_leg & (np.abs(pose.error) > _STUCK_RAD)).tolist()
        candidates = self._wirings + [(JointFault(Kind.STUCK, (joint,)),) for joint in far]
        misfits = {faults: self._misfit(pose, faults) + self._penalty(faults) for faults in candidates}
        best, *others = sorted(misfits, key=misfits.__getitem__)
        if misfits[best] > _FITS or misfits[best] > sound - _DECISIVE:
            return ()
        # Bad zeros tilt a sole too. They can pass for most faults, but hardly for the two angles of a swapped ankle.
        is_ankle_swap = best[0].kind is Kind.SWAPPED and set(best[0].joints) <= self._ankles
        if not is_ankle_swap and self._misfit(pose, (), _BADLY_ZEROED_RAD) < _UNSOUND:
            return ()
        rival = next(faults for faults in others if not set(faults) & set(best))
        if misfits[rival] < misfits[best] + _AS_GOOD and len(best) == 1:
            return (replace(best[0], alternative=rival[0]),)
        return best

    def _penalty(self, faults: tuple[JointFault, ...]) -> float:
        above_the_ankle = faults[0].is_wiring and not set(faults[0].joints) <= self._ankles
        return (_ABOVE_THE_ANKLE if above_the_ankle else 0.0) + _SECOND_FAULT * (len(faults) - 1)

    def _misfit(self, pose: Pose, faults: tuple[JointFault, ...], tolerance_rad: float = _TOLERANCE_RAD) -> float:
        position = pose.position
        torque = pose.torque
        for fault in faults:
            position = fault.rewired(position)
            torque = fault.rewired(torque)
        stuck = tuple(fault.joints[0] for fault in faults if not fault.is_wiring)
        return self._statics.misfit(position, torque, pose.up_b, stuck, tolerance_rad)
