"""What a trial says, and who heeds it."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from biped_adapt import Adapter
from biped_adapt.evaluation import pi
from biped_adapt.evaluation import verdict as trial
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.verdict import distrusted, doubt, typical_ratio
from biped_adapt.pipeline import load_models
from biped_adapt.robot.models import store_verdict
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.verdict import Finding
from biped_adapt.ros.bringup.graph import RobotOptions, SimOptions, node_specs
from biped_adapt.tasks import TASKS
from test.helpers import call_cli
from test.test_stored import STORED


def finding(error=(0.5, 0.4, 0.6), saved=0, harmed=0, gait=None, typical=None):
    return Finding(error=error, typical=typical, gait=gait, saved=(saved, 0, 99), harmed=(harmed, 0, 99))


CHANCE, UNCLEAR = finding(saved=2, harmed=2), (0.98, 0.9, 1.05)


@pytest.mark.parametrize(
    ("found", "why"),
    [
        (finding(saved=9, harmed=3), ""),
        (finding(UNCLEAR, gait=(0.6, 0.5, 0.7)), ""),
        (finding(UNCLEAR, saved=12), ""),
        (finding(UNCLEAR, typical=(0.6, 0.5, 0.7)), ""),
        (finding((1.1, 0.8, 1.4), typical=(0.6, 0.5, 0.7)), "no gain"),  # its bad walks outweigh the good ones
        (finding(UNCLEAR, saved=3), "no gain"),
        (finding(None), "no gain"),
        (finding((1.3, 1.1, 1.5), gait=(0.6, 0.5, 0.7)), "raised the tracking error by 30%"),
        (finding(saved=20, harmed=9), "toppled 9"),
        (finding(saved=0, harmed=4), "toppled 4"),
    ],
)
def test_an_adapter_must_have_helped_and_not_harmed(found, why):
    assert why in doubt(found, CHANCE) and bool(why) == bool(doubt(found, CHANCE))


def test_one_stumble_does_not_hide_a_gain_and_a_fall_is_left_out():
    alone = np.full(32, 0.1)
    value, _, high = typical_ratio(np.array([np.nan, 1.6, *[0.05] * 30]), alone)
    assert value == pytest.approx(0.5 * 32 ** (1 / 31), abs=1e-3) and high < 1
    assert typical_ratio(np.full(32, np.nan), alone) is None


def test_two_adapters_that_only_harm_together_do_not_both_start():
    findings = {"behavior": finding(), "reference": finding(), "both": finding(harmed=9), "chance": CHANCE}
    assert list(distrusted(findings)) == ["behavior"] and not distrusted(findings | {"both": finding()})


@pytest.fixture
def doubted(tmp_path, strider, models):
    folder = shutil.copytree(models.folder, tmp_path / "models")
    verdict = models.verdict.model_copy(update={"distrusted": {"reference": "it tripped"}})
    store_verdict(load_models(strider, folder), verdict)
    assert (
        "in place of the reference adapter's optimizer: it tripped" in load_models(strider, folder).verdict.lines()[-1]
    )
    return str(folder)


@pytest.mark.parametrize(
    ("kind", "given", "tracker"),
    [(RobotOptions, {}, "pi"), (RobotOptions, {"heed_verdict": False}, "optimizer"), (SimOptions, {}, "pi")],
)
def test_the_pi_loop_stands_in_for_a_distrusted_optimizer_on_hardware_and_in_simulation(doubted, kind, given, tracker):
    specs = {spec.name: spec.parameters for spec in node_specs(kind(adapt="both", models=doubted, **given))}
    assert specs["behavior_encoder"]["enabled"] and specs["reference_optimizer"]["enabled"]
    assert specs["reference_optimizer"].get("tracker", "optimizer") == tracker


def test_a_plain_loop_is_told_why_and_may_overrule_it(doubted):
    def tracker(adapter):
        return adapter._stages["reference"].adapter.tracker

    with pytest.warns(UserWarning, match="it tripped"):
        assert tracker(Adapter("strider", models=doubted)) == "pi"
    assert tracker(Adapter("strider", models=doubted, heed_verdict=False)) == "optimizer"


def test_models_without_a_trial_or_with_a_short_one_are_not_trusted(strider, models):
    untried = load_models(strider, STORED / "models")
    assert untried.distrusted.keys() == {"behavior", "reference"} and "no trial" in untried.distrusted["behavior"]
    short = models.verdict.model_copy(update={"walks": 4})
    assert short.doubts.keys() == {"behavior", "reference"} and "helped" not in "".join(short.lines())
    assert typical_ratio(np.array([0.05] * 3 + [np.nan] * 61), np.full(64, 0.1)) is None


def test_the_conclusion_gives_the_falls_as_they_were(models):
    findings = {"behavior": finding(saved=4, harmed=1), "reference": finding(saved=4), "chance": finding()}
    *_, behavior, reference = models.verdict.model_copy(
        update={"added": findings, "against_pi": {}, "distrusted": {}}
    ).lines()
    assert behavior.endswith("saved 4 and harmed 1, where chance harmed 0: more, but too few to tell from luck.")
    assert reference.endswith("saved 4 and harmed 0, where chance harmed 0.")


def test_a_tasks_verdict_holds_only_for_the_main_models_that_it_was_tried_with(tmp_path, trusted):
    profile, task = load_profile("strider_arm"), TASKS["loco_manipulation"]
    main = load_models(profile, shutil.copytree(load_models(profile).folder, tmp_path / "models"))
    store_verdict(main, trusted.verdict)
    main = load_models(profile, main.folder)
    store_verdict(main.of_task(task.name), trusted.verdict)
    assert not main.of_task(task.name).distrusted
    main.manifest.sha256["encoder.onnx"] = "another"
    assert "--task loco_manipulation --only verdict" in main.of_task(task.name).distrusted["reference"]
    store_verdict(main.of_task(task.name), trusted.verdict.model_copy(update={"distrusted": {"reference": "no"}}))
    assert main.of_task(task.name).distrusted == {"reference": "no"} and not main.distrusted


def test_bench_runs_what_a_robot_would_and_says_so(doubted, tmp_path, capsys):
    (suite := tmp_path / "suite.yaml").write_text("{duration_s: 2.5, score_from_s: 1, scenarios: {a: {delay_s: 0.01}}}")
    walks = "--suite", suite, "--scripts", "a", "--methods", "calibrated_pi,reference", "--workers", 1
    assert call_cli("bench", "--robot", "strider", *walks, "--models", doubted, "--out", tmp_path) == 0
    alone, reference = csv.DictReader((tmp_path / "runs.csv").read_text().splitlines())
    assert (alone["disabled"], reference["disabled"]) == ("", "reference")
    assert alone["velocity_error"] == reference["velocity_error"]
    assert "The PI loop tracks in place of" in capsys.readouterr().out


def test_a_trial_tries_an_adapter_that_an_earlier_one_distrusted(doubted, strider, monkeypatch):
    def inspect(_, jobs, workers):
        profile, settings, *_ = jobs[0]
        raise StopIteration(build_pipeline("both", profile, settings).reference.tracker)

    monkeypatch.setattr(trial, "run_jobs", inspect)
    with pytest.raises(StopIteration, match="optimizer"):
        trial.hold_trial(strider, MethodSettings(Path(doubted)), 4, 0, 1)


def test_the_search_goes_on_until_each_best_gain_lies_between_worse_ones(monkeypatch):
    best = np.array([[1.5**7, 1.5**-4], [1.0, 1.5**3]])

    def errors(job):
        return (1 + np.square(np.log(job[1] / best)).sum(axis=1))[:, None]

    monkeypatch.setattr(pi, "_axis_errors", errors)
    np.testing.assert_allclose(pi.search_gains(pi.Course(None, "", [None]), np.ones((2, 2)), 1, 40), best)
