"""One small export for each trainer whose files are not tested in `test_import`."""

import json

import numpy as np
import pytest
import yaml

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.importer import draft_profile
from biped_adapt.onboarding.source import Export
from biped_adapt.onboarding.survey import survey
from biped_adapt.onboarding.trainers.unitree_tables import matching_table
from biped_adapt.policy.observation import layout
from biped_adapt.policy.policy import Policy
from biped_adapt.robot import traits
from biped_adapt.robot.profile import load_profile
from test.helpers import linear_network, profile_or_skip

ANSWERS = ["imu_link=base_link", "command.min=[-1,-1,-1]", "command.max=[1,1,1]"]


@pytest.fixture
def imported(tmp_path, strider):
    """Networks are (name, inputs, outputs) and any keywords of `linear_network`. `more` is further files."""

    def importing(*networks, settings=None, answers=ANSWERS, description=strider.description_path, more=()):
        files = [linear_network(tmp_path / name, np.zeros(shape), **keys) for name, shape, keys in networks]
        if settings:
            files.append(tmp_path / "settings.yaml")
            files[-1].write_text(yaml.dump(settings))
        draft = draft_profile(
            Export.of([*files, *more]), description, out := tmp_path / "out.yaml", None, answers, None, {}
        )
        out.write_text(draft.text())
        return draft.questions() or (Policy(profile := load_profile(out)) and profile)

    return importing


def holosoma_network(names, inputs, **more):
    metadata = {"dof_names": names, "kp": [40] * len(names), "kd": [2] * len(names), **more}
    metadata["command_ranges"] = {"lin_vel_x": [-1, 1], "lin_vel_y": [-0.5, 0.5], "ang_vel_yaw": [-2, 2]}
    return "p.onnx", (inputs, len(names)), {"metadata": {key: json.dumps(value) for key, value in metadata.items()}}


def test_holosoma_asks_for_what_differs_between_its_robots(imported, strider):
    network = holosoma_network(strider.joint_names, 49)
    numbers = {"joints.default_rad": 0, "policy.observation.scale": [1, 1, 1, 1, 1, 1, 0.1, 1, 1]}
    numbers |= {"policy.period_s": 0.02, "policy.stride_s": 1, "policy.action_scale": 0.25}
    assert set(imported(network, answers=ANSWERS[:1])) == set(numbers)
    profile = imported(network, answers=[ANSWERS[0], *(f"{key}={value}" for key, value in numbers.items())])
    terms = profile.file.policy.observation
    assert {term.term: term.scale for term in terms if term.scale != [1]} == {"joint_velocity": [0.1]}
    assert terms[2].parts + terms[3].parts == ["yaw_rate", "vx", "vy"] and profile.command_max[2] == 2


def test_holosoma_reads_the_experiment_where_the_export_has_it(imported, strider):
    terms = {
        "dof_vel": {"func": "terms.locomotion:dof_vel", "scale": 0.1, "clip": [-2, 2]},
        "base_ang_vel": {"func": "terms.locomotion:base_ang_vel", "scale": 0.5, "clip": None},
    }
    control = {"action_scale": 0.5, "clip_actions": True, "action_clip_value": 9}
    config = {
        "robot": {
            "control": control | {"action_scales_by_effort_limit_over_p_gain": True},
            "dof_effort_limit_list": [20] * 11 + [80],
            "init_state": {"default_joint_angles": dict.fromkeys(strider.joint_names, 0.1)},
        },
        "simulator": {"config": {"sim": {"fps": 400, "control_decimation": 4}}},
        "observation": {"groups": {"actor_obs": {"terms": terms, "history_length": 2}}, "clip_observations": 50},
        "command": {"setup_terms": {"locomotion_gait": {"params": {"gait_period": 0.7}}}},
    }
    profile = imported(holosoma_network(strider.joint_names, 30, experiment_config=config), answers=ANSWERS[:1])
    policy = profile.file.policy
    assert [(term.scale, term.clip) for term in policy.observation] == [([0.5], None), ([0.1], (-20, 20))]
    assert (profile.period, profile.stride, policy.action_scale[-2:]) == (0.01, 0.7, [0.25, 1])
    assert set(profile.default_pose) == {0.1} and [slot.age for slot in layout(profile)] == [1, 0, 1, 0]


def test_a_description_with_too_few_joints_is_the_first_thing_named(imported, strider):
    by_slot = {"joint_ids_map": [*range(14)], "stiffness": [90] * 14}
    for network, settings in (
        (("p.onnx", (5, 14), {}), by_slot),
        (("p.onnx", (5, 14), {}), None),
        (holosoma_network([*strider.joint_names, "waist", "neck"], 55), None),
    ):
        with pytest.raises(BipedAdaptError, match="is for 14 joints, but the description has only 12") as refusal:
            imported(network, settings=settings)
        assert "--joints" not in str(refusal.value)
    assert "it lacks waist, neck" in str(refusal.value)


def test_berkeley_lite(imported, strider):
    settings = {
        "joints": strider.joint_names,
        "default_joint_positions": strider.default_pose.tolist(),
        "policy_dt": 0.04,
    }
    settings |= {"joint_kp": [20] * 12, "joint_kd": [2] * 12, "effort_limits": [5] * 12, "history_length": 1}
    settings |= {"action_indices": list(range(2, 12)), "action_scale": 0.25, "action_limit_upper": 100}
    profile = imported(("p.onnx", (78, 10), {}), settings=settings | {"action_limit_lower": -3})
    assert profile.file.policy.action_bounds == [(-3, 100)]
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

    lower, upper = np.linspace(-2, -0.9, 12), np.linspace(0.1, 1.2, 12)
    config |= {"clip_actions_lower": lower.tolist(), "clip_actions_upper": upper.tolist()}
    policy = Policy(imported(("p.onnx", (30, 12), {}), settings={"bot/walk": config}))
    np.testing.assert_allclose(policy.act(np.full((1, 12), 5.0))[0], 0.25 * upper)
    np.testing.assert_allclose(policy.act(np.full((1, 12), -5.0))[0], 0.25 * lower)

    with pytest.raises(BipedAdaptError, match="has no joint names"):  # base.yaml is another robot's
        imported(("p.onnx", (30, 12), {}), settings={"other/walk": config})
    del config["dof_vel_scale"]
    assert imported(("p.onnx", (30, 12), {}), settings={"bot/walk": config}) == ["policy.observation.scale"]


def test_a_motor_table_is_not_lent_to_a_robot_with_its_motors_elsewhere():
    robot = survey(profile_or_skip("unitree_g1").description_path)
    slots = {name: slot for slot, name in enumerate(robot.joints)}
    assert matching_table(Draft("", [], {}, slots=slots), robot).imu.link == "pelvis"
    assert matching_table(Draft("", [], {}, slots=slots | {robot.joints[0]: 20}), robot) is None
    assert matching_table(Draft("", [], {}, slots=slots | {"neck": 12}), robot) is None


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
    with pytest.raises(BipedAdaptError, match="folder called isaacgym or isaaclab"):
        imported(*networks, settings={"PointfootCfg": config})
    networks = [(f"isaacgym/{name}", *rest) for name, *rest in networks]
    with pytest.raises(BipedAdaptError, match="lacks the key 'gait'"):  # the point feet's gait is not for ankles
        imported(*networks, settings={"PointfootCfg": config})
    config["gait"] = {"frequencies": 1.25, "swing_height": 0.1}
    policy = imported(*networks, settings={"PointfootCfg": config}).file.policy
    assert policy.networks["encoder"].history.length == 5 and policy.extra_commands["cadence"].default == 1.25
    with pytest.raises(BipedAdaptError, match="give both files"):
        imported(networks[0], settings={"PointfootCfg": config})


def test_groot(imported, tmp_path):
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
    networks = ("Balance.onnx", (6 * 47, 10), {}), ("Walk.onnx", (6 * 47, 10), {})
    assert imported(*networks, settings=settings) == [
        f"joints.{key}" for key in ("default_rad", "kp", "kd", "passive_kd")
    ]
    hardware = {"DEFAULT_MOTOR_ANGLES": [0.1] * 12, "MOTOR_KP": [40] * 12, "MOTOR_KD": [5] * 12}
    (path := tmp_path / "control/main/teleop/configs/hardware.yaml").parent.mkdir(parents=True)
    path.write_text(yaml.dump(hardware | {"GEAR_WBC_CONFIG": "another.yaml"}))
    assert "joints.kp" in imported(*networks, settings=settings)
    given = imported(*networks, settings=settings, more=[path])
    path.write_text(yaml.dump(hardware | {"GEAR_WBC_CONFIG": "settings.yaml"}))
    profile = imported(*networks, settings=settings)
    assert profile.file == given.file and profile.kd.tolist() == [2] * 10 + [5] * 2
    assert (profile.policy_path.name, profile.file.policy.switch[0].file) == ("Walk.onnx", "Balance.onnx")
    assert profile.file.policy.extra_commands["height"].default == 0.74 and profile.kp[-1] == 40


def test_humanoid_gym_assumes_no_number_of_its_own_robot(imported):
    numbers = {"joints.default_rad": 0, "joints.kp": 200, "joints.kd": 10, "joints.passive_kd": 10}
    numbers |= {"policy.period_s": 0.01, "policy.stride_s": 0.64, "policy.action_scale": 0.25}
    numbers |= {"policy.action_clip": 18, "policy.observation_clip": 18}
    numbers["policy.observation.scale"] = [1, 1, [2, 2, 1], 1, 0.05, 1, 1, 1]
    network = "p.onnx", (705, 12), {}
    assert set(imported(network)) == set(numbers)
    profile = imported(network, answers=[*ANSWERS, *(f"{key}={value}" for key, value in numbers.items())])
    assert profile.file.policy.observation[2].scale == [2, 2, 1]
    with pytest.raises(BipedAdaptError, match="is for 10 joints, but the description has 12"):
        imported(("p.onnx", (615, 10), {}))


def test_playground_has_all_but_four_answers_in_its_description(imported):
    shipped, network = profile_or_skip("playground_g1"), ("p.onnx", (103, 29), {"output": "continuous_actions"})
    files = {"description": shipped.description_path}
    assert imported(network, answers=[], **files) == [
        "policy.period_s",
        "policy.action_scale",
        "command.min",
        "command.max",
    ]
    profile = imported(network, answers=[*ANSWERS[1:], "policy.period_s=0.02", "policy.action_scale=0.5"], **files)
    assert profile.file.joints == shipped.file.joints and profile.file.damping_is_kd
    assert profile.file.imu_position_m == shipped.file.imu_position_m


def test_open_duck(imported):
    description = profile_or_skip("berkeley_humanoid").description_path
    network = "p.onnx", (89, 12), {"output": "continuous_actions"}
    head = ("neck_pitch", "head_pitch", "head_yaw", "head_roll")
    numbers = {"observation.scale": 0.05, "period_s": 0.02, "stride_s": 0.54, "action_scale": 0.25}
    numbers |= {"target_rate_rad_s": 5, "extra_commands": {name: {"default": 0, "min": -1, "max": 1} for name in head}}
    questions = imported(network, answers=["imu_link=torso"], description=description)
    assert questions == [*(f"policy.{key}" for key in numbers), "command.min", "command.max"]
    answers = [f"policy.{key}={value}" for key, value in numbers.items()]
    profile = imported(network, answers=[*answers, *ANSWERS[1:], "imu_link=torso"], description=description)
    assert profile.waits_for_filter and len(profile.file.policy.extra_commands) == 4


def test_falcons_own_files_give_the_shipped_profiles_closed_loop(tmp_path):
    shipped = profile_or_skip("falcon_g1")
    export = Export.of([shipped.policy_path, shipped.policy_path.with_name("g1_29dof_falcon.yaml")])
    draft = draft_profile(
        export, shipped.description_path, out := tmp_path / "out.yaml", None, ["policy.stride_s=0.55"], None, {}
    )
    out.write_text(draft.text())
    profile = load_profile(out)
    assert profile.joint_names == shipped.joint_names and list(profile.arms) == ["right", "left"]
    assert traits.settings(profile) == traits.settings(shipped)
    np.testing.assert_array_equal([profile.kp, profile.kd], [shipped.kp, shipped.kd])


def test_isaac_labs_settings_give_the_shipped_profile_that_sees(tmp_path):
    shipped = profile_or_skip("navila_h1")
    export = Export.of([shipped.policy_path, shipped.description_path.with_name("env.yaml")])
    answers = ["policy.stride_s=0.4", "imu_link=torso_link"]
    draft = draft_profile(export, shipped.description_path, out := tmp_path / "out.yaml", None, answers, None, {})
    out.write_text(draft.text())
    profile = load_profile(out)
    assert profile.joint_names == shipped.joint_names and profile.scan_term == shipped.scan_term
    assert traits.settings(profile) == traits.settings(shipped)
