"""The adapted state: kept, resumed, and refused when it is another robot's."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.stage import CalibrationSnapshots, Snapshots
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.calibration.memory import INFORMATION, LABELS, SCORE
from biped_adapt.core.errors import FileError
from biped_adapt.core.storage import write_arrays
from biped_adapt.evaluation.studies import resumption
from biped_adapt.pipeline import load_models
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand
from biped_adapt.ros.bringup.graph import RobotOptions, SimOptions, check, node_specs
from biped_adapt.sim.catalog import load_scenario
from biped_adapt.tasks import VELOCITY
from test.helpers import edited_strider, profile_or_skip, resting_state
from test.test_stored import STORED

GAINS = {"adjustment": np.full(36, 0.1)}
LESS = {"adjustment": np.full(36, 0.01)}
LOOP = {
    "correction": np.array([0.2, 0, 0]),
    "information": np.eye(12),
    "evidence": np.ones(12),
}
CALIBRATION = {LABELS: np.array(["tilt.0", "tilt.1"]), INFORMATION: 1e5 * np.eye(2), SCORE: np.array([0.0, 3e3])}


@pytest.fixture
def state(tmp_path, strider, models):
    state = VELOCITY.state_file(tmp_path / "my state", strider, models)
    state.save(GAINS | LOOP)
    return state


def test_one_adapter_alone_does_not_erase_the_other(state):
    state.save({"adjustment": np.full(36, -0.1)})
    assert state.load()["adjustment"][0] == -0.1
    assert state.load()["correction"][0] == 0.2
    state.clear()
    assert state.load() == {}
    assert [path.name for path in state.path.parent.iterdir()] == ["my state"]


def test_another_robots_state_is_refused_and_never_overwritten(tmp_path, state, strider, models):
    def changed(**fields):
        return replace(models, manifest=models.manifest.model_copy(update=fields))

    for reason, profile, other in [
        ("another robot: the joints", load_profile("strider_arm"), models),
        ("gains or default pose", load_profile(edited_strider(tmp_path, "kp: ", "kp: 1")), models),
        ("another policy", strider, changed(policy_fingerprint=np.add(models.manifest.policy_fingerprint, 0.01))),
        ("other adaptation models", strider, changed(sha256={"closed_loop.onnx": "0"})),
    ]:
        with pytest.raises(FileError, match=reason):
            VELOCITY.state_file(state.path, profile, other).load()
    original = state.path.read_bytes()
    assert VELOCITY.state_file(state.path, strider, other).save(GAINS).earlier.read_bytes() == original


def test_the_calibration_outlasts_the_models_and_neither_part_erases_the_other(state, strider, models):
    bare = VELOCITY.state_file(state.path, strider, None)
    with pytest.raises(FileError, match="holds no calibration"):
        bare.load()
    bare.save(CALIBRATION)
    np.testing.assert_equal(bare.load(), CALIBRATION)
    np.testing.assert_equal(state.load(), GAINS | LOOP | CALIBRATION)
    state.save(LESS)
    np.testing.assert_equal(state.load(), LESS | LOOP | CALIBRATION)

    manifest = models.manifest.model_copy(update={"sha256": {"closed_loop.onnx": "0"}})
    retrained = VELOCITY.state_file(state.path, strider, replace(models, manifest=manifest))
    np.testing.assert_equal(retrained.load(), CALIBRATION)
    assert "other adaptation models" in retrained.left_out
    assert not state.left_out
    assert retrained.save(CALIBRATION).earlier is None
    np.testing.assert_equal(state.peek(retrained.save(GAINS).earlier), LESS | LOOP | CALIBRATION)
    np.testing.assert_equal(retrained.load(), GAINS | CALIBRATION)


@pytest.fixture
def new_run(state, strider, models):
    def start(origin="unknown", resume=False):
        run = VELOCITY.state_file(state.path, strider, models)
        run.origin = origin
        if resume:
            run.load()
        return run

    return start


def test_a_cold_run_ends_beside_the_saved_state_and_a_resumed_one_continues_it(state, new_run):
    yesterdays = state.path.read_bytes()
    first, second = (new_run().save(LESS, asked=False).path for _ in range(2))
    assert state.path.read_bytes() == yesterdays
    assert len({first, second, state.path}) == 3
    np.testing.assert_equal(state.peek(first), LESS)
    assert new_run(resume=True).save(LESS, asked=False) == (state.path, None)
    np.testing.assert_equal(state.load(), LOOP | LESS)


def test_a_cold_run_that_is_told_to_save_or_reset_keeps_one_copy(state, new_run):
    yesterdays = state.path.read_bytes()
    run = new_run()
    assert run.save(LESS).earlier.read_bytes() == yesterdays
    assert run.save(GAINS, asked=False) == (state.path, None)
    todays = state.path.read_bytes()
    assert new_run().clear().read_bytes() == todays
    assert new_run().save(LESS, asked=False) == (state.path, None)  # an empty state is nothing to lose


def test_a_simulation_may_resume_a_real_robots_state_and_never_replaces_it(state, new_run):
    new_run("real").save(GAINS)
    real = state.path.read_bytes()
    run = new_run("simulated", resume=True)
    assert run.save(LESS).path != state.path != run.save(LESS, asked=False).path
    run.clear()
    assert state.path.read_bytes() == real
    for options, simulated in ((SimOptions(), True), (RobotOptions(), False)):
        assert {spec.name: spec.parameters for spec in node_specs(options)}["reference_optimizer"][
            "simulated"
        ] == simulated


def test_a_file_that_is_no_state_is_not_saved_over(state):
    state.path.write_text("version: 1")
    with pytest.raises(FileError, match="is no adapted state"):
        state.save(GAINS)
    assert [path.read_text() for path in state.path.parent.iterdir()] == ["version: 1"]


def test_profiles_of_one_name_have_a_state_each_and_find_the_first_releases(tmp_path, monkeypatch, strider, models):
    monkeypatch.setenv("BIPED_ADAPT_HOME", str(tmp_path))
    (tmp_path / "adapted" / "real").mkdir(parents=True)
    released = shutil.copy(STORED / "adapted.npz", tmp_path / "adapted" / "real" / "edited.npz")
    paths = set()
    for lab, resume in (("a", True), ("b", False)):
        (tmp_path / lab).mkdir()
        options = RobotOptions(robot=str(edited_strider(tmp_path / lab)), resume=resume)
        check(options)
        assert options.state_path().read_bytes() == released.read_bytes()
        paths.add(options.state_path())
    assert len(paths - {released}) == 2
    simulation = VELOCITY.state_file(released, strider, models)
    simulation.origin = "simulated"
    assert simulation.load() and simulation.save(LESS).path != released  # only its folder says that it is real


def test_any_damage_is_refused_or_harmless(state):
    whole = state.path.read_bytes()
    refusals = 0
    for at in range(0, len(whole), 13):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            state.path.write_bytes(damaged)
            try:
                np.testing.assert_equal(state.load(), GAINS | LOOP)
            except FileError:
                refusals += 1
    assert refusals > 1.5 * len(whole) / 13


@pytest.mark.parametrize(
    ("version", "arrays", "reason"),
    [
        (3, {}, "format version 3"),
        (1, {"adjustment": np.ones(36)}, "beyond what an adapter can learn"),
        (1, {"correction": np.full(3, np.nan)}, "non-finite"),
        (1, {"information": -np.eye(12)}, "positive semidefinite"),
        (1, {"evidence": np.ones(3)}, "has shape"),
        (2, {LABELS: CALIBRATION[LABELS]}, "no array 'calibration_information'"),
        (2, CALIBRATION | {LABELS: np.array(["tilt.0", "tilt.0"])}, "name each cause once"),
        (2, CALIBRATION | {SCORE: np.ones(3)}, "'calibration_score' has shape"),
        (2, CALIBRATION | {SCORE: np.full(2, 1e9)}, "beyond any robot's mismatch"),
        (2, CALIBRATION | {INFORMATION: np.tri(2)}, "not symmetric"),
        (2, CALIBRATION | {INFORMATION: -np.eye(2)}, "positive semidefinite"),
    ],
)
def test_a_state_that_no_adapter_could_have_written_is_refused(state, version, arrays, reason):
    write_arrays(state.path, version, {k: v for k, v in np.load(state.path).items() if k != "format_version"} | arrays)
    with pytest.raises(FileError, match=reason):
        state.load()


def test_snapshots_are_of_calm_moments_and_a_fault_takes_the_last_with_it(strider, models):
    snapshots = Snapshots(0.02)
    adapter = BehaviorAdapter(strider, models)
    for step in range(1, 751):
        adapter.adjustment[:], adapter.guard.authority[:] = step / 50, step <= 500
        snapshots.see(adapter)
    assert snapshots.latest["adjustment"][0] == 10
    snapshots.distrust_recent()
    assert snapshots.latest["adjustment"][0] == 7


def test_a_saved_calibration_is_of_walking_that_the_model_explains_and_not_of_the_seconds_before_a_fault(strider):
    snapshots = CalibrationSnapshots()
    calibrator = Calibrator(strider)
    calibrator.memory = lambda row: {"walked_s": calibrator.estimator.walked_s[row]}

    def walk_to(seconds, misfit=1.0):
        for walked_s in np.arange(calibrator.estimator.walked_s[0], seconds + 0.1, 0.25):
            calibrator.estimator.walked_s = np.array([walked_s])
            calibrator.estimator.misfit = np.array([misfit])
            snapshots.see(calibrator)
        return snapshots.latest.get("walked_s")

    assert [walk_to(1.5), walk_to(10), walk_to(13, misfit=100.0)] == [None, 10, 10]
    snapshots.distrust_recent()
    assert [walk_to(14), walk_to(16)] == [7, 16]


def test_a_simulation_keeps_its_state_apart_from_a_robots():
    assert (
        SimOptions(namespace="").state_path() != RobotOptions().state_path() != RobotOptions(namespace="a").state_path()
    )


@pytest.mark.parametrize("enabled", [False, True])
def test_only_an_enabled_adapter_acts_on_what_it_recalls(strider, models, enabled):
    behavior = BehaviorAdapter(strider, models, BehaviorParameters(enabled=enabled))
    reference = VELOCITY.reference(strider, models, ReferenceParameters(enabled=enabled))
    behavior.recall(GAINS)
    reference.recall(LOOP)
    inputs = resting_state(strider), PolicyCommand(np.zeros((1, 3)), np.zeros((1, 3)), np.zeros(1))
    assessment = Assessor(strider, models).step(*inputs, GainAdjustment.none(1, 12))
    assert behavior.step(*inputs, assessment).vector().any() == enabled
    assert reference.step(*inputs, GainAdjustment.none(1, 12), assessment).any() == enabled


@pytest.mark.slow
def test_a_resumed_walk_starts_better_than_a_cold_one():
    profile = profile_or_skip("unitree_g1")
    script = np.array([[1.0, 0.3, 0.1, 0.2], [5.0, 0.5, 0.0, -0.2]])
    cold, resumed = resumption(profile, load_models(profile), load_scenario("worn", profile), [script], learn_s=8)
    assert resumed < 0.8 * cold
