"""What a profile can say about a policy and a description, and what `check` makes of mistakes in it."""

import re

import numpy as np
import onnx
import pytest
import yaml

from biped_adapt.control.gait_clock import GaitClock, lift_weights
from biped_adapt.control.observation import Observation, Stack
from biped_adapt.control.policy import Policy
from biped_adapt.onboarding.suspects import twin
from biped_adapt.onboarding.trial import try_walking
from biped_adapt.robot.errors import FileError
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import load_profile
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL
from test.helpers import ROBOTS, call_cli, edited_strider, profile_or_skip, resting_state

TETRAHEDRON = "v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nv 0 0 0.1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 1 4 3\n"


def variant(folder, policy=None, **keys):
    path = edited_strider(folder)
    data = yaml.safe_load(path.read_text())
    path.write_text(yaml.safe_dump(data | {"policy": data["policy"] | (policy or {})} | keys))
    return load_profile(path)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ("by_term oldest_first first", [1, 1, 2, 10, 10, 20]),
        ("by_term newest_first zeros", [2, 1, 0, 20, 10, 0]),
        ("by_time oldest_first zeros", [0, 0, 1, 10, 2, 20]),
        ("by_time newest_first first", [2, 20, 1, 10, 1, 10]),
    ],
)
def test_history_is_laid_out_as_the_profile_says(tmp_path, history, expected):
    keys = dict(zip(("layout", "order", "fill"), history.split(), strict=True))
    stack = Stack(variant(tmp_path, {"observation": [{"term": "constant"}] * 2, "history": keys | {"length": 3}}))
    for _ in range(2):
        stack.reset()
        stack.step(np.array([[1.0, 10.0]]))
        assert stack.step(np.array([[2.0, 20.0]]))[0].tolist() == expected


def test_terms_pick_clip_and_scale(tmp_path):
    terms = [
        {"term": "joint_position", "joints": ["right_knee", "left_hip_yaw"], "clip": [0, 5], "scale": [2, 3]},
        {"term": "joint_position", "joints": ["left_knee"], "absolute": True},
        {"term": "roll_pitch"},
        {"term": "constant", "values": [0.7, 50]},
        {"term": "phase_cos"},
    ]
    profile = variant(tmp_path, {"observation": terms, "observation_clip": 20, "clock_off_below": 0.1})
    state = resting_state(profile)
    state.position[:] += np.arange(1, 13)
    state.orientation[:] = [np.cos(0.1), 0, np.sin(0.1), 0]
    frame = Observation(profile).build(state, np.full((1, 3), 0.05), np.zeros((1, 12)), np.zeros(1))
    np.testing.assert_allclose(frame[0], [10, 3, 4 + profile.default_pose[3], 0, 0.2, 0.7, 20, 0], atol=1e-6)


def test_joints_may_be_listed_observed_and_commanded_in_different_orders(tmp_path, strider):
    names, terms = strider.joint_names, [t.model_dump(exclude_unset=True) for t in strider.file.policy.observation]
    terms = [term | {"joints": names} if "joint" in term["term"] else term for term in terms]
    joints = [joint.model_dump() for joint in reversed(strider.file.joints)]
    policy = {"observation": terms, "action_joints": names, "action_scale": [0.25] * 12}
    shuffled = variant(tmp_path, policy, joints=joints)
    np.testing.assert_allclose(try_walking(shuffled).achieved, try_walking(strider).achieved, atol=0.02)


def test_actions_are_clipped_before_and_after_their_scale(tmp_path):
    limits = {"action_clip": 1e-4, "action_scale": 1000, "action_offset_rad": 1, "target_clip_rad": [[0, 1.05]]}
    profile = variant(tmp_path, limits)
    targets = Policy(profile).step(resting_state(profile), np.zeros((1, 3)), None)[0]
    assert set(targets[0].round(6)) == {0.9, 1.05}


@pytest.mark.parametrize("stride", [0.5, 0.6, 0.75])
def test_without_a_clock_the_phase_follows_the_legs(tmp_path, stride):
    profile = variant(tmp_path, {"observation": [{"term": "gravity"}]})
    clock, lift, true = GaitClock(profile), lift_weights(profile), 1 + 2 * np.pi * np.arange(300) * 0.02 / stride
    found = np.array([clock.step(profile.default_pose + lift[None] * (0.3 + np.cos(phase)))[0] for phase in true])
    assert abs(np.exp(1j * (found - true))[60:].mean()) > 0.98


@pytest.mark.parametrize("robot", ROBOTS)
def test_the_feet_are_found_where_the_shipped_profiles_have_them(tmp_path, robot):
    given = profile_or_skip(robot)
    found = type(given)(given.path, given.file.model_copy(update={"feet": None}))
    for ours, theirs in zip(found.feet, given.feet, strict=True):
        assert ours.link == theirs.link
    assert Plant(found, [NOMINAL], [0]).standing_height == pytest.approx(
        Plant(given, [NOMINAL], [0]).standing_height, abs=0.004
    )


def test_a_xacro_with_includes_and_meshes_of_every_fate_is_the_same_robot(tmp_path, strider):
    (package := tmp_path / "my bot").mkdir()
    (package / "package.xml").write_text("<package><name>bot</name></package>")
    (package / "there.obj").write_text(TETRAHEDRON)
    (package / "unread.dae").write_text("")
    shapes = "".join(
        f'<{kind}><geometry><mesh filename="package://bot/{name}"/></geometry></{kind}>'
        for kind in ("visual", "collision")
        for name in ("there.obj", "unread.dae", "gone.stl")
    )
    opening = '<robot name="bot" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    body = (
        strider.description_path.read_text()
        .replace('<robot name="strider">', opening)
        .replace('value="9"', 'value="${m}"')
    )
    body = body.replace('<link name="base_link">', f'<link name="base_link">{shapes}')
    (package / "body.xacro").write_text(
        body.replace('"left_hip_yaw" type="revolute"', '"left_hip_yaw" type="continuous"')
    )
    world = '<link name="w"/><joint name="f" type="floating"><parent link="w"/><child link="base_link"/></joint>'
    top = f'{opening}<xacro:property name="m" value="9"/><xacro:include filename="$(find bot)/body.xacro"/>'
    top += f"{world}</robot>"
    (package / "bot.urdf.xacro").write_text(top)
    profile = variant(tmp_path, description="my bot/bot.urdf.xacro", feet=None)
    assert Kinematics(profile).weight == pytest.approx(Kinematics(strider).weight)
    assert Plant(profile, [NOMINAL], [0]).mass == pytest.approx(Plant(strider, [NOMINAL], [0]).mass)
    (package / "bot.urdf.xacro").write_text(top.replace("find bot", "find other"))
    with pytest.raises(FileError, match="no package 'other'"):
        Kinematics(profile)


def test_a_mesh_is_missed_only_where_it_counts(tmp_path):
    profile = profile_or_skip("unitree_g1")
    text = profile.description_path.read_text().replace(
        "<worldbody>", '<asset><mesh file="gone.stl"/></asset><worldbody>'
    )
    (tmp_path / "scene.xml").write_text('<mujoco><include file="robot.xml"/></mujoco>')
    moved = type(profile)(profile.path, profile.file.model_copy(update={"description": str(tmp_path / "scene.xml")}))

    def with_mesh(joint):
        (tmp_path / "robot.xml").write_text(text.replace(joint, f'<geom type="mesh" mesh="gone"/>{joint}'))
        return Plant(moved, [NOMINAL], [0]).mass

    assert with_mesh('<joint name="left_knee_joint"') == Plant(profile, [NOMINAL], [0]).mass
    with pytest.raises(FileError, match=r"gone\.stl: no such mesh.*left_ankle_roll_link.*contact"):
        with_mesh('<joint name="left_ankle_roll_joint"')


@pytest.mark.parametrize("pair", ["left_knee right_knee", "L_hip R_hip", "LL_HR LR_HR", "hip_l hip_r", "roll roll"])
def test_a_joints_twin(pair):
    assert [twin(name) for name in pair.split()] == pair.split()[::-1]


def checked(profile):
    return call_cli("check", "--robot", profile.path, "--workers", 1)


def test_check_passes_a_good_profile_and_shows_it(tmp_path, strider, capsys):
    np.savez(tmp_path / "pairs.npz", obs=np.zeros((2, 47)), actions=np.ones((2, 12)))
    assert "normalizer" in call_cli("check", "--robot", "strider", "--pairs", tmp_path / "pairs.npz")
    assert checked(strider) == 0
    assert re.search(r"left_knee +3 +0\.25.*9-20 +joint_position.*strider works", capsys.readouterr().out, re.DOTALL)


def test_check_names_placeholder_gains(tmp_path, strider):
    joints = [joint.model_dump() | {"kp": 1, "kd": 0} for joint in strider.file.joints]
    assert "placeholder gains" in checked(variant(tmp_path, joints=joints))


def test_check_names_a_wrong_joint_order(tmp_path, strider):
    joints = [strider.file.joints[index].model_dump() for index in (0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11)]
    assert "a wrong joint order; try the joints as in the description" in checked(variant(tmp_path, joints=joints))


def test_check_names_a_wrong_scale(tmp_path):
    assert "a wrong scale; try action_scale times 0.25" in checked(variant(tmp_path, {"action_scale": 1}))


def test_check_names_reversed_history(tmp_path, strider):
    model, make = onnx.load(strider.policy_path), onnx.helper
    for node in model.graph.node:
        node.input[:] = ["newest" if name == "obs" else name for name in node.input]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(-47, 0), "columns"))
    model.graph.node.insert(0, make.make_node("Gather", ["obs", "columns"], ["newest"], axis=1))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 47 * 6
    onnx.save(model, tmp_path / "stacked.onnx")
    history = {"length": 6, "layout": "by_time", "order": "newest_first", "fill": "first"}
    assert "reversed history" in checked(variant(tmp_path, {"file": "stacked.onnx", "history": history}))
