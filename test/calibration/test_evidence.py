"""The information filter's algebra, against the covariance form."""

import numpy as np
import pytest

from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.evidence import Evidence, EvidenceHistory

ONE = np.ones(1, bool)


@pytest.fixture(scope="module")
def causes(strider):
    return Causes(Body(strider))


def measured(row, value, error):
    """Evidence that `row . mismatch` is `value`."""
    return Evidence.of(np.array([[-value / error]]), row[None, None] / error, np.zeros((1, len(row))))


def settled(causes, evidence):
    belief = Belief(causes, 1)
    for _ in range(25):
        belief.update(evidence, ONE)
    return belief


def test_evidence_of_linear_residuals_gives_the_least_squares_fit_wherever_it_was_taken():
    rng = np.random.default_rng(0)
    slope, seen, guess = rng.normal(size=(1, 9, 4)), rng.normal(size=(1, 9)), rng.normal(size=(1, 4))
    evidence = Evidence.of(slope[0] @ guess[0] - seen, slope, guess)
    fit = np.linalg.solve(evidence.information[0], evidence.score[0])
    np.testing.assert_allclose(fit, np.linalg.lstsq(slope[0], seen[0], rcond=None)[0])


def test_process_noise_adds_to_the_covariance_and_keeps_the_mean():
    rng = np.random.default_rng(1)
    sharp, variance = Evidence.of(rng.normal(size=(1, 9)), rng.normal(size=(1, 9, 4)), np.zeros((1, 4))), rng.random(4)
    blurred = sharp.with_process_noise(variance[None])
    before, after = np.linalg.inv(sharp.information[0]), np.linalg.inv(blurred.information[0])
    np.testing.assert_allclose(after, before + np.diag(variance))
    np.testing.assert_allclose(after @ blurred.score[0], before @ sharp.score[0])


def test_a_cause_within_the_noise_stays_near_zero_and_a_clear_one_is_not_shrunk(causes):
    row = np.eye(causes.size)[causes["joint_strength"].start]
    faint, clear = (settled(causes, measured(row, value, 0.04)).mean[0] @ row for value in (-0.04, -0.3))
    assert -0.015 < faint < 0 and clear == pytest.approx(-0.3, abs=0.03)


def test_a_robot_that_weighs_too_little_is_in_a_harness_and_one_that_weighs_too_much_is_loaded(causes):
    load, lift = (np.eye(causes.size)[causes[name].start] for name in ("load", "lift"))
    light, heavy = (settled(causes, measured(load - lift, value, 0.005)).mean[0] for value in (-0.25, 0.25))
    assert light @ lift > 0.2 and heavy @ load > 0.2


def test_retracting_takes_back_the_recent_evidence_and_keeps_what_was_known(causes):
    row = np.eye(causes.size)[causes["delay"].start]
    known = measured(row, 0.01, 0.001)
    history = EvidenceHistory(causes, 1, known)
    history.add(measured(row, 0.03, 0.001), 0.1)
    history.age(0.02 * row[None], np.zeros(1))
    assert not np.allclose(history.total.score, known.score)
    history.retract(ONE)
    np.testing.assert_array_equal(history.total.score, known.score)
    np.testing.assert_array_equal(history.total.information, known.information)
