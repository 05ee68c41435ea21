"""The adapted state: kept, resumed, and refused when it is another robot's."""

from dataclasses import replace

import numpy as np
import pytest

from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.stage import Snapshots
from biped_adapt.adaptation.task_loop import ReferenceParameters
from biped_adapt.evaluation.studies import resumption
from biped_adapt.pipeline import load_models
from biped_adapt.robot.errors import FileError
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand
from biped_adapt.robot.storage import write_arrays
from biped_adapt.ros.bringup.graph import RobotOptions, SimOptions
from biped_adapt.sim.catalog import load_scenario
from biped_adapt.tasks import VELOCITY
from test.helpers import edited_strider, profile_or_skip, resting_state

GAINS = {"adjustment": np.full(36, 0.1)}
LOOP = {
    "correction": np.array([0.2, 0, 0]),
    "envelope": np.full((2, 3), 0.5),
    "information": np.eye(12),
    "evidence": np.ones(12),
}


@pytest.fixture
def state(tmp_path, strider, models):
    state = VELOCITY.state_file(tmp_path / "my state", strider, models)
    state.save(GAINS | LOOP)
    return state


def test_one_adapter_alone_does_not_erase_the_other(state):
    state.save({"adjustment": np.full(36, -0.1)})
    assert state.load()["adjustment"][0] == -0.1 and state.load()["correction"][0] == 0.2
    state.clear()
    assert state.load() == {} and [path.name for path in state.path.parent.iterdir()] == ["my state"]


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
    assert VELOCITY.state_file(state.path, strider, other).save(GAINS).read_bytes() == original


def test_any_damage_is_refused_or_harmless(state):
    whole, refusals = state.path.read_bytes(), 0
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
        (2, {}, "format version 2"),
        (1, {"adjustment": np.ones(36)}, "beyond what an adapter can learn"),
        (1, {"correction": np.full(3, np.nan)}, "non-finite"),
        (1, {"information": -np.eye(12)}, "positive semidefinite"),
        (1, {"evidence": np.ones(3)}, "has shape"),
    ],
)
def test_a_state_that_no_adapter_could_have_written_is_refused(state, version, arrays, reason):
    write_arrays(state.path, version, {k: v for k, v in np.load(state.path).items() if k != "format_version"} | arrays)
    with pytest.raises(FileError, match=reason):
        state.load()


def test_snapshots_are_of_calm_moments_and_a_fault_takes_the_last_with_it(strider, models):
    snapshots, adapter = Snapshots(0.02), BehaviorAdapter(strider, models)
    for step in range(1, 751):
        adapter.adjustment[:], adapter.authority.level[:] = step / 50, step <= 500
        snapshots.see(adapter)
    assert snapshots.latest["adjustment"][0] == 10
    snapshots.distrust_recent()
    assert snapshots.latest["adjustment"][0] == 7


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
    assert behavior.step(*inputs).vector().any() == enabled
    assert reference.step(*inputs, GainAdjustment.none(1, 12)).any() == enabled


@pytest.mark.slow
def test_a_resumed_walk_starts_better_than_a_cold_one():
    profile = profile_or_skip("unitree_g1")
    script = np.array([[1.0, 0.3, 0.1, 0.2], [5.0, 0.5, 0.0, -0.2]])
    cold, resumed = resumption(profile, load_models(profile), load_scenario("worn", profile), [script], learn_s=8)
    assert resumed < 0.7 * cold
