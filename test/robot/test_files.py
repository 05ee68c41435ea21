"""Profiles, scenarios, suites, parameter files and stored models: what is read, and what is refused."""

import json
import shutil

import numpy as np
import onnx
import pytest

from biped_adapt.core.errors import BipedAdaptError, FileError
from biped_adapt.core.resources import share_dir
from biped_adapt.core.storage import read_arrays, replacing, write_arrays
from biped_adapt.evaluation.suite import load_suite
from biped_adapt.pipeline import Pipeline, find_models, load_models
from biped_adapt.robot.profile import load_profile
from biped_adapt.ros.bringup.parameter_file import read_parameter_file
from biped_adapt.sim.catalog import load_scenario
from test.helpers import edited_strider


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("base_link: base_link", "base_lnk: base_link", r"line 5: unknown key 'base_lnk'; did you mean 'base_link'"),
        ("imu_link: base_link", "imu_link: a\nimu_link: b", "line 7: repeated key 'imu_link'"),
        ("kp: 50", "kp: -50", r"line 13: joints\.0\.kp: .*greater than 0"),
        ("kp: 50", "kp: 0.0", "placeholder gain"),
        ("kp: 50", "kp: TODO", "line 13: still to be answered .*: kp"),
        ("action_scale: 0.25", "action_scale: [1, 2]", "12 actions but 2 values of action_scale"),
        ("action_scale: 0.25", "action_scale: 1\n  history: {length: 3}", "history.layout: Field required"),
        ("  stride_s: 0.6\n", "", "needs stride_s"),
        ("kp: 50", "kp: .nan", r"joints\.0\.kp"),
        ("kp: 50", "kp: true", r"joints\.0\.kp"),
        ("version: 1", "version: 3", "reads versions 1 to 2, not 3"),
        ("name: left_knee", "name: left_hip_yaw", "listed twice"),
        ("name: left_knee", "name: left_nee", "did you mean 'left_knee'"),
        ("link: left_foot", "link: paw", "unknown link 'paw'"),
        ("scale: [4, 4, 1]", "scale: [4, 4]", "3 values but 2 scales"),
        ("    - {term: phase_cos}\n", "", "takes 47 observations, but the profile's terms give 46"),
        ("policy.onnx", "gone.onnx", r"gone\.onnx: no such policy file"),
        ("policy.onnx", "manifest.json", "not a usable ONNX model"),
        ("description: ", "description: ${NO_SUCH_FOLDER}", "environment variable NO_SUCH_FOLDER"),
        ("min: [-0.8,", "min: [0.8,", "min <= 0 <= max"),
        ("feet:", "feet: [", r"line \d+"),
    ],
)
def test_a_broken_profile_is_one_line_with_its_cause(tmp_path, old, new, cause):
    with pytest.raises(FileError, match=cause) as error:
        Pipeline(load_profile(edited_strider(tmp_path, old, new)))
    assert "\n" not in str(error.value)


def test_an_unknown_robot_lists_the_known_ones():
    with pytest.raises(BipedAdaptError, match=r"valid: .*strider"):
        load_profile("atlas")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_scenario_reads_the_same_however_it_was_saved(tmp_path, strider, encoding):
    path = tmp_path / "usé robot.yaml"
    path.write_bytes("# usé\r\ndelay_s: 1e-2\r\nonset_s: 010\r\nimu_tilt_deg: [1, 2]\r\n".encode(encoding))
    scenario = load_scenario(str(path), strider)
    assert (scenario.delay_s, scenario.onset_s, scenario.imu_tilt_deg) == (0.01, 10.0, (1.0, 2.0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("- 1", "key: value"),
        ("delay_s:\N{NO-BREAK SPACE}0\nonset_s: 1", "non-breaking spaces"),
        ("motor_strenght: 0.5", "did you mean 'motor_strength'"),
        ("motor_strength: 0,5", "valid number"),
        ("joint_strength: {elbow: 0.5}", "unknown joint 'elbow'"),
        ("{slope_deg: 3, onset_s: 5}", "cannot start at onset_s"),
        pytest.param("a: " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 300_000, "larger than", id="large"),
        pytest.param("a: &a [*a]", "over 50000 values", id="endless"),
        pytest.param(
            "".join(f"k{n}: &k{n} [{f'*k{n - 1},' * 9 if n else 1}]\n" for n in range(9)), "over", id="aliases"
        ),
    ],
)
def test_a_broken_scenario_names_the_file_and_the_cause(tmp_path, strider, text, cause):
    path = tmp_path / "bad.yaml"
    path.write_text(text)
    with pytest.raises(FileError, match=rf"bad\.yaml: .*{cause}"):
        load_scenario(str(path), strider)


def test_a_suite_takes_what_it_leaves_out_from_core(strider):
    core, unmodeled = load_suite("core", strider), load_suite("unmodeled", strider)
    assert (len(core.scenarios), unmodeled.duration_s, list(unmodeled.scripts)) == (12, 40, list("abcd"))
    assert unmodeled.scenarios["late_weak_leg"].onset_s == 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [("duration_s: 10", "score_from_s"), ("scripts: {a: [[2, 0, 0, 0], [1, 0, 0, 0]]}", "must increase")],
)
def test_an_inconsistent_suite_is_refused(tmp_path, strider, text, cause):
    (tmp_path / "suite.yaml").write_text(f"scenarios: {{nominal: }}\n{text}")
    with pytest.raises(FileError, match=cause):
        load_suite(tmp_path / "suite.yaml", strider)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("/**/policy: {ros__parameters: {command_slow: 2}}", "did you mean 'command_slew'"),
        ("sim: {policy: {ros__parameters: {command_slew: -2}}}", "command_slew: .*greater than"),
        ("policy: {command_slew: 2}", "ros__parameters"),
    ],
)
def test_a_parameter_file_is_checked(tmp_path, text, cause):
    (tmp_path / "params.yaml").write_text(f"my_driver: {{ros__parameters: {{port: 3}}}}\n{text}")
    with pytest.raises(FileError, match=cause):
        read_parameter_file(tmp_path / "params.yaml", load_profile("strider"))


@pytest.fixture
def copied(tmp_path, models):
    return shutil.copytree(models.folder, tmp_path / "models")


def _with_policy(folder, strider, scale):
    policy = onnx.load(strider.policy_path)
    policy.doc_string = "another export"
    weight = max(policy.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    weight.raw_data = (np.frombuffer(weight.raw_data, np.float32) * np.float32(scale)).tobytes()
    onnx.save(policy, folder / "other.onnx")
    return load_profile(edited_strider(folder, str(strider.policy_path), str(folder / "other.onnx")))


def test_models_fit_a_reexport_of_their_policy_but_not_another(tmp_path, strider, models):
    assert load_models(_with_policy(tmp_path, strider, 1 + 1e-6)).folder == models.folder
    with pytest.raises(FileError, match="trained for another policy"):
        load_models(_with_policy(tmp_path, strider, 1.05))


def test_models_are_refused_after_a_change_to_the_gains_or_the_physics_but_not_to_the_text(tmp_path, strider, models):
    with pytest.raises(FileError, match="trained before a change to the profile's kp"):
        load_models(load_profile(edited_strider(tmp_path, "kp: 100", "kp: 120")))
    original, copy = share_dir() / "urdf" / "strider.urdf", tmp_path / "copy.urdf"
    copy.write_text(original.read_text().replace("<link", "<!-- a remark --><link"), newline="\r\n")
    assert load_models(load_profile(edited_strider(tmp_path, str(original), str(copy)))).folder == models.folder
    heavy = tmp_path / "heavy.urdf"
    heavy.write_text(original.read_text().replace('<mass value="', '<mass value="1', 1))
    with pytest.raises(FileError, match="trained before a change to the description's mass"):
        load_models(load_profile(edited_strider(tmp_path, str(original), str(heavy))))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("duration_s: 400000", "duration_s: .*3600"), ("halts: {z: 3}", "halts: unknown script 'z'")],
)
def test_a_suite_that_cannot_run_is_refused_at_once(tmp_path, strider, text, cause):
    (tmp_path / "suite.yaml").write_text(f"scenarios: {{nominal: {{}}}}\n{text}")
    with pytest.raises(FileError, match=cause):
        load_suite(tmp_path / "suite.yaml", strider)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("encoder.onnx", b"cut", r"encoder\.onnx: damaged"),
        ("encoder.onnx", None, r"encoder\.onnx: No such file"),
        ("manifest.json", None, "biped-adapt prepare"),
        ("manifest.json", b"{", "not valid JSON"),
        ("manifest.json", json.dumps({"format_version": 9}).encode(), "format version 9"),
    ],
)
def test_damaged_models_are_refused(copied, strider, name, content, cause):
    (copied / name).unlink()
    if content is not None:
        (copied / name).write_bytes(content)
    with pytest.raises(FileError, match=cause):
        load_models(strider, copied)


def test_the_users_own_models_come_before_the_shipped_ones(tmp_path, monkeypatch, strider, models):
    monkeypatch.setenv("BIPED_ADAPT_HOME", str(tmp_path))
    assert find_models(strider) == models.folder
    assert shutil.copytree(models.folder, tmp_path / "models" / "strider") == find_models(strider)


def test_arrays_carry_a_version_and_never_a_pickle(tmp_path):
    path = tmp_path / "a.npz"
    write_arrays(path, 1, {"x": np.arange(3)})
    assert read_arrays(path, 1)["x"].tolist() == [0, 1, 2]
    with pytest.raises(FileError, match="format version 1"):
        read_arrays(path, 2)
    np.savez(path, format_version=1, x=np.array([{}]))
    with pytest.raises(FileError, match="damaged"):
        read_arrays(path, 1)


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("kept", "old")]
