"""The forecast of a fall, and what the adapters make of it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.assessment.risk import ALARM, WARY, Forecast
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.control.policy import PolicyParameters, Steering
from biped_adapt.evaluation.foresight import judge, warning_s
from biped_adapt.pipeline import Pipeline, load_models
from biped_adapt.robot.parameters import retirements
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.velocity.loop import VelocityLoop
from test.helpers import resting_state, walk

WANTED = np.array([[0.6, 0.0, 0.0]])
OLD_MODELS = Path(__file__).parents[1] / "stored/v1/models"


def forecast(least, safest=0.0, curvature=2.0, gain_slope=0.0):
    return Forecast(
        WANTED, np.array([least]), np.array([[safest, 0, 0]]), np.full((1, 3), curvature), np.array([[gain_slope]])
    )


def foretell(adapter, told):
    adapter.risk.step = lambda *_: replace(told)
    return adapter


def test_the_risk_is_low_on_a_healthy_robot_and_high_before_a_fall(strider, models):
    observer = BehaviorAdapter(strider, models, BehaviorParameters(enabled=False))
    scenarios = [NOMINAL, Scenario(delay_s=0.04, onset_s=3)]
    trace = walk(Pipeline(strider, observer), scenarios, 8, lambda *_: {"chance": observer.risk.forecast.chance})
    assert trace["up"][:, -1].tolist() == [True, False] and trace["chance"][0, 50:].max() < WARY
    assert trace["chance"][1, trace["up"][1].sum() - 10] > ALARM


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
    loop, params, state = VelocityLoop(strider), ReferenceParameters(**changes), resting_state(strider)

    def speed_after(steps, told):
        command = WANTED
        for _ in range(steps):
            command = (
                WANTED + loop.step(state, PolicyCommand(WANTED, command, np.zeros(1)), params, replace(told)).detour
            )
        return command[0, 0]

    assert slowest - 1e-9 <= speed_after(50, told) <= fastest + 1e-9
    assert speed_after(400, forecast(-8.0)) == 0.6


@pytest.mark.parametrize("wanted", [WANTED, 0 * WANTED])
def test_only_the_operator_makes_a_policy_stand_and_lose_its_correction(strider, monkeypatch, wanted):
    monkeypatch.setattr(type(strider), "stands_still", True)
    loop, told = VelocityLoop(strider), PolicyCommand(wanted, wanted, np.zeros(1))
    for _ in range(50):
        reading = loop.step(resting_state(strider), told, ReferenceParameters(), forecast(1.0, safest=-2.0))
    assert not (wanted + reading.detour).any() and reading.concerns["standing"][0] != wanted.any()


def test_a_slowed_robot_is_told_why_and_let_go_when_a_sensor_fails(strider, models):
    adapter, told = (
        foretell(VELOCITY.reference(strider, models), forecast(1.0)),
        PolicyCommand(WANTED, WANTED, np.zeros(1)),
    )

    def correction_after(steps, state):
        return [adapter.step(state, told, GainAdjustment.none(1, 12)) for _ in range(steps)][-1]

    assert correction_after(30, resting_state(strider))[0, 0] < -0.3 and adapter.authority.minds("risky")
    assert not correction_after(35, replace(resting_state(strider), suspect=np.array(["imu"]))).any()


def test_no_bound_on_the_correction_clips_the_slowing_down(strider, models):
    adapter = VELOCITY.reference(strider, models, ReferenceParameters(max_correction=0.1))
    foretell(adapter, forecast(1.0, safest=-2.0))
    steering, state, correction = Steering(strider), resting_state(strider), None
    for _ in range(70):
        told = steering.step(state, WANTED, correction, PolicyParameters(max_correction=0.1))
        correction = adapter.step(state, told, GainAdjustment.none(1, 12))
    assert told.wanted[0, 0] == 0.6 and abs(told.command[0, 0]) <= 0.1


def test_the_plan_leans_toward_the_safest_command(strider, models):
    def sideways(least):
        told = replace(forecast(least), safest=np.array([[0.3, 0.4, 0.0]]), command=np.array([[0.3, 0.4, 0.0]]))
        adapter = foretell(VELOCITY.reference(strider, models, ReferenceParameters(slowdown=0)), told)
        return walk(Pipeline(strider, reference=adapter), [NOMINAL], 3.5)["command"][0, -30:, 1].mean()

    assert sideways(-1.5) > sideways(-8.0) + 0.05


def test_gains_change_sooner_at_risk_unless_the_change_adds_to_it(strider, models):
    def stiffened(told):
        adapter = foretell(BehaviorAdapter(strider, models), told)
        walk(Pipeline(strider, adapter), [Scenario(motor_strength=0.75)], 2.2)
        return adapter.adjustment[0, :12].mean(), adapter.authority.reason()

    (calm, _), (hurried, _) = stiffened(forecast(-8.0)), stiffened(forecast(-1.0))
    held, reason = stiffened(forecast(-1.0, gain_slope=3.0))
    assert hurried > 2 * calm > 0 and held < 0.1 * calm and reason == "risky"


def test_models_without_a_risk_network_get_the_plain_guard(strider, models):
    def reasons_and_limit(own):
        adapter, shaking = VELOCITY.reference(strider, own), []
        pipeline = Pipeline(strider, reference=adapter)
        walk(
            pipeline,
            [Scenario(delay_s=0.035)],
            3,
            lambda *_: shaking.append(adapter.authority.minds("unsteady")) or {},
        )
        adapter.task.reset(1)
        adapter.task.step(
            resting_state(strider),
            PolicyCommand(WANTED, WANTED, np.zeros(1)),
            adapter.params,
            adapter.risk and forecast(-8.0),
        )
        return any(shaking), adapter.task.bounds(WANTED[None], adapter.params)[1][0, 0, 0] / strider.command_max[0]

    assert reasons_and_limit(load_models(strider, OLD_MODELS)) == (True, pytest.approx(0.8 / strider.command_max[0]))
    assert reasons_and_limit(models) == (False, 1.0)


def test_a_retired_parameter_is_accepted_with_a_warning():
    assert not retirements(ReferenceParameters(slowdown=0.2))
    assert retirements(ReferenceParameters(lean=0.1)) == ["the parameter lean is retired, and has no effect"]


def test_a_warning_counts_from_the_start_of_the_last_alarm():
    quiet, alarm = [0.0] * 10, [0.9] * 10
    assert warning_s(np.array(alarm + quiet + alarm + quiet[:3] + alarm), 0.1) == pytest.approx(2.3)
    assert warning_s(np.array(alarm + quiet), 0.1) == warning_s(np.array(quiet), 0.1) == 0


def test_reliability_compares_each_forecast_with_the_next_three_seconds():
    chances = np.full((2, 100), 0.01)
    chances[1, 30:60], chances[1, 60:] = 0.9, np.nan
    figures = judge(chances, 0.1)
    assert (figures["forecast 0.5 to 1, fell"], figures["forecast 0 to 0.02, fell"], figures["AUROC"]) == (1, 0, 1)
    assert figures["median warning, s"] == pytest.approx(3.0)


def test_the_gains_leave_a_delayed_loop_its_margin(strider, models):
    pipeline = Pipeline(strider, BehaviorAdapter(strider, models))
    trace = walk(pipeline, [Scenario(delay_s=0.018)], 5, lambda step, *_: vars(step.adjustment))
    assert np.abs(trace["log_kp"]).max() > 0.02 and (trace["log_kp"] - trace["log_kd"]).max() < 0.05
