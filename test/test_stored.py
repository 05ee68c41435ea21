"""Files as release 0.1 wrote or read them. They are never edited: a later format needs a migration."""

from pathlib import Path

from biped_adapt.adaptation.memory import StateFile
from biped_adapt.evaluation.suite import load_scenario, load_suite
from biped_adapt.pipeline import HandPipeline
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.steps import recorded_steps
from biped_adapt.robot.profile import load_profile
from biped_adapt.twin.readiness import judge, load_plan

STORED = Path(__file__).parent / "stored" / "v1"


def test_a_profile_and_a_suite_still_open():
    profile = load_profile(STORED / "profile.yaml")
    assert HandPipeline(profile).policy.network.inputs == 47
    suite = load_suite(STORED / "suite.yaml", profile)
    assert (len(suite.scenarios), list(suite.scripts)) == (14, ["sine", "circle", "eight"])


def test_a_twin_and_a_readiness_file_still_open(strider):
    twin = load_scenario(str(STORED / "twin.yaml"), strider)
    assert (twin.left_leg_strength, twin.identified.estimates["delay_s"].interval) == (0.79088, (0.001, 0.003))
    assert not judge(load_plan(STORED / "readiness.yaml")).problems


def test_an_adapted_state_still_opens_with_the_shipped_models(strider, models):
    memory = StateFile(STORED / "adapted.npz", strider, models).load()
    assert memory.keys() == {"adjustment", "correction", "envelope", "information", "evidence"}
    assert memory["adjustment"][3] > 0.1


def test_a_recording_still_opens(strider):
    bag = Bag(STORED / "bag")
    assert sum(step.drive is not None for step in recorded_steps(bag, strider)) >= 2 and not bag.notes
