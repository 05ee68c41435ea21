"""What the measurements say of the mismatch, with no prior in it."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.causes import Causes
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import rotate

_RECENT_S = 1.0
_CHANGE = 5.0, 12.0  # the log odds for a change at which old evidence starts to give way, and gives way fully
_JUMP_FACTOR = 5.0  # on the jump that is seen
_RETRACTED_AGEINGS = 3


@dataclass
class Evidence:
    """The log likelihood of a mismatch x is `x . score - x . information x / 2`. Evidence adds up."""

    information: Array  # (B, N, N)
    score: Array  # (B, N)

    @classmethod
    def none(cls, batch: int, size: int) -> "Evidence":
        return cls(np.zeros((batch, size, size)), np.zeros((batch, size)))

    @classmethod
    def of(cls, residual: Array, slope: Array, mismatch: Array) -> "Evidence":
        """Of (B, R) residuals of unit variance at a (B, N) mismatch, and their (B, R, N) slope in it."""
        across = slope.swapaxes(1, 2)
        return cls(across @ slope, rotate(across, rotate(slope, mismatch) - residual))

    def add(self, other: "Evidence") -> None:
        self.information += other.information
        self.score += other.score

    def scale(self, factor: Array | float) -> None:
        factor = np.reshape(factor, (-1, 1))
        self.information *= factor[..., None]
        self.score *= factor

    def blurred(self, variance: Array) -> "Evidence":
        """After a random step of each cause, of (B, N) variance Q: both parts times (I + information Q)^-1."""
        spreading = np.eye(self.score.shape[1]) + self.information * variance[:, None]
        both = np.linalg.solve(spreading, np.concatenate([self.information, self.score[..., None]], axis=-1))
        return Evidence((both[..., :-1] + both[..., :-1].swapaxes(1, 2)) / 2, both[..., -1].copy())


class Ledger:
    """All evidence so far. It fades slowly as the robot wears, and at once where the last second contradicts it."""

    def __init__(self, causes: Causes, batch: int, known: Evidence | None = None) -> None:
        self._causes = causes
        self.total = Evidence.none(batch, causes.size)
        self._recent = Evidence.none(batch, causes.size)
        self._earlier: deque[Evidence] = deque([known or Evidence.none(batch, causes.size)], _RETRACTED_AGEINGS)
        self.total.add(self._earlier[0])

    def add(self, evidence: Evidence, elapsed_s: float) -> None:
        self._recent.scale(np.exp(-elapsed_s / _RECENT_S))
        self._recent.add(evidence)
        self.total.add(evidence)

    def age(self, mismatch: Array, walked_s: Array) -> None:
        """Call it now and then with the present estimate, and the (B,) time walked since the last call."""
        variance = self._causes.drift_variance * walked_s[:, None] + self._change_variance(mismatch)
        self._earlier.append(self.total)
        self.total = self.total.blurred(variance)

    def retract(self, rows: Array) -> None:
        """Take back about the last second's evidence on the robots in `rows`, a (B,) mask."""
        oldest, *later = self._earlier
        for evidence in (*later, self.total):
            evidence.information[rows] = oldest.information[rows]
            evidence.score[rows] = oldest.score[rows]
        self._recent.scale(np.where(rows, 0.0, 1.0))

    def _change_variance(self, mismatch: Array) -> Array:
        """(B, N) how far each cause may just have jumped: not at all, unless the recent evidence calls for a jump.

        So little evidence shows only a part of a jump, and hardly any of a mass. So a load is always suspected.
        """
        recent = self._recent
        causes = self._causes
        misfit = recent.score - rotate(recent.information, mismatch)
        precision = recent.information + np.diag(1 / causes.jump_variance)
        jump = np.linalg.solve(precision, misfit[..., None])[..., 0]
        log_odds = (jump * misfit).sum(axis=1, keepdims=True) / 2
        variance = (_JUMP_FACTOR * jump) ** 2
        variance[:, causes["load"]] += causes.jump_variance[causes["load"]]
        return variance * np.interp(log_odds, _CHANGE, (0.0, 1.0)) ** 2
