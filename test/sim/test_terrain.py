"""Ground that changes along the way."""

import numpy as np
import pytest

from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.userfile import parse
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
    def heights(scenarios):
        script = np.array([[0, 0.6, 0, 0]])
        trace = walk(Pipeline(strider), scenarios, 4, lambda _, truth, plant: {"z": plant.state[:, 3]}, script)
        assert trace["up"].all()
        return trace["z"][:, -30:].mean(axis=1)

    (level, soft), (uphill,) = (
        heights([NOMINAL, Scenario(ground_softness_s=0.08)]),
        heights([Scenario(terrain=[{"from_m": 0.5, "slope_deg": 5}])]),
    )
    assert uphill > level + 0.06 and soft < level - 0.002


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"terrain": [{"from_m": 3}, {"from_m": 2}]}, "larger from_m"),
        ({"terrain": [{"from_m": 1}], "slope_deg": 3}, "belong in its stretches"),
        ({"terrain": [{"from_m": 500}]}, "from_m"),
    ],
)
def test_a_terrain_that_cannot_be_built_names_the_cause(keys, cause):
    with pytest.raises(BipedAdaptError, match=cause):
        parse(Scenario, keys)
