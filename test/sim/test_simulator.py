"""The plant against plain MuJoCo, and each scenario key against what it promises."""

import mujoco
import numpy as np
import pytest

from biped_adapt.core.rotations import gravity_b
from biped_adapt.robot.safety import tilt
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.driver import SimulatedDriver
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.scripts import draw_script
from biped_adapt.sim.sensors import SensorModel
from test.helpers import stiff


def airborne(profile, *scenarios):
    plant = Plant(profile, scenarios, [0] * len(scenarios))
    plant.state[:, 3] += 100
    return plant


def test_a_batch_step_is_a_plain_pd_loop_with_weak_motors(strider):
    plant, command = Plant(strider, [Scenario(motor_strength=0.7)], [0]), stiff(strider, shift=0.3)
    model = plant.nominal
    data = mujoco.MjData(model)
    model.opt.integrator = plant.models[0].opt.integrator = mujoco.mjtIntegrator.mjINT_EULER
    data.qpos[:] = plant.state[0, 1 : 1 + model.nq]
    for _ in range(50):
        effort = np.clip(command.torque(data.qpos[7:], data.qvel[6:])[0], -strider.torque_limit, strider.torque_limit)
        data.qfrc_applied[6:] = 0.7 * effort
        mujoco.mj_step(model, data)
    truth = plant.step(command, 50)
    np.testing.assert_allclose(truth.position[0, -1], data.qpos[7:], atol=1e-5)
    np.testing.assert_allclose(truth.effort[0, -1], effort, atol=1e-3)  # the weakness does not show


def test_a_payload_adds_mass_and_moves_the_center(strider):
    plant = Plant(
        strider, [Scenario(payload_fraction=0.2, payload_offset_m=(0.1, 0, 0), com_shift_m=(0, 0.02, 0))], [0]
    )
    base = plant.models[0].body("base_link")
    assert plant.models[0].body_mass.sum() == pytest.approx(24.0)
    np.testing.assert_allclose(base.ipos, [0.1 * 4 / 13, 0.02, 0.13], atol=1e-9)
    added = base.inertia.sum() - plant.nominal.body("base_link").inertia.sum()
    assert added == pytest.approx(2 * (9 * 4 / 13) * 0.1**2)


@pytest.mark.parametrize("key", ["delay_s", "loop_delay_s"])
def test_a_delay_is_exact(strider, key):
    truth = airborne(strider, Scenario(**{key: 0.016})).step(stiff(strider, shift=0.1), 10)
    assert np.flatnonzero(np.abs(truth.effort[0, :, 3]) > 1)[0] == 8


def test_a_weak_leg_is_the_left_one(strider):
    speeds = airborne(strider, Scenario(left_leg_strength=0.5)).step(stiff(strider, shift=0.1), 1).velocity[0, 0]
    assert speeds[4] / speeds[10] == pytest.approx(0.5, abs=0.1)


def test_a_pull_acts_against_the_heading_from_its_onset(strider):
    plant = airborne(strider, Scenario(pull_fraction=0.04, onset_s=0.1))
    plant.state[0, 4:8] = [np.sqrt(0.5), 0, 0, np.sqrt(0.5)]
    assert np.abs(plant.step(stiff(strider), 50).linear_velocity_w[0, -1, :2]).max() < 1e-6
    plant.step(stiff(strider), 50)
    data = mujoco.MjData(plant.nominal)
    mujoco.mj_setState(plant.nominal, data, plant.state[0], mujoco.mjtState.mjSTATE_FULLPHYSICS)
    mujoco.mj_forward(plant.nominal, data)
    mujoco.mj_subtreeVel(plant.nominal, data)
    np.testing.assert_allclose(data.subtree_linvel[1, :2], [0, -0.04 * 9.81 * 0.1], atol=1e-3)


def test_backlash_lets_a_link_move_without_its_motor(strider):
    truth = Plant(strider, [Scenario(backlash_rad=0.02)], [0]).step(stiff(strider), 150)
    assert np.abs(truth.position - truth.encoder)[0, -1].max() == pytest.approx(0.01, abs=0.002)


@pytest.mark.parametrize(
    "keys",
    [
        {"link_mass_scale": 1.3}, {"link_inertia_scale": 2}, {"armature_scale": 2}, {"joint_friction_fraction": 0.02},
        {"joint_friction_nm": {"left_knee": 2}}, {"joint_damping_s": 0.02}, {"joint_strength": {"left_knee": 0.6}},
        {"torque_lag_s": 0.01}, {"no_load_speed_rad_s": 1}, {"gravity_m_s2": 3.7}, {"timestep_s": 0.0005},
        {"ground_friction": 0.05}, {"slope_deg": 5}, {"ground_roughness_m": 0.03}, {"encoder_offset_rad": 0.04},
        {"push_speed_m_s": 0.4, "push_period_s": 0.1},
    ],
    ids=lambda keys: next(iter(keys)),
)  # fmt: skip
def test_a_key_changes_the_motion(strider, keys):
    def motion(scenario):
        plant = Plant(strider, [scenario], [0])
        return np.array([plant.step(stiff(strider, shift=0.1), 10).position for _ in range(10)])

    assert 1e-3 < np.abs(motion(Scenario(**keys)) - motion(NOMINAL)).max() < 1.0


def test_sensors_have_their_noise_bias_and_tilt(strider):
    flawed = Scenario(sensors="clean", imu_tilt_deg=(0, 10), gyro_bias_rad_s=(0, 0, 0.5), sensor_noise_scale=2)
    plant = airborne(strider, flawed)
    sensors = SensorModel(plant, [0]).measure(plant.step(stiff(strider), 500))
    spreads = [
        part[0].std(axis=0).mean()
        for part in (sensors.position, sensors.velocity, sensors.gyro, sensors.specific_force)
    ]
    np.testing.assert_allclose(spreads, [0.002, 0.2, 0.04, 0.4], rtol=0.1)
    np.testing.assert_allclose(sensors.gyro[0].mean(axis=0), [0, 0, 0.5], atol=0.01)
    np.testing.assert_allclose(sensors.specific_force[0].mean(axis=0), 0, atol=0.06)  # free fall
    assert gravity_b(sensors.orientation[0, -1])[0] == pytest.approx(np.sin(np.radians(10)), abs=1e-3)


def test_the_gantry_holds_and_the_watchdog_damps(strider):
    driver = SimulatedDriver(strider, NOMINAL, 0, 0.002)
    driver.command(stiff(strider, shift=0.05))
    timed_out = [(driver.step(), driver.timed_out)[1] for _ in range(500)]
    assert timed_out.index(True) == 29
    assert driver.plant.height()[0] > 0.9 * driver.plant.standing_height
    assert tilt(driver.truth.orientation[0, -1]) < 0.05
    driver.follow("walk")
    for _ in range(1200):
        driver.step()
    assert driver.plant.height()[0] < 0.6 * driver.plant.standing_height
    driver.follow("passive")
    assert driver.plant.height()[0] == driver.plant.standing_height


def test_the_training_distribution_covers_its_ranges_and_omits_the_unmodeled(strider):
    rng = np.random.default_rng(0)
    draws = [draw_scenario(rng, strider, 30) for _ in range(1500)]
    for key, at_least in {
        "payload_fraction": 0.2,
        "motor_strength": 1.28,
        "delay_s": 0.019,
        "pull_fraction": 0.04,
        "encoder_offset_rad": 0.04,
        "onset_s": 15,
    }.items():
        assert max(getattr(draw, key) for draw in draws) >= at_least
    assert min(draw.motor_strength for draw in draws) < 0.71
    assert {(draw.structure, draw.push_speed_m_s) for draw in draws} == {(NOMINAL.structure, 0)}
    assert 0.04 < np.mean([draw == NOMINAL for draw in draws]) < 0.15
    script = draw_script(rng, strider, 300)[:, 1:]
    assert (script >= strider.command_min).all() and (script <= strider.command_max).all()
