"""From a bag back to simulation: identify, align and finetune."""

import re
import shutil

import numpy as np
import onnxruntime
import pytest
import torch

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.evaluation.suite import load_suite
from biped_adapt.pipeline import load_models
from biped_adapt.policy.policy import Policy
from biped_adapt.recording.reader import Bag
from biped_adapt.robot.profile import load_profile
from biped_adapt.sim.actuator_network import ActuatorNetwork
from biped_adapt.sim.catalog import load_scenario
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.tasks import VELOCITY
from biped_adapt.training import align
from biped_adapt.training.finetune import FineTuner
from biped_adapt.training.frozen_column import FrozenColumn
from biped_adapt.twin import encodings, grading
from biped_adapt.twin.encodings import encode_recording, encode_simulation
from biped_adapt.twin.identify import differences, identify
from biped_adapt.twin.start import START
from biped_adapt.twin.tuned import write_profile
from biped_adapt.twin.walk import read_walk
from test.helpers import SCRIPT, call_cli, profile_or_skip, stiff
from test.test_stored import STORED
from test.twin.bags import record, walk_messages, write_bag

HIDDEN = Scenario(
    payload_fraction=0.12, com_shift_m=(0.02, 0, 0), left_leg_strength=0.8, delay_s=0.012, joint_damping_s=0.005,
    encoder_offset_rad=0.03, imu_tilt_deg=(1.5, -1), joint_friction_fraction=0.004, sensor_noise_scale=1.5,
    sensors="clean",
)  # fmt: skip
SENSORS = {"sensor_noise_scale": 4.0, "sensor_filter_s": 0.03}


@pytest.fixture(scope="module")
def messages(strider):
    return walk_messages(strider, HIDDEN, 8)


@pytest.fixture(scope="module")
def twin_file(tmp_path_factory, strider, messages):
    folder = tmp_path_factory.mktemp("twin")
    bag = write_bag(folder / "bag", strider, messages)
    assert call_cli("identify", bag, "--out", folder / "my twin.yaml", "--state-file", folder / "start.npz") == 0
    return folder / "my twin.yaml"


def test_identify_finds_the_hidden_robot_and_knows_how_well(strider, twin_file):
    twin = load_scenario(str(twin_file), strider)
    figures = grading.summarize([twin], [grading.true_axes(strider, HIDDEN, 0)])
    bounds = {"payload_fraction": 0.05, "leg_strength": 0.05, "delay_s": 0.002, "com_shift_m": 0.005}
    bounds |= {"joint_encoder_offset_rad": 0.008, "joint_damping_s": 0.004, "sensor_noise_scale": 0.1}
    bounds["imu_deg"] = 0.8  # a small tilt looks like joint zeros and is known to 1.5 degrees. Finding none gives 1.25
    assert not [axis for axis, bound in bounds.items() if figures[f"{axis}, median error"] > bound]
    assert np.mean([share for name, share in figures.items() if name.endswith("interval")]) > 0.75
    assert "ground_friction" in twin.identified.undetermined and "payload_fraction" not in twin.identified.undetermined
    listed = differences(twin.identified, Body(strider))
    assert "left_leg_strength" in listed and not [axis for axis in listed if axis.startswith("joint_strength")]


def test_the_state_from_identify_undoes_the_weak_leg_from_the_first_step(strider, models, twin_file):
    state = VELOCITY.state_file(twin_file.parent / "start.npz", strider, models)
    calibrator = Calibrator(strider, start=[state.load()])
    left, right = Body(strider).legs
    factors = np.exp(calibrator.compensation.log_gain[0])
    assert factors[right].mean() / factors[left].mean() == pytest.approx(0.8, abs=0.04)

    assert START.recognizes(state.path)
    state.save(calibrator.memory())  # now it holds what a run has learned
    assert not START.recognizes(state.path)


@pytest.mark.slow
def test_short_bags_add_up_and_findings_come_first(tmp_path, strider, messages, capsys):
    half = len(messages) // 2
    bags = [
        write_bag(tmp_path / name, strider, part) for name, part in (("a", messages[:half]), ("b", messages[half:]))
    ]
    assert "is too short: 3 s of walking" in call_cli("identify", bags[0], "--out", tmp_path / "twin.yaml")
    assert not (tmp_path / "twin.yaml").exists()
    capsys.readouterr()
    assert call_cli("identify", *bags, "--out", tmp_path / "twin.yaml") == 0
    printed = capsys.readouterr().out
    assert printed.startswith("1. ") and "left leg" in printed.split(" s of walking, clearly")[0]


def test_report_measures_a_bag_that_has_no_findings_of_its_own(twin_file, tmp_path):
    assert call_cli("report", twin_file.parent / "bag", "--out", tmp_path / "page.html") == 0
    findings = (tmp_path / "page.html").read_text().split("<h2>")[1]
    assert "left leg" in findings and "Measured afterwards, from 8 s" in findings


def test_without_commands_the_reported_torque_counts(tmp_path, strider, messages):
    bag = write_bag(tmp_path / "bag", strider, messages, without=["/joint_command", "/joint_gains"])
    twin = identify(read_walk([Bag(bag)], strider))
    assert twin.left_leg_strength / twin.right_leg_strength == pytest.approx(0.8, abs=0.04)
    assert "delay_s" in twin.identified.undetermined and not twin.delay_s


@pytest.mark.slow
def test_with_effort_control_and_no_reported_torque_the_delay_is_the_loops(tmp_path, strider):
    real = Scenario(right_leg_strength=0.8, loop_delay_s=0.002, reports_torque=False)
    twin = identify(read_walk([Bag(record(tmp_path / "bag", strider, real, 7, impedance=False))], strider))
    assert twin.right_leg_strength / twin.left_leg_strength == pytest.approx(0.8, abs=0.04)
    assert (twin.loop_delay_s, twin.delay_s) == (0.002, 0)


def test_a_twin_is_a_suite_and_a_real_setting(strider, twin_file, tmp_path, capsys):
    assert load_suite(twin_file, strider).scenarios["my twin"].delay_s == pytest.approx(0.012, abs=0.0021)
    (tmp_path / "plan.yaml").write_text("ranges: {motor_strength: [0.9, 1.1]}")
    assert call_cli("readiness", tmp_path / "plan.yaml", "--twin", twin_file) == 1
    assert "left_leg_strength has a margin of -0." in capsys.readouterr().out


@pytest.mark.slow
def test_a_joints_fault_is_named_and_gives_no_state_to_start_from(tmp_path, strider, capsys):
    bag = record(tmp_path / "bag", strider, Scenario(limp_joints=("left_ankle_roll",), onset_s=6), 9)
    assert "a joint has a fault" in call_cli("identify", bag, "--out", tmp_path / "t", "--state-file", tmp_path / "s")
    assert "left ankle roll" in capsys.readouterr().out.splitlines()[0] and not (tmp_path / "s").exists()


def test_a_recording_with_nothing_to_measure_is_refused(tmp_path, strider):
    standing = walk_messages(strider, Scenario(reports_torque=False), 1, walks=False)
    for name, without, reason in (("stand", [], "has no walking"), ("mute", ["/joint_command"], "and no effort")):
        bag = write_bag(tmp_path / name, strider, standing, without)
        assert reason in call_cli("identify", bag, "--out", tmp_path / "twin.yaml")
    assert not (tmp_path / "twin.yaml").exists()


def test_identify_overwrites_no_other_file(twin_file, tmp_path):
    bag = twin_file.parent / "bag"
    state = shutil.copy(STORED / "adapted.npz", tmp_path)
    (tmp_path / "profile.yaml").write_text("mine")
    assert "is no twin" in call_cli("identify", bag, "--out", tmp_path / "profile.yaml")
    assert "is no state from identify" in call_cli("identify", bag, "--out", tmp_path / "new", "--state-file", state)


def test_an_actuator_network_can_be_a_lag(strider):
    network = ActuatorNetwork(hidden=[[0] * 5], output=[[0, 0]], lag=(0, 1, 0))
    plant = Plant(strider, [Scenario(actuator_network=network), Scenario(torque_lag_s=0.01)], [0, 0])
    lagging = plant.step(stiff(strider, 2, 0.1), 25)
    direct = Plant(strider, [NOMINAL], [0]).step(stiff(strider, 1, 0.1), 25)
    np.testing.assert_allclose(*lagging.position, atol=1e-9)
    assert np.abs(lagging.position[0] - direct.position[0]).max() > 0.005


@pytest.mark.slow
def test_the_actuator_network_learns_a_lag(tmp_path, strider):
    bag = Bag(record(tmp_path / "bag", strider, Scenario(torque_lag_s=0.008, sensors="clean"), 15))
    walk = read_walk([bag], strider)
    assert identify(walk).torque_lag_s == pytest.approx(0.008, abs=0.003)
    twin = identify(walk, network=True)
    assert np.dot(twin.actuator_network.lag, [0.004, 0.01, 0.025]) == pytest.approx(0.008, abs=0.003)
    nominal, fitted = grading.gait_distances(strider, Scenario(torque_lag_s=0.008, sensors="clean"), [NOMINAL, twin], 0)
    assert fitted < 0.6 * nominal


@pytest.mark.slow
def test_the_actuator_network_learns_play(tmp_path, strider):
    bag = Bag(record(tmp_path / "bag", strider, Scenario(backlash_rad=0.02, sensors="clean"), 15))
    network = identify(read_walk([bag], strider), network=True).actuator_network
    under_load_rad = 0.01 * np.sum(network.output, axis=0)[1]
    assert under_load_rad == pytest.approx(-0.01, abs=0.005)


@pytest.mark.slow
def test_align_ends_false_alarms_and_still_sees_a_weak_leg(tmp_path, strider, models, monkeypatch):
    for name, value in {"_NOMINAL_WALKS": 2, "_MISMATCHED_WALKS": 8, "_LONGEST_S": 15.0}.items():
        monkeypatch.setattr(align, name, value)
    bag = record(tmp_path / "bag", strider, Scenario(sensors="clean", **SENSORS), 24, calibrator=Calibrator(strider))
    assert call_cli("align", bag, "--out", tmp_path / "aligned") == 0
    assert "exists already" in call_cli("align", bag, "--out", tmp_path / "aligned")
    aligned = load_models(strider, tmp_path / "aligned")
    assert load_models(strider, aligned.folder / "baselines") and aligned.manifest.sha256 != models.manifest.sha256

    def alarms(used, **mismatch):
        scenario = Scenario(**SENSORS, **mismatch)
        return (encode_simulation(strider, used, [scenario], [SCRIPT], 9, calibrated=not mismatch).deviation > 1).mean()

    assert alarms(models) > 0.5 and alarms(aligned) < 0.1 and alarms(aligned, left_leg_strength=0.7) > 0.9


def test_align_will_not_make_a_limp_look_normal(twin_file, strider, models, tmp_path, monkeypatch):
    monkeypatch.setattr(encodings, "_SHORTEST_S", 4.0)
    bag = Bag(twin_file.parent / "bag")
    walk = encode_recording(bag, strider, models)
    assert "walked without calibration" in next(iter(bag.notes))
    with pytest.raises(BipedAdaptError, match="far from the simulated one"):
        align.align(strider, models, [walk], tmp_path / "aligned", "test", 0)


def test_the_exported_policy_is_the_trained_one_and_switches_back_to_the_original(tmp_path, strider):
    tuner = FineTuner(strider, Scenario(timestep_s=0.005), 0, 1, robots=4)
    tuner.update(0.0)
    column = tuner._actor.mlp
    task = tuner._task
    assert column.last.weight.abs().max() > 0
    torch.nn.init.normal_(column.last.weight, std=0.05)
    tuner.export(tmp_path / "policy.onnx")
    write_profile(strider, tmp_path / "policy.onnx", tmp_path / "tuned.yaml")

    tuned = Policy(load_profile(tmp_path / "tuned.yaml"))
    tuned.reset(4)
    task._memory = task._command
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
    # More workers would leave torch with more threads, which slows every later test on a busy machine.
    options = ["--twin", "worn", "--workers", 1, "--out", tmp_path / "new"]
    assert "is recurrent" in call_cli("finetune", "--robot", "unitree_g1", *options)


@pytest.mark.slow
def test_finetune_lowers_the_error_in_the_twin(tmp_path, twin_file, capsys):
    assert call_cli("finetune", "--robot", "strider", "--twin", twin_file, "--minutes", 2, "--out", tmp_path) == 0
    assert "no better" not in capsys.readouterr().out


@pytest.mark.slow
def test_a_policy_that_sees_is_tuned_and_swept_over_the_maps_flaws(tmp_path, capsys):
    robot = profile_or_skip("navila_h1").name
    tuned = tmp_path / "tuned"
    assert call_cli("finetune", "--robot", robot, "--twin", "nominal", "--minutes", 0.1, "--out", tuned) == 0
    assert load_profile(tuned / "navila_h1_tuned.yaml").sees

    ranges = tmp_path / "ranges.yaml"
    ranges.write_text("ranges: {map_height_m: [-0.1, 0.1]}\nmargins: {map_height_m: 0.02}\nprobes: [{map_height_m: 0}]")
    call_cli("readiness", ranges, "--robot", robot, "--out", tmp_path / "sweep.png")
    at_the_edge = re.search(r"at the center: map_height_m ([\d.]+)", capsys.readouterr().out)
    assert float(at_the_edge[1]) > 1.2
