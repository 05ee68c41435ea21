"""A load in a hand is a load, and not a weak or limp arm."""

import numpy as np
import pytest

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.calibration.carrying import Carrying
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.signals import Motion
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import Scenario
from test.calibration.knowing import knowing
from test.helpers import profile_or_skip, walk


def test_a_load_in_the_hand_is_weighed_and_passes_for_no_weak_arm_and_no_zero():
    profile = load_profile("strider_arm")
    calibrator = Calibrator(profile)
    walk(Pipeline(profile, calibrator=calibrator), [Scenario(hand_payload_kg=0.5)], 4.0)
    estimator, done = calibrator.estimator, calibrator.compensation
    assert estimator.body.mass * estimator.belief.mean[0, estimator.causes["grip_load"]] == pytest.approx(0.5, abs=0.1)
    inertia_factor = Carrying(estimator.body, estimator.causes).inertia_factor(estimator.belief.mean)
    beyond_the_load = done.log_gain - np.log(np.minimum(inertia_factor, 2.0))
    assert np.abs(beyond_the_load[0, profile.in_arm]).max() < 0.1
    assert np.abs(done.zero[0, profile.in_arm]).max() < 0.02
    assert {finding.kind for finding in calibrator.findings()} == {"hand load"}


def settled_with_load(profile, share):
    """The compensation and the robot's body, in the default pose with that share of its mass in its first hand."""
    calibrator = knowing(profile, {"grip_load.0": share})
    joints = np.zeros((1, len(profile.joint_names)))
    axes = np.zeros((1, 3))
    unmeasured = Motion(  # with no samples, so that the estimate stays what is known
        position=joints + profile.default_pose,
        velocity=joints,
        effort=joints,
        gyro=axes,
        specific_force=axes,
        orientation=np.array([[1.0, 0, 0, 0]]),
        gyro_bias=axes,
        imu_delay=np.zeros(1),
        foot_load=np.full((1, 2), 0.5),
        samples=np.zeros(1),
    )
    for _ in range(round(2.0 / profile.period)):
        compensation = calibrator.step(unmeasured, None, walking=np.ones(1, bool), heat=joints)
    return compensation, calibrator.estimator.body


def gains_with_load(profile, share):
    compensation, body = settled_with_load(profile, share)
    return np.exp(compensation.log_gain[0]), body


@pytest.mark.parametrize("name", ["strider_arm", "booster_t1"])
def test_a_load_stiffens_its_own_arm_at_most_twofold_and_no_other(name):
    profile = load_profile(name) if name == "strider_arm" else profile_or_skip(name)
    light, body = gains_with_load(profile, 0.005)
    heavy, _ = gains_with_load(profile, 0.2)
    arm = np.isin(profile.joint_names, body.hands[0].arm.joints)

    assert light[arm].min() > 0.999 and 1.05 < light[arm].max() < 2
    assert (heavy[arm] > light[arm] - 1e-3).all() and heavy[arm].max() == pytest.approx(2)
    assert heavy[~arm & ~body.bears_weight] == pytest.approx(1, abs=1e-3)
    assert heavy[body.bears_weight] == pytest.approx(1.2, abs=1e-3)  # the legs only make up for the added mass


@pytest.mark.parametrize("estimated_share", [0.0, 0.0015])
def test_an_empty_hand_stiffens_no_arm(estimated_share):
    gains, body = gains_with_load(load_profile("strider_arm"), estimated_share)
    assert gains[~body.bears_weight] == pytest.approx(1, abs=1e-6)
    assert gains[body.bears_weight] == pytest.approx(1, abs=0.002)


def test_a_loads_weight_is_fed_forward():
    profile = load_profile("strider_arm")
    compensation, body = settled_with_load(profile, 0.02)
    torque_per_newton = body.jacobian_b(body.grip_joints[0], body.grip_points[0])[2]
    torque = compensation.effort[0] * profile.torque_limit
    assert np.abs(torque[profile.in_arm]).max() > 0.1
    np.testing.assert_allclose(
        torque[profile.in_arm], 0.02 * body.weight * torque_per_newton[profile.in_arm], atol=0.01
    )


@pytest.mark.slow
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
