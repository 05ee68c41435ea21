"""Arms that the user drives, under each kind of policy."""

import numpy as np
import pytest
import yaml

from biped_adapt import Adapter, BipedAdaptError
from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.evaluation.suite import load_suite
from biped_adapt.pipeline import Pipeline, load_models
from biped_adapt.policy.policy import Policy
from biped_adapt.robot.profile import load_profile
from biped_adapt.sim.postures import Posture
from biped_adapt.sim.scenario import NOMINAL
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.acting import Acting
from test.helpers import SCRIPT, profile_or_skip, resting_state

STILL = np.zeros((1, 3))


@pytest.fixture(scope="module")
def legs_only():
    return load_profile("strider_arm")


@pytest.fixture
def acting(legs_only):
    said = []
    acting = Acting(legs_only, VELOCITY, said.append, said.append, lambda: 1)
    acting.said = said
    acting.see_mode(True, False)
    return acting


def references(acting, count):
    return np.array([acting.step(0, resting_state(acting.actor.profile))[1].arms[0] for _ in range(count)])


def test_a_target_is_approached_at_a_bounded_rate_and_held_when_no_other_comes(acting):
    acting.hear_arms(["elbow"], [-1.0])
    moved = references(acting, 200)
    np.testing.assert_allclose(np.diff(moved[:10, 2]), 3.0 * 0.02)
    np.testing.assert_allclose(moved[-1], [0, 0.95, -1.0, 0.95])


def test_a_target_beyond_a_joints_range_is_clamped_and_said_to_be(acting):
    acting.hear_arms(["shoulder_yaw"], [6.0])
    assert references(acting, 100)[-1, 0] < 2
    assert "clamped" in acting.said[0]


@pytest.mark.parametrize(
    ("names", "angles", "reason"),
    [
        ([], [], "names no joint"),
        (["elbow", "wrist"], [0.0], "2 names but 1 positions"),
        (["elbow", "wirst"], [-1.0, 0.0], "unknown joint 'wirst'"),
        (["elbow", "left_knee"], [-1.0, 0.0], "not a joint of a free arm"),
        (["elbow", "elbow"], [-1.0, 0.0], "twice"),
        (["elbow", "wrist"], [-1.0, np.nan], "non-finite"),
        (["elbow"], [-90.0], "radians"),
    ],
)
def test_a_bad_target_is_refused_whole(acting, legs_only, names, angles, reason):
    with pytest.raises(BipedAdaptError, match=reason):
        acting.hear_arms(names, angles)
    np.testing.assert_array_equal(references(acting, 3)[-1], legs_only.default_pose[legs_only.in_arm])


def test_halt_stops_the_arms_and_the_next_walk_starts_with_them_at_rest(acting, legs_only):
    acting.hear_arms(["elbow"], [-0.5])
    before = references(acting, 5)[-1]
    acting.see_mode(True, True)
    np.testing.assert_array_equal(references(acting, 5)[-1], before)
    with pytest.raises(BipedAdaptError, match="halted"):
        acting.hear_arms(["elbow"], [-0.5])
    acting.see_mode(False, False)
    acting.see_mode(True, False)
    np.testing.assert_array_equal(references(acting, 5)[-1], legs_only.default_pose[legs_only.in_arm])


def test_an_arm_that_the_policy_leaves_alone_gets_where_it_is_sent_in_spite_of_its_weight(legs_only):
    posture = Posture(arm_pose_rad={"shoulder_pitch": 0.2, "elbow": -0.4}).rows(legs_only, 4.0)
    trace = rollout(Pipeline(legs_only), [Episode(NOMINAL.with_sensors("clean"), SCRIPT, 0, posture=posture)], 4.0)
    np.testing.assert_allclose(
        trace["joints"][0, -30:, legs_only.in_arm].mean(axis=1), [0, 0.2, -0.4, 0.95], atol=0.015
    )


def test_a_policy_that_observes_the_reference_is_shown_it_and_adds_to_it():
    profile = profile_or_skip("falcon_g1")
    policy = Policy(profile)
    goal = np.linspace(-0.4, 0.4, 14)[None]
    policy.steering.arms.ask(goal)
    for _ in range(20):
        targets, _ = policy.step(resting_state(profile), STILL, None)
    np.testing.assert_allclose(policy.observation[:, -14:], goal, atol=1e-6)
    policy.step(resting_state(profile), STILL, None)
    np.testing.assert_allclose(targets[0, 15:], goal[0] + 0.25 * policy.observation[0, -115:][15:29], atol=1e-5)


def test_a_policy_that_swings_the_arms_itself_is_not_shown_where_they_are_sent(tmp_path):
    shipped = profile_or_skip("unitree_g1_29")
    assert not shipped.arms
    assert [hand.side for hand in shipped.hands] == ["right", "left"]
    keys = yaml.safe_load(shipped.path.read_text()) | {"models": None}
    keys["arm"] = shipped.hands[0].arm.model_dump(mode="json", exclude_none=True)
    (path := tmp_path / "freed.yaml").write_text(yaml.safe_dump(keys))
    profile = load_profile(path)
    posture = Posture(arm_pose_rad={"right_shoulder_pitch_joint": -0.6}).rows(profile, 5.0)
    trace = rollout(Pipeline(profile), [Episode(NOMINAL, SCRIPT, 0, posture=posture)], 5.0)
    shoulder = trace["joints"][0, -50:, profile.joint_names.index("right_shoulder_pitch_joint")]
    assert trace["up"].all()
    assert shoulder.mean() == pytest.approx(-0.6, abs=0.25)


def test_waving_and_crouching_are_no_deviation_and_the_adapters_go_on():
    profile = profile_or_skip("falcon_g1")
    postures = [Posture(wave_rad=0.4), Posture(extra_commands={"height": 0.62}), Posture(reach_m=(0.1, 0, 0.15))]
    episodes = [Episode(NOMINAL, SCRIPT, 0, posture=each.rows(profile, 7.0)) for each in postures]
    pipeline = build_pipeline("both", profile, MethodSettings())
    assessor = pipeline.assessor
    calibrator = pipeline.calibrator
    trace = rollout(pipeline, episodes, 7.0, lambda *_: {"deviation": assessor.deviation})
    assert np.median(trace["deviation"][:, 200:], axis=1).max() < 1
    assert (pipeline.reference.guard.authority > 0.9).all()
    assert np.isfinite(assessor.forecast.least).all()
    assert not calibrator.holding.any()
    assert not any(calibrator.findings(row) for row in range(3))


def test_an_extra_command_without_a_range_leaves_the_networks_without_an_opinion(legs_only):
    extras = {"lean": {"default": 0.0}}
    policy = type(legs_only.file.policy).model_validate(
        legs_only.file.policy.model_dump(exclude_unset=True) | {"extra_commands": extras}
    )
    profile = type(legs_only)(legs_only.path, legs_only.file.model_copy(update={"policy": policy}))
    pipeline = Pipeline(profile)
    pipeline.actor.policy.steering.extras.asked = np.array([[0.3]])
    _, told = pipeline.actor.step(resting_state(profile), STILL, None, np.array([""]))
    assessment = Assessor(profile, load_models(legs_only)).step(resting_state(profile), told, pipeline.request)
    assert assessment.untrained.all()
    assert not assessment.forecast.chance.any()
    assert told.veto == ""


def test_adapter_moves_the_arms_by_its_offset_and_a_bad_call_changes_nothing(legs_only):
    adapter = Adapter("strider_arm", adapt="off")
    pose = legs_only.default_pose
    rest = {
        "position": pose,
        "velocity": 0 * pose,
        "gyro": [0, 0, 0],
        "acceleration": [0, 0, 9.81],
        "command": [0, 0, 0],
    }
    adapter.step(**rest, arm_command={"shoulder_yaw": 0.5})
    for bad, reason in (
        ({"arm_command": {"shoulder_yaw": 0.0, "elbwo": 0.0}}, "arm_command names an unknown joint"),
        ({"arm_command": [0.0] * 4}, "not a mapping"),
        ({"arm_command": {"shoulder_yaw": 0.0}, "extra_commands": {"height": 0.5}}, "unknown extra command"),
    ):
        with pytest.raises(BipedAdaptError, match=reason):
            adapter.step(**rest, **bad)
    for _ in range(20):
        adapted = adapter.step(**rest)
    assert adapter.arm_joint_names[0] == "shoulder_yaw"
    assert adapted.arm_reference[0] == 0.5
    assert adapted.offset[adapter.joint_names.index("shoulder_yaw")] == pytest.approx(0.5, abs=1e-3)


def test_the_carrying_suite_serves_a_robot_as_far_as_it_can(legs_only, tmp_path):
    suite = load_suite("carrying", legs_only)
    assert "height" in suite.left_out["crouch"]
    assert {"held_forward", "waving", "taken_up"} <= suite.scenarios.keys()
    (own := tmp_path / "own.yaml").write_text("scenarios: {low: {}}\npostures: {low: {arm_pose_rad: {elbwo: 1}}}\n")
    with pytest.raises(BipedAdaptError, match=r"postures\.low: arm_pose_rad names an unknown joint 'elbwo'"):
        load_suite(own, legs_only)
