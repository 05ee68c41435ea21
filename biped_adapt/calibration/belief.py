"""From the evidence and the priors to the most likely mismatch, and how sure that is."""

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtr

from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.evidence import Evidence
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import rotate

_PRIOR_MEMBERS = 2.0  # a group's prior chances count as much as this many of its members
_CHANCES_OF_A_SEEN_LOAD = np.array([0.1, 0.5, 0.4])


class Belief:
    """A Gaussian posterior under a prior that favors few large causes (after Tipping and Faul, 2003).

    Each cause has a Gaussian prior of its own variance v. With that prior taken out, the evidence on the cause is a
    Gaussian of precision s and score q, in which the other causes are summed out. The likelihood of a size of variance
    w is then

        exp(q^2 w / (2 (1 + w s))) / sqrt(1 + w s).

    Each update weighs the three sizes by that, and moves v to where the Gaussian shrinks the cause as their mixture
    would. So a cause with no evidence keeps its wide prior, and one that the evidence puts near zero is held there.
    """

    def __init__(self, causes: Causes, batch: int) -> None:
        self._causes = causes
        self._diagonal = np.diag_indices(causes.size)
        self._chances = np.tile(causes.chances, (batch, 1, 1))
        self.prior_variance = (self._chances * causes.variances).sum(axis=-1)
        self.mean = np.zeros((batch, causes.size))
        self.covariance = self.prior_variance[:, None] * np.eye(causes.size)
        self.doubt = np.zeros_like(self.mean)
        """(B, N) variance that the covariance lacks, because it is open which size a cause has."""

    def update(self, evidence: Evidence, rows: Array) -> None:
        """Of the robots in `rows`, a (B,) mask."""
        for row in np.flatnonzero(rows):
            precision = evidence.information[row].copy()
            covariance = self.covariance[row]
            precision[self._diagonal] += 1 / self.prior_variance[row]
            # It is symmetric, and its transpose is in LAPACK's order, which saves a copy.
            factor, failed = lapack.dpotrf(precision.T, lower=True, overwrite_a=True)
            if not failed:
                lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
                np.add(lower, lower.T, out=covariance)
                covariance[self._diagonal] /= 2
                self.mean[row] = covariance @ evidence.score[row]
        self._weigh_sizes(rows)

    def spread(self, slopes: Array) -> Array:
        """(B, K) standard deviations of K linear functions of the mismatch, given as (K, N) or (B, K, N)."""
        variance = ((slopes @ self.covariance) * slopes).sum(axis=-1) + rotate(slopes**2, self.doubt)
        return np.sqrt(variance)

    def _log_sign_factor(self, significance: Array) -> Array:
        """What a one-sided prior does to a size's likelihood: a harness can only lift, and a load only weighs."""
        positive = self._causes.positive[:, None]
        seen_positive = ndtr(significance)
        return np.log(2 * (positive * seen_positive + (1 - positive) * (1 - seen_positive)) + 1e-300)

    def _weigh_sizes(self, rows: Array) -> None:
        sizes = self._causes.variances
        variance = self.covariance.diagonal(axis1=1, axis2=2)[rows]
        precision = np.maximum(1 / variance - 1 / self.prior_variance[rows], 1e-9)[..., None]
        score = (self.mean[rows] / variance)[..., None]
        left = sizes / (1 + sizes * precision)  # the posterior variance under each size
        log_weights = np.log(self._chances[rows]) + score**2 * left / 2 + np.log(left / sizes) / 2
        log_weights[..., 1:] += self._log_sign_factor(score * np.sqrt(left[..., 1:]))
        weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
        weights /= weights.sum(axis=-1, keepdims=True)

        mixed = (weights * left).sum(axis=-1)
        matched = mixed / (weights * left / sizes).sum(axis=-1)
        self.prior_variance[rows] = np.sqrt(self.prior_variance[rows] * matched)  # half a step, or look-alikes seesaw
        self.doubt[rows] = (weights * np.square(score * (left - mixed[..., None]))).sum(axis=-1)
        for group in self._causes.alike:
            counts = weights[:, group].sum(axis=1) + _PRIOR_MEMBERS * self._causes.chances[group.start]
            self._chances[rows, group] = (counts / counts.sum(axis=-1, keepdims=True))[:, None]
        self._expect_load(rows, weights)

    def _expect_load(self, rows: Array, weights: Array) -> None:
        """A center of mass that has moved is seen far sooner than a mass, and a load is its likeliest reason."""
        loads = self._causes["load"]
        unmoved = weights[:, self._causes["load_moment"], 0]
        unmoved = unmoved.reshape(len(weights), loads.stop - loads.start, 3).min(axis=-1, keepdims=True)
        self._chances[rows, loads] = unmoved * self._causes.chances[loads] + (1 - unmoved) * _CHANCES_OF_A_SEEN_LOAD
