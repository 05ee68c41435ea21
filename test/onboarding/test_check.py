"""What `check` makes of good profiles, poor policies and mistakes."""

import itertools
import re

import numpy as np
import onnx
import pytest

from biped_adapt.onboarding import diagnosis
from biped_adapt.onboarding.diagnosis import candidates, judge
from biped_adapt.onboarding.evidence import InputStatistics
from biped_adapt.onboarding.shortfalls import shortfalls
from biped_adapt.onboarding.suspects import mirrored_name
from biped_adapt.onboarding.trial import Trial, try_walking
from test.helpers import call_cli, profile_or_skip, variant


@pytest.mark.parametrize("pair", ["left_knee right_knee", "L_hip R_hip", "LL_HR LR_HR", "hip_l hip_r", "roll roll"])
def test_a_joints_mirrored_name(pair):
    assert [mirrored_name(name) for name in pair.split()] == pair.split()[::-1]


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


@pytest.mark.slow
def test_check_names_a_wrong_scale(tmp_path):
    assert "a wrong scale; try action_scale times 0.25" in checked(variant(tmp_path, {"action_scale": 1}))


def with_history(tmp_path, strider, order):
    """strider, with a network that takes six frames and reads only the last."""
    model, make = onnx.load(strider.policy_path), onnx.helper
    for node in model.graph.node:
        node.input[:] = ["newest" if name == "obs" else name for name in node.input]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(-47, 0), "columns"))
    model.graph.node.insert(0, make.make_node("Gather", ["obs", "columns"], ["newest"], axis=1))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 47 * 6
    onnx.save(model, tmp_path / "stacked.onnx")
    history = {"length": 6, "layout": "by_time", "order": order, "fill": "first"}
    return variant(tmp_path, {"file": "stacked.onnx", "history": history})


@pytest.mark.slow
def test_check_names_reversed_history(tmp_path, strider):
    assert "reversed history" in checked(with_history(tmp_path, strider, "newest_first"))


def stub_walks(monkeypatch, original_error, changed_error):
    """Nothing is simulated. The first trial has one error, and the trial of every change has the other."""
    errors = itertools.chain([original_error], itertools.repeat(changed_error))

    def trial(*_):
        error = next(errors)
        return Trial(6, [[0.5, 0, 0]], [[0.5 * (1 - error), 0, 0]], error, 0.01, 0.8, np.zeros(0), [[0.05, 0.05]])

    monkeypatch.setattr(diagnosis, "try_walking", trial)
    monkeypatch.setattr(diagnosis, "short_walk_error", lambda _: changed_error)
    monkeypatch.setattr(diagnosis, "normalizer", lambda _: None)


@pytest.mark.parametrize(("order", "causes"), [("newest_first", ["reversed history"]), ("oldest_first", [])])
def test_a_network_that_reads_its_oldest_frame_shows_reversed_history(tmp_path, strider, monkeypatch, order, causes):
    stub_walks(monkeypatch, 0.2, 0.2)
    verdict = judge(with_history(tmp_path, strider, order), 1)
    assert [suspect.cause for suspect, _ in verdict.causes] == causes


def test_a_change_is_advised_only_if_it_about_halves_the_error(strider, monkeypatch, capsys):
    stub_walks(monkeypatch, 0.5, 0.4)
    assert checked(strider) == 0
    said = capsys.readouterr().out
    assert "walks, but tracks poorly: it misses its commands by 50%" in said and "With " not in said

    stub_walks(monkeypatch, 0.5, 0.2)
    assert "is broken. Likely cause: a wrong scale" in checked(strider)


@pytest.mark.parametrize(
    ("std", "is_outlying", "has_low_variance"),
    [(1, False, False), (0.2, False, True), (0.1, True, True), (3, True, False)],
)
def test_a_terms_spread_is_judged_against_that_in_training(strider, std, is_outlying, has_low_variance):
    statistics = InputStatistics(np.zeros(47), np.ones(47))
    inputs = np.array([np.ones(47), -np.ones(47)])
    inputs[:, :3] *= std
    assert statistics.outlying_terms(strider, inputs) == ({"angular_velocity"} if is_outlying else set())
    assert statistics.low_variance_terms(strider, inputs) == ({"angular_velocity"} if has_low_variance else set())


@pytest.mark.slow
def test_a_poor_policy_passes_with_its_figure_and_no_advice(capsys):
    assert checked(profile_or_skip("playground_g1")) == 0
    said = capsys.readouterr().out
    assert re.search(r"walks, but tracks poorly: it misses its commands by [4-6]\d%", said) and "With " not in said
    assert re.search(r"Told vx .* is \d+% of the command", said) and "mend" not in said


def test_a_command_at_which_the_robot_does_not_step_is_named(tmp_path, strider):
    assert np.min(try_walking(strider).foot_lift_m) > 0.02
    joints = [joint.model_dump() | {"kp": 600, "kd": 8} for joint in strider.file.joints]
    standing = try_walking(variant(tmp_path, {"action_scale": 1e-6}, joints=joints))
    assert not standing.fell and ["does not step" in said for said in shortfalls(standing)] == [True] * 3


def test_each_kind_of_miss_is_named():
    wanted, achieved = [[0.5, 0, 0], [0.4, 0.2, 0.4], [0.3, 0, 0]], [[0.2, 0, 0.3], [0.4, 0.2, -0.2], [0.28, 0.05, 0]]
    trial = Trial(6, wanted, achieved, 0.6, 0, 0.8, np.zeros(0), [[0.05, 0.05], [0.001, 0.05], [0.05, 0.05]])
    assert [said.partition("rad/s, ")[2] for said in shortfalls(trial)] == [
        "its forward speed is 40% of the command; it drifts, with a turn rate of +0.30 rad/s.",
        "its left foot stays on the ground; its turn rate has the wrong sign.",
    ]


@pytest.mark.slow
def test_a_term_that_is_merely_quiet_is_blamed_once_its_scale_mends_the_walk():
    (mistake,) = [
        each for each in candidates(profile_or_skip("berkeley_humanoid")) if "angular_velocity at 0.25" in each.change
    ]
    verdict = judge(mistake.profile, 1)
    assert verdict.trial.walks and verdict.causes[0][0].change == "the scale of angular_velocity at 1"


@pytest.mark.slow
def test_the_normalizer_shows_a_scale_that_hardly_changes_the_score():
    (mistake,) = [
        each for each in candidates(profile_or_skip("berkeley_humanoid")) if "joint_velocity at 0.05" in each.change
    ]
    verdict = judge(mistake.profile, 1)
    assert verdict.trial.tracks and verdict.causes[0][0].change == "the scale of joint_velocity at 1"
