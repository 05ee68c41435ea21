"""Finds a motor that has stopped giving torque, if possible before the robot has fallen."""

import numpy as np

from biped_adapt.calibration.balance import BalanceCheck
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.moments import Moments
from biped_adapt.core.arrays import Array

# For `LimpByBalance`.
_LEAST_WORKING_STRENGTH = 0.5  # of a motor that still works
_NOISE_MISFIT = 20.0  # the sum of squared residuals below which two fits count as equally good
_LARGEST_MISFIT = 1000.0  # the same sum, above which a limp motor is no explanation either
# Evidence, in the units of its cumulative sum.
_DRIFT = 0.1  # taken off in each update, so that chance does not add up
_THRESHOLD = 10.0  # from which a motor is named
_THRESHOLD_IF_YIELDING = 2.0  # for a joint that has also been pushed far against its torque
_THRESHOLD_FOR_ANOTHER = 18.0  # once one of the robot's motors is named
_MOST_EVIDENCE = 2 * _THRESHOLD  # so that a motor that works again is soon believed
# A joint yields while it moves against the torque of this PD error, kept within these shares of its limit.
_YIELD_ERROR_RAD = 0.35
_LEAST_YIELD_SHARE = 0.3
_MOST_YIELD_SHARE = 0.9
_YIELDED_RAD = 0.6  # of such motion, from which the lower threshold holds
_YIELD_MEMORY_S = 1.0  # the time constant with which that motion is forgotten

# For `LimpByReport`. A report is compared from this share of the limit on, plus what these errors would ask for.
_ASKED_SHARE = 0.04
_ANGLE_ERROR_RAD = 0.02
_SPEED_ERROR_RAD_S = 0.1
_FAILING_SHARE = 0.25  # reported torque over the asked one, below which a motor fails
_WORKING_SHARE = 0.5  # above which it works
_FAILED_UPDATES = 3  # that name a motor, unless it works in between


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
        shape = batch, len(self._profile.kp)
        self._evidence = np.zeros(shape)
        self._yielded_rad = np.zeros(shape)
        self.limp = np.zeros(shape, bool)

    def step(
        self, moments: Moments, balance: BalanceCheck, by_strength: Array, strength: Array, counted: Array
    ) -> None:
        """`by_strength` (B, N, V, J) is the residual's slope, `strength` (B, J) the belief, and `counted` (B, N)."""
        new_evidence = self._new_evidence(moments, balance, by_strength, strength, counted)
        drift = np.where(self.limp, 0.0, _DRIFT)
        self._evidence = np.clip(self._evidence + new_evidence - drift, 0.0, _MOST_EVIDENCE)
        self._follow_yielding(moments, counted)
        self._name_likeliest()

    def _new_evidence(
        self, moments: Moments, balance: BalanceCheck, by_strength: Array, strength: Array, counted: Array
    ) -> Array:
        """(B, J) the sum over the moments."""
        # |r(s)|^2 is a parabola in each motor's strength.
        constant = np.square(balance.residual).sum(axis=-1, keepdims=True)
        linear = (balance.residual[..., None, :] @ by_strength)[..., 0, :]
        quadratic = np.einsum("bnvj,bnvj->bnj", by_strength, by_strength)

        def misfit_at(other_strength: Array | float) -> Array:
            change = (other_strength - strength)[:, None]
            return constant + 2 * change * linear + change**2 * quadratic

        if_working = misfit_at(np.maximum(strength, _LEAST_WORKING_STRENGTH))
        if_limp = misfit_at(0.0)
        evidence = np.log((_NOISE_MISFIT + if_working) / (_NOISE_MISFIT + if_limp))

        is_asked = np.abs(moments.torque) > _SPEED_ERROR_RAD_S * self._profile.kd  # less may be the speed's noise
        either_fits = np.minimum(if_working, if_limp) < _LARGEST_MISFIT
        return np.where(counted[..., None] & is_asked & either_fits, evidence, 0.0).sum(axis=1)

    def _follow_yielding(self, moments: Moments, counted: Array) -> None:
        """Adds up how far each joint has lately moved against a large torque of its own."""
        limit = self._profile.torque_limit
        large_nm = np.clip(_YIELD_ERROR_RAD * self._profile.kp, _LEAST_YIELD_SHARE * limit, _MOST_YIELD_SHARE * limit)
        speed_against_torque = -np.sign(moments.torque) * moments.velocity
        yield_speed = np.where(np.abs(moments.torque) >= large_nm, speed_against_torque, 0.0).mean(axis=1)

        new_rad = np.where(counted.any(axis=1, keepdims=True), yield_speed * self._update_s, 0.0)
        kept_rad = self._yielded_rad * np.exp(-self._update_s / _YIELD_MEMORY_S)
        self._yielded_rad = np.maximum(kept_rad + new_rad, 0.0)

    def _name_likeliest(self) -> None:
        """One limp motor upsets the whole balance, so only the one that explains it best is named."""
        threshold = np.where(self._yielded_rad > _YIELDED_RAD, _THRESHOLD_IF_YIELDING, _THRESHOLD)
        threshold = np.where(self.limp.any(axis=1, keepdims=True), _THRESHOLD_FOR_ANOTHER, threshold)
        evidence = np.where(self.limp, 0.0, self._evidence)
        newly_named = (evidence >= evidence.max(axis=1, keepdims=True)) & (evidence > threshold)

        self._evidence = np.where(newly_named, _MOST_EVIDENCE, self._evidence)
        self.limp = (self.limp | newly_named) & (self._evidence > 0)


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
        self._failed_updates = np.zeros((batch, len(self.least_nm)), int)
        self._has_reported = np.zeros(self._failed_updates.shape, bool)

    @property
    def limp(self) -> Array:
        return self._failed_updates >= _FAILED_UPDATES

    def step(self, moments: Moments, effort: Array) -> None:
        """`effort` (B, K, J) is what was reported in the K periods of those moments."""
        asked = np.abs(moments.torque).mean(axis=1)
        reported = np.abs(effort).mean(axis=1)
        self._has_reported |= reported > 0

        loaded = asked > self.least_nm
        works = reported > _WORKING_SHARE * asked
        most_work = 2 * works.sum(axis=1, keepdims=True) > len(self.least_nm)
        fails = loaded & (reported < _FAILING_SHARE * asked) & self._has_reported & most_work

        self._failed_updates[fails] += 1
        self._failed_updates[loaded & works] = 0
