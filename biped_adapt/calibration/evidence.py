"""What the measurements say of the mismatch, with no prior in it."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.causes import Causes
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import rotate

_RECENT_S = 1.0  # the time constant of the evidence that is searched for a sudden change
_POSSIBLE_JUMP_LOG_ODDS = 5.0  # for a change, from which old evidence starts to give way
_CERTAIN_JUMP_LOG_ODDS = 12.0  # from which it gives way fully
_JUMP_FACTOR = 5.0  # on the jump that is seen, since so little evidence shows only a part of it
_SNAPSHOTS = 3  # one is taken at each ageing, and a retraction goes back to the oldest


@dataclass
class Evidence:
    """A Gaussian likelihood in information form. Independent evidence adds up.

    log likelihood(x) = x . score - x . information x / 2
    """

    information: Array  # (B, P, P)
    score: Array  # (B, P)

    @classmethod
    def none(cls, batch: int, size: int) -> "Evidence":
        return cls(np.zeros((batch, size, size)), np.zeros((batch, size)))

    @classmethod
    def of(cls, residual: Array, slope: Array, mismatch: Array) -> "Evidence":
        """Of (B, R) residuals r of unit variance at a (B, P) mismatch x, and their (B, R, P) slope H in it.

        information = H^T H,    score = H^T (H x - r)
        """
        transposed = slope.swapaxes(1, 2)
        measurement = rotate(slope, mismatch) - residual
        return cls(transposed @ slope, rotate(transposed, measurement))

    def add(self, other: "Evidence") -> None:
        self.information += other.information
        self.score += other.score

    def scale(self, factor: Array | float) -> None:
        """By one factor, or by (B,) of them."""
        factor = np.reshape(factor, (-1, 1))
        self.information *= factor[..., None]
        self.score *= factor

    def with_process_noise(self, variance: Array) -> "Evidence":
        """After a random step of each cause, of (B, P) variance Q: both parts times (I + information Q)^-1."""
        divisor = np.eye(self.score.shape[1]) + self.information * variance[:, None]
        side_by_side = np.concatenate([self.information, self.score[..., None]], axis=-1)
        solved = np.linalg.solve(divisor, side_by_side)

        information = solved[..., :-1]
        symmetric = (information + information.swapaxes(1, 2)) / 2
        return Evidence(symmetric, solved[..., -1].copy())


class EvidenceHistory:
    """All evidence so far. It fades slowly as the robot wears, and at once where the last second contradicts it."""

    def __init__(self, causes: Causes, batch: int, known: Evidence | None = None) -> None:
        self._causes = causes
        if known is None:
            known = Evidence.none(batch, causes.size)
        self.total = Evidence.none(batch, causes.size)
        self.total.add(known)
        self._recent = Evidence.none(batch, causes.size)
        self._snapshots = deque([known], maxlen=_SNAPSHOTS)

    def add(self, evidence: Evidence, elapsed_s: float) -> None:
        self._recent.scale(np.exp(-elapsed_s / _RECENT_S))
        self._recent.add(evidence)
        self.total.add(evidence)

    def age(self, mismatch: Array, walked_s: Array) -> None:
        """The filter's prediction step. Takes the (B, P) estimate, and the (B,) time walked since the last call."""
        variance = self._causes.drift_variance * walked_s[:, None] + self._jump_variance(mismatch)
        self._snapshots.append(self.total)
        self.total = self.total.with_process_noise(variance)

    def retract(self, rows: Array) -> None:
        """Take back about the last second's evidence on the robots in `rows`, a (B,) mask."""
        oldest, *later = self._snapshots
        for evidence in (*later, self.total):
            evidence.information[rows] = oldest.information[rows]
            evidence.score[rows] = oldest.score[rows]
        self._recent.scale(np.where(rows, 0.0, 1.0))

    def _jump_variance(self, mismatch: Array) -> Array:
        """(B, P) how far each cause may just have jumped: not at all, unless the recent evidence calls for a jump.

        With the recent log likelihood's gradient g at the estimate, and the prior variance Q of a jump,

            jump = (recent information + Q^-1)^-1 g,    log odds = jump . g / 2
        """
        recent = self._recent
        causes = self._causes
        gradient = recent.score - rotate(recent.information, mismatch)
        precision = recent.information + np.diag(1 / causes.jump_variance)
        jump = np.linalg.solve(precision, gradient[..., None])[..., 0]
        log_odds = (jump * gradient).sum(axis=1, keepdims=True) / 2
        certainty = np.interp(log_odds, (_POSSIBLE_JUMP_LOG_ODDS, _CERTAIN_JUMP_LOG_ODDS), (0.0, 1.0))

        variance = (_JUMP_FACTOR * jump) ** 2
        # A second shows hardly any of a mass, so a load is always suspected.
        variance[:, causes["load"]] += causes.jump_variance[causes["load"]]
        return variance * certainty**2
