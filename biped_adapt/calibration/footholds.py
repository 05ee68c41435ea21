"""The second source of evidence: a foot that carries the robot lies on the ground, and does not turn."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.balance import BalanceCheck
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.moments import Moments
from biped_adapt.calibration.stance import Stance
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross, rotate, unrotate

_RESTING_RAD_S = 0.25  # a foot that turns faster is rolling
_RESTING_LOAD = 0.3  # body weights on a foot that rests
_TOUCHING_LOAD = 0.2  # body weights on each of two feet that both touch
_INSIDE_SOLE = 0.85  # of the way to the edge. A center of pressure beyond may be that of a foot on its heel or toe

# The standard deviations of the three kinds of equation.
_LEVEL_ERROR_RAD = 0.012
_HEIGHT_ERROR_M = 0.008
_TWIST_ERROR_RAD_S = 0.05


@dataclass(frozen=True)
class Equations:
    """R equations of each robot or moment, each divided by its standard deviation. One that does not apply is zero."""

    residual: Array  # (..., R)
    slope: Array  # (..., R, P) of the residual in the mismatch

    def weighted(self, weight: Array) -> "Equations":
        """`weight` broadcasts against the residual."""
        return Equations(weight * self.residual, weight[..., None] * self.slope)


def _is_resting(stance: Stance) -> Array:
    """(B, N, 2) whether each foot carries load and hardly turns."""
    return (stance.load > _RESTING_LOAD) & (np.linalg.norm(stance.angular_velocity, axis=-1) < _RESTING_RAD_S)


class Footholds:
    """Seven equations at each moment. On ground with the slope g, a vector x rises above it by `x_z - g . x_xy`.

    rise(each of the two axes of each sole) + give * load * center of pressure - sole tilt = 0
    rise(the line between the feet's lowest points) = 0
    each foot's angular velocity about the vertical - foot twist = 0
    """

    def __init__(self, body: Body, causes: Causes) -> None:
        self._body = body
        self._causes = causes

    def check(self, moments: Moments, balance: BalanceCheck, mismatch: Array) -> Equations:
        """(B, N, 7) at a (B, P) mismatch."""
        parts = (
            self._soles_lie_flat(moments, balance, mismatch),
            self._both_feet_touch(moments, balance.stance, mismatch),
            self._feet_do_not_twist(moments, balance.stance, mismatch),
        )
        residual = np.concatenate([part.residual for part in parts], axis=2)
        slope = np.concatenate([part.slope for part in parts], axis=2)
        return Equations(residual, slope)

    def rises(self, equations: Equations, mismatch: Array, usable: Array) -> Equations:
        """The equations of the (B, N) `usable` moments that tell of the ground, for `Ground`.

        Their (B, R) residuals are those for level ground, and their (B, R, 2) slope is in the ground's slope alone.
        """
        ground = self._causes["slope"]
        by_ground = equations.slope[..., ground]
        shows_ground = usable[..., None] & by_ground.any(axis=-1)
        if_level = equations.residual - rotate(by_ground, mismatch[:, None, ground])

        residual = np.where(shows_ground, if_level, 0.0)
        slope = np.where(shows_ground[..., None], by_ground, 0.0)
        batch = len(mismatch)
        return Equations(residual.reshape(batch, -1), slope.reshape(batch, -1, 2))

    def _soles_lie_flat(self, moments: Moments, balance: BalanceCheck, mismatch: Array) -> Equations:
        """Each axis of a flat sole lies in the ground, but for how far it gives toward the center of pressure."""
        causes = self._causes
        rigid = balance.rigid
        stance = balance.stance
        shape = (*moments.samples.shape, 4)  # two axes of two soles
        axes = self._body.sole_axes @ rigid.foot_rotation.swapaxes(-1, -2)
        rise_by_angle = cross(axes, moments.up_b[:, :, None, None]) @ rigid.foot_jacobian[..., 3:, 6:]
        residual, slope = self._rise(moments, axes.reshape(*shape, 3), rise_by_angle.reshape(*shape, -1), mismatch)

        residual -= mismatch[:, None, causes["sole_tilt"]]
        slope[..., causes["sole_tilt"]] = -np.eye(4)

        load_toward_edge = stance.center_of_pressure.clip(-1, 1) * stance.load[..., None]
        by_give = (load_toward_edge[..., None] * np.eye(2)).reshape(*shape, 2)
        residual += rotate(by_give, mismatch[:, None, causes["sole_give"]])
        slope[..., causes["sole_give"]] = by_give

        is_off_edge = np.abs(stance.center_of_pressure) < _INSIDE_SOLE
        is_flat = _is_resting(stance)[..., None] & is_off_edge & self._body.lies_level
        return Equations(residual, slope).weighted(np.where(is_flat.reshape(shape), 1 / _LEVEL_ERROR_RAD, 0.0))

    def _both_feet_touch(self, moments: Moments, stance: Stance, mismatch: Array) -> Equations:
        """The line between two feet that share the load lies in the ground."""
        line = stance.lowest_point[:, :, :1] - stance.lowest_point[:, :, 1:]
        line_by_angle = stance.lowest_jacobian[:, :, 0] - stance.lowest_jacobian[:, :, 1]
        rise_by_angle = moments.up_b[:, :, None] @ line_by_angle
        residual, slope = self._rise(moments, line, rise_by_angle, mismatch)

        both_touch = (stance.load > _TOUCHING_LOAD).all(axis=-1, keepdims=True)
        return Equations(residual, slope).weighted(np.where(both_touch, 1 / _HEIGHT_ERROR_M, 0.0))

    def _feet_do_not_twist(self, moments: Moments, stance: Stance, mismatch: Array) -> Equations:
        """A resting foot does not turn about the vertical, so any turn that the sensors see is the gyro's bias."""
        causes = self._causes
        residual = rotate(stance.angular_velocity, moments.up_b) - mismatch[:, None, causes["foot_twist"]]
        slope = np.zeros((*residual.shape, causes.size))
        slope[..., causes["gyro_bias"]] = -unrotate(moments.imu_rotation_b, moments.up_b)[:, :, None]
        slope[..., causes["foot_twist"]] = -1.0

        cannot_pivot = _is_resting(stance) & self._body.lies_level[:, 0]
        return Equations(residual, slope).weighted(np.where(cannot_pivot, 1 / _TWIST_ERROR_RAD_S, 0.0))

    def _rise(self, moments: Moments, vectors_b: Array, rise_by_angle: Array, mismatch: Array) -> tuple[Array, Array]:
        """How far (B, N, R, 3) vectors rise above the sloped ground, and the slope of that in the mismatch."""
        causes = self._causes
        vectors_w = vectors_b @ moments.world_axes_b.swapaxes(-1, -2)
        rise = vectors_w[..., 2] - rotate(vectors_w[..., :2], mismatch[:, None, causes["slope"]])

        torque_share = moments.torque / self._body.profile.torque_limit
        slope = np.zeros((*rise.shape, causes.size))
        slope[..., causes["zero"]] = -rise_by_angle
        slope[..., causes["flex"]] = -rise_by_angle @ torque_share[..., None]
        slope[..., causes["tilt"]] = cross(moments.up_b[:, :, None], vectors_b)[..., :2]
        slope[..., causes["slope"]] = -vectors_w[..., :2]
        return rise, slope
