"""Drift, goals and the time of a fall, from a suite's file to `runs.csv`."""

import csv
import math

import numpy as np
import pytest

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.errors import FileError
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.navigation import commanded_poses, score_drift
from biped_adapt.evaluation.results import read_runs
from biped_adapt.evaluation.standing import calibrations_after_standing
from biped_adapt.evaluation.suite import load_suite
from biped_adapt.sim.scenario import Scenario
from test.helpers import call_cli


def test_commands_add_up_to_an_arc():
    poses = commanded_poses(np.tile([1.0, 0, math.pi / 2], (101, 1)), np.array([1.0, 0, math.pi / 2]), 0.01)
    assert poses[-1] == pytest.approx([1 - 2 / math.pi, 2 / math.pi, math.pi], abs=1e-4)


@pytest.mark.parametrize(("command", "aside"), [([0.5, 0, 0], 0.4), ([0, 0.5, 0], 0.3), ([0, 0, 2.0], 0.5)])
def test_drift_is_aside_from_the_line(strider, command, aside):
    wanted = np.tile(command, (300, 1))
    pose = commanded_poses(wanted, np.zeros(3), strider.period)
    pose[1:] += [-0.3, 0.4, math.radians(-3)]
    pose[:, 2] = np.angle(np.exp(1j * pose[:, 2]))
    drift = score_drift({"pose": pose[None], "wanted": wanted[None]}, 0, strider)
    assert drift == pytest.approx({"position_drift_m": aside, "heading_drift_deg": 3})


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("goals: {far: {ahead_m: 30}}", "the goal far is 30 m away"),
        ("goals: {a: {ahead: 3}}", "ahead_m"),
        ("goals: {a: {}}\nscripts: {a: [[0, 0, 0, 0]]}", "both called a"),
        ("goals: {a: {}}\ntask: loco_manipulation", "goals are for the task velocity"),
    ],
)
def test_a_suite_with_a_bad_goal_is_refused(tmp_path, strider, keys, cause):
    (path := tmp_path / "suite.yaml").write_text(f"scenarios: {{healthy: {{}}}}\n{keys}\n")
    with pytest.raises(FileError, match=cause):
        load_suite(path, strider)


def test_the_shipped_suite_walks_20_m_and_has_goals_3_m_away(strider):
    suite = load_suite("navigation", strider)
    (start_s, speed, *_), *_ = suite.scripts["straight"]
    assert speed * (suite.duration_s - start_s - speed / 2) == pytest.approx(20)
    assert [math.hypot(*goal[:2]) for goal in suite.goals.values()] == pytest.approx([3] * 3)


def test_standing_shows_the_calibration_the_gyros_yaw_bias(strider):
    biased = [Scenario(sensors="clean", gyro_bias_rad_s=(0, 0, bias)) for bias in (0.01, -0.01)]
    episodes = [Episode(scenario, np.zeros((1, 4)), seed) for seed, scenario in enumerate(biased)]
    calibrator = Calibrator(strider, start=calibrations_after_standing(strider, episodes, 2.5))
    calibrator.reset(2)
    assert calibrator.compensation.gyro_bias[:, 2] == pytest.approx([0.01, -0.01], abs=0.005)


@pytest.mark.slow
def test_bench_scores_goals_drift_and_falls_and_files_without_them_are_read(tmp_path, capsys):
    (suite := tmp_path / "suite.yaml").write_text(
        "duration_s: 8\nscore_from_s: 1\nhalts: {halted: 1.1}\nscripts: {ahead: [[0, 0.3, 0, 0]]}\n"
        "scenarios: {healthy: {sensors: clean}, limp: {motor_strength: 0.1, onset_s: 2}}\n"
        "goals: {near: {ahead_m: 0.8, left_m: 0.3, turn_deg: 40}, halted: {ahead_m: 2}}\n"
    )
    status = call_cli(
        "bench", "--robot=strider", "--methods=off", f"--suite={suite}", f"--out={tmp_path}", "--workers=1"
    )
    assert status == 0
    printed = capsys.readouterr().out
    assert all(row in printed for row in ("first fall", "position_drift_m", "goal_miss_deg"))
    runs = {(run.case.scenario, run.case.script): run for run in read_runs(tmp_path / "runs.csv")}
    assert runs["healthy", "near"].errors["goal_miss_m"] < 0.2
    assert runs["healthy", "near"].errors["goal_miss_deg"] < 10
    assert runs["healthy", "halted"].errors["goal_miss_m"] > 1.5
    assert "goal_time_s" not in runs["healthy", "halted"].errors
    assert runs["healthy", "ahead"].errors["position_drift_m"] < 1
    assert runs["healthy", "ahead"].fall_time_s is None
    assert 2 < runs["limp", "ahead"].fall_time_s < 4

    rows = list(csv.reader((tmp_path / "runs.csv").read_text().splitlines()))
    (tmp_path / "runs.csv").write_text("\n".join(",".join(row[: rows[0].index("fall_time_s")]) for row in rows))
    assert [bool(run.errors) for run in read_runs(tmp_path / "runs.csv")] == [True] * 3 + [False] * 3
