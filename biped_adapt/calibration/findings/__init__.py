"""Puts what is wrong with a robot into words, worst first. `docs/findings.md` lists every finding."""

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.estimator import MismatchEstimator
from biped_adapt.calibration.finding import Finding
from biped_adapt.calibration.findings.case import Case, Draft, Exertion, Key, Treatment
from biped_adapt.calibration.findings.hands import hand_findings
from biped_adapt.calibration.findings.losses import loss_findings
from biped_adapt.calibration.findings.sensors import gyro_findings, tilt_findings, zero_findings
from biped_adapt.calibration.findings.strength import strength_findings
from biped_adapt.calibration.findings.whole_robot import delay_findings, load_findings, pull_findings
from biped_adapt.calibration.moments import Moments
from biped_adapt.calibration.quantities import Quantities
from biped_adapt.core.arrays import Array

__all__ = ["Findings", "Treatment"]

_EXERTION_S = 10.0
# Until a robot has walked: a share of each torque limit, in and outside the legs; its rate over it in 1/s; rad/s.
_GUESSED_TORQUE, _GUESSED_RATE, _GUESSED_SPEED = (0.12, 0.03), 12.0, 1.0
_GUESS_WORTH_S = 0.3
_FIRST_WALK_S = 2.0  # before which the causes are still being sorted out
_REWORDING = 0.6  # standard deviations by which a size must move, and the factor on one, before its words change
_OVERTAKING = 1.25  # the factor on the harm by which a finding passes another


class Findings:
    """Each is ranked by the torque error that it causes in the robot's own walk, as a share of that walk's torque.

    A finding keeps its place, its rank and its words until the estimate has clearly moved.
    """

    def __init__(self, estimator: MismatchEstimator, quantities: Quantities) -> None:
        self._estimator = estimator
        self._quantities = quantities
        body = estimator.body
        torque = np.where(body.carrying.any(axis=0), *_GUESSED_TORQUE) * body.profile.torque_limit
        self._guess = np.square([torque, _GUESSED_RATE * torque, np.full_like(torque, _GUESSED_SPEED)])
        self.reset(1, informed=False)

    def reset(self, batch: int, informed: bool) -> None:
        """An estimator that is `informed` has started from what was known."""
        self._informed = informed
        self._mean_squares = np.tile(self._guess, (batch, 1, 1))
        self._walked_s = np.zeros(batch)
        self._shown: dict[int, dict[Key, Draft]] = {}

    def see(self, moments: Moments) -> None:
        """After each update of the estimator."""
        walked_s = self._estimator.walked_s
        share = (walked_s - self._walked_s) / np.minimum(walked_s + _GUESS_WORTH_S, _EXERTION_S)
        squares = np.square([moments.torque, moments.torque_rate, moments.velocity]).mean(axis=2).swapaxes(0, 1)
        self._mean_squares += share[:, None, None] * (squares - self._mean_squares)
        self._walked_s = walked_s

    def of(self, row: int, treatment: Treatment, sound: Array) -> list[Finding]:
        """Leaves out the joints that are not `sound`, a (J,) mask."""
        estimator = self._estimator
        before = self._shown.get(row, {})
        exertion = Exertion(*np.sqrt(self._mean_squares[row]))
        belief = _one_robot(estimator.belief, row)
        case = Case(estimator.body, estimator.causes, self._quantities, belief, exertion, treatment, sound, before)
        settled = self._informed or estimator.walked_s[row] > _FIRST_WALK_S
        drafts = {draft.key: _steadied(draft, before.get(draft.key)) for draft in _drafts(case, settled)}
        worst_first = sorted(drafts, key=lambda key: -drafts[key].torque_error_nm)
        ranked = _ranked([drafts[key] for key in dict.fromkeys([*before, *worst_first]) if key in drafts])
        self._shown[row] = {draft.key: draft for draft in ranked}
        usual_nm = float(np.linalg.norm(exertion.torque))
        return [
            Finding(
                *each.key, each.headline, f"{each.what} {each.action} {each.advice}", each.torque_error_nm / usual_nm
            )
            for each in ranked
        ]


def _drafts(case: Case, settled: bool) -> Iterator[Draft]:
    yield from gyro_findings(case)  # which a stand is enough for
    yield from (hands := list(hand_findings(case)))
    if settled:
        yield from (motors := list(strength_findings(case)))
        yield from load_findings(case, motors_named=bool(motors), hands_named=bool(hands))
        for findings in (tilt_findings, zero_findings, loss_findings, delay_findings, pull_findings):
            yield from findings(case)


def _one_robot(belief: Belief, row: int) -> Belief:
    one = copy.copy(belief)
    one.mean, one.covariance, one.doubt = (part[[row]] for part in (belief.mean, belief.covariance, belief.doubt))
    return one


def _steadied(new: Draft, old: Draft | None) -> Draft:
    if old is None or abs(new.size.value - old.size.value) > _REWORDING * old.size.spread:
        return new
    if not _REWORDING < new.size.spread / old.size.spread < 1 / _REWORDING:
        return new
    return replace(new, headline=old.headline, what=old.what, size=old.size)


def _ranked(drafts: list[Draft]) -> list[Draft]:
    """An insertion sort of findings that stand in their last order, with the new ones at the end."""
    ranked: list[Draft] = []
    for draft in drafts:
        passed = (
            place for place, other in enumerate(ranked) if draft.torque_error_nm > _OVERTAKING * other.torque_error_nm
        )
        ranked.insert(next(passed, len(ranked)), draft)
    return ranked
