"""How well the ground can explain the legs' torques of a robot at rest, whoever holds its trunk."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import nnls

from biped_adapt.calibration.body import Body
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross
from biped_adapt.robot.signals import GRAVITY

# Standard deviations.
_ERROR_PER_LIMIT = 0.012  # of a joint's torque, as a share of its limit
_ERROR_PER_TORQUE = 0.2  # likewise as a share of itself
_HOVER_ERROR_M = 1.5e-4  # of a point's load, in body weights, times its height above the ground
_LOAD_SPREAD = 0.6  # of the load on one foot, in body weights
_USUAL_SLOPE_RAD = 0.15  # of the ground
_STOP_ERROR_RAD = 0.03  # of an angle beyond its hard stop and the tolerance

_STOP_TOLERANCE_RAD = 0.08  # this near to its hard stop, on either side, a joint may lean on it
_STEEPEST_RAD = 0.3  # of the grounds that are tried
_UNKNOWN_TORQUE_MISFIT = 3.0  # for each joint that may take any torque, since that fits too easily
_PYRAMID = np.array([[1.0, 0, 1], [-1, 0, 1], [0, 1, 1], [0, -1, 1]])  # the edges of a friction cone with mu = 1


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
        past_stop_rad = np.maximum(body.stops[0] - position, position - body.stops[1])
        at_stop = past_stop_rad > -_STOP_TOLERANCE_RAD
        error_nm = np.hypot(_ERROR_PER_LIMIT * body.profile.torque_limit + body.friction, _ERROR_PER_TORQUE * torque)
        weight = np.where(at_stop, 0.0, 1 / error_nm)  # a hard stop can take any torque
        weight[list(free)] = 0.0

        torque_misfit = self._torque_misfit(position, torque, weight, up_b, tolerance_rad)
        overreach = np.maximum(past_stop_rad[body.in_leg] - _STOP_TOLERANCE_RAD, 0.0) / _STOP_ERROR_RAD
        unknown_torques = len(free) + np.count_nonzero(at_stop[body.in_leg])
        return float(torque_misfit + np.square(overreach).sum() + _UNKNOWN_TORQUE_MISFIT * unknown_torques)

    def _torque_misfit(self, position: Array, torque: Array, weight: Array, up_b: Array, tolerance_rad: float) -> float:
        """Of both legs, on the ground that fits best. `weight` (J,) whitens the torques."""
        body = self._body
        legs = body.kinematics.legs(position[None], np.zeros((1, len(position))), GRAVITY * up_b[None])
        from_ground = weight * (legs.unloaded_effort[0] - torque)
        jacobians = body.weight * weight * legs.jacobian_b[0]
        soles = body.soles @ legs.rotation_b[0].swapaxes(-1, -2)  # from each foot's origin
        points_b = soles + legs.position_b[0, :, None]

        on_each_ground = []
        for normal, hover, misfit in self._grounds(points_b, legs.rotation_b[0], up_b, tolerance_rad):
            for side, leg in enumerate(body.legs):
                misfit += _leg_misfit(soles[side], hover[side], jacobians[side][:, leg], from_ground[leg], normal)
            on_each_ground.append(misfit)
        return min(on_each_ground)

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


def _leg_misfit(points: Array, hover: Array, jacobian: Array, torque: Array, normal: Array) -> float:
    """For the sole's (P, 3) points from the foot's origin, and the leg's whitened (6, K) Jacobian and (K,) torques."""
    across = cross(normal, np.array([1.0, 0.0, 0.0]))
    across /= np.linalg.norm(across)
    ground_axes = np.array([cross(across, normal), across, normal])

    # The unknowns are the sizes of a force along each edge of the cone, at each point.
    forces = np.tile(_PYRAMID @ ground_axes, (len(points), 1))
    wrenches = np.hstack([forces, cross(points.repeat(len(_PYRAMID), axis=0), forces)])
    hover_row = hover.repeat(len(_PYRAMID)) / _HOVER_ERROR_M
    load_row = np.full(len(forces), 1 / _LOAD_SPREAD)
    matrix = np.vstack([(wrenches @ jacobian).T, hover_row, load_row])
    target = np.append(torque, [0.0, 0.0])

    try:
        _, residual_norm = nnls(matrix, target)
    except RuntimeError:  # it did not converge, which shows nothing
        return 0.0
    return float(residual_norm**2)
