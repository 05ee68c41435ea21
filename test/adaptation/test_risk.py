"""The forecast of a fall, and what the adapters make of it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.assessment.risk import Forecast
from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.thresholds import FALL_CHANCE
from biped_adapt.evaluation.foresight import judge, warning_s
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.pipeline import Pipeline
from biped_adapt.policy.policy import PolicyParameters
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.velocity.slowdown import Slowdown
from test.adaptation.toy import Toy
from test.helpers import walk

WANTED = np.array([[0.6, 0.0, 0.0]])
OLD_MODELS = Path(__file__).parents[1] / "stored/v1/models"


def forecast(least, safest=0.0, curvature=2.0, gain_slope=0.0):
    return Forecast(
        WANTED, np.array([least]), np.array([[safest, 0, 0]]), np.full((1, 3), curvature), np.array([[gain_slope]])
    )


def assessor_with_forecast(profile, models, told):
    assessor = Assessor(profile, models)
    assessor.risk.step = lambda *_: told
    return assessor


def test_the_risk_is_low_on_a_healthy_robot_and_high_before_a_fall(strider, models):
    observer = Assessor(strider, models)
    scenarios = [NOMINAL, Scenario(delay_s=0.04, onset_s=3)]
    trace = walk(Pipeline(strider, assessor=observer), scenarios, 8, lambda *_: {"chance": observer.forecast.chance})
    assert trace["up"][:, -1].tolist() == [True, False]
    assert trace["chance"][0, 50:].max() < FALL_CHANCE.start
    assert trace["chance"][1, trace["up"][1].sum() - 10] > FALL_CHANCE.full


@pytest.mark.parametrize(
    ("told", "changes", "slowest", "fastest"),
    [
        (forecast(-8.0), {}, 0.6, 0.6),
        (forecast(-1.0), {}, 0.0, 0.3),
        (forecast(-1.0, curvature=0.0), {}, 0.6, 0.6),  # slowing down would not help
        (forecast(-1.0, safest=1.5), {}, 0.6, 0.6),  # nor is the robot ever sent faster than wanted
        (forecast(1.0, safest=-2.0), {}, 0.0, 0.0),  # or backward
        (forecast(1.0), {"slowdown": 0.25}, 0.45, 0.45),
        (forecast(1.0), {"guarded": False}, 0.6, 0.6),
        (forecast(1.0), {"enabled": False}, 0.6, 0.6),
    ],
)
def test_speed_is_given_up_only_where_that_lowers_the_risk_and_is_taken_back(strider, told, changes, slowest, fastest):
    slowdown = Slowdown(strider.period, 1)
    params = ReferenceParameters(**changes)

    def speed_after(steps, told):
        return [slowdown.step(WANTED, 0 * WANTED, told, params) for _ in range(steps)][-1][0, 0]

    assert slowest - 1e-9 <= speed_after(50, told) <= fastest + 1e-9
    assert speed_after(400, forecast(-8.0)) == 0.6


def test_only_the_operator_makes_a_policy_stand_and_lose_its_correction(strider, models, monkeypatch):
    monkeypatch.setattr(type(strider), "stands_still", True)
    robot = Toy(strider, VELOCITY.reference(strider, models), drift=(0.15, 0, 0))
    robot.forecast = replace(forecast(1.0, safest=-2.0), command=np.array([[-0.5, 0, 0]]))
    robot.run(5, WANTED[0])
    assert robot.told.command[0, 0] < -0.05
    assert robot.adapter.guard.reason() == "risky"
    robot.run(2, [0, 0, 0])
    assert not robot.told.command.any()


def test_a_slowed_robot_is_told_why_and_let_go_when_a_sensor_fails(strider, models):
    robot = Toy(strider, VELOCITY.reference(strider, models))
    robot.forecast = forecast(1.0)
    robot.run(1.2, WANTED[0])
    assert robot.correction[0, 0] < -0.3
    assert robot.adapter.guard.reports("risky")
    robot.changes = {"suspect": np.array(["imu"])}
    robot.run(0.7, WANTED[0])
    assert not robot.correction.any()
    assert robot.adapter.guard.reason() == "sensor: imu"


def test_no_bound_on_the_correction_clips_the_slowing_down(strider, models):
    robot = Toy(strider, VELOCITY.reference(strider, models, ReferenceParameters(max_correction=0.1)))
    robot.forecast = forecast(1.0, safest=-2.0)
    robot.limits = PolicyParameters(max_correction=0.1)
    robot.run(1.4, WANTED[0])
    assert robot.told.wanted[0, 0] == 0.6
    assert abs(robot.told.command[0, 0]) <= 0.1 + 1e-9


def test_the_plan_leans_toward_the_safest_command(strider, models):
    def sideways(least):
        robot = Toy(strider, VELOCITY.reference(strider, models, ReferenceParameters(slowdown=0)))
        safest = np.array([[0.3, 0.4, 0.0]])
        robot.forecast = replace(forecast(least), safest=safest, command=safest)
        return robot.run(3.5, [0.3, 0, 0])[-30:, 1].mean()

    assert sideways(-1.0) > sideways(-8.0) + 0.05


def test_gains_change_sooner_at_risk_unless_the_change_adds_to_it(strider, models):
    def stiffened(told):
        adapter = BehaviorAdapter(strider, models)
        adapter._network = lambda _, adjustment, __: [np.repeat([0.3, 0.3, 0.0], 12) + 0 * adjustment]
        walk(Pipeline(strider, adapter, assessor=assessor_with_forecast(strider, models, told)), [NOMINAL], 2.2)
        return adapter.adjustment[0, :12].mean(), adapter.guard.reason()

    (calm, _), (at_risk, _) = stiffened(forecast(-8.0)), stiffened(forecast(-1.0))
    if_harmful, reason = stiffened(forecast(-1.0, gain_slope=3.0))
    assert at_risk > 2 * calm > 0
    assert if_harmful < 0.1 * calm
    assert reason == "risky"


@pytest.mark.slow
def test_models_without_a_risk_network_run_under_the_one_guard(strider):
    settings = MethodSettings(OLD_MODELS, heed_verdict=False)
    pipeline = build_pipeline("both", strider, settings)
    trace = walk(pipeline, [Scenario(pull_fraction=0.035)], 6, script=np.array([[0.5, 0.4, 0, 0]]))
    assert pipeline.assessor.risk is None
    assert pipeline.reference.guard.reason() == "adapting"
    assert trace["velocity"][0, -90:, 0].mean() == pytest.approx(0.4, abs=0.04)


def test_a_warning_counts_from_the_start_of_the_last_alarm():
    quiet = [0.0] * 10
    alarm = [0.9] * 10
    assert warning_s(np.array(alarm + quiet + alarm + quiet[:3] + alarm), 0.1) == pytest.approx(2.3)
    assert warning_s(np.array(alarm + quiet), 0.1) == warning_s(np.array(quiet), 0.1) == 0


def test_reliability_compares_each_forecast_with_the_next_three_seconds():
    chances = np.full((2, 100), 0.01)
    chances[1, 30:60], chances[1, 60:] = 0.9, np.nan
    figures = judge(chances, 0.1)
    assert (figures["forecast 0.5 to 1, fell"], figures["forecast 0 to 0.02, fell"], figures["AUROC"]) == (1, 0, 1)
    assert figures["median warning, s"] == pytest.approx(3.0)


def test_the_gains_leave_a_delayed_loop_its_margin(strider, models):
    pipeline = Pipeline(strider, BehaviorAdapter(strider, models), assessor=Assessor(strider, models))
    trace = walk(pipeline, [Scenario(delay_s=0.018)], 5, lambda step, *_: vars(step.adjustment))
    assert np.abs(trace["log_kp"]).max() > 0.02
    assert (trace["log_kp"] - trace["log_kd"]).max() < 0.05
