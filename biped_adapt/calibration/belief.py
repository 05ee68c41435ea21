"""From the evidence and the priors to the most likely mismatch, and how sure that is."""

import copy

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtr

from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.evidence import Evidence
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import rotate

_PRIOR_MEMBERS = 2.0  # a group's prior chances count as much as this many of its members
_CHANCES_OF_A_SEEN_LOAD = np.array([0.1, 0.5, 0.4])  # of its three sizes, once the center of mass has moved


class Belief:
    """A Gaussian posterior under a prior that favors few large causes (after Tipping and Faul, 2003).

    Each cause has a Gaussian prior of its own variance v. With that prior taken out, the evidence on the cause is a
    Gaussian of precision s and score q, in which the other causes are summed out. The likelihood of a size of variance
    w is then

        exp(q^2 w / (2 (1 + w s))) / sqrt(1 + w s).

    Each update weighs the three sizes by that, and moves v to where the Gaussian shrinks the cause as their mixture
    would. So a cause with no evidence keeps its wide prior, and one that the evidence puts near zero stays there.
    """

    def __init__(self, causes: Causes, batch: int) -> None:
        self._causes = causes
        self._diagonal = np.diag_indices(causes.size)
        self._chances = np.tile(causes.chances, (batch, 1, 1))
        self.prior_variance = (self._chances * causes.variances).sum(axis=-1)
        """(B, P) each cause's v."""
        self.mean = np.zeros((batch, causes.size))
        """(B, P) the most likely mismatch."""
        self.covariance = self.prior_variance[:, None] * np.eye(causes.size)
        """(B, P, P)"""
        self.mixture_variance = np.zeros_like(self.mean)
        """(B, P) variance that the covariance lacks, because it is open which size a cause has."""

    def update(self, evidence: Evidence, rows: Array) -> None:
        """Of the robots in `rows`, a (B,) mask."""
        for row in np.flatnonzero(rows).tolist():
            self._solve_posterior(evidence, row)
        size_chances = self._adapt_prior_variance(rows)
        self._pool_chances(rows, size_chances)
        self._expect_load(rows, size_chances)

    def spread(self, slopes: Array) -> Array:
        """(B, K) standard deviations of K linear functions of the mismatch, given as (K, P) or (B, K, P)."""
        variance = ((slopes @ self.covariance) * slopes).sum(axis=-1) + rotate(slopes**2, self.mixture_variance)
        return np.sqrt(variance)

    def of_one_robot(self, row: int) -> "Belief":
        """A batch of one, to be read and not updated."""
        one = copy.copy(self)
        one.mean = self.mean[[row]]
        one.covariance = self.covariance[[row]]
        one.mixture_variance = self.mixture_variance[[row]]
        return one

    def _solve_posterior(self, evidence: Evidence, row: int) -> None:
        """covariance = (information + diag(1 / v))^-1, and mean = covariance score. If that fails, both stay."""
        precision = evidence.information[row].copy()
        precision[self._diagonal] += 1 / self.prior_variance[row]
        # It is symmetric, and its transpose is in LAPACK's order, which saves a copy.
        factor, failed = lapack.dpotrf(precision.T, lower=True, overwrite_a=True)
        if failed:
            return

        lower_triangle = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        covariance = self.covariance[row]
        np.add(lower_triangle, lower_triangle.T, out=covariance)
        covariance[self._diagonal] /= 2
        self.mean[row] = covariance @ evidence.score[row]

    def _adapt_prior_variance(self, rows: Array) -> Array:
        """Moves each v toward its mixture. Returns (rows, P, 3): the posterior chance of each size."""
        size_variance = self._causes.variances  # w
        variance = self.covariance.diagonal(axis1=1, axis2=2)[rows]
        precision = np.maximum(1 / variance - 1 / self.prior_variance[rows], 1e-9)[..., None]  # s
        score = (self.mean[rows] / variance)[..., None]  # q
        variance_if_size = size_variance / (1 + size_variance * precision)

        log_chances = np.log(self._chances[rows]) + score**2 * variance_if_size / 2
        log_chances += np.log(variance_if_size / size_variance) / 2
        log_chances[..., 1:] += self._log_sign_factor(score * np.sqrt(variance_if_size[..., 1:]))
        chances = np.exp(log_chances - log_chances.max(axis=-1, keepdims=True))
        chances /= chances.sum(axis=-1, keepdims=True)

        mean_variance = (chances * variance_if_size).sum(axis=-1)
        matching_prior = mean_variance / (chances * variance_if_size / size_variance).sum(axis=-1)
        # Half a step, in the logarithm. With a whole one, causes that look alike would oscillate.
        self.prior_variance[rows] = np.sqrt(self.prior_variance[rows] * matching_prior)

        mean_shift_if_size = score * (variance_if_size - mean_variance[..., None])
        self.mixture_variance[rows] = (chances * np.square(mean_shift_if_size)).sum(axis=-1)
        return chances

    def _log_sign_factor(self, standard_score: Array) -> Array:
        """What a one-sided prior does to a size's likelihood: a harness can only lift, and a load only weighs."""
        prior_positive = self._causes.positive_chance[:, None]
        seen_positive = ndtr(standard_score)
        agreement = prior_positive * seen_positive + (1 - prior_positive) * (1 - seen_positive)
        return np.log(2 * agreement + 1e-300)

    def _pool_chances(self, rows: Array, size_chances: Array) -> None:
        """In a group whose members tend to be of one size, each member's prior chances become the group's mean."""
        for group in self._causes.pooled_groups:
            counts = size_chances[:, group].sum(axis=1) + _PRIOR_MEMBERS * self._causes.chances[group.start]
            self._chances[rows, group] = (counts / counts.sum(axis=-1, keepdims=True))[:, None]

    def _expect_load(self, rows: Array, size_chances: Array) -> None:
        """A center of mass that has moved is seen far sooner than a mass, and a load is its likeliest reason."""
        loads = self._causes["load"]
        sites = loads.stop - loads.start
        unmoved_by_axis = size_chances[:, self._causes["load_moment"], 0].reshape(len(size_chances), sites, 3)
        unmoved = unmoved_by_axis.min(axis=-1, keepdims=True)
        self._chances[rows, loads] = unmoved * self._causes.chances[loads] + (1 - unmoved) * _CHANCES_OF_A_SEEN_LOAD
