"""What a profile can say about a policy and a description."""

import numpy as np
import pytest

from biped_adapt.core.errors import FileError
from biped_adapt.onboarding.trial import try_walking
from biped_adapt.policy.gait_clock import GaitClock, lift_weights
from biped_adapt.policy.observation import Observation, Stack
from biped_adapt.policy.policy import Policy
from biped_adapt.policy.term_values import Moment
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL
from test.helpers import ROBOTS, profile_or_skip, resting_state, variant

TETRAHEDRON = "v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nv 0 0 0.1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 1 4 3\n"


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
    frame = Observation(profile).build(Moment(state, np.full((1, 3), 0.05), np.zeros((1, 1, 12)), np.zeros(1)))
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
