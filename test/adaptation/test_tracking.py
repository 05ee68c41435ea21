"""Both trackers on a robot that is not the one they know: offset, wind-up, the course, and what cannot be done."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.robot.signals import HALTED
from biped_adapt.sim.scenario import NOMINAL
from biped_adapt.step_tests import measure_response
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.velocity.dead_band import Rocking
from biped_adapt.tasks.velocity.pi_tuning import tuned_pi
from test.adaptation.toy import Toy
from test.helpers import profile_or_skip, variant

AHEAD = [0.4, 0.0, 0.0]
BANDED = replace(PolicyResponse(), dead_band=np.array([0.3, 0.3, 6.0]), rocking_axis=np.ones(6))
PI_IS_SLOW = pytest.mark.parametrize("toy", ["optimizer", pytest.param("pi", marks=pytest.mark.slow)], indirect=True)


@pytest.fixture(params=["optimizer", "pi"])
def toy(request, strider, models):
    def make(response=None, changes=None, **plant):
        params = ReferenceParameters(tracker=request.param, **(changes or {}))
        return Toy(strider, VELOCITY.reference(strider, models, params, response), **plant)

    return make


def test_no_offset_is_left_whatever_the_model_gets_wrong(toy):
    robot = toy(changes={"learning": False}, gain=0.65, drift=(-0.1, 0.12, 0.1), lag_s=0.5)
    np.testing.assert_allclose(robot.run(25, AHEAD)[-100:].mean(axis=0), AHEAD, atol=0.006)


@PI_IS_SLOW
def test_the_heading_and_the_line_are_kept(toy):
    steered, free = (toy(changes={"course_time": time}, drift=(0, 0.1, 0.1)) for time in (1.5, 0.0))
    for robot in (steered, free):
        robot.run(22, AHEAD)
    start = steered.place.imag
    steered.run(5, AHEAD)
    assert abs(steered.heading) < 0.02
    assert abs(steered.place.imag - start) < 0.03
    assert abs(steered.place.imag) < 0.4 < abs(free.place.imag)


@pytest.mark.parametrize("cause", ["halt", "lifted"])
@PI_IS_SLOW
def test_the_course_is_forgotten_when_the_robot_is_halted_or_moved(toy, cause):
    robot = toy()
    robot.run(4, AHEAD)
    robot.changes = {"foot_load": np.zeros((1, 2))} if cause == "lifted" else {}
    veto = np.array([HALTED if cause == "halt" else ""])
    robot.run(1, AHEAD, veto)
    robot.heading += 0.15
    robot.run(0.5, AHEAD, veto)
    robot.changes = {}
    turned = robot.heading
    robot.run(6, AHEAD)
    assert robot.heading == pytest.approx(turned, abs=0.04)


def test_nothing_winds_up_at_the_end_of_the_range_and_the_stack_says_what_cannot_be_done(toy, strider):
    robot = toy(gain=np.array([0.5, 1, 1]))
    robot.run(9, [0.9, 0, 0])
    assert robot.adapter.guard.reason() == "unable: vx"
    assert robot.run(4, [0.2, 0, 0])[-75:, 0] == pytest.approx(0.2, abs=0.08)
    assert robot.adapter.guard.reason() == "adapting"


def test_nothing_winds_up_through_a_stumble(toy):
    robot = toy()
    robot.run(5, AHEAD)
    robot.lean = 0.45
    robot.drift = np.array([-1.5, 0.8, 0])
    robot.run(0.7, AHEAD)
    assert robot.adapter.guard.reports("stumbling")
    robot.lean = 0.0
    robot.drift = np.zeros(3)
    assert robot.run(4, AHEAD)[:, 0].max() < AHEAD[0] + 0.1


def test_a_robot_whose_tether_is_let_go_does_not_surge(toy):
    robot = toy(drift=(-0.25, 0, 0), lag_s=0.5)
    robot.run(10, AHEAD)
    robot.drift = np.zeros(3)
    ahead = robot.run(5, AHEAD)[:, 0] - AHEAD[0]
    assert ahead.max() < 0.15
    assert np.cumsum(ahead).max() * 0.02 < 0.2


def test_an_axis_that_the_policy_lacks_is_named_and_never_corrected(toy):
    robot = toy(replace(PolicyResponse(), gain=np.array([1, 0.02, 1])), gain=np.array([1, 0, 1]))
    robot.run(4, [0.3, 0.05, 0])
    assert robot.adapter.guard.reason() == "unable: vy"
    assert robot.correction[0, 1] == pytest.approx(0, abs=1e-9)


def test_a_policy_that_can_stand_is_left_to_stand_and_gets_its_correction_back_at_once(toy):
    robot = toy(BANDED, drift=(-0.15, 0, 0))
    robot.run(8, [0.5, 0, 0])
    robot.run(2, [0, 0, 0])
    assert not robot.told.command.any()
    assert robot.adapter.guard.reason() == "standing"
    assert robot.run(1.5, [0.5, 0, 0])[-1, 0] == pytest.approx(0.5, abs=0.06)


@PI_IS_SLOW
def test_a_fragile_policy_is_corrected_gently_and_still_keeps_no_offset(toy):
    swings = []
    for unevenness in (0.0, 0.03):
        robot = toy(replace(PolicyResponse(), unevenness=unevenness), drift=(-0.15, 0, 0))
        corrections = []
        np.testing.assert_allclose(robot.run(20, AHEAD)[-50:].mean(axis=0), AHEAD, atol=0.02)
        for side in (1, -1) * 5:
            robot.drift = np.array([-0.15, 0.25 * side, 0])
            for _ in range(7):
                robot.run(0.1, AHEAD)
                corrections.append(robot.correction[0, 1])
        swings.append(np.ptp(corrections))
    assert swings[1] < 0.7 * swings[0]


def test_a_fragile_policy_leaves_the_pi_loop_only_a_slow_integral():
    response = replace(PolicyResponse(), gain=np.full(3, 0.8), lag_s=np.full(3, 0.2))
    robust = tuned_pi(response, stride_s=0.6)
    np.testing.assert_allclose([robust.kp[0], robust.ki[0], robust.factor[0]], [0.2 / (0.8 * 0.3), 1.0, 1.25])

    fragile = tuned_pi(replace(response, unevenness=0.03), stride_s=0.6)
    np.testing.assert_allclose([fragile.kp[0], fragile.ki[0], fragile.factor[0], fragile.lead_s[0]], [0, 0.25, 1, 0])


def test_the_tracker_can_be_changed_in_a_walk(strider, models):
    robot = Toy(strider, VELOCITY.reference(strider, models), drift=(-0.15, 0, 0))
    robot.run(8, AHEAD)
    for tracker in ("pi", "optimizer"):
        robot.adapter.params = ReferenceParameters(tracker=tracker)
        assert robot.run(3, AHEAD)[-50:, 0] == pytest.approx(AHEAD[0], abs=0.06)
        assert robot.adapter.tracker == tracker


@given(st.floats(-0.4, 0.4), st.floats(-0.4, 0.4))
def test_rocking_keeps_the_command_out_of_the_dead_band_and_leaves_its_mean(strider, vx, vy):
    rocking = Rocking(strider, BANDED)
    command = np.array([[vx, vy, 0.1]])
    phases = np.arange(300)[:, None] * 2 * np.pi / 31.7
    sent = np.vstack([command + rocking.step(command, command, phase, np.ones(1, bool)) for phase in phases])[15:]
    np.testing.assert_allclose(sent.mean(axis=0), command[0], atol=0.02)
    assert (np.linalg.norm(sent[:, :2], axis=1) > 0.299).mean() > 0.8
    assert np.hypot(vx, vy) < 0.3 or not (sent - command).any()


def test_rocking_on_its_own_clock_averages_out_in_every_stride_however_the_legs_step(strider):
    rocking = Rocking(strider, replace(BANDED, rocking_rate=2.0))
    command = np.array([[0.05, 0.0, 0.0]])
    uneven = np.random.default_rng(0).uniform(0, 0.15, (300, 1)).cumsum(axis=0)
    added = np.vstack([rocking.step(command, command, phase, np.ones(1, bool)) for phase in uneven])[15:]
    assert np.abs(added).max() > 0.25
    assert np.abs(stride_average(added[None], strider)[0, 30:-30]).max() < 0.03


def test_step_tests_find_the_gain_that_a_profile_gives_the_command(tmp_path, strider):
    terms = [term.model_dump(exclude_defaults=True) for term in strider.file.policy.terms]
    for term in terms:
        if term["term"] == "command":
            term["scale"] = (np.broadcast_to(term.get("scale", 1.0), 3) * [0.6, 0.0, 1.0]).tolist()
    response = measure_response(variant(tmp_path, {"observation": terms}))
    np.testing.assert_allclose(response.gain, [0.6, 0, 1], atol=0.12)
    assert not response.dead_band.any()
    assert "vy" in response.remarks()[0]
    assert response.lag_s[0] < 0.4
    np.testing.assert_allclose(PolicyResponse.from_numbers(response.numbers()).gain, response.gain, atol=1e-3)
    assert response.fragility == 0


def test_step_tests_find_a_policy_that_wavers():
    response = measure_response(profile_or_skip("playground_g1"))
    assert response.fragility > 0.5
    assert "unevenly" in response.remarks()[-1]


@pytest.mark.parametrize("method", [pytest.param("calibrated_pi", marks=pytest.mark.slow), "reference"])
def test_a_policy_with_a_dead_band_creeps_turns_and_stands(method):
    profile = profile_or_skip("unitree_g1_29")
    commands = np.array([[0.12, 0, 0], [0, 0, 0.15], [0, 0, 0]])
    episodes = [Episode(NOMINAL, np.array([[0.5, *command]]), 0) for command in commands]
    trace = rollout(build_pipeline(method, profile, MethodSettings(heed_verdict=False)), episodes, 7)
    np.testing.assert_allclose(stride_average(trace["velocity"], profile)[:, -150:].mean(axis=1), commands, atol=0.07)
    assert not trace["command"][2].any()
