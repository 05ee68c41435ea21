"""A load in a hand is a load, and not a weak or limp arm."""

import numpy as np
import pytest

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import load_profile
from biped_adapt.sim.scenario import Scenario
from test.helpers import walk


def test_a_load_in_the_hand_is_weighed_and_leaves_the_arms_gains_and_zeros_alone():
    profile = load_profile("strider_arm")
    calibrator = Calibrator(profile)
    walk(Pipeline(profile, calibrator=calibrator), [Scenario(hand_payload_kg=0.5)], 4.0)
    estimator, done = calibrator.estimator, calibrator.compensation
    assert estimator.body.mass * estimator.belief.mean[0, estimator.causes["grip_load"]] == pytest.approx(0.5, abs=0.1)
    assert np.abs(done.log_gain[0, profile.in_arm]).max() < 0.1 and np.abs(done.zero[0, profile.in_arm]).max() < 0.02
    assert {finding.kind for finding in calibrator.findings()} <= {"load"}
