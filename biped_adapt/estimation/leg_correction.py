"""The second half of the estimator's step: it corrects the filter with the feet's positions, as the legs see them.

The filter has a position for each foot. A foot that stands stays where it is, but for rolling about its lowest point.
So any other motion of that foot against the IMU shows an error in the base's velocity. There is no yes or no of
contact. Each foot has a `firmness` from 0 to 1, which sets how far the filter lets it move in one step:

    allowed motion = span / (firmness / stance_slip + 1 / SWING_SPEED)

The firmness is judged from a foot's load, which the joint torques give, and from its `stance`: how likely it is to
stand by the kinematics alone, since it is no higher and seems to move no faster than the other.

    with torques    firmness = min(load / contact_load, 1)^2  stance^0.6 / (1 + (height / contact_height)^4)
    without         firmness = (stance / sum of both stances)^2

`height` is the foot's above the other. The exponents are tuned, and not derived. The squares make a foot that is half
loaded count little. The 0.6 lets the kinematics cast doubt on a loaded foot without overruling the load. The 4 cuts off
a foot that is in the air, where its leg's inertia can pass for a load.
"""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array, norm
from biped_adapt.core.bounded import clamp
from biped_adapt.estimation.base_filter import BaseFilter
from biped_adapt.estimation.contact import Feet
from biped_adapt.estimation.parameters import EstimatorParameters
from biped_adapt.estimation.running_mean import RunningMean

_SWING_SPEED_M_S = 10.0  # far more than any foot moves
_ROLLING_HEIGHT_M = 0.003  # points of a sole this close to its lowest share the contact
# A foot that is this much higher, or this much faster, than the other is e times less likely to stand.
_LIFTED_M = 0.005
_LIFTED_M_S = 0.3
# The mean load on both feet, in body weights. Beyond these the robot hangs, or its torques are wrong.
_LEAST_TOTAL_LOAD = 0.4
_MOST_TOTAL_LOAD = 2.5
_MEMORY_S = 0.3  # of the running means, and of the pull toward level ground: most of a step of the feet


def _rolling_motion(soles_before_w: Array, soles_w: Array) -> Array:
    """How far each foot's origin moves when the foot turns about its lowest sole point, (B, 2, 3)."""
    height = soles_before_w[..., 2] + soles_w[..., 2]
    weight = np.exp((height.min(axis=-1, keepdims=True) - height) / (2 * _ROLLING_HEIGHT_M))
    return ((soles_before_w - soles_w) * weight[..., None]).sum(axis=2) / weight.sum(axis=-1, keepdims=True)


def _stance_likelihood(height_above_other: Array, speed: Array) -> Array:
    """(B, 2) up to 1. Each foot is judged against the other, so that one stands however wrong the velocity is."""
    cost = height_above_other / _LIFTED_M + speed / _LIFTED_M_S
    return np.exp(cost.min(axis=1, keepdims=True) - cost)


class LegCorrection:
    """Arrays by foot are (B, 2). Loads are in body weights."""

    def __init__(self, base: BaseFilter, feet: Feet) -> None:
        """Puts the filter on the ground, with its lowest sole at height zero."""
        self._filter = base
        rotation = rotations.matrix(base.orientation)
        feet_w = feet.position @ rotation.swapaxes(1, 2)
        soles_w = feet.soles @ rotation.swapaxes(1, 2)[:, None]
        base.position_w[:, 2] = -(feet_w[..., 2] + soles_w[..., 2].min(axis=-1)).min(axis=1)
        base.place_feet(feet_w)

        self.load = np.where(feet.has_torques[:, None], rotations.rotate(feet.force, rotation[:, 2]), 0.5)
        """From the torques, even if implausible, since that shows a robot that hangs. Without torques it is one body
        weight, shared by how likely each foot is to stand."""
        self.foot_velocity_w = np.zeros((len(feet_w), 3))
        """How the standing feet have lately seemed to move. Near zero, unless they slip or the filter is wrong."""
        self._last_soles_w = soles_w
        self._last_load = self.load
        self._last_stance = np.ones_like(self.load)
        self._total_load = RunningMean(_MEMORY_S)

    def step(
        self, feet: Feet, has_torques: Array, span: float, params: EstimatorParameters, level_ground: bool
    ) -> None:
        """With `level_ground`, the lowest sole is also drawn to height zero."""
        base = self._filter
        rotation = rotations.matrix(base.orientation)
        to_world = rotation.swapaxes(1, 2)
        feet_w = feet.position @ to_world
        soles_w = feet.soles @ to_world[:, None]
        flex_shift_w = np.where(has_torques[:, None, None], feet.flex_shift @ to_world, 0.0)
        rolled_w = _rolling_motion(self._last_soles_w, soles_w)
        innovation_w = base.innovation(feet_w, rolled_w, feet.rate @ to_world, flex_shift_w)

        sole_heights = feet_w[..., 2] + soles_w[..., 2].min(axis=-1)
        height_above_other = sole_heights - sole_heights.min(axis=1, keepdims=True)
        apparent_speed = norm(innovation_w) / span  # of a foot that the filter takes to be still
        stance = _stance_likelihood(height_above_other, apparent_speed)
        load = rotations.rotate(feet.force, rotation[:, 2])
        firmness = self._firmness(stance, load, height_above_other, has_torques, span, params)

        allowed_motion = span / (firmness / params.stance_slip + 1 / _SWING_SPEED_M_S)
        moved_w = base.correct(innovation_w, allowed_motion, params.kinematic_noise, params.slip_threshold)
        self._follow_foot_velocity(moved_w, firmness, span)
        if level_ground:
            ground_height = base.position_w[:, 2] + sole_heights.min(axis=1)
            base.lift(ground_height * np.expm1(-span / _MEMORY_S))

        self._last_soles_w = feet.soles @ rotations.matrix(base.orientation).swapaxes(1, 2)[:, None]
        self._last_load = load
        self._last_stance = stance
        self.load = np.where(has_torques[:, None], load, stance / stance.sum(axis=1, keepdims=True))

    def _firmness(
        self,
        stance: Array,
        load: Array,
        height_above_other: Array,
        has_torques: Array,
        span: float,
        params: EstimatorParameters,
    ) -> Array:
        """A foot is firm only if it stood at both ends of the step, so the lesser of both ends counts."""
        stance = np.minimum(stance, self._last_stance)
        by_kinematics = (stance / np.maximum(stance.sum(axis=1, keepdims=True), 1.0)) ** 2

        pressed = clamp(np.minimum(load, self._last_load) / params.contact_load, 0.0, 1.0) ** 2
        by_load = pressed * stance**0.6 / (1 + (height_above_other / params.contact_height) ** 4)

        total_load = self._total_load.step(load.sum(axis=1), span)
        load_is_plausible = has_torques & (total_load > _LEAST_TOTAL_LOAD) & (total_load < _MOST_TOTAL_LOAD)
        return np.where(load_is_plausible[:, None], by_load, by_kinematics)

    def _follow_foot_velocity(self, moved_w: Array, firmness: Array, span: float) -> None:
        weights = firmness[..., None] ** 2
        velocity_w = (moved_w * weights).sum(axis=1) / (weights.sum(axis=1) + 1e-3) / span
        share = -np.expm1(-span / _MEMORY_S)
        self.foot_velocity_w = self.foot_velocity_w + share * (velocity_w - self.foot_velocity_w)
