"""`import-policy` on strider's policy, dressed as each trainer would export it."""

from copy import deepcopy

import numpy as np
import pytest
import torch
import yaml

from biped_adapt.core.errors import FileError
from biped_adapt.pipeline import Pipeline
from biped_adapt.policy.network import PolicyNetwork
from biped_adapt.policy.observation import layout
from biped_adapt.robot.profile import load_profile
from biped_adapt.training.torchscript import convert
from test.helpers import call_cli, linear_network, profile_or_skip

RANGE = ["--set", "command.min=[-0.5,-0.3,-1]", "--set", "command.max=[1,0.3,1]"]
ISAAC_ORDER = [0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11]


@pytest.fixture
def run(tmp_path, strider):
    """Imports the files, and returns the profile or the error."""

    def importing(*arguments):
        out = tmp_path / "é robot.yaml"
        result = call_cli("import-policy", *arguments, "--description", strider.description_path, "--out", out)
        return result or load_profile(out)

    return importing


def network(path, inputs, outputs=12, **metadata):
    return linear_network(path, np.zeros((inputs, outputs)), metadata=metadata)


def joined(values):
    return ",".join(f"{value:.3f}" if isinstance(value, float) else value for value in values)


def mjlab_metadata(strider):
    return {
        "joint_names": joined(strider.joint_names),
        "joint_stiffness": joined(strider.kp),
        "joint_damping": joined(strider.kd),
        "default_joint_pos": joined(strider.default_pose),
        "action_scale": joined(np.linspace(0.1, 1.2, 12)),
        "observation_names": "base_ang_vel,joint_pos,actions,command",
        "observation_terms_scale": "0.250,1.000,1.000,2.000;2.000;0.250",
        "observation_terms_clip": "-5.000;5.000,-inf;inf,-inf;inf,-inf;inf",
        "observation_terms_history_length": "3.000,3.000,0.000,0.000",
    }


def test_mjlab(run, tmp_path, strider):
    policy = network(tmp_path / "policy.onnx", 60, **mjlab_metadata(strider))
    assert "do not say imu_link, policy.period_s, command.min, command.max:" in run(policy)
    with pytest.raises(FileError, match="TODO"):
        load_profile(tmp_path / "é robot.yaml")
    answers = ["--set", "imu_link=base_link", "--set", "policy.period_s=2e-2", *RANGE]
    assert "exists already" in run(policy, *answers)
    assert "did you mean 'policy.period_s'" in run(policy, "--force", "--set", "policy.period=1")
    profile = run(policy, "--force", *answers)
    spin, _, _, command = profile.file.policy.observation
    assert (spin.scale, spin.clip, command.scale) == ([0.25], (-5, 5), [2, 2, 0.25])
    assert [slot.age for slot in layout(profile)] == [2, 1, 0, 2, 1, 0, 0, 0]
    assert profile.file.policy.action_scale[-1] == 1.2 and profile.feet[0].link == "left_foot"
    np.testing.assert_array_equal([profile.kp, profile.torque_limit], [strider.kp, strider.torque_limit])


def test_mjlabs_height_scan_comes_from_the_trainings_settings(run, tmp_path, strider):
    metadata = {key: value for key, value in mjlab_metadata(strider).items() if "terms" not in key}
    policy = network(tmp_path / "policy.onnx", 3 + 15, **metadata | {"observation_names": "base_ang_vel,height_scan"})
    sensor = {"name": "rays", "frame": {"name": "base_link"}, "ray_alignment": "yaw"}
    sensor["pattern"] = {"size": [0.4, 0.2], "resolution": 0.1}
    terms = {"height_scan": {"params": {"sensor_name": "rays"}}}
    settings = {"scene": {"sensors": [sensor]}, "observations": {"actor": {"terms": terms}}}
    (env := tmp_path / "env.yaml").write_text(yaml.safe_dump(settings))
    run(policy, env)
    written = yaml.safe_load((tmp_path / "é robot.yaml").read_text())["policy"]["observation"][1]
    assert (written["frame"], written["grid"]) == ("base_link", {"size_m": [0.4, 0.2], "resolution_m": 0.1})


def test_what_an_export_leaves_open_is_asked_for(run, tmp_path, strider):
    metadata = {key: value for key, value in mjlab_metadata(strider).items() if "terms" not in key}
    metadata |= {"joint_stiffness": joined([1.0] * 12), "observation_names": "base_ang_vel,depth_image,height_scan"}
    error = run(network(tmp_path / "policy.onnx", 60, **metadata))
    assert all(key in error for key in ("joints.kp", "policy.observation.scale", "policy.observation.term"))
    assert "policy.observation.grid" in error and "depth_image" in (tmp_path / "é robot.yaml").read_text()
    assert "joints.name, joints.default_rad" in run(strider.policy_path, "--force")


def test_an_import_loses_nothing_that_a_user_made(run, tmp_path, strider):
    out, script = tmp_path / "é robot.yaml", tmp_path / "policy.pt"
    out.write_text("# Written by hand\n")
    assert "is no imported profile" in run(strider.policy_path, "--force") and out.read_text() == "# Written by hand\n"
    out.unlink()
    script.touch()
    out.with_suffix(".onnx").write_text("another policy")
    assert "where the converted policy would go" in run(script, "--force")
    assert "is one of the inputs" in run(script, out.with_suffix(".onnx").rename(tmp_path / "é robot.policy.onnx"))

    run(strider.policy_path)
    run(strider.policy_path, "--force")
    assert not list(tmp_path.glob("*.bak"))
    for number in (1, 2):
        out.write_bytes(edited := out.read_bytes() + b"# Edit %d\n" % number)
        assert "unknown key" in run(strider.policy_path, "--force", "--set", "a=1") and out.read_bytes() == edited
        run(strider.policy_path, "--force")
        assert out.read_bytes() != edited == (tmp_path / f"é robot.yaml.{number}.bak").read_bytes()


def test_isaac_lab(run, tmp_path, strider):
    names, default = np.take(strider.joint_names, ISAAC_ORDER).tolist(), strider.default_pose[ISAAC_ORDER].tolist()
    robot = {"joint_names": names, "default_joint_pos": default, "default_joint_armature": [0.01] * 12}
    robot |= {"default_joint_stiffness": [0.0] * 12, "default_joint_damping": [0.0] * 12}
    action = {"name": "legs", "full_path": "mdp.JointPositionAction", "joint_names": names[2:], "scale": 0.5}
    action |= {"offset": default[2:], "clip": [[-np.inf, 1.0]] * 10}
    options = {"scale": None, "clip": None, "history_length": 0}
    terms = [{"name": "joint_pos", "joint_names": names[:4]}, {"name": "last_action"}, {"name": "generated_commands"}]
    descriptor = {"actions": [action], "articulations": {"robot": robot}, "scene": {"dt": 0.01, "decimation": 2}}
    descriptor["observations"] = {"policy": [term | {"overloads": dict(options)} for term in terms]}
    (tmp_path / "io.yaml").write_text(yaml.dump(descriptor))
    files = [network(tmp_path / "policy.onnx", 17, 10), tmp_path / "io.yaml", "--set", "imu_link=base_link", *RANGE]
    assert "do not say joints.kp, joints.kd, joints.passive_kd:" in run(*files)
    profile = run(*files, "--force", "--set", "joints.kp=80", "--set", "joints.kd=2")
    assert (profile.joint_names, profile.action_joints, profile.period) == (names, names[2:], 0.01)
    assert profile.file.policy.observation[0].absolute and profile.file.policy.target_clip_rad[0][1] == 1
    del descriptor["scene"]
    (tmp_path / "io.yaml").write_text(yaml.dump(descriptor))
    assert "io.yaml: lacks the key 'scene'" in run(*files, "--force")


def test_unitree_rl_lab(run, tmp_path, strider):
    default = strider.default_pose[ISAAC_ORDER].tolist()
    term = {"params": {}, "clip": None, "scale": [1.0], "history_length": 2}
    deploy = {
        "joint_ids_map": ISAAC_ORDER,
        "step_dt": 0.02,
        "stiffness": strider.kp.tolist(),
        "damping": strider.kd.tolist(),
        "default_joint_pos": default,
        "commands": {"base_velocity": {"ranges": {"lin_vel_x": (-0.5, 1), "lin_vel_y": [0, 0], "ang_vel_z": [-1, 1]}}},
        "actions": {"JointPositionAction": {"clip": None, "scale": [0.25] * 12, "offset": list(default)}},
        "observations": {"use_gym_history": True, "joint_vel_rel": term, "gait_phase": deepcopy(term)},
    }
    deploy["actions"]["JointPositionAction"]["joint_ids"] = slice(None)
    deploy["observations"]["gait_phase"]["params"]["period"] = 0.7
    network(tmp_path / "exported" / "policy.onnx", 28)
    (path := tmp_path / "params" / "deploy.yaml").parent.mkdir()
    path.write_text(yaml.dump(deploy, sort_keys=False))
    assert "has no joint names" in run(path)
    profile = run(path, "--joints", "description", "--set", "imu_link=base_link")
    assert sorted((j.name, j.kp, j.default_rad) for j in profile.file.joints) == sorted(
        (j.name, j.kp, j.default_rad) for j in strider.file.joints
    )
    assert profile.joint_names[:2] == ["left_hip_yaw", "right_hip_yaw"] and profile.stride == 0.7
    assert [slot.age for slot in layout(profile)] == [1, 1, 1, 0, 0, 0] and profile.command_min[0] == -0.5


class Recurrent(torch.nn.Module):
    """Keeps its state to itself."""

    def __init__(self, gain=1.0):
        super().__init__()
        self.memory, self.gain = torch.nn.LSTM(41, 8), gain
        self.actor = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ELU(), torch.nn.Linear(8, 10))
        self.register_buffer("hidden_state", torch.ones(1, 1, 8))
        self.register_buffer("cell_state", torch.ones(1, 1, 8))

    def forward(self, x):
        out, (hidden, cell) = self.memory(self.gain * x[None], (self.hidden_state, self.cell_state))
        self.hidden_state.copy_(hidden)
        self.cell_state.copy_(cell)
        return self.actor(out[0])


class Normalizer(torch.nn.Module):
    def forward(self, x):
        return (x - 0.3) / 0.07


class Gated(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.normalizer = Normalizer()
        self.memory, self.actor = torch.nn.GRU(5, 8, 2), torch.nn.Sequential(torch.nn.Linear(8, 3))
        self.register_buffer("hidden_state", torch.zeros(2, 1, 8))

    def forward(self, x):
        out, hidden = self.memory(self.normalizer(x)[None], self.hidden_state)
        self.hidden_state.copy_(hidden)
        return self.actor(out[0])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_unitree_rl_gym_with_two_joints_that_the_policy_lacks(run, tmp_path, strider, capsys):
    torch.jit.script(Recurrent()).save(tmp_path / "motion.pt")
    config = {"kps": [90] * 10, "kds": [2] * 10, "default_angles": [0] * 10, "simulation_dt": 0.002}
    config |= {"control_decimation": 10, "ang_vel_scale": 0.25, "dof_pos_scale": 1, "dof_vel_scale": 0.05}
    (tmp_path / "c.yaml").write_text(yaml.dump(config | {"action_scale": 0.25, "cmd_scale": [2, 2, 0.25]}))
    legs = [name for name in strider.joint_names if "ankle_roll" not in name]
    files = [tmp_path / "c.yaml", tmp_path / "motion.pt", "--set", "imu_link=base_link", *RANGE]
    assert "has no joint names" in run(*files) and not (tmp_path / "é robot.onnx").exists()
    files += ["--joints", ",".join(legs), "--force"]
    assert "joints.default_rad, joints.kp" in run(*files)
    held = run(*files, *(f"--set=joints.{answer}" for answer in ("default_rad=0", "kp=20", "kd=1")))
    assert held.action_joints == legs and held.kp.tolist() == [90] * 10 + [20] * 2
    welded = run(*files, "--set", "fixed_joints=[left_ankle_roll, right_ankle_roll]")
    assert welded.joint_names == legs and Pipeline(welded).actor.policy.network.inputs == 41
    assert "TorchScript is code" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_conversion_carries_the_state_and_is_refused_if_it_differs(tmp_path):
    torch.jit.script(original := Gated()).save(tmp_path / "gru.pt")
    convert(tmp_path / "gru.pt", tmp_path / "gru.onnx")
    converted, observation = PolicyNetwork(tmp_path / "gru.onnx", 5, 3), torch.ones(1, 5)
    for _ in range(3):
        np.testing.assert_allclose(converted.step(observation.numpy()), original(observation).detach(), atol=1e-5)
    torch.jit.script(Recurrent(gain=2.0)).save(tmp_path / "odd.pt")
    torch.save(original.state_dict(), tmp_path / "checkpoint.pt")
    for name, reason in (("odd", "does more than its layers"), ("checkpoint", "not TorchScript")):
        with pytest.raises(FileError, match=reason):
            convert(tmp_path / f"{name}.pt", tmp_path / "refused.onnx")
    assert not (tmp_path / "refused.onnx").exists()


def test_unitrees_files_need_no_answers_and_give_the_imu_and_the_standing_gains(tmp_path):
    h1, slots = profile_or_skip("unitree_h1"), [7, 3, 4, 5, 10, 8, 0, 1, 2, 11]
    term = {"scale": [1] * 10, "clip": None, "history_length": 1}
    deploy = {"joint_ids_map": slots, "step_dt": 0.02, "stiffness": [90] * 20, "damping": [2] * 20}
    deploy |= {"default_joint_pos": h1.default_pose.tolist(), "observations": {"joint_pos_rel": term}}
    deploy["commands"] = {
        "base_velocity": {"ranges": {key: [-1, 1] for key in ("lin_vel_x", "lin_vel_y", "ang_vel_z")}}
    }
    deploy["actions"] = {"JointPositionAction": {"scale": [0.25], "offset": h1.default_pose.tolist(), "clip": None}}
    (path := tmp_path / "config" / "policy" / "deploy.yaml").parent.mkdir(parents=True)
    path.write_text(yaml.dump(deploy))
    states = {"Passive": {"kd": [3] * 20}, "FixStand": {"kp": list(range(200, 220)), "kd": [5] * 20}}
    (tmp_path / "config" / "config.yaml").write_text(yaml.dump({"FSM": states}))
    files = [path, network(tmp_path / "p.onnx", 10, 10), "--set", "policy.stride_s=0.8"]
    assert not call_cli("import-policy", *files, "--description", h1.description_path, "--out", tmp_path / "h1.yaml")
    profile = load_profile(tmp_path / "h1.yaml")
    assert profile.joint_names == h1.joint_names and profile.file.imu_position_m == h1.file.imu_position_m
    assert (
        (profile.stand_kp - 200).tolist() == slots and set(profile.stand_kd) == {5} and set(profile.passive_kd) == {3}
    )


def test_imu_type_names_the_link_of_a_robot_without_a_motor_table(run, tmp_path):
    config = {"kps": [90] * 12, "kds": [2] * 12, "default_angles": [0] * 12, "control_dt": 0.02, "imu_type": "torso"}
    config |= dict.fromkeys(("ang_vel_scale", "dof_pos_scale", "dof_vel_scale", "action_scale", "cmd_scale"), 1)
    (tmp_path / "c.yaml").write_text(yaml.dump(config))
    assert "do not say imu_link" in run(
        tmp_path / "c.yaml", network(tmp_path / "p.onnx", 47), "--joints", "description"
    )
    assert "imu_type says that it is on the torso" in (tmp_path / "é robot.yaml").read_text(encoding="utf-8")
