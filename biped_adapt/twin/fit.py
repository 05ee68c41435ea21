"""Finds the most probable unknowns, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.robot.signals import Array
from biped_adapt.twin.physics import Physics
from biped_adapt.twin.unknowns import Unknowns

_STEP = 1e-4
_FEWEST = 30  # moments of one kind
_WORTH = 0.05  # of a moment, in independent ones: they overlap, and the model's errors come back with each stride
_OUTLIER = 2.0  # RMS of a whitened residual at which it counts half
_BLOCK_S = 3.0


@dataclass(frozen=True)
class Fit:
    vector: Array
    covariance: Array


class _Weighing:
    """Whitens each kind of residual by its own spread, and discounts the moments that stand out."""

    def __init__(self, residuals: list[Array]) -> None:
        self.kinds = [kind for kind, part in enumerate(residuals) if len(part) >= _FEWEST and part.size]
        self._whiteners, self._weights = [], []
        for part in (residuals[kind] for kind in self.kinds):
            weight = np.ones((len(part), 1))
            for _ in range(3):
                covariance = (weight * part).T @ part / weight.sum()
                covariance += (1e-3 * covariance.diagonal().mean() + 1e-7) * np.eye(part.shape[1])
                whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T
                weight = 1 / (1 + np.square(part @ whitener).mean(axis=1, keepdims=True) / _OUTLIER**2)
            self._whiteners.append(whitener)
            self._weights.append(np.sqrt(_WORTH * weight))

    def __call__(self, residuals: list[Array]) -> Array:
        parts = zip(self.kinds, self._whiteners, self._weights, strict=True)
        return np.concatenate([(residuals[kind] @ whitener * weight).ravel() for kind, whitener, weight in parts])


def fit(physics: Physics, unknowns: Unknowns, start: Array, iterations: int) -> Fit:
    """Gauss-Newton under a Gaussian prior. The weights are found anew at each step, which SciPy's solvers do not do."""
    vector, identity = start, np.eye(len(start))

    def residuals(at: Array) -> list[Array]:
        return physics.residuals(unknowns.values(at))

    for _ in range(iterations):
        physics.forget()
        weigh = _Weighing(raw := residuals(vector))
        error = weigh(raw)
        jacobian = np.column_stack([weigh(residuals(vector + _STEP * axis)) - error for axis in identity]) / _STEP
        posterior = np.linalg.inv(jacobian.T @ jacobian + identity)
        step, cost = -posterior @ (jacobian.T @ error + vector), error @ error + vector @ vector
        for trial in (vector + step * 0.5**halvings for halvings in range(6)):
            if np.square(weigh(residuals(trial))).sum() + trial @ trial < cost:
                vector = trial
                break
    # How much the answer would differ with other stretches of the same walk comes on top.
    times = np.concatenate([physics.times[kind].repeat(raw[kind].shape[1]) for kind in weigh.kinds]) // _BLOCK_S
    pulls = np.array([jacobian[times == block].T @ error[times == block] for block in np.unique(times)]) @ posterior
    return Fit(vector, posterior + len(pulls) * np.cov(pulls.T))
