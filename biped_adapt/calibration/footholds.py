"""The second source of evidence: a foot that carries the robot lies on the ground, and does not turn."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.balance import Balanced
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.moments import Moments
from biped_adapt.calibration.stance import Stance
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross, rotate, unrotate

_RESTING_RAD_S = 0.25
_CARRYING, _SHARING = 0.3, 0.2  # body weights on a foot that lies flat, and on each of two that touch
_INSIDE_SOLE = 0.85  # a center of pressure that is nearer the edge may be that of a foot on its heel or toe
_LEVEL_ERROR_RAD = 0.012
_HEIGHT_ERROR_M = 0.008
_TWIST_ERROR_RAD_S = 0.05


@dataclass(frozen=True)
class Equations:
    """R equations for each of (B, N) moments, each divided by its error. One that does not hold now is all zero."""

    residual: Array  # (B, N, R)
    slope: Array  # (B, N, R, causes)


def _resting(stance: Stance) -> Array:
    return (stance.load > _CARRYING) & (np.linalg.norm(stance.spin, axis=-1) < _RESTING_RAD_S)


class Footholds:
    def __init__(self, body: Body, causes: Causes) -> None:
        self._body = body
        self._causes = causes

    def check(self, moments: Moments, balanced: Balanced, mismatch: Array) -> Equations:
        parts = [check(moments, balanced, mismatch) for check in (self._level, self._heights, self._twist)]
        return Equations(*(np.concatenate(rows, axis=2) for rows in zip(*parts, strict=True)))

    def rises(self, equations: Equations, mismatch: Array, wanted: Array) -> Equations:
        """Those of the (B, N) `wanted` moments that tell of the ground: (B, R) as if it were level, and their slope."""
        place = self._causes["slope"]
        batch = len(mismatch)
        slope = equations.slope[..., place]
        telling = wanted[..., None] & slope.any(axis=-1)
        residual = np.where(telling, equations.residual - rotate(slope, mismatch[:, None, place]), 0.0)
        return Equations(residual.reshape(batch, -1), np.where(telling[..., None], slope, 0.0).reshape(batch, -1, 2))

    def flat(self, balanced: Balanced) -> Array:
        """(B, N, 2, 2) whether each foot lies flat, along and across its sole."""
        stance = balanced.stance
        return _resting(stance)[..., None] & (np.abs(stance.pressure) < _INSIDE_SOLE) & self._body.lies_level

    def _level(self, moments: Moments, balanced: Balanced, mismatch: Array) -> tuple[Array, Array]:
        """Each axis of a flat sole lies in the ground, but for how far it gives toward the center of pressure."""
        rigid = balanced.rigid
        shape = (*moments.samples.shape, 4)
        axes = self._body.sole_axes @ rigid.foot_rotation.swapaxes(-1, -2)
        rise_by_angle = cross(axes, moments.world[:, :, None, None, 2]) @ rigid.foot_jacobian[..., 3:, 6:]
        residual, slope = self._in_ground(moments, axes.reshape(*shape, 3), rise_by_angle.reshape(*shape, -1), mismatch)
        residual -= mismatch[:, None, self._causes["sole_tilt"]]
        slope[..., self._causes["sole_tilt"]] = -np.eye(4)
        pressing = balanced.stance.pressure.clip(-1, 1) * balanced.stance.load[..., None]
        by_give = (pressing[..., None] * np.eye(2)).reshape(*shape, 2)
        residual += rotate(by_give, mismatch[:, None, self._causes["sole_give"]])
        slope[..., self._causes["sole_give"]] = by_give
        weight = self.flat(balanced).reshape(shape) / _LEVEL_ERROR_RAD
        return weight * residual, weight[..., None] * slope

    def _heights(self, moments: Moments, balanced: Balanced, mismatch: Array) -> tuple[Array, Array]:
        """So does the line between two feet that share the load."""
        stance = balanced.stance
        line = stance.lowest[:, :, :1] - stance.lowest[:, :, 1:]
        line_by_angle = stance.lowest_jacobian[:, :, 0] - stance.lowest_jacobian[:, :, 1]
        residual, slope = self._in_ground(moments, line, moments.world[:, :, 2:] @ line_by_angle, mismatch)
        weight = np.where((stance.load > _SHARING).all(axis=-1, keepdims=True), 1 / _HEIGHT_ERROR_M, 0.0)
        return weight * residual, weight[..., None] * slope

    def _in_ground(
        self, moments: Moments, vectors: Array, rise_by_angle: Array, mismatch: Array
    ) -> tuple[Array, Array]:
        """How far (B, N, R, 3) vectors rise above the sloped ground, and the slope of that in the mismatch."""
        causes = self._causes
        vectors_w = vectors @ moments.world.swapaxes(-1, -2)
        residual = vectors_w[..., 2] - rotate(vectors_w[..., :2], mismatch[:, None, causes["slope"]])
        slope = np.zeros((*residual.shape, causes.size))
        slope[..., causes["zero"]] = -rise_by_angle
        slope[..., causes["flex"]] = -rise_by_angle @ (moments.torque / self._body.profile.torque_limit)[..., None]
        slope[..., causes["tilt"]] = cross(moments.world[:, :, 2:], vectors)[..., :2]
        slope[..., causes["slope"]] = -vectors_w[..., :2]
        return residual, slope

    def _twist(self, moments: Moments, balanced: Balanced, mismatch: Array) -> tuple[Array, Array]:
        """A resting foot does not turn about the vertical, so any turn that the sensors see is the gyro's bias."""
        up = moments.world[:, :, 2]
        residual = rotate(balanced.stance.spin, up) - mismatch[:, None, self._causes["foot_twist"]]
        slope = np.zeros((*residual.shape, self._causes.size))
        slope[..., self._causes["gyro_bias"]] = -unrotate(moments.imu_rotation_b, up)[:, :, None]
        slope[..., self._causes["foot_twist"]] = -1.0
        weight = (_resting(balanced.stance) & self._body.lies_level[:, 0]) / _TWIST_ERROR_RAD_S
        return weight * residual, weight[..., None] * slope
