"""What `check` makes of good profiles, poor policies and mistakes."""

import re

import numpy as np
import onnx
import pytest

from biped_adapt.onboarding.diagnosis import candidates, judge
from biped_adapt.onboarding.suspects import twin
from test.helpers import call_cli, profile_or_skip, variant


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


def test_a_poor_policy_passes_with_its_figure_and_no_advice(capsys):
    assert checked(profile_or_skip("playground_g1")) == 0
    said = capsys.readouterr().out
    assert re.search(r"walks, but tracks poorly: it misses its commands by [4-6]\d%", said) and "With " not in said


def test_a_term_that_is_merely_quiet_is_blamed_once_its_scale_mends_the_walk():
    (mistake,) = [
        each for each in candidates(profile_or_skip("berkeley_humanoid")) if "angular_velocity at 0.25" in each.change
    ]
    verdict = judge(mistake.profile, 1)
    assert verdict.trial.walks and verdict.causes[0][0].change == "the scale of angular_velocity at 1"


def test_the_normalizer_shows_a_scale_that_hardly_changes_the_score():
    (mistake,) = [
        each for each in candidates(profile_or_skip("berkeley_humanoid")) if "joint_velocity at 0.05" in each.change
    ]
    verdict = judge(mistake.profile, 1)
    assert verdict.trial.tracks and verdict.causes[0][0].change == "the scale of joint_velocity at 1"
