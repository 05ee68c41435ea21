"""What a trial says, and who heeds it."""

import shutil

import numpy as np
import pytest

from biped_adapt import Adapter
from biped_adapt.evaluation import pi
from biped_adapt.evaluation.verdict import distrusted, doubt, typical_ratio
from biped_adapt.pipeline import load_models
from biped_adapt.robot.models import store_verdict
from biped_adapt.robot.verdict import Finding
from biped_adapt.ros.bringup.graph import RobotOptions, SimOptions, node_specs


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
        (finding((1.3, 1.1, 1.5), gait=(0.6, 0.5, 0.7)), "raised the velocity error by 30%"),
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
    store_verdict(folder, models.manifest.verdict.model_copy(update={"distrusted": {"reference": "it tripped"}}))
    assert (
        "reference adapter starts disabled on hardware: it tripped"
        in load_models(strider, folder).manifest.verdict.lines()[-1]
    )
    return str(folder)


@pytest.mark.parametrize(
    ("kind", "given", "enabled"),
    [(RobotOptions, {}, False), (RobotOptions, {"heed_verdict": False}, True), (SimOptions, {}, True)],
)
def test_a_distrusted_adapter_starts_disabled_on_hardware_only(doubted, kind, given, enabled):
    specs = {spec.name: spec.parameters for spec in node_specs(kind(adapt="both", models=doubted, **given))}
    assert (specs["behavior_encoder"]["enabled"], specs["reference_optimizer"]["enabled"]) == (True, enabled)


def test_a_plain_loop_is_told_why_and_may_overrule_it(doubted):
    def guard(adapter):
        rest = dict.fromkeys(("position", "velocity"), np.zeros(12))
        return adapter.step(**rest, gyro=[0, 0, 0], acceleration=[0, 0, 9.81], command=[0, 0, 0]).guard["reference"]

    with pytest.warns(UserWarning, match="it tripped"):
        assert guard(Adapter("strider", models=doubted)) == "observing"
    assert guard(Adapter("strider", models=doubted, heed_verdict=False)) != "observing"


def test_the_search_goes_on_until_each_best_gain_lies_between_worse_ones(monkeypatch):
    best = np.array([[1.5**7, 1.5**-4], [1.0, 1.5**3]])

    def errors(job):
        return (1 + np.square(np.log(job[1] / best)).sum(axis=1))[:, None]

    monkeypatch.setattr(pi, "_axis_errors", errors)
    np.testing.assert_allclose(pi.search_gains(pi.Course(None, "", [None]), np.ones((2, 2)), 1, 40), best)
