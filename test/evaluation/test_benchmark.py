"""Metrics against hand calculations, the baselines, and `biped-adapt bench`."""

import csv

import numpy as np
import pytest
import torch

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.evaluation import harm, hold, osram
from biped_adapt.evaluation.benchmark import Case, Run
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.metrics import GAIT_METRICS, score
from biped_adapt.evaluation.report import draw_errors
from biped_adapt.evaluation.results import error_ratio, harmed
from biped_adapt.evaluation.studies import auroc
from biped_adapt.evaluation.tasks.velocity.trials import PILoop
from biped_adapt.pipeline import load_models
from biped_adapt.robot.signals import PolicyCommand
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.scripts import scripted_commands
from test.helpers import ROBOTS, SCRIPT, call_cli, profile_or_skip, resting_state, run_cli, walk

SUITE = """
duration_s: 2.5
score_from_s: 1
scenarios: {nominal: {}, limp: {motor_strength: 0.05}, loose: {backlash_rad: 0.01}}
scripts: {one: [[0.5, 0.3, 0, 0]]}
"""


def test_scripts_start_at_zero_and_are_slew_limited():
    commands = scripted_commands([np.array([[1.0, 0.5, -0.1, 0.0]])], 0.02, 100)[0]
    np.testing.assert_allclose(commands[[49, 59, 99]], [[0, 0, 0], [0.2, -0.1, 0], [0.5, -0.1, 0]], atol=1e-9)


def test_scores_ignore_sway_within_a_stride_and_what_lies_outside_the_window(strider):
    sway = np.sin(np.arange(300) * 2 * np.pi / 30)[None, :, None]
    velocity = sway + np.array([0.3, 0.4, 0.2])
    velocity[:, :50] = velocity[:, -10:] = 9
    trace = {
        "wanted": 0 * velocity,
        "velocity": velocity,
        "estimate": velocity + np.array([0, 0.01, 5]),
        "joints": np.full((1, 300, 12), 0.1),
    }
    scores = score(trace | {"phase": None}, {"joints": np.zeros((1, 300, 12))}, strider, 2.0)
    np.testing.assert_allclose([scores[name][0] for name in GAIT_METRICS], [0.5, 0.2, 0.1, 0.01], atol=1e-6)


def test_ratios_count_only_runs_that_both_survive():
    def runs(*errors):
        return [Run("r", Case("s", str(i), 0), "m", error and {"e": error}) for i, error in enumerate(errors)]

    off, method = runs(0.2, 0.4, None, 0.9), runs(0.1, 0.05, 0.7, None)
    assert error_ratio(method, off, "e").value == pytest.approx(0.25)
    assert harmed(method, off) == method[3:]


def test_the_pi_loop_does_not_wind_up(strider):
    loop, stuck = PILoop(strider, np.ones((2, 3))), resting_state(strider)

    def run(wanted, steps):
        told = PolicyCommand(np.array([[wanted, 0, 0]]), np.zeros((1, 3)), np.zeros(1))
        return [loop.step(stuck, told, None, None)[0, 0] for _ in range(steps)][-1]

    assert run(0.3, 2000) == pytest.approx(0.8)
    assert run(-0.3, 100) < 0


def test_osrams_gradients_agree_with_torch():
    rng = np.random.default_rng(0)
    layers = [(rng.normal(size=shape), rng.normal(size=shape[1])) for shape in ((4, 5), (5, 6), (6, 2))]
    inputs, targets = rng.normal(size=(7, 4)), rng.normal(size=(7, 2))
    parts = [torch.tensor(part, requires_grad=True) for layer in layers for part in layer]
    mish = torch.nn.functional.mish
    outputs = mish(mish(torch.tensor(inputs) @ parts[0] + parts[1]) @ parts[2] + parts[3]) @ parts[4] + parts[5]
    (outputs - torch.tensor(targets)).square().mean().backward()
    np.testing.assert_allclose(osram.predict(layers, inputs), outputs.detach(), atol=1e-9)
    for found, part in zip(osram.gradients(layers, inputs, targets), parts, strict=True):
        np.testing.assert_allclose(found, part.grad, atol=1e-9)


@pytest.mark.slow
def test_each_baseline_reduces_a_steady_error(strider):
    def error(name):
        settings = MethodSettings(osram=osram.OsramSettings(samples=64))
        pipeline = build_pipeline(name, strider, settings)
        script = np.array([[0, 0.3, 0, 0]])
        trace = walk(pipeline, [Scenario(pull_fraction=0.05)], 8, script=script)
        return score(trace, trace, strider, 5)["velocity_error"][0]

    assert max(error("pi"), error("osram")) < 0.75 * error("off")


@pytest.mark.slow
def test_a_policy_that_only_half_works_tracks_better_with_its_models():
    profile = profile_or_skip("playground_g1")
    both, off = (
        walk(build_pipeline(method, profile, MethodSettings()), [NOMINAL], 7, script=np.array([[0.5, 0.3, 0, 0]]))
        for method in ("both", "off")
    )
    errors = [score(trace, trace, profile, 3)["velocity_error"][0] for trace in (both, off)]
    assert both["up"].all() and errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize("name", ROBOTS)
def test_every_shipped_robot_has_models_that_fit_it_and_had_a_trial(name):
    assert load_models(profile_or_skip(name)).verdict is not None


@pytest.mark.parametrize(
    "name",
    [
        name if name == "unitree_g1" else pytest.param(name, marks=pytest.mark.slow)
        for name in ROBOTS
        if name != "playground_g1"
    ],
)
def test_every_other_shipped_robot_walks_with_its_models(name):
    profile = profile_or_skip(name)
    trace = walk(build_pipeline("both", profile, MethodSettings()), [NOMINAL], 7)
    scores = score(trace, trace, profile, 3)
    assert trace["up"].all() and scores["velocity_error"][0] < 0.06 and scores["estimator_error"][0] < 0.02


def bench_arguments(folder):
    (folder / "suite.yaml").write_text(SUITE)
    return ["bench", "--robot", "strider", "--suite", folder / "suite.yaml", "--methods", "off,both"]


def test_bench_writes_a_row_per_run(tmp_path, capsys):
    assert call_cli(*bench_arguments(tmp_path), "--out", tmp_path, "--workers", 1) == 0

    lines = (tmp_path / "runs.csv").read_text().splitlines()
    rows = {(row["scenario"], row["method"]): row for row in csv.DictReader(lines)}
    assert len(rows) == 6 and float(rows["nominal", "off"]["gait_deviation"]) == 0
    assert (rows["limp", "both"]["fell"], rows["limp", "both"]["velocity_error"]) == ("1", "")
    assert rows["loose", "both"]["fell"] == "0"
    assert "1/3" in capsys.readouterr().out and (tmp_path / "errors.png").stat().st_size > 5000


@pytest.mark.slow
def test_bench_writes_the_same_whatever_the_number_of_workers(tmp_path):
    bench = bench_arguments(tmp_path)
    assert call_cli(*bench, "--out", tmp_path / "1", "--workers", 1) == 0
    result = run_cli(*bench, "--out", "2", "--workers", 2, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "1" / "runs.csv").read_text() == (tmp_path / "2" / "runs.csv").read_text()
    assert "1/3" in result.stdout and (tmp_path / "2" / "errors.png").stat().st_size > 5000


def test_the_harm_study_counts_falls_against_the_policy_alone(strider, monkeypatch):
    def falls(job):
        return np.array({"off": [0, 1, 1, 0], "both": [1, 0, 0, 0]}.get(job[2], [0, 1, 1, 0]), bool)

    monkeypatch.setattr(harm, "_falls", falls)
    figures = harm.count_harm(strider, MethodSettings(), harm.draw_walks(strider, 4, 0), 1)
    assert [figures[key] for key in ("off, falls", "both, harmed", "both, saved", "pi, harmed")] == [2, 1, 2, 0]
    fewer = harm.count_harm(strider, MethodSettings(), harm.draw_walks(strider, 4, 0), 1, ["off", "chance", "both"])
    assert fewer == {key: value for key, value in figures.items() if key.startswith(("walks", "off", "both"))}
    with pytest.raises(BipedAdaptError, match="boht"):
        harm.count_harm(strider, MethodSettings(), [], 1, ["boht"])


def test_study_runs_from_the_command_line(monkeypatch, capsys):
    walks = [Episode(scenario, SCRIPT, 0) for scenario in (NOMINAL, Scenario(motor_strength=0.05))]
    monkeypatch.setattr(harm, "WALK_S", 1.0)
    monkeypatch.setattr(harm, "draw_walks", lambda *_: walks)
    assert call_cli("study", "harm", "--robot", "strider", "--methods", "both", "--workers", 1) == 0
    assert {"walks: 2", "off, falls: 1", "both, harmed: 0"} <= set(capsys.readouterr().out.splitlines())


def test_auroc_counts_ordered_pairs():
    assert auroc(np.array([1.0, 2.0, 3.0]), np.array([2.0, 4.0])) == pytest.approx(4.5 / 6)


def test_names_stay_text_in_the_figure(tmp_path):
    draw_errors([Run("$x^$", Case("$\\frac{$", "a", 0), "off", {"velocity_error": 0.1})], tmp_path / "errors.png")
    assert (tmp_path / "errors.png").stat().st_size > 5000


def test_a_short_hold_is_survived_and_a_long_one_is_not(strider, monkeypatch):
    monkeypatch.setattr(hold, "HOLDS_S", (0.08, 1.5))
    monkeypatch.setattr(hold, "_FROM_S", 1.0)
    assert list(hold.survive_holds(strider).values()) == [8, 0]
