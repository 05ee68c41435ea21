"""Frames, parts, extra commands, several networks, filtered targets and a user's own term."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from biped_adapt.core.errors import FileError
from biped_adapt.policy.observation import Observation
from biped_adapt.policy.policy import Policy
from biped_adapt.policy.term_values import Moment
from biped_adapt.robot.kinematics import Kinematics
from test.helpers import linear_network, resting_state, variant

STILL = np.zeros((1, 3))


def observed(profile, state, command=STILL, heading=0.0):
    return Observation(profile).build(Moment(state, command, np.zeros((1, 1, 12)), np.zeros(1), heading=heading))[0]


def test_a_frames_motion_is_the_derivative_of_its_pose(tmp_path):
    terms = [
        {"term": name, "frame": "left_foot"} for name in ("linear_velocity", "angular_velocity", "gravity", "euler")
    ]
    profile = variant(tmp_path, {"observation": terms})
    rng = np.random.default_rng(0)
    speeds, spin, linear, base = rng.normal(size=12), *rng.normal(size=(2, 3)), Rotation.from_rotvec([0.2, -0.1, 2])

    def pose(time):
        turn = base * Rotation.from_rotvec(spin * time)
        joints = (profile.default_pose + speeds * time)[None]
        legs = Kinematics(profile).legs(joints, 0 * joints, STILL)
        return base.apply(linear * time) + turn.apply(legs.position_b[0, 0]), turn * Rotation.from_matrix(
            legs.rotation_b[0, 0]
        )

    (start, turn), (end, turned) = pose(0), pose(1e-6)
    moving = {"velocity": speeds[None], "angular_velocity_b": spin[None], "linear_velocity_b": linear[None]}
    state = replace(resting_state(profile), orientation=np.roll(base.as_quat(), 1)[None], **moving)
    rates = np.r_[turn.inv().apply(end - start), (turn.inv() * turned).as_rotvec()] / 1e-6
    expected = np.r_[rates, turn.inv().apply([0, 0, -1]), turn.as_euler("xyz") - [0, 0, 1.5]]
    np.testing.assert_allclose(observed(profile, state, heading=1.5), expected, atol=1e-4)


def test_parts_come_in_any_order_offset_and_scale(tmp_path):
    terms = [
        {"term": "command", "parts": ["yaw_rate", "height", "vx"], "scale": [2, 1, 3]},
        {"term": "command"},
        {"term": "accelerometer", "parts": ["z", "x"], "offset": [0, 1.3]},
        {"term": "foot_contact"},
    ]
    profile = variant(tmp_path, {"observation": terms, "extra_commands": {"height": {"default": 0.7}}})
    state = replace(resting_state(profile), specific_force=np.array([[1, 2, 9]]), foot_load=np.array([[0.02, 0.9]]))
    np.testing.assert_allclose(observed(profile, state, np.array([[1, 2, 3, 0.7]])), [6, 0.7, 3, 1, 2, 3, 9, 2.3, 0, 1])


def steps(policy, profile, count, command=STILL):
    return [policy.step(resting_state(profile), command, None) for _ in range(count)]


def test_a_policy_reads_an_encoder_and_its_own_past(tmp_path):
    linear_network(tmp_path / "encoder.onnx", np.ones((2, 1)), batched=False)
    linear_network(tmp_path / "policy.onnx", np.eye(25, 1) @ np.ones((1, 12)))
    history = {"length": 2, "layout": "by_time", "order": "oldest_first", "fill": "zeros"}
    encoder = {"file": "encoder.onnx", "observation": [{"term": "constant", "values": 1}], "history": history}
    terms = [
        {"term": "network", "name": "e", "size": 1},
        {"term": "last_action", "steps_ago": 2},
        {"term": "last_target"},
    ]
    profile = variant(tmp_path, {"file": "policy.onnx", "networks": {"e": encoder}, "observation": terms})
    steps(policy := Policy(profile), profile, 3)
    np.testing.assert_allclose(policy.observation[0], [2, *[1] * 12, *profile.default_pose + 0.5], atol=1e-6)
    before = policy.networks.fingerprint()
    linear_network(tmp_path / "encoder.onnx", -np.ones((2, 1)))
    assert not np.allclose(Policy(profile).networks.fingerprint(), before)


def test_the_command_switches_networks_and_the_targets_are_filtered(tmp_path):
    for name, weight in (("walk", 1), ("stand", -1)):
        linear_network(tmp_path / f"{name}.onnx", np.full((1, 12), weight))
    keys = {
        "file": "walk.onnx",
        "observation": [{"term": "constant", "values": 4}],
        "switch": [{"file": "stand.onnx", "below": 0.01}],
    }
    for extra, expected in (
        ({}, [1, 1]),
        ({"target_smoothing": 0.5}, [0.5, 0.75]),
        ({"target_rate_rad_s": 5}, [0.1, 0.2]),
    ):
        profile = variant(tmp_path, keys | extra)
        for command, sign in ((STILL, -1), (STILL + 0.3, 1)):
            moved = [
                targets[0, 0] - profile.default_pose[0] for targets, _ in steps(Policy(profile), profile, 2, command)
            ]
            np.testing.assert_allclose(moved, sign * np.array(expected))


def test_cadence_drives_the_clock_and_is_passed_on_to_the_adapters(tmp_path):
    profile = variant(tmp_path, {"stride_s": 0.5, "extra_commands": {"cadence": {"default": 2, "min": 1, "max": 3}}})
    policy = Policy(profile)
    assert steps(policy, profile, 1)[0][1].veto == ""
    policy.steering.extras.params = type(policy.steering.extras.params)(extra_cadence=3)
    (_, first), (_, second) = steps(policy, profile, 2)
    assert second.phase - first.phase == pytest.approx(2 * np.pi * 3 * 0.02)
    assert second.extras == 3
    with pytest.raises(ValueError, match="less than or equal to 3"):
        type(policy.steering.extras.params)(extra_cadence=4)


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        ("def mine(now):\n    now.position[:] = 9\n    return [now.command['vy'], len(now.joint_names)]", [2, 12]),
        ("def mine(now): return 1", "gives 1 values, but its term's size is 2"),
        ("def mine(now): return now.height", "mine failed: AttributeError"),
        ("def other(now): pass", "has no function mine"),
        ("def mine(now)", "SyntaxError"),
    ],
)
def test_a_users_term(tmp_path, code, outcome):
    (tmp_path / "terms.py").write_text(code)
    profile = variant(tmp_path, {"observation": [{"term": "python", "name": "terms.py:mine", "size": 2}]})
    state = resting_state(profile)
    if isinstance(outcome, str):
        with pytest.raises(FileError, match=outcome):
            observed(profile, state)
    else:
        assert observed(profile, state, np.array([[1, 2, 3]])).tolist() == outcome
        assert state.position.max() < 9


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"observation": [{"term": "gravity", "frame": "left_fot"}]}, "did you mean 'left_foot'"),
        ({"observation": [{"term": "gravity", "parts": ["w"]}]}, "unknown part 'w'"),
        ({"observation": [{"term": "command", "parts": ["height"]}]}, "unknown command 'height'"),
        ({"observation": [{"term": "network", "name": "e", "size": 3}]}, "unknown earlier network 'e'"),
        ({"observation": [{"term": "python", "name": "os:system", "size": 3}]}, "FILE.py:FUNCTION"),
        ({"extra_commands": {"vx": {"default": 0}}}, "cannot be called vx"),
        ({"extra_commands": {"cadence": {"default": 9}}}, "must be 1 / stride_s"),
        ({"switch": [{"file": "gone.onnx", "below": 1}]}, "no such network file"),
    ],
)
def test_a_mistake_is_named(tmp_path, policy, cause):
    with pytest.raises(FileError, match=cause):
        Policy(variant(tmp_path, policy))
