"""Finds a joint that stays where it is in a walk, whatever torque it is given."""

from collections import deque

import numpy as np

from biped_adapt.calibration.balance import BalanceCheck
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.moments import Moments
from biped_adapt.core.arrays import Array

_WINDOW_UPDATES = 16  # over which a joint is judged: about two seconds
_UPDATES_PER_CHECK = 4
_CHECKS = 3  # in a row that name a joint, or clear it
_LEAST_TORQUE_CHANGE = 0.035  # that must move a joint, as a share of its limit and on top of the described friction
_WALKING_RAD = 0.02  # RMS change per update of the legs' angles, from which the robot walks

# Mobility is the change of a joint's angle over the change of its PD error.
_RIGID_MOBILITY = 0.015  # below which a leg's joint is locked
_FREE_MOBILITY = 0.25  # above which any joint is free again
# Outside the legs, a joint of such a mobility is locked if more than that share of its torque's change is unexplained.
_LOW_MOBILITIES = 0.04, 0.15
_UNEXPLAINED_SHARES = 0.5, 0.8


def _rms_change(signal: Array) -> Array:
    """(B, J) from one update to the next, of an (updates, B, N, J) signal."""
    return np.sqrt(np.square(np.diff(signal, axis=0)).mean(axis=(0, 2)))


class Locked:
    """A policy may hold a healthy waist nearly still by moving its target. But that joint's torque is then the one that
    the links' motion needs. A locked joint's is not, since the lock takes the difference.

    In a leg the ground could take it too. So a leg's joint counts as locked only if it does not move at all.
    """

    def __init__(self, body: Body) -> None:
        self._kp = body.profile.kp
        self._in_leg = body.bears_weight
        self._least_torque_change_nm = _LEAST_TORQUE_CHANGE * body.profile.torque_limit + body.friction
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._window: deque[tuple[Array, ...]] = deque(maxlen=_WINDOW_UPDATES)
        self._votes = np.zeros((batch, len(self._kp)), int)
        self._updates = 0
        self.locked = np.zeros(self._votes.shape, bool)

    def step(self, moments: Moments, balance: BalanceCheck, upright: Array, checked: Array) -> None:
        """Of the (B, N) moments in which the robot walks `upright`, and those that the balance has also `checked`."""
        unexplained = balance.rigid.required_force[..., 6:] - moments.torque
        self._window.append((moments.position, moments.torque, unexplained, upright, checked))
        self._updates += 1
        if len(self._window) == _WINDOW_UPDATES and self._updates % _UPDATES_PER_CHECK == 0:
            by_signal = zip(*self._window, strict=True)
            self._check(*(np.array(signal) for signal in by_signal))

    def _check(self, position: Array, torque: Array, unexplained: Array, upright: Array, checked: Array) -> None:
        """Each has the window's updates as its first axis."""
        angle_change = _rms_change(position)
        torque_change = _rms_change(torque)
        mobility = angle_change * self._kp / np.maximum(torque_change, 1e-9)

        legs_change = np.sqrt(np.square(angle_change[:, self._in_leg]).mean(axis=1))
        walks = (upright.all(axis=(0, 2)) & (legs_change > _WALKING_RAD))[:, None]
        is_driven = walks & (torque_change > self._least_torque_change_nm)

        most_unexplained = np.interp(mobility, _LOW_MOBILITIES, _UNEXPLAINED_SHARES) * torque_change
        lock_takes_torque = (mobility < _LOW_MOBILITIES[1]) & (_rms_change(unexplained) > most_unexplained)
        always_checked = np.asarray(checked.all(axis=(0, 2)))[:, None]
        stays = np.where(self._in_leg, mobility < _RIGID_MOBILITY, lock_takes_torque & always_checked)

        seems_locked = is_driven & stays
        seems_free = walks & (mobility > _FREE_MOBILITY)
        self._vote(np.where(self.locked, seems_free, seems_locked))

    def _vote(self, for_a_change: Array) -> None:
        """(B, J). Enough votes in a row lock a free joint, and free a locked one."""
        self._votes = np.where(for_a_change, self._votes + 1, 0)
        decided = self._votes >= _CHECKS
        self.locked = np.where(decided, ~self.locked, self.locked)
        self._votes[decided] = 0
