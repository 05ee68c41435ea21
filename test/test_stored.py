"""Files as earlier formats have them. They are never edited: a later format needs a migration."""

from pathlib import Path

import numpy as np
import pytest

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.calibration.known import load_known
from biped_adapt.core.userfile import read_yaml
from biped_adapt.drivers.unitree.table import MotorTable
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.metrics import velocity_errors
from biped_adapt.evaluation.suite import load_suite
from biped_adapt.operator.gamepad import load_mapping
from biped_adapt.pipeline import Pipeline, load_models
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.replay import ReplaySettings, replay
from biped_adapt.recording.steps import recorded_steps, recorded_task
from biped_adapt.recording.timeline import Timeline
from biped_adapt.robot.models import MANIFEST, Manifest
from biped_adapt.robot.profile import load_profile
from biped_adapt.sim.catalog import load_scenario
from biped_adapt.tasks import TASKS, VELOCITY
from biped_adapt.twin.readiness import judge, load_plan
from test.helpers import walk

STORED = Path(__file__).parent / "stored" / "v1"
THIRD = STORED.with_name("v3")


def test_a_profile_and_a_suite_still_open():
    profile = load_profile(STORED / "profile.yaml")
    assert Pipeline(profile, task=TASKS["loco_manipulation"]).actor.policy.network.inputs == 47
    suite = load_suite(STORED / "suite.yaml", profile)
    assert (len(suite.scenarios), list(suite.scripts)) == (14, ["sine", "circle", "eight"])


def test_a_twin_and_a_readiness_file_still_open(strider):
    twin = load_scenario(str(STORED / "twin.yaml"), strider)
    assert (twin.left_leg_strength, twin.identified.estimates["delay_s"].interval) == (0.79088, (0.001, 0.003))
    assert not judge(load_plan(STORED / "readiness.yaml")).problems


def test_an_adapted_state_still_opens_with_the_shipped_models(strider, models):
    memory = VELOCITY.state_file(STORED / "adapted.npz", strider, models).load()
    assert memory.keys() == {"adjustment", "correction", "information", "evidence"}  # no guard has its envelope
    assert memory["adjustment"][3] > 0.1 and memory["correction"].any()
    assert not memory["evidence"].any()  # it was about the features of the network that has been replaced


def test_trained_models_still_adapt_and_resume_their_state_whole(strider):
    memory = VELOCITY.state_file(STORED / "adapted.npz", strider, load_models(strider, STORED / "models")).load()
    assert memory["evidence"].any()
    scenarios, settings = [load_scenario("weak_motors", strider)], MethodSettings(STORED / "models", heed_verdict=False)
    off, both = (
        velocity_errors(walk(build_pipeline(m, strider, settings), scenarios, 7), strider, 4, 6.5)
        for m in ("off", "both")
    )
    assert both < 0.7 * off


def test_a_manifest_of_version_2_still_opens(strider):
    manifest = Manifest.model_validate_json((STORED.with_name("v2") / MANIFEST).read_bytes())
    assert np.allclose(manifest.robot["profile's kp"], strider.kp) and len(manifest.replaces) == 1


def test_a_verdict_still_opens():
    verdict = Manifest.model_validate_json((STORED.with_name("v2") / "manifest_with_verdict.json").read_bytes()).verdict
    assert (verdict.walks, verdict.baseline) == (64, "pi_lead") and "0.45 (0.40-0.54)" in "".join(verdict.lines())


def test_a_recording_still_opens(strider):
    bag = Bag(STORED / "bag")
    assert sum(step.told is not None for step in recorded_steps(bag, strider)) >= 2 and not bag.notes


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_every_payload_of_a_recording_is_read_and_replayed(version):
    bag, profile = Bag(STORED.with_name(version) / "hand_bag"), load_profile("strider_arm")
    steps, task = list(recorded_steps(bag, profile)), recorded_task(bag)
    index, step = [(at, step) for at, step in enumerate(steps) if step.told and step.detail and step.adjustment][-1]
    assert task.name == "loco_manipulation" and step.told.phase[0] > 0.5 and not step.told.wanted.any()
    np.testing.assert_allclose(step.detail.ahead_w[0], [[0.46, 0, 0.8]] * 26, atol=0.06)
    assert not step.detail.active[0] and np.abs(step.adjustment.vector()).max() < 0.01
    assert "wanted_vx" in list(replay(steps, profile, load_models(profile), ReplaySettings(), task))[index]
    timeline = Timeline(bag)
    assert timeline.joint_names == profile.joint_names and timeline.series("phase") and not bag.notes


def test_a_gamepad_mapping_and_a_motor_table_still_open():
    assert load_mapping(STORED.parent / "v2" / "gamepad.yaml").damp[0].sign == -1
    assert read_yaml(STORED.parent / "v2" / "motor_table.yaml", MotorTable).slots(["left_hip_yaw_joint"]) == [7]


def test_a_manifest_of_version_3_still_opens_with_what_its_adapters_added():
    verdict = Manifest.model_validate_json((THIRD / MANIFEST).read_bytes()).verdict
    assert verdict.added["reference"].error[0] < 0.6 and list(verdict.doubts) == ["behavior"]


def test_a_saved_calibration_and_known_values_still_raise_the_weak_knees_gain(strider, models):
    saved = VELOCITY.state_file(THIRD / "adapted.npz", strider, models).load()
    assert {"adjustment", "correction"} < saved.keys()
    for memory in (saved, load_known(THIRD / "known.yaml", strider)):
        log_gain = Calibrator(strider, start=[memory]).compensation.log_gain[0]
        assert strider.joint_names[log_gain.argmax()] == "left_knee" and log_gain.max() > 0.25


def test_a_profile_and_a_scenario_of_version_2_still_open(strider):
    assert load_profile(THIRD / "profile.yaml").file.policy.action_bounds == [(-9, 8)] * 12
    assert list(load_scenario(str(THIRD / "scenario.yaml"), strider).limp_joints) == ["left_knee"]
