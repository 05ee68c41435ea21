"""The heading, the height and the covariances of `odom`."""

import math
from dataclasses import replace

import numpy as np
import pytest

from biped_adapt.core import rotations
from biped_adapt.core.planar_pose import planar_pose
from biped_adapt.estimation.ground_height import HeightFilter, Levelling, Rise
from biped_adapt.estimation.heading_drift import HeadingDrift
from biped_adapt.estimation.odometry_covariance import OdometryCovariance
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.pipeline import Pipeline
from biped_adapt.sim.scenario import NOMINAL, Scenario
from test.helpers import resting_state

UP = np.array([[0.0, 0, 1]])
LEVEL = np.array([[1.0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("known", "removed", "turn"), [(0.005, 0, -0.05), (-0.005, 0, 0.05), (0.005, 0.005, 0), (0.001, -0.005, 0)]
)
def test_the_gyros_bias_leaves_the_heading_unless_the_imu_removes_it(known, removed, turn):
    drift = HeadingDrift(1)
    for _ in range(100):
        drift.step(known * UP, removed * UP, UP, 0.1)
    assert rotations.heading(rotations.matrix(drift.without_drift(LEVEL))) == pytest.approx([turn], abs=1e-9)


@pytest.mark.parametrize(("slope", "share_of_drift"), [(0.01, 1.0), (0.1, 0.0)])
def test_a_gentle_rise_is_taken_for_drift_and_a_slope_is_not(slope, share_of_drift):
    levelling = Levelling(1)
    for distance in 0.01 * np.arange(1, 1001):
        drift = levelling.step(np.array([slope * distance]), np.array([[0.01, 0]]), 0.02, 0.02)
    assert drift[0] / (slope * distance) == pytest.approx(share_of_drift, abs=0.03)


def test_stairs_are_followed(strider):
    """The base climbs steadily, and each foot lands 0.15 m above the other, 5 mm deep in the stair."""
    period = strider.period
    per_step = strider.stride_steps // 2
    heights = HeightFilter(strider, np.array([0.7]))
    levelling = Levelling(1)
    steady = Rise(np.zeros(1), np.zeros(1), np.full(1, 0.1))
    for index in range(20 * per_step):
        stair, since = divmod(index, per_step)
        base = 0.7 + 0.15 * index / per_step
        sole = 0.15 * stair - 0.005 * math.exp(-since * period / 0.03) - base
        heights.step(steady, np.full((1, 2), sole), np.eye(2)[[stair % 2]], period)
        drift = levelling.step(heights.ground, np.array([[0.5 * period, 0]]), 0.02, period)
    assert heights.height - drift == pytest.approx([base], rel=0.05)


@pytest.mark.slow
def test_in_a_walk_the_height_holds_or_climbs_and_the_covariances_fit_the_errors(strider):
    hill = Scenario(terrain=[{"from_m": 0.5, "slope_deg": 6}])
    episodes = [Episode(hill if seed < 4 else NOMINAL, np.array([[0, 0.5, 0, 0]]), seed) for seed in range(12)]
    covariance = OdometryCovariance()
    times = iter(np.arange(1000) * strider.period)
    covariance.reset(len(episodes))

    def probe(step, truth, plant):
        state = step.state
        return {
            "heights": np.column_stack([state.base_position_w[:, 2], truth.base_position_w[:, -1, 2]]),
            "estimated": planar_pose(state.base_position_w, state.orientation),
            "variances": covariance.step(next(times), state)[0][:, [0, 1, 5], [0, 1, 5]],
        }

    trace = rollout(Pipeline(strider), episodes, 10, probe)
    estimated, true = (trace["heights"][:, -1] - trace["heights"][:, 0]).T
    assert np.median(np.abs(estimated - true)[4:]) < 0.03
    assert 0.5 < np.median(estimated[:4] / true[:4]) < 1.5
    errors = (trace["estimated"] - trace["pose"])[4:, -1] / np.sqrt(trace["variances"][4:, -1])
    assert 0.2 < np.sqrt(np.square(errors).mean()) < 2


def test_the_poses_covariance_grows_mostly_across_the_way_unless_a_tracker_is_fused(strider):
    covariance = OdometryCovariance()
    covariance.reset(2)
    state = replace(resting_state(strider, 2), uncertainty=np.full(2, 0.05))
    for time in np.arange(0, 40.1, 0.1):
        along_y = replace(state, base_position_w=np.tile([0, 0.5 * time, 0.7], (2, 1)))
        pose, twist = covariance.step(time, along_y, anchored=np.array([False, True]))
    spreads = np.sqrt(pose.diagonal(axis1=1, axis2=2))
    drift = covariance.params.odom_heading_drift
    assert spreads[0, 5] == pytest.approx(drift * 40, rel=0.05)
    assert spreads[0, 0] == pytest.approx(drift * 40 * 20 / 2, rel=0.1)
    assert spreads[0, 1] == pytest.approx(covariance.params.odom_distance_error * 20, rel=0.05)
    assert pose[0, 0, 5] < 0  # a heading that is off to the left of y leads toward -x
    assert spreads[1].max() < 0.03
    assert np.linalg.eigvalsh(np.concatenate([pose, twist])).min() > 0
