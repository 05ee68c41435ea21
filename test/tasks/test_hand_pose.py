"""The hand's whole pose, on a humanoid with two arms of seven joints."""

import csv
from dataclasses import replace

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from biped_adapt.core import poses, rotations
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.display.readings import Readings
from biped_adapt.display.scene import Scene
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.signals import NO_VETO
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL
from biped_adapt.tasks.hand import TASK as HAND
from biped_adapt.tasks.hand.estimator import HandEstimator
from biped_adapt.tasks.hand.guided import GuidedHands
from biped_adapt.tasks.hand.inverse_kinematics import InverseKinematics
from test.helpers import call_cli, profile_or_skip, resting_state

VECTORS = st.tuples(*[st.floats(-1.7, 1.7)] * 3)


@pytest.fixture(scope="module")
def robot():
    return profile_or_skip("falcon_g1")


@pytest.fixture(scope="module")
def arm(robot):
    return ArmKinematics(robot)


@pytest.fixture(scope="module")
def solver(robot, arm):
    return InverseKinematics(robot, arm)


def solved(robot, arm, solver, goal_b, steps=60):
    pose = robot.default_pose[None].copy()
    for _ in range(steps):
        pose[:, arm.own] = solver.step(pose, goal_b[None])
    return pose


class Operated:
    """A robot that stands still in the origin, while its hands are told things."""

    def __init__(self, robot):
        self.said = []
        self.time = 0.0
        self.state = resting_state(robot)
        self.hands = GuidedHands(robot, self.said.append, self.said.append)
        self.hands.allow("")
        self.step()

    def step(self, count=1):
        for _ in range(count):
            self.time += 0.02
            self.hands.see(self.time, self.state)
            _, told = self.hands.step(self.state, np.zeros((1, 3)), None, NO_VETO)
        return told

    def send(self, side, pose):
        return self.hands.take(side, {"odom"}, np.array([[0.0, *pose]]))


@given(VECTORS, VECTORS)
def test_poses_agree_with_scipy(first, second):
    frame, inside = (poses.pose(np.array(v), rotations.exponential(np.array(v))) for v in (first, second))
    turn = Rotation.from_rotvec(first)
    outside = poses.compose(frame, inside)
    np.testing.assert_allclose(outside[:3], first + turn.apply(second), atol=1e-9)
    np.testing.assert_allclose(
        rotations.matrix(outside[3:]), (turn * Rotation.from_rotvec(second)).as_matrix(), atol=1e-9
    )
    np.testing.assert_allclose(poses.relative(frame, outside), inside, atol=1e-9)
    np.testing.assert_allclose(poses.difference(outside, inside)[3:], first, atol=1e-7)


def test_the_hands_pose_is_mujocos(robot, arm):
    (model,) = Plant(robot, [NOMINAL], [0]).models
    pose = robot.default_pose + 0.3 * np.sin(np.arange(29))
    data = mujoco.MjData(model)
    for name, angle in zip(robot.joint_names, pose, strict=True):
        data.joint(name).qpos = angle
    mujoco.mj_forward(model, data)
    link = data.body(arm.arm.hand_link)
    (hand,) = arm.hand_b(pose[None])
    turn = link.xmat.reshape(3, 3)
    np.testing.assert_allclose(hand[:3], link.xpos + turn @ [0.1, 0, 0] - data.body("pelvis").xpos, atol=1e-9)
    np.testing.assert_allclose(rotations.matrix(hand[3:]), turn, atol=1e-9)


def test_the_solver_reaches_a_pose_and_gives_up_an_impossible_orientation_first(robot, arm, solver):
    goal = poses.shifted(arm.rest_b, np.array([0.05, -0.05, 0.08, 0.5, -0.3, 0.3]))
    error = poses.difference(arm.hand_b(solved(robot, arm, solver, goal))[0], goal)
    assert np.abs(error[:3]).max() < 1e-3 and np.abs(error[3:]).max() < 5e-3
    backward = poses.shifted(arm.rest_b, np.array([0.1, 0, 0, 0, 0, 3.0]))
    error = poses.difference(arm.hand_b(solved(robot, arm, solver, backward))[0], backward)
    assert np.linalg.norm(error[:3]) < 0.08 < 0.5 < np.linalg.norm(error[3:])


@pytest.mark.parametrize("inside_b", [(0.0, 0.0, 0.2), (0.0, 0.0, 0.45), (0.05, 0.25, 0.1), (-0.2, 0.0, 0.1)])
def test_a_goal_in_or_behind_the_trunk_leaves_the_hand_and_the_elbow_outside(robot, arm, solver, inside_b):
    pose = robot.default_pose[None].copy()
    nearest = np.inf
    elbow = ArmKinematics(
        robot, arm.arm.model_copy(update={"hand_link": "right_elbow_link", "hand_position_m": (0, 0, 0)})
    )
    for _ in range(80):
        pose[:, arm.own] = solver.step(pose, poses.pose(np.array(inside_b), rotations.IDENTITY)[None])
        nearest = min(nearest, *(np.hypot(*part.hand_b(pose)[0, :2]) for part in (arm, elbow)))
    assert nearest > 0.125


@pytest.mark.parametrize("unset", [(1, 0, 0, 0), (0, 0, 0, 0)])
def test_a_goal_without_an_orientation_keeps_the_hands_own_and_the_heading(robot, unset):
    operated = Operated(robot)
    operated.state = replace(operated.state, orientation=rotations.about_vertical(np.array([2.5])))
    operated.step()
    (before,) = operated.hands.pose_w("right")
    operated.send("right", [*before[:2], before[2] + 0.1, *unset])
    told = operated.step(100)
    np.testing.assert_allclose(told.detail.goal[0], before + 0.1 * np.eye(7)[2], atol=1e-9)
    assert abs(told.wanted[0, 2]) < 1e-9


def test_the_goal_turns_to_an_orientation_at_a_bounded_rate_and_the_robot_turns_with_it(robot, arm):
    operated = Operated(robot)
    goal = poses.shifted(arm.rest_b, np.array([0, 0, 0, 0, 0, 1.6]))
    operated.send("right", goal * [1, 1, 1, -1, -1, -1, -1])
    early = operated.step(25)
    assert rotations.logarithm(early.detail.goal_orientation)[0, 2] == pytest.approx(0.8 * 0.5, abs=0.01)
    assert abs(early.wanted[0, 2]) < 1e-9
    late = operated.step(100)
    np.testing.assert_allclose(poses.difference(late.detail.goal[0], goal), 0, atol=1e-9)
    assert late.wanted[0, 2] > 0.5


@pytest.mark.parametrize("orientation", [(0.5, 0, 0, 0), (1, 1, 0, 0), (np.nan, 0, 0, 0), (1e308, 1e308, 0, 0)])
def test_an_orientation_that_is_none_is_refused(robot, arm, orientation):
    with pytest.raises(BipedAdaptError, match=r"not a unit quaternion|non-finite"):
        Operated(robot).send("right", [*arm.rest_b[:3], *orientation])


def test_each_hand_has_its_own_goal_and_arm_command_moves_only_the_other(robot):
    operated = Operated(robot)
    left = ArmKinematics(robot, robot.arms["left"])
    goal = poses.shifted(left.rest_b, np.array([0, 0.03, 0.1, 0.3, 0, 0]))
    operated.send("left", goal)
    operated.step()
    operated.hands.ask_arms(np.full((1, 14), -0.2))
    pose = robot.default_pose[None].copy()
    pose[:, robot.in_arm] = operated.step(80).arms
    np.testing.assert_allclose(poses.difference(left.hand_b(pose)[0], goal), 0, atol=5e-3)
    np.testing.assert_allclose(pose[0, robot.in_arm & ~left.own], -0.2)
    assert any("arm_command is ignored" in text for text in operated.said)


@pytest.mark.parametrize(("turn", "believed", "status"), [(0.1, 0.1, "fused"), (1.5, 0.0, "in position only")])
def test_a_measured_orientation_counts_unless_the_marker_has_other_axes(robot, arm, turn, believed, status):
    estimator = HandEstimator(arm)
    for time in np.arange(30) * 0.02:
        estimator.measure(time - 0.01, poses.shifted(arm.rest_b, np.array([[0, 0.02, 0, turn, 0, 0]])))
        (hand,) = estimator.step(time, resting_state(robot))
    np.testing.assert_allclose(poses.difference(hand, arm.rest_b), [0, 0.02, 0, believed, 0, 0], atol=1e-4)
    assert status in estimator.status


def test_the_monitor_draws_both_poses_with_their_axes(robot, arm):
    actual = poses.shifted(arm.rest_b, np.array([0, 0.012, 0, 0, 0, 0.1]))
    shapes = [
        shape for shape in Scene(robot).draw(Readings(follower=("hand", arm.rest_b, actual))) if shape.group == "hand"
    ]
    assert shapes[0].text == "hand error 12 mm, 5.7 deg"
    x_axes = [shape.points[1] - shape.points[0] for shape in shapes[-2:]]
    np.testing.assert_allclose([np.arctan2(y, x) for x, y, _ in x_axes], [0, 0.1], atol=1e-3)


@pytest.mark.slow
def test_bench_scores_the_pose_and_adaptation_corrects_all_of_it(robot, tmp_path):
    suite = tmp_path / "short.yaml"
    suite.write_text(
        "duration_s: 8\nscore_from_s: 4\nscenarios: {loaded: {hand_payload_kg: 2, encoder_offset_rad: 0.04}}\n"
    )
    walk = ["--robot", robot.name, "--task", HAND.name, "--suite", suite, "--scripts", "circle"]
    assert call_cli("bench", *walk, "--methods", "off,both", "--workers", 1, "--out", tmp_path) == 0
    with (tmp_path / "runs.csv").open() as stream:
        off, both = csv.DictReader(stream)
    for column, most in (("ee_error", 0.015), ("ee_angle_error", 0.05)):
        assert float(both[column]) < min(most, 0.5 * float(off[column]))
