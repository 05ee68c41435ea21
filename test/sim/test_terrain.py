"""Ground that changes along the way."""

import numpy as np
import pytest

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import parse
from biped_adapt.pipeline import Pipeline
from biped_adapt.sim.distribution import with_random_ground
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.terrain import Ground
from test.helpers import walk


def test_stretches_join_without_a_gap():
    ground = Ground(
        Scenario(terrain=[{"from_m": 1, "slope_deg": 45}, {"from_m": 2}, {"from_m": 4, "cross_slope_deg": 45}])
    )
    places = np.array([[0, 0], [-5, 3], [1.5, 0], [3, 2], [4.05, 2], [8, 2]])
    np.testing.assert_allclose([ground.height(*place) for place in places], [0, 0, 0.5, 1, 1.1, 3], atol=0.25)


def test_a_robot_climbs_a_slope_and_sinks_into_soft_ground(strider):
    scenarios = [NOMINAL, Scenario(ground_softness_s=0.08), Scenario(terrain=[{"from_m": 0.5, "slope_deg": 5}])]
    script = np.array([[0, 0.6, 0, 0]])
    trace = walk(Pipeline(strider), scenarios, 4, lambda _, truth, plant: {"z": plant.state[:, 3]}, script)
    assert trace["up"].all()

    level, soft, uphill = trace["z"][:, -30:].mean(axis=1)
    assert uphill > level + 0.06 and soft < level - 0.002


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"terrain": [{"from_m": 3}, {"from_m": 2}]}, "larger from_m"),
        ({"terrain": [{"from_m": 1}], "slope_deg": 3}, "belong in its stretches"),
        ({"terrain": [{"from_m": 500}]}, "from_m"),
        ({"terrain": [{"from_m": 1}], "landscape": {"step_m": 0.02}}, "the whole ground"),
    ],
)
def test_a_terrain_that_cannot_be_built_names_the_cause(keys, cause):
    with pytest.raises(BipedAdaptError, match=cause):
        parse(Scenario, keys)


def test_robots_on_different_ground_walk_in_one_batch_as_each_does_alone(strider):
    scenarios = [Scenario(landscape={"slope_deg": 8, "roughness_m": 0.02}), NOMINAL, Scenario(slope_deg=4)]
    script = np.array([[0, 0.7, 0, 0]])
    together = walk(Pipeline(strider), scenarios, 1.5, script=script)["joints"]
    for row, scenario in enumerate(scenarios):
        np.testing.assert_allclose(together[row], walk(Pipeline(strider), [scenario], 1.5, script=script)["joints"][0])
    assert np.abs(together[0] - together[1]).max() > 0.01


def test_random_ground_keeps_the_robot_starts_level_and_slopes_every_way():
    rng, robot = np.random.default_rng(0), Scenario(delay_s=0.01, slope_deg=3)
    draws = [with_random_ground(rng, robot) for _ in range(16)]
    assert all(draw.delay_s == 0.01 and not draw.slope_deg for draw in draws)
    assert all(draw.landscape or draw.ground_softness_s for draw in draws)
    grounds = [Ground(draw) for draw in draws if draw.landscape]
    assert all(abs(ground.height(0.1, y)) < 1e-6 for ground in grounds for y in (-0.25, 0.15))
    slopes = np.array([ground.slope(1.5, 1.5) for ground in grounds])
    assert min(slopes.real.max(), slopes.imag.max(), -slopes.real.min(), -slopes.imag.min()) > 0.03
    assert np.abs(slopes).max() < np.tan(np.radians(12))


def test_trainers_see_the_slope_as_the_robot_faces_it(strider):
    plant = Plant(strider, [Scenario(slope_deg=5)] * 2, [0, 0])
    plant.state[1, 4:8] = np.sqrt([0.5, 0, 0, 0.5])  # a quarter turn to the left
    ahead, left = plant.mismatch_vectors[:, -2:].T
    assert ahead[0] > 0.5 and left[1] == pytest.approx(-ahead[0])
