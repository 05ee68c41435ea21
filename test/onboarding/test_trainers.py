"""One small export for each trainer whose files are not tested in `test_import`."""

import json

import numpy as np
import pytest
import yaml

from biped_adapt.control.observation import layout
from biped_adapt.control.policy import Policy
from biped_adapt.onboarding.importer import draft_profile
from biped_adapt.onboarding.source import Export
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.profile import load_profile
from test.helpers import linear_network, profile_or_skip

ANSWERS = ["imu_link=base_link", "command.min=[-1,-1,-1]", "command.max=[1,1,1]"]


@pytest.fixture
def imported(tmp_path, strider):
    """Networks are (name, inputs, outputs) and any keywords of `linear_network`."""

    def importing(*networks, settings=None, answers=ANSWERS, description=strider.description_path):
        files = [linear_network(tmp_path / name, np.zeros(shape), **keys) for name, shape, keys in networks]
        if settings:
            files.append(tmp_path / "settings.yaml")
            files[-1].write_text(yaml.dump(settings))
        draft = draft_profile(Export.of(files), description, out := tmp_path / "out.yaml", None, answers, None, {})
        out.write_text(draft.text())
        return draft.questions() or (Policy(profile := load_profile(out)) and profile)

    return importing


def test_holosoma(imported, strider):
    metadata = {"dof_names": strider.joint_names, "kp": [40] * 12, "kd": [2] * 12}
    metadata["command_ranges"] = {"lin_vel_x": [-1, 1], "lin_vel_y": [-0.5, 0.5], "ang_vel_yaw": [-2, 2]}
    network = "p.onnx", (49, 12), {"metadata": {key: json.dumps(value) for key, value in metadata.items()}}
    assert imported(network, answers=ANSWERS[:1]) == ["joints.default_rad"]
    profile = imported(network, answers=[ANSWERS[0], "joints.default_rad=0"])
    assert profile.file.policy.observation[2].parts == ["yaw_rate", "vx", "vy"] and profile.command_max[2] == 2


def test_berkeley_lite(imported, strider):
    settings = {
        "joints": strider.joint_names,
        "default_joint_positions": strider.default_pose.tolist(),
        "policy_dt": 0.04,
    }
    settings |= {"joint_kp": [20] * 12, "joint_kd": [2] * 12, "effort_limits": [5] * 12, "history_length": 1}
    settings |= {"action_indices": list(range(2, 12)), "action_scale": 0.25, "action_limit_upper": 100}
    profile = imported(("p.onnx", (78, 10), {}), settings=settings)
    assert (
        profile.action_joints == strider.joint_names[2:] and set(profile.torque_limit) == {5} and profile.period == 0.04
    )


def test_rl_sar(imported, tmp_path, strider):
    base = {
        "dt": 0.005,
        "decimation": 4,
        "joint_names": strider.joint_names[::-1],
        "fixed_kp": [*range(100, 112)],
        "fixed_kd": [3] * 12,
    }
    (tmp_path / "base.yaml").write_text(yaml.dump({"bot": base}))
    config = {"joint_mapping": [*range(11, -1, -1)], "default_dof_pos": [0] * 12, "rl_kp": [50] * 12, "rl_kd": [2] * 12}
    config |= {"torque_limits": [30] * 12, "action_scale": [0.25] * 12, "clip_obs": 100, "dof_vel_scale": 0.05}
    config |= {"observations": ["gravity_vec", "dof_vel"], "observations_history": [0, 1]}
    profile = imported(("p.onnx", (30, 12), {}), settings={"bot/walk": config})
    assert profile.joint_names == strider.joint_names and profile.stand_kp[0] == 111
    assert [(slot.age, slot.term.scale) for slot in layout(profile)] == [(0, [1]), (0, [0.05]), (1, [1]), (1, [0.05])]


def test_limx(imported, strider):
    control = {"stiffness": 45, "damping": 3, "ankle_joint_damping": 1.5, "action_scale_pos": 0.25, "decimation": 10}
    scales = {"lin_vel": 2, "ang_vel": 0.25, "dof_pos": 1, "dof_vel": 0.05}
    config = {
        "joint_names": strider.joint_names,
        "loop_frequency": 500,
        "control": control | {"ankle_joint_torque_limit": 20, "user_torque_limit": 80},
        "init_state": {"default_joint_angle": dict.fromkeys(strider.joint_names, 0)},
        "normalization": {"obs_scales": scales, "clip_scales": {"clip_actions": 100}},
    }
    networks = ("policy.onnx", (56, 12), {"batched": False}), ("encoder.onnx", (5 * 48, 3), {"batched": False})
    policy = imported(*networks, settings={"PointfootCfg": config}).file.policy
    assert policy.networks["encoder"].history.length == 5 and policy.extra_commands["cadence"].default == 2
    with pytest.raises(BipedAdaptError, match="give both files"):
        imported(networks[0], settings={"PointfootCfg": config})


def test_groot(imported):
    settings = {
        "walk_policy_path": "",
        "default_angles": [0] * 10,
        "kps": [90] * 10,
        "kds": [2] * 10,
        "height_cmd": 0.74,
    }
    settings |= {"rpy_cmd": [0] * 3, "cmd_scale": [2, 2, 0.5], "simulation_dt": 0.005, "control_decimation": 4}
    settings |= dict.fromkeys(("ang_vel_scale", "dof_pos_scale", "dof_vel_scale", "action_scale"), 0.5) | {
        "obs_history_len": 6
    }
    profile = imported(("Balance.onnx", (6 * 47, 10), {}), ("Walk.onnx", (6 * 47, 10), {}), settings=settings)
    assert (profile.policy_path.name, profile.file.policy.switch[0].file) == ("Walk.onnx", "Balance.onnx")
    assert profile.file.policy.extra_commands["height"].default == 0.74 and profile.kp[-1] == 100


def test_humanoid_gym(imported):
    assert imported(network := ("p.onnx", (705, 12), {})) == ["joints.kp", "joints.kd", "joints.passive_kd"]
    assert (
        imported(network, answers=[*ANSWERS, "joints.kp=200", "joints.kd=10"]).file.policy.observation[-1].term
        == "euler"
    )


def test_playground_has_all_but_three_answers_in_its_description(imported):
    shipped, network = profile_or_skip("playground_g1"), ("p.onnx", (103, 29), {"output": "continuous_actions"})
    files = {"description": shipped.description_path}
    assert imported(network, answers=[], **files) == ["policy.action_scale", "command.min", "command.max"]
    profile = imported(network, answers=[*ANSWERS[1:], "policy.action_scale=0.5"], **files)
    assert profile.file.joints == shipped.file.joints and profile.file.damping_is_kd
    assert profile.file.imu_position_m == shipped.file.imu_position_m


def test_open_duck(imported):
    description = profile_or_skip("berkeley_humanoid").description_path
    network = "p.onnx", (89, 12), {"output": "continuous_actions"}
    profile = imported(network, answers=["policy.stride_s=0.54", "imu_link=torso"], description=description)
    assert profile.waits_for_filter and len(profile.file.policy.extra_commands) == 4
