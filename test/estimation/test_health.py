"""Sensors that go bad, as a caller of `Adapter` meets them. One recorded walk is replayed with each mistake."""

from unittest import mock

import numpy as np
import pytest

from biped_adapt import Adapter
from biped_adapt.calibration.calibrator import CalibratorParameters
from biped_adapt.core.rotations import matrix, multiply
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.sim.scenario import Scenario
from test.helpers import adapter_arguments, recorded_blocks

COMMAND = np.array([0.35, 0.0, 0.0])
ONSET = 100
WEAK = Scenario(motor_strength=0.8, reports_torque=True, orientation_filter="complementary")


@pytest.fixture(scope="module")
def calls(strider, _own_home):
    blocks = recorded_blocks(build_pipeline("both", strider, MethodSettings(heed_verdict=False)), WEAK, COMMAND, 4.0)
    return [adapter_arguments(block, COMMAND) for block in blocks]


def replayed(calls, tamper, onset=ONSET):
    """What the adapter gave from the onset on. `tamper` gets a call, the one at the onset, and the seconds since."""
    # The calibration holds its gains through a bad sensor, which would hide that the adapters let go of theirs.
    with mock.patch("biped_adapt.adapter.CalibratorParameters", return_value=CalibratorParameters(enabled=False)):
        adapter = Adapter("strider", heed_verdict=False)
    for call in calls[:onset]:
        adapter.step(**call)
    return [adapter.step(**call | tamper(call, calls[onset], 0.02 * step)) for step, call in enumerate(calls[onset:])]


@pytest.fixture(scope="module")
def sound_steps(calls):
    return replayed(calls, lambda *_: {}, onset=0)


def assert_no_alarm(steps):
    assert not any(step.problem for step in steps) and steps[-1].guard["behavior"] == "adapting"
    assert np.mean([step.linear_velocity[0] for step in steps[-60:]]) == pytest.approx(0.35, abs=0.05)


def frozen(*names):
    return lambda call, first, _: {name: first[name][-1] for name in names}


def scaled(factor, *names):
    return lambda call, *_: {name: call[name] * factor for name in names}


def clock_ahead(angle):
    return lambda call, first, since: {"phase": 2 * np.pi * since / 0.6 + angle}


def jitter_and_a_stall(call, first, since):
    stall_s = 0.2 if since > 2 else 0.0
    return {"time": 1.8e9 + since + stall_s + 0.003 * np.sin(99 * since)}


def frozen_knee(call, first, _):
    knee = np.arange(12) == 3
    return {
        "position": np.where(knee, first["position"][-1], call["position"]),
        "velocity": np.where(knee, 0.0, call["velocity"]),
    }


def is_idle(adapted, profile):
    return np.allclose([*(adapted.command - COMMAND), *(adapted.kp - profile.kp), *adapted.offset], 0, atol=1e-3)


@pytest.mark.parametrize(
    ("tamper", "guard"),
    [
        pytest.param(scaled(0.0, "acceleration"), "sensor: accelerometer", marks=pytest.mark.slow),
        (scaled(1 / 9.81, "acceleration"), "sensor: accelerometer"),
        (frozen("acceleration"), "sensor: accelerometer"),
        pytest.param(scaled(-1.0, "effort"), "sensor: torques", marks=pytest.mark.slow),
        (scaled(np.repeat([1, -1], 6), "effort"), "sensor: torques"),
        (scaled(1000.0, "effort"), "sensor: torques"),
        (frozen_knee, "sensor: left_knee"),
        (lambda call, first, since: {"time": since * 50 / 42}, "sensor: timing"),
    ],
)
def test_the_adapters_give_way_to_a_bad_sensor_within_a_second_and_name_it(strider, calls, tamper, guard):
    steps = replayed(calls[: ONSET + 60], tamper)
    assert not is_idle(steps[0], strider) and is_idle(steps[50], strider) and is_idle(steps[-1], strider)
    assert set(steps[50].guard.values()) == {guard} and steps[50].problem
    assert not any(step.fault for step in steps)


@pytest.mark.parametrize(
    ("tamper", "guard"),
    [
        (scaled(np.where(np.arange(12) == 5, -1, 1), "position", "velocity", "effort"), "sensor: left_ankle_roll"),
        (scaled(42 / 50, "velocity"), "sensor: timing"),
        (clock_ahead(1.5), "phase"),
        pytest.param(clock_ahead(np.pi), "phase", marks=pytest.mark.slow),
    ],
)
def test_a_mistake_that_only_walking_shows_is_named_before_the_adapters_act(strider, calls, tamper, guard):
    steps = replayed(calls[:130], tamper, onset=0)
    assert all(set(step.guard.values()) == {guard} and is_idle(step, strider) for step in steps[110:])


@pytest.mark.parametrize(
    ("names", "sensor"),
    [
        (["orientation"], "orientation"),
        (["gyro"], "angular velocity"),
        (["orientation", "gyro", "acceleration"], "imu"),
    ],
)
def test_a_frozen_signal_that_the_policy_needs_is_a_fault_within_300_ms(calls, names, sensor):
    step = replayed(calls[:65], frozen(*names), 50)[-1]
    assert step.fault and f"{sensor} is frozen" in step.problem


@pytest.mark.parametrize(
    "tamper",
    [
        lambda call, *_: {name: call[name][-1] for name in ("orientation", "gyro", "acceleration")},
        lambda call, *_: {name: rows[-1] for name, rows in call.items() if name != "command"},
        lambda call, *_: {"effort": None, "orientation": None},
        pytest.param(lambda call, *_: {"effort": [], "orientation": np.zeros(4)}, marks=pytest.mark.slow),
        jitter_and_a_stall,
    ],
    ids=["rows repeat", "one sample", "nothing optional", "empty", "jitter and a stall"],
)
def test_sparse_or_uneven_samples_raise_no_alarm(calls, tamper):
    assert_no_alarm(replayed(calls, tamper, onset=0))


def test_sound_sensors_raise_no_alarm(sound_steps):
    assert_no_alarm(sound_steps)


def test_the_estimate_outlives_the_accelerometer_and_says_that_it_is_worse(calls, sound_steps):
    sound = sound_steps[-60:]
    dead = replayed(calls, scaled(0.0, "acceleration"))[-60:]
    velocities = [np.mean([step.linear_velocity for step in steps], axis=0) for steps in (sound, dead)]
    np.testing.assert_allclose(*velocities, atol=0.04)
    assert dead[-1].uncertainty > 1.5 * sound[-1].uncertainty


def test_a_robot_that_is_down_is_a_fault_though_its_orientation_says_upright(calls):
    def tips_over(call, first, since):
        angle = min(3 * since, 1.5)
        turn = multiply(first["orientation"][-1], np.array([np.cos(angle / 2), 0, np.sin(angle / 2), 0]))
        return {
            "acceleration": 9.81 * matrix(turn)[2] + 0.01 * call["acceleration"],
            "gyro": [0, 3 if angle < 1.5 else 0, 0] + 0.01 * call["gyro"],
        }

    def folds(call, *_):
        return {"position": call["position"] + np.tile([0, 0, -1.0, 1.8, 0, 0], 2)}

    for tamper in (tips_over, folds):
        assert any(step.fault and "down" in step.problem for step in replayed(calls[:100], tamper, 40)), tamper


def test_a_resting_robot_raises_no_alarm_even_if_nothing_ever_changes(strider):
    adapter = Adapter("strider", heed_verdict=False)
    still = np.zeros(12)
    sample = {"position": strider.default_pose, "velocity": still, "orientation": [1, 0, 0, 0], "gyro": [0, 0, 0]}
    assert not any(adapter.step(**sample, acceleration=[0, 0, 9.81], command=[0, 0, 0]).problem for _ in range(100))
