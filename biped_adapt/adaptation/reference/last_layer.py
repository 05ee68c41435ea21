"""Bayesian linear regression that forgets: the part of the closed-loop model that is tuned during a walk."""

import numpy as np

from biped_adapt.core.arrays import Array


class BayesianLastLayer:
    """Estimates N weights w for each robot, from observations

        z = H w + noise

    Both the noise and the prior of w are Gaussian, with zero mean and unit covariance. In information form, an
    observation of weight m adds to two sums, and the posterior mean follows from them:

        information += m H' H
        evidence    += m H' z
        w = (I + information)^-1 evidence

    Forgetting shrinks both sums, but not the prior's I. So the weights keep following a robot that changes. And
    those that recent observations say nothing about, as under a constant command, return to zero and cannot wind up.
    """

    def __init__(self, batch: int, count: int) -> None:
        self.information = np.zeros((batch, count, count))
        self.evidence = np.zeros((batch, count))
        self.weights: Array = np.zeros((batch, count))
        self._prior_information = np.eye(count)

    def forget(self, exponent: Array) -> None:
        """Keep the share exp(-exponent), (B,), of all earlier observations. The weights follow in the next `update`."""
        kept = np.exp(-exponent)
        self.information *= kept[:, None, None]
        self.evidence *= kept[:, None]

    def update(self, regressors: Array, targets: Array, sample_weight: Array) -> None:
        """Add M observations: H is (B, M, N), z is (B, M, 1), and m is (B,)."""
        weighted_transpose = regressors.swapaxes(1, 2) * sample_weight[:, None, None]
        self.information += weighted_transpose @ regressors
        self.evidence += (weighted_transpose @ targets)[..., 0]
        self._solve()

    def restore(self, information: Array, evidence: Array) -> None:
        """Start every robot from the sums of an earlier walk, (N, N) and (N,)."""
        self.information[:] = information
        self.evidence[:] = evidence
        self._solve()

    def _solve(self) -> None:
        self.weights = np.linalg.solve(self.information + self._prior_information, self.evidence[..., None])[..., 0]
