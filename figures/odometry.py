"""How far dead reckoning drifts in 20 m straight ahead, and whether `odom`'s covariance says so."""

from dataclasses import replace

import numpy as np

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.arrays import Array
from biped_adapt.core.planar_pose import planar_pose, wrapped
from biped_adapt.core.rotations import turned
from biped_adapt.estimation.odometry_covariance import OdometryCovariance
from biped_adapt.evaluation.harm import draw_walks
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.profile import load_profile
from biped_adapt.sim.plant import Plant, Truth
from figures.measure import kept
from figures.pages import table

_ROBOTS = "unitree_h1", "berkeley_humanoid", "booster_t1"
_DRAWS = 16  # of each
_SCRIPT = np.array([[0.75, 0.5, 0.0, 0.0]])  # from 0.75 s on, 0.5 m/s ahead
_WALK_S = 41.0
_COVARIANCE_ROWS = [0, 1, 2, 5]  # of x, y, z and the heading
_AXES = {"along the way, m": 1.0, "sideways, m": 1.0, "height, m": 1.0, "heading, degrees": 180 / np.pi}


def _place(position_w: Array, orientation: Array) -> Array:
    """(B, 4) x, y, z and the heading."""
    return np.column_stack([position_w, planar_pose(position_w, orientation)[:, 2]])


def _moved(places: Array) -> Array:
    """(B, 4) from the first to the last of (B, T, 4) places, in the frame of the first."""
    change = places[:, -1] - places[:, 0]
    return np.column_stack([turned(change[:, :3], -places[:, 0, 3]), change[:, 3]])


def _along_the_way(covariance: Array, places: Array) -> Array:
    """(B, 4) standard deviations along and across the line from the first place to the last, and of z and heading."""
    way = places[:, -1] - places[:, 0]
    direction = np.arctan2(way[:, 1], way[:, 0])
    axes = np.tile(np.eye(4), (len(way), 1, 1))
    axes[:, :3, :3] = turned(np.eye(3), direction[:, None])
    return np.sqrt(np.einsum("bij,bjk,bik->bi", axes, covariance, axes))


def _errors_and_deviations(robot: str) -> list[list[list[float]]]:
    """For each walk that stays up: the estimate's errors at its end, and the standard deviations that it reports."""
    profile = load_profile(robot)
    walks = [replace(walk, script=_SCRIPT) for walk in draw_walks(profile, _DRAWS, seed=0, severity=1.0)]
    covariance = OdometryCovariance()
    covariance.reset(len(walks))

    def probe(step: Step, truth: Truth, plant: Plant) -> dict[str, Array]:
        pose_covariance, _ = covariance.step(float(plant.time.max()), step.state)
        return {
            "estimated_place": _place(step.state.base_position_w, step.state.orientation),
            "true_place": _place(truth.base_position_w[:, -1], truth.orientation[:, -1]),
            "covariance": pose_covariance[:, _COVARIANCE_ROWS][:, :, _COVARIANCE_ROWS],
        }

    trace = rollout(Pipeline(profile, calibrator=Calibrator(profile)), walks, _WALK_S, probe)
    estimated = _moved(trace["estimated_place"])
    errors = estimated - _moved(trace["true_place"])
    errors[:, :3] = turned(errors[:, :3], -np.arctan2(estimated[:, 1], estimated[:, 0]))
    errors[:, 3] = wrapped(errors[:, 3])
    deviations = _along_the_way(trace["covariance"][:, -1], trace["estimated_place"])
    return np.stack([np.abs(errors), deviations], axis=1)[trace["up"][:, -1]].tolist()


def odometry() -> str:
    walks = np.concatenate([kept(f"odometry-{robot}", _errors_and_deviations, robot) for robot in _ROBOTS])
    rows = []
    for axis, (label, unit) in enumerate(_AXES.items()):
        errors, deviations = unit * walks[:, :, axis].T
        sizes = np.median(errors), errors.max(), np.median(deviations)
        rows.append([label, *(f"{size:.2f}" for size in sizes), f"{np.mean(errors < 2 * deviations):.0%}"])
    head = "Median", "Largest", "Reported standard deviation", "Walks within twice that"
    return table([f"Error in {len(walks)} walks", *head], rows)
