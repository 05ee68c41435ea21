"""The IMU's height in `odom`: it holds on level ground, and follows a slope or steps.

`BaseFilter` takes a loaded foot to be still. But a foot lands some millimeters deep in its sole and the ground,
springs back, and rises again before it lifts. That costs the filter 3 to 10 mm of height with every step. The
velocity needs those moments, so the height has a filter of its own, which believes a foot only in mid-stance.

What is left is mostly the error of the tilt, times the way. No sensor tells that from a gentle slope.
"""

import math
from dataclasses import dataclass

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile

_HEIGHT, _SPEED, _BIAS, _FOOT = range(4)
_START_SPREAD = np.array([0.0, 0.1, 0.2, 0.01])  # m, m/s, m/s^2, m
_MEASURE = np.array([-1.0, 0.0, 0.0, 1.0])  # the legs see the foot's height above the IMU's
_KINEMATIC_M, _BIAS_WALK = 0.0005, 0.01  # the latter in m/s^2.5
_STILL_M_S, _MOVING_M_S, _NEW_FOOT_M = 0.02, 1.0, 0.3  # how far a foot's height may change
_SPRUNG_BACK_S = 0.13  # after a foot has taken the load
_LIFTING, _STANDING = 0.7, 1.5  # in steps' durations after that: its heel may rise; the robot has stopped stepping
_TAKES_OVER = 0.3  # body weights more than on the other foot
_SLOPE_MEMORY_S = 4.0  # several strides, over which the steps' errors average out
_CHANCE_RISE_M = 0.06  # more than level ground seems to rise in that time, in most walks
_BLEND_S = 0.3  # so that the height never jumps


@dataclass(frozen=True)
class Rise:
    """What the accelerometer alone says about one period. Each is (B,)."""

    distance: Array  # beyond what the speed at its start gives, m
    speed: Array  # m/s
    noise: Array  # density of the acceleration, squared, m^2/s^3


class HeightFilter:
    """A Kalman filter for the height, its rate, the accelerometer's bias, and the height of the standing foot."""

    def __init__(self, profile: Profile, height: Array) -> None:
        self._step_s = profile.stride / 2
        batch = len(height)
        self._mean = np.zeros((batch, len(_START_SPREAD)))
        self._mean[:, _HEIGHT] = height
        self._covariance = np.tile(np.diag(_START_SPREAD**2), (batch, 1, 1))
        self._on_right = np.zeros(batch, bool)
        self._stood_s = np.full(batch, _STANDING * self._step_s)
        self.ground = np.zeros(batch)
        """(B,) the height of the last foot that was still."""

    @property
    def height(self) -> Array:
        return self._mean[:, _HEIGHT]

    def step(self, rise: Rise, soles: Array, load: Array, span_s: float) -> None:
        """`soles` is how far each foot's lowest point is above the IMU, and `load` what it carries. Both are (B, 2)."""
        has_changed = np.where(self._on_right, 1, -1) * (load[:, 0] - load[:, 1]) > _TAKES_OVER
        self._on_right = self._on_right ^ has_changed
        self._stood_s = np.where(has_changed, 0.0, self._stood_s + span_s)
        in_mid_stance = (self._stood_s > _SPRUNG_BACK_S) & (self._stood_s < _LIFTING * self._step_s)
        is_still = in_mid_stance | (self._stood_s > _STANDING * self._step_s)
        creep = np.where(has_changed, _NEW_FOOT_M, np.where(is_still, _STILL_M_S, _MOVING_M_S) * span_s)
        self._predict(rise, creep, span_s)
        self._correct(np.where(self._on_right, soles[:, 1], soles[:, 0]))
        self.ground = np.where(is_still, self._mean[:, _FOOT], self.ground)

    def _predict(self, rise: Rise, creep: Array, span_s: float) -> None:
        transition = np.eye(len(_START_SPREAD))
        transition[_HEIGHT, _SPEED] = span_s
        transition[_SPEED, _BIAS] = -span_s
        self._mean = self._mean @ transition.T
        self._mean[:, _HEIGHT] += rise.distance
        self._mean[:, _SPEED] += rise.speed
        self._covariance = transition @ self._covariance @ transition.T
        self._covariance[:, _SPEED, _SPEED] += rise.noise * span_s
        self._covariance[:, _BIAS, _BIAS] += _BIAS_WALK**2 * span_s
        self._covariance[:, _FOOT, _FOOT] += creep**2

    def _correct(self, sole: Array) -> None:
        shared = self._covariance @ _MEASURE
        variance = shared @ _MEASURE + _KINEMATIC_M**2
        self._mean += shared * ((sole - self._mean @ _MEASURE) / variance)[:, None]
        self._covariance -= shared[:, :, None] * shared[:, None] / variance[:, None, None]


class Levelling:
    """Takes the ground to be level until it has risen or fallen by more than the errors explain:

        |rise| > tan(level_slope) * way + chance

    over the last few seconds. The rise of those seconds then counts in full.
    """

    def __init__(self, batch: int) -> None:
        self._ground, self._rise, self._doubted, self._drift, self._blended = np.zeros((5, batch))
        self._way_w = np.zeros((batch, 2))

    def step(self, ground: Array, moved_w: Array, level_slope: float, span_s: float) -> Array:
        """(B,) how much of the ground's height is drift. `moved_w` is the (B, 2) way since the last step."""
        kept = math.exp(-span_s / _SLOPE_MEMORY_S)
        change = ground - self._ground
        self._ground = ground
        self._rise = kept * self._rise + change
        self._way_w = kept * self._way_w + moved_w
        is_level = np.abs(self._rise) < math.tan(level_slope) * np.hypot(*self._way_w.T) + _CHANCE_RISE_M
        self._drift = self._drift + np.where(is_level, change, -self._doubted)
        self._doubted = np.where(is_level, kept * self._doubted + change, 0.0)
        self._blended = self._blended - math.expm1(-span_s / _BLEND_S) * (self._drift - self._blended)
        return self._blended
