"""The realistic sensors, and the estimator on them."""

import numpy as np
import pytest

from biped_adapt.core.rotations import gravity_b
from biped_adapt.estimation.estimator import StateEstimator
from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.pipeline import Pipeline
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.sensors import SensorModel
from test.helpers import recorded_blocks, stiff, walk

QUIET = {"sensors": "clean", "sensor_noise_scale": 0}


def swayed(profile, scenarios, samples=300):
    """The sensors of robots that are told to crouch, and the truth."""
    plant = Plant(profile, scenarios, [0] * len(scenarios))
    truth = plant.step(stiff(profile, len(scenarios), shift=0.1), samples)
    return SensorModel(plant, [0] * len(scenarios)).measure(truth), truth


def test_each_key_has_its_effect(strider):
    keys = [
        {},
        {"imu_delay_s": 0.006},
        {"imu_half_rate": True},
        {"encoder_step_rad": 0.01},
        {"joint_flex_rad": 0.04},
        {"reports_torque": False, "orientation_filter": "none"},
        {"torque_error_fraction": 0.25},
    ]
    sensors, truth = swayed(strider, [Scenario(**QUIET, **each) for each in keys])
    np.testing.assert_array_equal(sensors.gyro[1, 3:], sensors.gyro[0, :-3])
    np.testing.assert_array_equal(sensors.gyro[2], sensors.gyro[0, ::2].repeat(2, axis=0))
    np.testing.assert_allclose(sensors.position[3], sensors.position[0].round(2))
    np.testing.assert_allclose(
        sensors.position[4] - truth.position[4], 0.04 * truth.effort[4] / strider.torque_limit, atol=1e-12
    )
    assert not sensors.effort[5].any() and sensors.oriented.tolist() == [True] * 5 + [False, True]
    assert 0.1 < np.abs(sensors.effort[6, -1] / truth.effort[6, -1] - 1).max() <= 0.25


def test_a_complementary_filter_is_tilted_by_the_gyros_bias_over_its_gain(strider):
    plant = Plant(strider, [Scenario(**QUIET, orientation_gain_per_s=2, gyro_bias_rad_s=(0.02, 0, 0))], [0])
    model, truth = SensorModel(plant, [0]), plant.observe()
    last = [model.measure(truth) for _ in range(1500)][-1]
    np.testing.assert_allclose(gravity_b(last.orientation[0, -1])[:2], [0, -0.01], atol=1e-4)


def test_sensors_depend_neither_on_the_batch_nor_on_how_many_samples_are_taken_at_once(strider):
    scenario = Scenario(orientation_filter="vqf", accelerometer_vibration_m_s2=0, gyro_vibration_rad_s=0)
    together, plant = swayed(strider, [NOMINAL, scenario], 40)[0], Plant(strider, [scenario], [0])
    model = SensorModel(plant, [0])
    last = [model.measure(plant.step(stiff(strider, shift=0.1), 1)) for _ in range(40)][-1]
    for name in ("position", "effort", "orientation", "specific_force"):
        np.testing.assert_allclose(getattr(last, name)[0, -1], getattr(together, name)[1, -1], atol=1e-6)


@pytest.mark.slow
def test_the_estimate_holds_on_poor_sensors(strider):
    poor = [
        {"orientation_gain_per_s": 1.0},
        {"orientation_gain_per_s": 0.1, "gyro_bias_rad_s": (0.006, 0.006, 0)},
        {"reports_torque": False},
        {"orientation_filter": "none"},
    ]
    shaken = {"accelerometer_vibration_m_s2": 3, "imu_delay_s": 0.008, "joint_flex_rad": 0.04}
    trace = walk(Pipeline(strider), [Scenario(**shaken | each) for each in poor], 8)
    error = stride_average(trace["estimate"] - trace["velocity"], strider)[:, 100:-30, :2]
    assert trace["up"].all() and np.sqrt(np.square(error).sum(axis=-1).mean(axis=1)).max() < 0.03


@pytest.mark.parametrize(
    "scenario", [Scenario(sensors="clean"), Scenario(sensors="clean", reports_torque=False), NOMINAL]
)
def test_an_error_of_one_meter_per_second_is_reported_and_gone_within_two_strides(strider, scenario):
    blocks = recorded_blocks(Pipeline(strider), scenario, [0.4, 0, 0], 2 + 2 * strider.stride)
    sound, upset, errors, spreads = StateEstimator(strider), StateEstimator(strider), [], []
    for index, block in enumerate(blocks):
        if index == 100:
            upset.filter.velocity_w[:] += [0.8, -0.6, 0]
        right, wrong = sound.step(block), upset.step(block)
        errors.append(np.linalg.norm(wrong.linear_velocity_b - right.linear_velocity_b))
        spreads.append(wrong.uncertainty[0] / right.uncertainty[0])
    assert errors[100] > 0.5 and max(spreads) > 1.5 and errors[-1] < 0.05
