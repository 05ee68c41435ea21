"""Finds a joint that stays where it is in a walk, whatever torque it is given."""

from collections import deque

import numpy as np

from biped_adapt.calibration.balance import Balanced
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.moments import Moments
from biped_adapt.core.arrays import Array

_WINDOW_UPDATES = 16
_CHECK_UPDATES = 4
_CHECKS = 3  # in a row that name a joint, or clear it
_TRIED_SHARE = 0.035  # of the limit, on top of the described friction: the change of torque that must move a joint
_WALKING_RAD = 0.02  # RMS change per update of the legs' angles
# Mobility is the change of a joint's angle over the change of its PD error.
_RIGID, _FREE = 0.015, 0.25
_SLUGGISH, _UNEXPLAINED = (0.04, 0.15), (0.5, 0.8)  # outside the legs: mobilities, and the share that each takes


class Locked:
    """A policy may hold a healthy waist nearly still by moving its target. But that joint's torque is then the one that
    the links' motion needs. A locked joint's is not, since the lock takes the difference.

    In a leg the ground could take it too. So a leg's joint counts as locked only if it does not move at all.
    """

    def __init__(self, body: Body) -> None:
        self._kp = body.profile.kp
        self._in_leg = body.carrying.any(axis=0)
        self._tried_nm = _TRIED_SHARE * body.profile.torque_limit + body.friction
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._window: deque[tuple[Array, ...]] = deque(maxlen=_WINDOW_UPDATES)
        self._votes = np.zeros((batch, len(self._kp)), int)
        self._updates = 0
        self.locked = np.zeros(self._votes.shape, bool)

    def step(self, moments: Moments, balanced: Balanced, upright: Array, checked: Array) -> None:
        """Of the (B, N) moments in which the robot walks `upright`, and those that the balance has also `checked`."""
        unexplained = balanced.rigid.needed[..., 6:] - moments.torque
        self._window.append((moments.position, moments.torque, unexplained, upright, checked))
        self._updates += 1
        if len(self._window) == _WINDOW_UPDATES and self._updates % _CHECK_UPDATES == 0:
            self._check(*map(np.array, zip(*self._window, strict=True)))

    def _check(self, position: Array, torque: Array, unexplained: Array, upright: Array, checked: Array) -> None:
        moved, tried, lost = (
            np.sqrt(np.square(np.diff(signal, axis=0)).mean(axis=(0, 2))) for signal in (position, torque, unexplained)
        )
        walks = upright.all(axis=(0, 2)) & (np.sqrt(np.square(moved[:, self._in_leg]).mean(axis=1)) > _WALKING_RAD)
        tested = walks[:, None] & (tried > self._tried_nm)
        mobility = moved * self._kp / np.maximum(tried, 1e-9)
        held_back = (mobility < _SLUGGISH[1]) & (lost > np.interp(mobility, _SLUGGISH, _UNEXPLAINED) * tried)
        stays = np.where(self._in_leg, mobility < _RIGID, held_back & np.asarray(checked.all(axis=(0, 2)))[:, None])
        changed = np.where(self.locked, walks[:, None] & (mobility > _FREE), tested & stays)
        self._votes = np.where(changed, self._votes + 1, 0)
        self.locked = self.locked ^ (self._votes >= _CHECKS)
        self._votes %= _CHECKS
