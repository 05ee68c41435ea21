"""Loco-manipulation without ROS: the arm, the task controller, paths, and what adaptation adds."""

import csv
from dataclasses import replace

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.resources import share_dir
from biped_adapt.display.readings import Readings
from biped_adapt.display.scene import Scene
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.evaluation.suite import load_suite
from biped_adapt.evaluation.tasks.hand.baseline import PILoop
from biped_adapt.pipeline import load_models
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.signals import NO_VETO, GainAdjustment, PolicyCommand
from biped_adapt.sim.catalog import load_scenario
from biped_adapt.sim.motion_capture import MotionCapture
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.hand import TASK as HAND
from biped_adapt.tasks.hand.actor import HandActor
from biped_adapt.tasks.hand.estimator import HandEstimator
from biped_adapt.tasks.hand.inverse_kinematics import InverseKinematics
from biped_adapt.tasks.hand.path import HandPath, PathParameters, checked
from biped_adapt.tasks.hand.signals import AHEAD_S, Reach
from test.helpers import call_cli, resting_state

HAND_W = np.array([0.5, 0, 0.8, 1, 0, 0, 0])
STILL = np.zeros((1, 3))


@pytest.fixture(scope="module")
def robot():
    return load_profile("strider_arm")


@pytest.fixture(scope="module")
def arm(robot):
    return ArmKinematics(robot)


@pytest.fixture(scope="module")
def solver(robot, arm):
    return InverseKinematics(robot, arm)


def moved(arm, shifts):
    """The resting hand's pose, shifted."""
    return arm.rest_b + np.asarray(shifts) @ np.eye(3, 7)


def reach_of(ahead_w, hand_w):
    """What the controller reports for a goal that does not turn, with no correction."""
    return Reach(
        ahead_w=ahead_w[..., :3],
        hand_w=hand_w[:, :3],
        correction=STILL,
        shortfall=np.zeros(1),
        active=np.ones(1, bool),
        goal_orientation=ahead_w[:, 0, 3:],
        hand_orientation=hand_w[:, 3:],
        turn_rates_w=np.zeros((1, 3, 3)),
        turn_correction=STILL,
    )


def take(path, rows, now):
    """Rows of (time, x, y, z), for a hand and a base in their usual places."""
    rows = np.pad(np.reshape(rows, (-1, 4)).astype(float), [(0, 0), (0, 4)])
    return path.take(checked(rows, False), now, HAND_W, np.array([0, 0, 0.65]), PathParameters())


def test_the_hand_is_where_mujoco_has_it_and_its_load_weighs(robot, arm):
    plant = Plant(robot, [NOMINAL, Scenario(hand_payload_kg=0.5)], [0, 0])
    pose = robot.default_pose + 0.2 * np.sin(np.arange(16))
    torques = []
    for model in plant.models:
        data = mujoco.MjData(model)
        for name, angle in zip(robot.joint_names, pose, strict=True):
            data.joint(name).qpos = angle
        mujoco.mj_forward(model, data)
        torques.append([data.joint(name).qfrc_bias[0] for name in robot.arm.joints])
    hand = arm.hand_b(pose[None])[0, :3]
    np.testing.assert_allclose(hand, data.body("hand").xpos - data.body("base_link").xpos, atol=1e-9)
    np.testing.assert_allclose(arm.joints.weight(pose[None])[0], torques[0], atol=1e-6)
    lever = np.linalg.norm((data.body("hand").xpos - data.body("upper_arm").xpos)[:2])
    assert torques[0][1] - torques[1][1] == pytest.approx(0.5 * 9.81 * lever)


@given(st.tuples(*[st.floats(-3, 3)] * 3))
def test_inverse_kinematics_reaches_what_it_can_and_keeps_the_limits(robot, arm, solver, offset):
    goals = moved(arm, np.outer([0.02, 1], offset))
    pose = np.tile(robot.default_pose, (2, 1))
    for _ in range(15):
        pose[:, robot.in_arm] = solver.step(pose, goals)
    assert np.linalg.norm(arm.hand_b(pose)[0, :3] - goals[0, :3]) < 1e-3
    angles = pose[:, robot.in_arm]
    assert (angles >= arm.joints.lowest - 1e-6).all() and (angles <= arm.joints.highest + 1e-6).all()


def test_the_base_walks_to_a_far_goal_and_the_arm_comes_home_without_one(robot, arm):
    actor = HandActor(robot)
    state = resting_state(robot)

    def step(correction):
        actor.see(0.0, state)
        return actor.step(state, np.zeros((1, 3)), correction, NO_VETO)

    actor.first.ahead_w = np.tile(moved(arm, [3.0, -3, 0]), (1, len(AHEAD_S), 1))
    for _ in range(60):
        targets, told = step(None)
    np.testing.assert_allclose(told.command, [[0.77, -0.42, 0]], atol=1e-9)
    assert told.detail.shortfall[0] > 2 and targets[0, robot.in_arm][0] < -0.3
    actor.first.ahead_w = None
    for _ in range(100):
        _, told = step(np.ones((1, 6)))
    assert not told.command.any() and not told.detail.correction.any()
    np.testing.assert_allclose(told.arms[0], robot.default_pose[robot.in_arm])


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([], "is empty"),
        ([[100, 0.5, 0, 0.8], [101, np.nan, 0, 0.8]], "non-finite value, in pose 1"),
        ([[100, 0.5, 0, 0.8], [102, 0.6, 0, 0.8], [101, 0.7, 0, 0.8]], "out of order: pose 2"),
        ([[0, 0.5, 0, 0.8], [0, 0.6, 0, 0.8]], "out of order"),
        ([[1, 0.5, 0, 0.8], [2, 0.6, 0, 0.8]], "ended 98 s ago"),
        ([[1e9, 0.5, 0, 0.8]], "starts in"),
        ([[0, 50, 0, 0.8]], "49.5 m away"),
        ([[0, 0.5, 0, 0.8], [1, 3.5, 0, 0.8]], "moves at 3 m/s"),
        ([[0, 0.5, 0, 0.8], [1, 1e308, -1e308, 0.8]], "out of reach"),
    ],
)
def test_a_bad_path_is_refused_and_the_old_one_goes_on(robot, arm, rows, reason):
    path = HandPath(robot, arm)
    take(path, [0, 1.0, 0, 0.8], 99.0)
    before = path.ahead(100.0)
    with pytest.raises(BipedAdaptError, match=reason):
        take(path, rows, 100.0)
    assert (path.ahead(100.0) == before).all()


def test_the_goal_joins_a_target_without_a_jump_and_stays_within_the_arms_height(robot, arm):
    path = HandPath(robot, arm)
    assert "clamped" in take(path, [0, 1.5, 0, 9.0], 10.0)
    np.testing.assert_allclose(path.ahead(10.0)[0, 0], HAND_W)
    np.testing.assert_allclose(np.linalg.norm(np.diff(path.ahead(11.0)[0], axis=0), axis=1), 0.25 * AHEAD_S[1])
    np.testing.assert_allclose(path.ahead(20.0)[0, -1, :3], [1.5, 0, 0.98])


@pytest.mark.parametrize(("error", "believed", "status"), [(0.02, 0.02, "fused"), (0.5, 0.0, "refused")])
def test_a_late_measurement_corrects_a_moving_hand_unless_it_is_absurd(robot, arm, error, believed, status):
    estimator = HandEstimator(arm)
    resting = resting_state(robot)
    for time in np.arange(30) * 0.02:
        estimator.measure(time - 0.05, moved(arm, [[time - 0.05, error, 0]]))
        hand = estimator.step(time, replace(resting, base_position_w=np.array([[time, 0, 0]])))
    np.testing.assert_allclose((hand[0] - arm.rest_b)[:3], [time, believed, 0], atol=1e-4)
    assert estimator.status.startswith(status)


def test_motion_capture_has_its_rate_delay_and_noise(robot):
    tracker = MotionCapture(robot, [0])
    truth = Plant(robot, [NOMINAL], [0]).observe()
    seen = []
    for time in np.arange(1005) * 0.002:
        seen += [(time - capture.time, *capture.hand_w[0, :3]) for capture in tracker.step(np.array([time]), truth)]
    assert len(seen) == 200
    np.testing.assert_allclose(np.array(seen)[:, 0], 0.01)
    np.testing.assert_allclose(np.std(seen, axis=0)[1:], 0.001, rtol=0.2)


def test_the_suite_has_the_stated_sine_and_the_core_scenarios(robot):
    suite = load_suite(HAND.name, robot)
    assert list(suite.scenarios) == [*load_suite("core", robot).scenarios, "hand_payload", "weak_arm"]
    time, x, y, *_ = suite.scripts["sine"].T
    assert (x.max(), time[x.argmax()] - 2, y.max()) == pytest.approx((1.7, 8, 0.15), abs=1e-3)
    np.testing.assert_allclose(y, 0.15 * np.sin(2 * np.pi * x / 0.85))
    assert np.ptp(suite.scripts["eight"][:, 3]) > 0.1


def test_the_pi_baseline_shifts_the_goal_against_the_error_and_does_not_wind_up(robot, arm):
    """The hand stays 1 cm to the right of its goal."""
    pi = PILoop(robot, np.array([[0.5] * 3, [2.0] * 3]))
    reach = reach_of(np.tile(moved(arm, [0, 0.01, 0]), (1, len(AHEAD_S), 1)), arm.rest_b[None])

    def shift_after(steps, reach):
        told = PolicyCommand(STILL, STILL, np.zeros(1), reach)
        for _ in range(steps):
            shift = pi.step(resting_state(robot), told, None, None)
        return shift[0]

    expected = [0, 0.5 * 0.01 + 2.0 * 0.01 * 10 * robot.period, 0, 0, 0, 0]
    np.testing.assert_allclose(shift_after(10, reach), expected, atol=1e-9)
    out_of_reach = replace(reach, shortfall=np.array([0.1]))
    np.testing.assert_allclose(shift_after(10, out_of_reach), expected, atol=1e-9)


@pytest.mark.slow
def test_bench_scores_the_hand_and_adaptation_beats_both_baselines(tmp_path):
    suite = tmp_path / "short.yaml"
    suite.write_text("duration_s: 8\nscore_from_s: 4\nscenarios: {loaded: {hand_payload_kg: 0.5, delay_s: 0.01}}\n")
    walk = ["--robot", "strider_arm", "--task", HAND.name, "--suite", suite, "--scripts", "sine"]
    assert call_cli("bench", *walk, "--methods", "off,pi,both", "--workers", 1, "--out", tmp_path) == 0
    with (tmp_path / "runs.csv").open() as stream:
        off, pi, both = (float(row["ee_error"]) for row in csv.DictReader(stream))
    assert both < 0.8 * pi < 0.4 * off and off > 0.02


def test_onboard_sensing_keeps_the_hands_height(robot):
    episode = Episode(NOMINAL.with_sensors("clean"), np.zeros((1, 7)), 0, tracked=False)
    trace = rollout(build_pipeline("off", robot, MethodSettings(), task=HAND), [episode], 5)
    assert np.abs(trace["ee_error"])[0, -50:, 2].max() < 0.01


def test_the_optimizer_acts_on_a_turn_that_is_still_ahead(robot, arm):
    def correction(turn):
        adapter = HAND.reference(robot, load_models(robot))
        adapter.params = adapter.params.model_copy(update={"guarded": False})
        assessor = Assessor(robot)
        for step in range(130):
            sideways_m_s = turn if step == 129 else 0.0
            ahead = moved(arm, np.outer(np.maximum(AHEAD_S - 0.04, 0), [0, sideways_m_s, 0]))[None]
            told = PolicyCommand(STILL, STILL, np.zeros(1), reach_of(ahead, hand_w=ahead[:, 0]))
            inputs = resting_state(robot), told, GainAdjustment.none(1, 16)
            found = adapter.step(*inputs, assessor.step(*inputs))
        return found[0, 1]

    assert correction(0.4) - correction(-0.4) > 0.0003  # into the turn; without the look ahead it is exactly zero


def test_the_monitor_draws_the_wanted_and_the_actual_path(robot):
    scene = Scene(robot)
    wanted = np.outer(np.arange(5), [0.1, 0, 0])
    for point in wanted:
        goal = np.append(point, [1, 0, 0, 0])
        readings = Readings(follower=("hand", goal, goal + 0.012 * np.eye(7)[1]), path=wanted)
        scene.follow(readings)
    shapes = [shape for shape in scene.draw(readings) if shape.group == "hand"]
    assert shapes[0].text == "hand error 12 mm"
    np.testing.assert_allclose(shapes[-1].points - shapes[-2].points, [[0, 0.012, 0]] * 5)


def test_a_state_of_one_task_is_refused_for_the_other(robot, tmp_path):
    models = load_models(robot)
    memory = HAND.reference(robot, models).memory()
    HAND.state_file(tmp_path / "state", robot, models).save(memory)
    assert HAND.state_file(tmp_path / "state", robot, models).load().keys() == memory.keys()
    with pytest.raises(BipedAdaptError, match="another task"):
        VELOCITY.state_file(tmp_path / "state", robot, models).load()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("hand_link: hand", "hand_link: hnad", "unknown link 'hnad'"),
        ("hand_link: hand", "hand_link: forearm", "'wrist' does not move"),
        ("joints: [shoulder_yaw,", "joints: [left_knee,", "'left_knee' does not move"),
        ("min: [0.28", "min: [0.58", "must hold the default end effector"),
    ],
)
def test_a_wrong_arm_is_named(robot, tmp_path, old, new, reason):
    path = tmp_path / "robot.yaml"
    path.write_text(robot.path.read_text().replace("../..", str(share_dir())).replace(old, new))
    with pytest.raises(BipedAdaptError, match=reason):
        ArmKinematics(load_profile(path))


def test_a_robot_without_an_arm_is_told_so(strider):
    assert "has no arm" in call_cli("up", "--robot", "strider", "--task", HAND.name)
    with pytest.raises(BipedAdaptError, match="needs a hand"):
        load_scenario("hand_payload", strider)
