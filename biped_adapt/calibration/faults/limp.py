"""Finds a motor that has stopped giving torque, if possible before the robot has fallen."""

import numpy as np

from biped_adapt.calibration.balance import Balanced
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.moments import Moments
from biped_adapt.core.arrays import Array

_WEAK = 0.5  # the lowest strength of a motor that still works
_NOISE = 20.0  # the sum of squared residuals below which two fits count as equally good
_LARGEST_MISFIT = 1000.0  # the same sum, above which a limp motor is no explanation either
_DRIFT = 0.1  # of the evidence in each update, so that chance does not add up
_SURE, _SURE_IF_YIELDING, _SURE_OF_ANOTHER = 10.0, 2.0, 18.0  # evidence
_MOST = 2 * _SURE  # so that a motor that works again is soon believed
_FAR_RAD, _STRAINING = (
    0.35,
    (0.3, 0.9),
)  # a joint that yields is this far from its target, within these shares of its limit
_YIELDED_RAD = 0.6
_YIELD_MEMORY_S = 1.0

# A motor's report is compared from this share of its limit on, plus what these errors of angle and speed would ask for.
_ASKED_SHARE, _ANGLE_ERROR_RAD, _SPEED_ERROR_RAD_S = 0.04, 0.02, 0.1
_SILENT, _ANSWERING = 0.25, 0.5  # reported torque over the asked one
_SILENT_UPDATES = 3


class LimpByBalance:
    """A cumulative sum test for each joint, of a strength of zero against one that works.

    The balance's whitened residual is linear in a strength s: r(s) = r + (s - believed) slope. Each moment adds

        log((noise + |r(working)|^2) / (noise + |r(0)|^2)),

    which a stumble, in which neither fits, cannot sway. A knee that goes limp leaves only a few moments before the
    fall. So less evidence is enough for a joint that has also been pushed far against its own torque.
    """

    def __init__(self, body: Body, update_s: float) -> None:
        self._profile = body.profile
        self._update_s = update_s
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._evidence, self._yielded = np.zeros((2, batch, len(self._profile.kp)))
        self.limp = np.zeros(self._evidence.shape, bool)

    def step(self, moments: Moments, balanced: Balanced, by_strength: Array, strength: Array, counts: Array) -> None:
        """`by_strength` (B, N, V, J) is the residual's slope, `strength` (B, J) the belief, and `counts` (B, N)."""
        squared = np.square(balanced.residual).sum(axis=-1, keepdims=True)
        shared = (balanced.residual[..., None, :] @ by_strength)[..., 0, :]
        steepness = np.einsum("bnvj,bnvj->bnj", by_strength, by_strength)

        def misfit(other: Array | float) -> Array:
            change = (other - strength)[:, None]
            return squared + 2 * change * shared + change**2 * steepness

        working = misfit(np.maximum(strength, _WEAK))
        limp = misfit(0.0)
        support = np.log((_NOISE + working) / (_NOISE + limp))
        asked = np.abs(moments.torque) > _SPEED_ERROR_RAD_S * self._profile.kd  # less may be the speed's noise
        support = np.where(counts[..., None] & asked & (np.minimum(working, limp) < _LARGEST_MISFIT), support, 0.0)
        drift = np.where(self.limp, 0.0, _DRIFT)
        self._evidence = np.clip(self._evidence + support.sum(axis=1) - drift, 0.0, _MOST)
        self._follow_yielding(moments, counts)

        # One limp motor upsets the whole balance, so only the one that explains it best is blamed.
        unnamed = np.where(self.limp, 0.0, self._evidence)
        needed = np.where(self._yielded > _YIELDED_RAD, _SURE_IF_YIELDING, _SURE)
        needed = np.where(self.limp.any(axis=1, keepdims=True), _SURE_OF_ANOTHER, needed)
        named = (unnamed >= unnamed.max(axis=1, keepdims=True)) & (unnamed > needed)
        self._evidence = np.where(named, _MOST, self._evidence)
        self.limp = (self.limp | named) & (self._evidence > 0)

    def _follow_yielding(self, moments: Moments, counts: Array) -> None:
        far = np.abs(moments.torque) >= np.clip(
            _FAR_RAD * self._profile.kp, *np.outer(_STRAINING, self._profile.torque_limit)
        )
        against = np.where(far, -np.sign(moments.torque) * moments.velocity, 0.0).mean(axis=1) * self._update_s
        kept = self._yielded * np.exp(-self._update_s / _YIELD_MEMORY_S)
        self._yielded = np.maximum(kept + np.where(counts.any(axis=1, keepdims=True), against, 0.0), 0.0)


class LimpByReport:
    """A motor that has shut itself off usually reports no torque, while the PD law asks for plenty.

    That counts only for a motor that has reported some before, and while the others do as they are told.
    """

    def __init__(self, body: Body) -> None:
        profile = body.profile
        self.least_nm = _ASKED_SHARE * profile.torque_limit + _ANGLE_ERROR_RAD * profile.kp
        self.least_nm += _SPEED_ERROR_RAD_S * profile.kd
        """(J,) the asked torque from which a report says something."""
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._silent_updates = np.zeros((batch, len(self.least_nm)), int)
        self._reports = np.zeros(self._silent_updates.shape, bool)

    @property
    def limp(self) -> Array:
        return self._silent_updates >= _SILENT_UPDATES

    def step(self, moments: Moments, effort: Array) -> None:
        """`effort` (B, K, J) is what was reported in the K periods of those moments."""
        asked = np.abs(moments.torque).mean(axis=1)
        reported = np.abs(effort).mean(axis=1)
        self._reports |= reported > 0
        loaded = asked > self.least_nm
        answering = reported > _ANSWERING * asked
        others_answer = 2 * answering.sum(axis=1, keepdims=True) > len(self.least_nm)
        silent = loaded & (reported < _SILENT * asked) & self._reports & others_answer
        self._silent_updates = np.where(loaded & answering, 0, self._silent_updates + silent)
