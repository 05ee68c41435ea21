"""From a bag back to simulation: identify, align and finetune."""

import numpy as np
import onnxruntime
import pytest
import torch

from biped_adapt.control.policy import Policy
from biped_adapt.evaluation.suite import load_suite
from biped_adapt.pipeline import Pipeline, load_models
from biped_adapt.recording.format import Channel, Message
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.writer import BagWriter
from biped_adapt.robot import payloads
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.profile import load_profile
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec, PayloadCodec
from biped_adapt.ros.messages.topics import POLICY_COMMAND
from biped_adapt.sim.actuator_network import ActuatorNetwork
from biped_adapt.sim.catalog import load_scenario
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.scripts import draw_script, scripted_commands
from biped_adapt.sim.sensors import SensorModel
from biped_adapt.training import align
from biped_adapt.training.finetune import FineTuner
from biped_adapt.training.frozen_column import FrozenColumn
from biped_adapt.twin import grading
from biped_adapt.twin.encodings import encode_recording, encode_simulation
from biped_adapt.twin.identify import identify
from biped_adapt.twin.tuned import write_profile
from biped_adapt.twin.walk import read_walk
from test.helpers import SCRIPT, call_cli, profile_or_skip, stiff

HIDDEN = Scenario(
    payload_fraction=0.12, com_shift_m=(0.02, 0, 0), left_leg_strength=0.8, delay_s=0.012, joint_damping_s=0.005,
    encoder_offset_rad=0.03, imu_tilt_deg=(1.5, -1), joint_friction_fraction=0.004, sensor_noise_scale=1.5,
)  # fmt: skip
SENSORS = {"sensor_noise_scale": 4.0, "sensor_filter_s": 0.012}


def record(folder, profile, scenario, seconds, walks=True):
    """What the recorder would write with impedance control, without the wait for a graph."""
    names, topics = profile.joint_names, ("joint_states", "joint_command", "joint_gains", "policy/command")
    channels = [
        Channel("/imu", "sensor_msgs/msg/Imu"),
        *(Channel(f"/{t}", "sensor_msgs/msg/JointState") for t in topics),
    ]
    joints, gains = JointCodec("", names), JointCodec("", names, ["position", "velocity"])
    imu, commands, bag = (
        ImuCodec(),
        PayloadCodec(POLICY_COMMAND, payloads.COMMAND),
        BagWriter(folder, channels, {"robot": profile.name}),
    )
    plant, pipeline, stamp, messages = (
        Plant(profile, [scenario.with_sensors("clean")], [0]),
        Pipeline(profile),
        10**12,
        [],
    )
    model, truth = SensorModel(plant, [0]), plant.observe()
    script = draw_script(np.random.default_rng(0), profile, seconds)
    for command in scripted_commands([script], profile.period, round(seconds / profile.period))[0]:
        seen = model.measure(truth)
        for k in range(len(seen.dt)):
            stamp += 2_000_000 * bool(messages)
            messages += [
                ("/joint_states", joints.write(stamp, seen.position[0, k], seen.velocity[0, k], seen.effort[0, k])),
                ("/imu", imu.write(stamp, seen.orientation[0, k], seen.gyro[0, k], seen.specific_force[0, k])),
            ]
        step = pipeline.step(seen, command[None])
        motors = step.motors if walks else stiff(profile)
        messages += [
            ("/policy/command", commands.pack(stamp, step.told)),
            ("/joint_command", joints.write(stamp, motors.position, motors.velocity, motors.effort)),
            ("/joint_gains", gains.write(stamp, motors.kp, motors.kd)),
        ]
        if not walks:
            plant.reset(0)
        truth = plant.step(motors, 10)
    bag.write(Message(index + 1, index + 1, *message) for index, message in enumerate(messages))
    bag.close()
    return folder


@pytest.fixture(scope="module")
def twin_file(tmp_path_factory, strider):
    folder = tmp_path_factory.mktemp("twin")
    assert call_cli("identify", record(folder / "bag", strider, HIDDEN, 24), "--out", folder / "my twin.yaml") == 0
    return folder / "my twin.yaml"


def test_identify_finds_the_hidden_robot_and_knows_how_well(strider, twin_file):
    twin = load_scenario(str(twin_file), strider)
    figures = grading.summarize([twin], [grading.true_axes(strider, HIDDEN, 0)])
    bounds = {"payload_fraction": 0.03, "leg_strength": 0.03, "delay_s": 1e-9, "com_shift_m": 0.004, "imu_deg": 0.4}
    bounds |= {"joint_encoder_offset_rad": 0.005, "joint_damping_s": 0.001, "sensor_noise_scale": 0.1}
    assert not [axis for axis, bound in bounds.items() if figures[f"{axis}, median error"] > bound]
    assert np.mean([share for name, share in figures.items() if name.endswith("interval")]) > 0.75
    assert "ground_friction" in twin.identified.undetermined and "payload_fraction" not in twin.identified.undetermined


def test_a_twin_is_a_suite_and_a_real_setting(strider, twin_file, tmp_path, capsys):
    assert load_suite(twin_file, strider).scenarios["my twin"].delay_s == 0.012
    (tmp_path / "plan.yaml").write_text("ranges: {motor_strength: [0.9, 1.1]}")
    assert call_cli("readiness", tmp_path / "plan.yaml", "--twin", twin_file) == 1
    assert "left_leg_strength has a margin of -0." in capsys.readouterr().out


@pytest.mark.parametrize(("walks", "reason"), [(True, "too short: 2 s of walking"), (False, "has no walking")])
def test_a_recording_without_enough_walking_is_refused(tmp_path, strider, walks, reason):
    bag = record(tmp_path / "bag", strider, NOMINAL, 4, walks)
    assert reason in call_cli("identify", bag, "--out", tmp_path / "twin.yaml")
    assert not (tmp_path / "twin.yaml").exists()


def test_identify_overwrites_no_other_file(twin_file, tmp_path):
    (tmp_path / "profile.yaml").write_text("mine")
    assert "is no twin" in call_cli("identify", twin_file.parent / "bag", "--out", tmp_path / "profile.yaml")


def test_an_actuator_network_can_be_a_lag(strider):
    network = ActuatorNetwork(hidden=[[0] * 5], output=[[0, 0]], lag=(0, 1, 0))
    plant = Plant(strider, [Scenario(actuator_network=network), Scenario(torque_lag_s=0.01)], [0, 0])
    lagging, direct = (
        plant.step(stiff(strider, 2, 0.1), 25),
        Plant(strider, [NOMINAL], [0]).step(stiff(strider, 1, 0.1), 25),
    )
    np.testing.assert_allclose(*lagging.position, atol=1e-9)
    assert np.abs(lagging.position[0] - direct.position[0]).max() > 0.005


@pytest.mark.slow
def test_the_actuator_network_learns_a_lag(tmp_path, strider):
    bag = Bag(record(tmp_path / "bag", strider, Scenario(torque_lag_s=0.008), 30))
    twin = identify(read_walk(bag, strider), strider, network=True)
    assert np.dot(twin.actuator_network.lag, [0.004, 0.01, 0.025]) == pytest.approx(0.008, abs=0.003)
    nominal, fitted = grading.gait_distances(strider, Scenario(torque_lag_s=0.008), [NOMINAL, twin], 0)
    assert fitted < 0.6 * nominal


@pytest.mark.slow
def test_align_ends_false_alarms_and_still_sees_a_weak_leg(tmp_path, strider, models, monkeypatch):
    for name, value in {"_NOMINAL_WALKS": 2, "_MISMATCHED_WALKS": 8, "_LONGEST_S": 15.0}.items():
        monkeypatch.setattr(align, name, value)
    bag = record(tmp_path / "bag", strider, Scenario(**SENSORS), 24)
    assert call_cli("align", bag, "--out", tmp_path / "aligned") == 0
    assert "exists already" in call_cli("align", bag, "--out", tmp_path / "aligned")
    aligned = load_models(strider, tmp_path / "aligned")
    assert load_models(strider, aligned.folder / "baselines") and aligned.manifest.sha256 != models.manifest.sha256

    def alarms(used, **mismatch):
        return (encode_simulation(strider, used, [Scenario(**SENSORS, **mismatch)], [SCRIPT], 9).deviation > 1).mean()

    assert alarms(models) > 0.2 and alarms(aligned) < 0.05 and alarms(aligned, left_leg_strength=0.7) > 0.9


def test_align_will_not_make_a_limp_look_normal(twin_file, strider, models, tmp_path):
    walk = encode_recording(Bag(twin_file.parent / "bag"), strider, models)
    with pytest.raises(BipedAdaptError, match="far from the simulated one"):
        align.align(strider, models, [walk], tmp_path / "aligned", "test", 0)


def test_the_exported_policy_is_the_trained_one_and_switches_back_to_the_original(tmp_path, strider):
    tuner = FineTuner(strider, Scenario(timestep_s=0.005), 0, 1, robots=4)
    tuner.update(0.0)
    column, task = tuner._actor.mlp, tuner._task
    assert column.last.weight.abs().max() > 0
    torch.nn.init.normal_(column.last.weight, std=0.05)
    tuner.export(tmp_path / "policy.onnx")
    write_profile(strider, tmp_path / "policy.onnx", tmp_path / "tuned.yaml")
    tuned, task._memory = Policy(load_profile(tmp_path / "tuned.yaml")), task._command
    tuned.reset(4)
    task._goal[:] = [0.6, 0.2, 0.5]
    for _ in range(25):  # until the two memories of the command agree
        with torch.no_grad():
            outputs = column(torch.from_numpy(task.observe()[0])).numpy()
        exported = tuned.network.step(task._observation)
        task.step(outputs)
    np.testing.assert_allclose(exported, task._policy._actions[:, 0], atol=2e-3)

    original = Policy(strider).network.fingerprint()
    assert np.abs(tuned.network.fingerprint() - original).max() > 0.01
    (tmp_path / "off.yaml").write_text((tmp_path / "tuned.yaml").read_text().replace("new_column: 1", "new_column: 0"))
    assert (Policy(load_profile(tmp_path / "off.yaml")).network.fingerprint() == original).all()
    assert [port.name for port in onnxruntime.InferenceSession(tmp_path / "policy.onnx").get_inputs()] == ["obs"]
    with pytest.raises(BipedAdaptError, match="fine-tuned already"):
        FrozenColumn(tmp_path / "policy.onnx", 47)


def test_finetune_refuses_a_recurrent_policy_and_keeps_earlier_results(tmp_path):
    (tmp_path / "policy.onnx").write_text("mine")
    assert "exists already" in call_cli("finetune", "--robot", "strider", "--twin", "worn", "--out", tmp_path)
    profile_or_skip("unitree_g1")
    assert "is recurrent" in call_cli("finetune", "--robot", "unitree_g1", "--twin", "worn", "--out", tmp_path / "new")


@pytest.mark.slow
def test_finetune_lowers_the_error_in_the_twin(tmp_path, twin_file, capsys):
    assert call_cli("finetune", "--robot", "strider", "--twin", twin_file, "--minutes", 2, "--out", tmp_path) == 0
    assert "no better" not in capsys.readouterr().out
