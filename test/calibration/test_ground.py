"""The ground under the last footholds: slopes are undone, and level ground steadies the vertical."""

import numpy as np
import pytest

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.calibration.footholds import Equations
from biped_adapt.calibration.ground import Ground
from biped_adapt.core import rotations
from biped_adapt.pipeline import Pipeline
from biped_adapt.sim.scenario import NOMINAL, Scenario
from test.helpers import walk

UPDATE_S, SOLE_ERROR_RAD = 0.12, 0.012


def tread(ground, slopes_w, heading=0.0):
    """Two moments of a flat sole in each update, on ground that has each of those slopes in turn."""
    world = rotations.matrix(np.array([[np.cos(heading / 2), 0, 0, np.sin(heading / 2)]]))
    axes_w = np.tile(world[0, :2, :2].T, (2, 1))[None] / SOLE_ERROR_RAD
    for slope_w in slopes_w:
        ground.update(Equations(axes_w @ slope_w, -axes_w), world)
    return ground


def test_a_slope_is_followed_as_it_begins_as_the_robot_turns_and_as_it_ends():
    ground = tread(Ground(1, UPDATE_S), [(0, 0)] * 20 + [(0.1, 0)] * 12)
    np.testing.assert_allclose(ground.slope_b[0], [0, -0.1, 0], atol=0.02)  # toes up
    assert not ground.vertical_error_b.any() and ground.off_level[0] == 1
    tread(ground, [(0.1, 0)], heading=np.pi / 2)
    np.testing.assert_allclose(ground.slope_b[0], [-0.1, 0, 0], atol=0.02)  # the right side up
    assert np.abs(tread(ground, [(0, 0)] * 10).slope_b).max() < 0.005


def test_half_a_degree_is_taken_for_an_error_of_the_vertical():
    ground = tread(Ground(1, UPDATE_S), [(0, 0.01)] * 20)
    np.testing.assert_allclose(ground.vertical_error_b[0], [0.01, 0, 0], atol=0.002)
    assert not ground.slope_b.any()


def test_stones_are_neither_and_a_cliff_is_bounded():
    stones = tread(Ground(1, UPDATE_S), [(0.06, 0), (0, -0.06), (-0.06, 0), (0, 0.06)] * 8)
    assert np.abs(stones.slope_b).max() < 0.01 and not stones.vertical_error_b.any()
    assert np.linalg.norm(tread(Ground(1, UPDATE_S), [(1.0, 1.0)] * 30).slope_b) < 0.2


def test_without_footholds_nothing_is_undone():
    ground = tread(Ground(1, UPDATE_S), [(0.1, 0)] * 20)
    for _ in range(40):
        ground.update(Equations(np.zeros((1, 4)), np.zeros((1, 4, 2))), np.eye(3)[None])
    assert np.abs(ground.slope_b).max() < 0.001


@pytest.fixture(scope="module")
def walked(strider):
    """The calibrator after walks on level ground and onto a ramp, and the mean stance of their last second."""
    calibrator, ramp = Calibrator(strider), Scenario(terrain=[{"from_m": 1, "slope_deg": 6}])
    pipeline, script = Pipeline(strider, calibrator=calibrator), np.array([[0, 0.6, 0, 0]])
    trace = walk(pipeline, [NOMINAL, ramp], 6, lambda *_: {"stance": calibrator.compensation.stance}, script)
    assert trace["up"].all()
    return calibrator, trace["stance"][:, -50:].mean(axis=1)


def test_the_soles_turn_toward_a_ramp_and_not_on_level_ground(walked):
    calibrator, stance = walked
    pitch = stance @ calibrator.estimator.body.standing.jacobian_b[0, :, 4].T
    assert np.abs(pitch[0]).max() < 0.01 and (pitch[1] < -0.025).all()


def test_a_ramp_becomes_no_calibration_and_is_not_saved(walked, strider):
    calibrator, _ = walked
    assert not calibrator.findings(1)
    resumed = Calibrator(strider, start=[calibrator.memory(1)]).compensation
    assert np.abs(resumed.zero).max() < 0.015 and np.abs(resumed.stance).max() < 0.015
