"""How well the ground can explain the legs' torques of a robot at rest, whoever holds its trunk."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import nnls

from biped_adapt.calibration.body import Body
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross
from biped_adapt.robot.signals import GRAVITY

_LIMIT_ERROR, _TORQUE_ERROR = 0.012, 0.2  # of a joint's torque, as shares of its limit and of itself
_USUAL_SLOPE_RAD = 0.15
_STEEPEST_RAD = 0.3
_UNKNOWN_TORQUE = 3.0  # the misfit of a joint that may take any torque, since that fits too easily
_HOVER_ERROR_M = 1.5e-4  # a point's load, in body weights, times its height above the ground
_LOAD_SPREAD = 0.6  # body weights on one foot
_STOP_TOLERANCE_RAD = 0.08
_STOP_ERROR_RAD = 0.03
_PYRAMID = np.array([[1.0, 0, 1], [-1, 0, 1], [0, 1, 1], [0, -1, 1]])  # the edges of a friction cone


class Statics:
    """A leg's joints hold its own weight, and whatever the ground does to its foot:

        gravity(q) - torque = sum over the sole's points of J^T f.

    Each f pushes, lies within the friction cone, and is zero unless its point is the sole's lowest. The misfit is that
    of the best such forces, by non-negative least squares. No force at all is allowed, so a hanging leg fits too. The
    ground is level, or else parallel to either sole.
    """

    def __init__(self, body: Body) -> None:
        self._body = body

    def misfit(self, position: Array, torque: Array, up_b: Array, free: tuple[int, ...], tolerance_rad: float) -> float:
        """A sum of squares, for (J,) angles and torques. Nothing is known of the torque in the `free` joints.

        Wrong zeros, a tilted IMU and soft ground may make a flat sole seem tilted by the `tolerance_rad`.
        """
        body = self._body
        limit = self._body.profile.torque_limit
        legs = body.kinematics.legs(position[None], np.zeros((1, len(position))), GRAVITY * up_b[None])
        beyond = np.maximum(body.stops[0] - position, position - body.stops[1])
        error = np.hypot(_LIMIT_ERROR * limit + body.friction, _TORQUE_ERROR * torque)
        weight = np.where(beyond > -_STOP_TOLERANCE_RAD, 0.0, 1 / error)  # a hard stop can take any torque
        weight[list(free)] = 0.0
        wanted = weight * (legs.unloaded_effort[0] - torque)
        soles = body.soles @ legs.rotation_b[0].swapaxes(-1, -2)
        jacobians = body.weight * weight * legs.jacobian_b[0]
        on_each_ground = []
        points = soles + legs.position_b[0, :, None]
        for normal, hover, misfit in self._grounds(points, legs.rotation_b[0], up_b, tolerance_rad):
            for side, leg in enumerate(body.legs):
                misfit += _leg_misfit(soles[side], hover[side], jacobians[side][:, leg], wanted[leg], normal)
            on_each_ground.append(misfit)
        beyond = beyond[body.legs.any(axis=0)]
        overreach = np.maximum(beyond - _STOP_TOLERANCE_RAD, 0.0) / _STOP_ERROR_RAD
        unknown_torques = len(free) + (beyond > -_STOP_TOLERANCE_RAD).sum()
        return float(min(on_each_ground) + np.square(overreach).sum() + _UNKNOWN_TORQUE * unknown_torques)

    def _grounds(
        self, points: Array, foot_rotations: Array, up_b: Array, tolerance_rad: float
    ) -> Iterator[tuple[Array, Array, float]]:
        """Each one's normal, the height of the soles' points above it, and how unlikely it is, as a misfit."""
        # Level ground may have a step between the feet. A slope passes under both.
        yield up_b, _hover(points, up_b, tolerance_rad), 0.0
        sole_axes = self._body.sole_axes @ foot_rotations.swapaxes(1, 2)
        for axes, lies_level in zip(sole_axes, self._body.lies_level, strict=True):
            lean = -(axes[lies_level] @ up_b) @ axes[lies_level]
            lean *= _STEEPEST_RAD / max(float(np.linalg.norm(lean)), _STEEPEST_RAD)
            normal = (up_b + lean) / np.linalg.norm(up_b + lean)
            hover = _hover(points.reshape(1, -1, 3), normal, tolerance_rad).reshape(2, -1)
            yield normal, hover, float(lean @ lean) / _USUAL_SLOPE_RAD**2


def _hover(points: Array, normal: Array, tolerance_rad: float) -> Array:
    """How far each of (..., P, 3) points surely is above the lowest of its P."""
    apart = points[..., None, :] - points[..., None, :, :]
    return (apart @ normal - tolerance_rad * np.linalg.norm(apart, axis=-1)).max(axis=-1)


def _leg_misfit(points: Array, hover: Array, jacobian: Array, wanted: Array, normal: Array) -> float:
    """For the sole's (P, 3) points from the foot's origin, and the leg's whitened (6, K) Jacobian and (K,) torques."""
    across = cross(normal, np.array([1.0, 0.0, 0.0]))
    across /= np.linalg.norm(across)
    forces = np.tile(_PYRAMID @ np.array([cross(across, normal), across, normal]), (len(points), 1))
    wrenches = np.hstack([forces, cross(points.repeat(len(_PYRAMID), axis=0), forces)])
    penalties = [hover.repeat(len(_PYRAMID)) / _HOVER_ERROR_M, np.full(len(forces), 1 / _LOAD_SPREAD)]
    matrix = np.vstack([(wrenches @ jacobian).T, *penalties])
    try:
        return float(nnls(matrix, np.pad(wanted, (0, len(penalties))))[1] ** 2)
    except RuntimeError:  # it did not converge, which shows nothing
        return 0.0
