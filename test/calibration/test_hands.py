"""A load in a hand is a load, and not a weak or limp arm."""

import numpy as np
import pytest

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import load_profile
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import Scenario
from test.helpers import profile_or_skip, walk


def test_a_load_in_the_hand_is_weighed_and_leaves_the_arms_gains_and_zeros_alone():
    profile = load_profile("strider_arm")
    calibrator = Calibrator(profile)
    walk(Pipeline(profile, calibrator=calibrator), [Scenario(hand_payload_kg=0.5)], 4.0)
    estimator, done = calibrator.estimator, calibrator.compensation
    assert estimator.body.mass * estimator.belief.mean[0, estimator.causes["grip_load"]] == pytest.approx(0.5, abs=0.1)
    assert np.abs(done.log_gain[0, profile.in_arm]).max() < 0.1 and np.abs(done.zero[0, profile.in_arm]).max() < 0.02
    assert {finding.kind for finding in calibrator.findings()} == {"hand load"}


def test_a_load_is_named_by_its_hand_and_carried_from_when_it_is_picked_up_until_it_is_put_down():
    profile = profile_or_skip("falcon_g1")
    calibrator, elbow = Calibrator(profile), profile.joint_names.index("left_elbow_joint")
    headlines = []

    def probe(step, *_):
        headlines.append([finding.headline for finding in calibrator.findings()] if len(headlines) % 50 == 49 else None)
        return {"effort": step.motors.effort[:, elbow]}

    scenario = Scenario(hand_payload_kg={"left": 2.0}, onset_s=3.0, put_down_s=7.0)
    effort = (
        walk(Pipeline(profile, calibrator=calibrator), [scenario], 11.0, probe)["effort"][0].reshape(11, 50).mean(1)
    )
    (named,) = headlines[349]
    assert named.endswith("kg in the left hand") and float(named.split()[0]) == pytest.approx(2.0, abs=0.25)
    assert not headlines[149] and not headlines[-1]
    np.testing.assert_allclose(effort[[2, 6, 10]], [0, -2.0 * 9.81 * 0.284, 0], atol=0.8)  # on the level forearm


@pytest.mark.parametrize(("name", "hands"), [("unitree_g1_29", 2), ("booster_t1", 2), ("unitree_g1", 0)])
def test_any_robot_with_hands_can_be_given_a_load_in_kilograms(name, hands):
    profile = profile_or_skip(name)
    assert len(profile.hands) == hands
    plant = Plant(profile, [Scenario(payload_kg=2.0, hand_payload_kg=1.5 * hands)], [0])
    assert plant.models[0].body_mass.sum() - plant.nominal.body_mass.sum() == pytest.approx(2.0 + 1.5 * hands)
