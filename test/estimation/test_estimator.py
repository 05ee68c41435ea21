"""The estimator on a walking robot."""

import numpy as np
import pytest

from biped_adapt.core.rotations import matrix
from biped_adapt.estimation.base_filter import BaseFilter
from biped_adapt.estimation.parameters import EstimatorParameters
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.metrics import score
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import load_profile
from biped_adapt.sim.scenario import NOMINAL, Scenario
from test.helpers import edited_strider, walk


def stand_for_a_step(base, feet, noise):
    """The IMU is level and at rest, and the legs see the (1, 2, 3) `feet` in its frame."""
    upward = np.array([[[0, 0, 9.81]]])
    base.predict(np.array([0.02]), np.zeros((1, 1, 3)), upward, np.array([True]), np.array([noise]), 0.01)
    feet_w = feet @ matrix(base.orientation).swapaxes(1, 2)
    nothing = np.zeros_like(feet)
    base.correct(base.innovation(feet_w, nothing, nothing, nothing), np.full((1, 2), 0.0003), 0.001, 0.004)


def test_the_estimator_follows_the_true_velocity(strider):
    biased = Scenario(accelerometer_bias_m_s2=(0.15, -0.1, 0.1), imu_tilt_deg=(2, 2))
    trace = walk(Pipeline(strider), [NOMINAL, Scenario(left_leg_strength=0.7, ground_friction=0.4), biased], 9)
    assert score(trace, trace, strider, 3)["estimator_error"].max() < 0.02


def test_a_level_bias_is_bounded_and_takes_the_tilt_back_with_it():
    """The IMU stands still and level. Its filter is given twice the largest bias, and the tilt that hides that."""
    base = BaseFilter(np.array([[1.0, 0, 0, 0]]))
    feet = np.array([[[0, 0.1, -0.7], [0, -0.1, -0.7]]])
    base.place_feet(feet)
    for _ in range(100):
        stand_for_a_step(base, feet, noise=0.03**2)

    base.force_bias[0, 0] = 0.7
    base.tilt_by(np.array([[0, 0.7 / 9.81]]))
    stand_for_a_step(base, feet, noise=0.03**2)
    assert base.force_bias[0, 0] == pytest.approx(0.35, abs=0.01)
    assert -matrix(base.orientation)[0, 2, 0] == pytest.approx(0.35 / 9.81, abs=0.005)


@pytest.mark.slow
def test_bias_and_tilt_do_not_run_away_together_on_a_straight_walk(strider):
    pipeline = Pipeline(strider)
    estimator = pipeline.estimation.estimator
    estimator.params = EstimatorParameters(bias_walk=1.0)  # or it would take minutes

    def tilt_error(step, truth, plant):
        ups = (matrix(each)[:, 2] for each in (estimator.filter.orientation, truth.orientation[:, -1]))
        return {"tilt_error": np.linalg.norm(np.subtract(*ups), axis=1)}

    episodes = [Episode(NOMINAL, np.array([[0, 0.4, 0, 0]]), seed) for seed in range(6)]
    assert rollout(pipeline, episodes, 15, tilt_error)["tilt_error"][:, -100:].mean() < 0.06


@pytest.mark.parametrize("link", ["imu", "left_thigh"])
def test_an_imu_may_be_turned_and_on_another_link(tmp_path, strider, link):
    mount = '<link name="imu"/><joint name="m" type="fixed"><parent link="base_link"/><child link="imu"/>'
    mount += '<origin xyz="0.05 0.1 0.25" rpy="3.14 0.3 1.57"/></joint></robot>'
    (tmp_path / "imu.urdf").write_text(strider.description_path.read_text().replace("</robot>", mount))
    keys = f"imu_link: {link}\nimu_rpy_deg: [20, 0, 90]\nimu_position_m: [0.03, 0, -0.05]"
    path = edited_strider(tmp_path, "imu_link: base_link", keys)
    path.write_text(path.read_text().replace(str(strider.description_path), "imu.urdf"))
    trace = walk(Pipeline(load_profile(path)), [Scenario(sensors="clean")], 5)
    assert trace["up"].all()
    assert np.abs(trace["estimate"] - trace["velocity"])[0, 50:, :2].mean() < 0.015


def test_the_stated_uncertainty_fits_the_velocitys_error(strider):
    """An honest deviation gives errors of size 1 in its units. The estimator should err on the cautious side."""

    def error_in_deviations(step, truth, plant):
        error_b = step.state.linear_velocity_b - truth.state().linear_velocity_b
        return {"normalized": error_b[:, :2] / step.state.uncertainty[:, None]}

    episodes = [Episode(NOMINAL, np.array([[0, 0.4, 0, 0.2]]), seed) for seed in range(6)]
    normalized = rollout(Pipeline(strider), episodes, 5, error_in_deviations)["normalized"][:, 50:]
    assert 0.4 < np.sqrt(np.square(normalized).mean()) < 1.5
    assert (np.abs(normalized) > 3).mean() < 0.02


def test_soles_that_sink_in_at_each_step_do_not_turn_the_tilt():
    """The IMU stands still and level, and is hardly trusted. The legs see the front foot sink by 1 cm a second."""
    base = BaseFilter(np.array([[1.0, 0, 0, 0]]))
    feet_w = np.array([[[0.2, 0.1, -0.7], [-0.2, -0.1, -0.7]]])
    base.place_feet(feet_w)
    for step in range(200):
        stand_for_a_step(base, feet_w - [[0, 0, 0.0002 * step], [0, 0, 0]], noise=0.4**2)
    assert np.linalg.norm(matrix(base.steady_orientation)[0, 2, :2]) < 0.005
