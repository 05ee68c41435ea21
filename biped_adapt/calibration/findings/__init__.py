"""Puts what is wrong with a robot into words, worst first. `docs/findings.md` lists every finding."""

from dataclasses import replace

import numpy as np

from biped_adapt.calibration.estimator import MismatchEstimator
from biped_adapt.calibration.finding import Finding
from biped_adapt.calibration.findings.case import Case, Draft, Key, Treatment, WalkRms
from biped_adapt.calibration.findings.hands import hand_findings
from biped_adapt.calibration.findings.losses import loss_findings
from biped_adapt.calibration.findings.sensors import gyro_findings, tilt_findings, zero_findings
from biped_adapt.calibration.findings.strength import strength_findings
from biped_adapt.calibration.findings.whole_robot import delay_findings, load_findings, pull_findings
from biped_adapt.calibration.moments import Moments
from biped_adapt.calibration.quantities import Quantities
from biped_adapt.core.arrays import Array

__all__ = ["Findings", "Treatment"]

_RMS_MEMORY_S = 10.0  # of walking, over which the joints' RMS torques and speeds are taken
# What those are taken to be until a robot has walked.
_GUESSED_LEG_TORQUE = 0.12  # of the torque limit
_GUESSED_OTHER_TORQUE = 0.03  # likewise outside the legs
_GUESSED_TORQUE_RATE_PER_S = 12.0  # over the torque
_GUESSED_SPEED_RAD_S = 1.0
_GUESS_WEIGHT_S = 0.3  # the guess counts as much as this much walking

_FIRST_WALK_S = 2.0  # before which the causes are still being sorted out
# A finding's words change once its size has moved by that many standard deviations, or those by that factor.
_REWORDING_SIGMAS = 0.6
_REWORDING_SPREAD_FACTOR = 0.6
_OVERTAKING_FACTOR = 1.25  # on the harm, by which a finding passes another


class Findings:
    """Each is ranked by the torque error that it causes in the robot's own walk, as a share of that walk's torque.

    A finding keeps its place, its rank and its words until the estimate has clearly moved.
    """

    def __init__(self, estimator: MismatchEstimator, quantities: Quantities) -> None:
        self._estimator = estimator
        self._quantities = quantities
        body = estimator.body
        torque = np.where(body.bears_weight, _GUESSED_LEG_TORQUE, _GUESSED_OTHER_TORQUE) * body.profile.torque_limit
        speed = np.full_like(torque, _GUESSED_SPEED_RAD_S)
        self._guessed_squares = np.square([torque, _GUESSED_TORQUE_RATE_PER_S * torque, speed])
        self.reset(1, informed=False)

    def reset(self, batch: int, informed: bool) -> None:
        """An estimator that is `informed` has started from what was known."""
        self._informed = informed
        self._mean_squares = np.tile(self._guessed_squares, (batch, 1, 1))  # (B, 3, J), as in `WalkRms`
        self._walked_s = np.zeros(batch)
        self._shown: dict[int, dict[Key, Draft]] = {}

    def see(self, moments: Moments) -> None:
        """After each update of the estimator."""
        walked_s = self._estimator.walked_s
        share = (walked_s - self._walked_s) / np.minimum(walked_s + _GUESS_WEIGHT_S, _RMS_MEMORY_S)
        squares = np.square([moments.torque, moments.torque_rate, moments.velocity]).mean(axis=2).swapaxes(0, 1)
        self._mean_squares += share[:, None, None] * (squares - self._mean_squares)
        self._walked_s = walked_s

    def of(self, row: int, treatment: Treatment, responsive: Array) -> list[Finding]:
        """Leaves out the joints that are not `responsive`, a (J,) mask."""
        estimator = self._estimator
        before = self._shown.get(row, {})
        walk_rms = WalkRms(*np.sqrt(self._mean_squares[row]))
        belief = estimator.belief.of_one_robot(row)
        case = Case(estimator.body, estimator.causes, self._quantities, belief, walk_rms, treatment, responsive, before)
        settled = self._informed or estimator.walked_s[row] > _FIRST_WALK_S

        drafts = {draft.key: _with_steady_words(draft, before.get(draft.key)) for draft in _drafts(case, settled)}
        ranked = _ranked(drafts, before)
        self._shown[row] = {draft.key: draft for draft in ranked}

        walk_torque_nm = float(np.linalg.norm(walk_rms.torque))
        return [_finding(draft, walk_torque_nm) for draft in ranked]


def _drafts(case: Case, settled: bool) -> list[Draft]:
    """Until the estimate has `settled`, only those that a stand is enough for."""
    hands = list(hand_findings(case))
    drafts = [*gyro_findings(case), *hands]
    if not settled:
        return drafts

    motors = list(strength_findings(case))
    drafts += motors
    drafts += load_findings(case, motors_named=bool(motors), hands_named=bool(hands))
    for findings in (tilt_findings, zero_findings, loss_findings, delay_findings, pull_findings):
        drafts += findings(case)
    return drafts


def _with_steady_words(new: Draft, old: Draft | None) -> Draft:
    """The new draft, but with the old one's numbers for as long as they have hardly changed."""
    if old is None or abs(new.size.value - old.size.value) > _REWORDING_SIGMAS * old.size.spread:
        return new
    if not _REWORDING_SPREAD_FACTOR < new.size.spread / old.size.spread < 1 / _REWORDING_SPREAD_FACTOR:
        return new
    return replace(new, headline=old.headline, what=old.what, size=old.size)


def _ranked(drafts: dict[Key, Draft], before: dict[Key, Draft]) -> list[Draft]:
    """Worst first, by an insertion sort that starts from the order of `before`. Only a clearly worse one moves up."""
    old = [drafts[key] for key in before if key in drafts]
    new = [draft for key, draft in drafts.items() if key not in before]
    new.sort(key=lambda draft: -draft.torque_error_nm)

    ranked: list[Draft] = []
    for draft in old + new:
        overtakes = [draft.torque_error_nm > _OVERTAKING_FACTOR * other.torque_error_nm for other in ranked]
        place = overtakes.index(True) if any(overtakes) else len(ranked)
        ranked.insert(place, draft)
    return ranked


def _finding(draft: Draft, walk_torque_nm: float) -> Finding:
    kind, subject = draft.key
    text = f"{draft.what} {draft.action} {draft.advice}"
    return Finding(kind, subject, draft.headline, text, harm=draft.torque_error_nm / walk_torque_nm)
