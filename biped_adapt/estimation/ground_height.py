"""The IMU's height in `odom`: it stays the same on level ground, and follows a slope or stairs.

`BaseFilter` takes a loaded foot to be still. But a foot lands some millimeters deep in its sole and the ground,
springs back, and rises again before it lifts. That costs the filter 3 to 10 mm of height with every step. The
velocity needs those moments, so the height has a filter of its own, `HeightFilter`, which trusts a foot only in
mid-stance.

What is left is mostly the error of the tilt, times the distance walked. No sensor tells that from a gentle slope, so
`Levelling` takes a gentle slope for level ground.
"""

import math
from dataclasses import dataclass

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile

# Where each part is in the height filter's state.
_HEIGHT = 0
_SPEED = 1
_BIAS = 2
_FOOT = 3
_INITIAL_DEVIATIONS = np.array([0.0, 0.1, 0.2, 0.01])  # m, m/s, m/s^2, m
_SIZE = len(_INITIAL_DEVIATIONS)
_MEASUREMENT = np.array([-1.0, 0.0, 0.0, 1.0])  # H: the legs see the foot's height less the IMU's

_KINEMATIC_NOISE_M = 0.0005  # of that measurement
_BIAS_WALK = 0.01  # m/s^2.5: how fast the accelerometer's bias may wander

# Standard deviations of how the supporting foot's height changes.
_STILL_FOOT_M_S = 0.02  # in mid-stance
_MOVING_FOOT_M_S = 1.0  # before and after: so fast that the foot says next to nothing
_NEW_FOOT_M = 0.3  # at once, when the other foot takes over. It may stand on another stair

_TAKEOVER_LOAD = 0.3  # body weights more than on the supporting foot, with which the other takes over
# Times since a foot has taken over. The last two count in durations of a footstep.
_MID_STANCE_FROM_S = 0.13  # its sole has sprung back
_MID_STANCE_UNTIL = 0.7  # its heel may rise
_STANDING_FROM = 1.5  # the next footstep is overdue, so the robot stands

_SLOPE_MEMORY_S = 4.0  # several strides, over which the footsteps' errors average out
_CHANCE_RISE_M = 0.06  # more than level ground seems to rise in that time, in most walks
_SMOOTHING_S = 0.3  # so that the height never jumps


@dataclass(frozen=True)
class Rise:
    """What the accelerometer alone says about the vertical motion in one step. Each is (B,)."""

    distance: Array
    """m: the change of the height, beyond what the speed at the step's start gives."""
    speed: Array
    """m/s: the change of the vertical speed."""
    noise: Array
    """m^2/s^3: the power density of the acceleration's noise."""


class HeightFilter:
    """A Kalman filter for the IMU's height h, its speed v, the accelerometer's bias b, and the supporting foot's z.

        prediction     h += v span + rise.distance        v += rise.speed - b span        z += noise
        measurement    the supporting sole's height above the IMU = z - h

    The noise of z is small only while that foot is still. For the rest of a footstep, h rests on the accelerometer.
    """

    ground: Array
    """(B,) the height of the last foot that was still."""

    def __init__(self, profile: Profile, height: Array) -> None:
        """The IMU starts at this (B,) height, with the robot standing on ground of height zero."""
        batch = len(height)
        self._footstep_s = profile.stride / 2
        self._mean = np.zeros((batch, _SIZE))
        self._mean[:, _HEIGHT] = height
        self._covariance = np.tile(np.diag(_INITIAL_DEVIATIONS**2), (batch, 1, 1))
        self._is_on_right_foot = np.zeros(batch, bool)
        self._since_takeover_s = np.full(batch, _STANDING_FROM * self._footstep_s)
        self.ground = np.zeros(batch)

    @property
    def height(self) -> Array:
        """(B,) h."""
        return self._mean[:, _HEIGHT]

    def step(self, rise: Rise, soles: Array, load: Array, span_s: float) -> None:
        """`soles` is how far each foot's lowest point is above the IMU, and `load` what it carries. Both are (B, 2)."""
        has_changed_foot = self._choose_supporting_foot(load, span_s)
        is_still = self._supporting_foot_is_still()
        foot_speed = np.where(is_still, _STILL_FOOT_M_S, _MOVING_FOOT_M_S)
        foot_motion_m = np.where(has_changed_foot, _NEW_FOOT_M, foot_speed * span_s)

        self._predict(rise, foot_motion_m, span_s)
        self._correct(np.where(self._is_on_right_foot, soles[:, 1], soles[:, 0]))
        self.ground = np.where(is_still, self._mean[:, _FOOT], self.ground)

    def _choose_supporting_foot(self, load: Array, span_s: float) -> Array:
        """Returns (B,) whether the other foot has just taken over."""
        more_on_left = load[:, 0] - load[:, 1]
        more_on_other = np.where(self._is_on_right_foot, more_on_left, -more_on_left)
        has_changed = more_on_other > _TAKEOVER_LOAD
        self._is_on_right_foot = self._is_on_right_foot ^ has_changed
        self._since_takeover_s = np.where(has_changed, 0.0, self._since_takeover_s + span_s)
        return has_changed

    def _supporting_foot_is_still(self) -> Array:
        since_s = self._since_takeover_s
        is_in_mid_stance = (since_s > _MID_STANCE_FROM_S) & (since_s < _MID_STANCE_UNTIL * self._footstep_s)
        is_standing = since_s > _STANDING_FROM * self._footstep_s
        return is_in_mid_stance | is_standing

    def _predict(self, rise: Rise, foot_motion_m: Array, span_s: float) -> None:
        transition = np.eye(_SIZE)
        transition[_HEIGHT, _SPEED] = span_s
        transition[_SPEED, _BIAS] = -span_s

        self._mean = self._mean @ transition.T
        self._mean[:, _HEIGHT] += rise.distance
        self._mean[:, _SPEED] += rise.speed

        self._covariance = transition @ self._covariance @ transition.T
        self._covariance[:, _SPEED, _SPEED] += rise.noise * span_s
        self._covariance[:, _BIAS, _BIAS] += _BIAS_WALK**2 * span_s
        self._covariance[:, _FOOT, _FOOT] += foot_motion_m**2

    def _correct(self, sole: Array) -> None:
        """The Kalman update for one number, whose gain is P H' / variance."""
        innovation = sole - self._mean @ _MEASUREMENT
        cross_covariance = self._covariance @ _MEASUREMENT  # P H'
        variance = cross_covariance @ _MEASUREMENT + _KINEMATIC_NOISE_M**2
        self._mean += cross_covariance * (innovation / variance)[:, None]
        self._covariance -= cross_covariance[:, :, None] * cross_covariance[:, None] / variance[:, None, None]


class Levelling:
    """Takes the ground to be level, and any change of its height for drift, until it is more than errors explain:

        |rise| > tan(level_slope) * distance + chance

    The rise and the distance are those of the last few seconds. Once a slope shows, what has been taken for drift in
    those seconds is given back, so that the rise counts in full.
    """

    def __init__(self, batch: int) -> None:
        self._last_ground = np.zeros(batch)
        self._drift = np.zeros(batch)
        self._smoothed_drift = np.zeros(batch)

        # Sums that forget with the time constant `_SLOPE_MEMORY_S`.
        self._recent_rise = np.zeros(batch)
        self._recent_displacement_w = np.zeros((batch, 2))
        self._recent_drift = np.zeros(batch)

    def step(self, ground: Array, moved_w: Array, level_slope: float, span_s: float) -> Array:
        """(B,) how much of the `ground`'s height is drift. `moved_w` is the (B, 2) displacement since the last step."""
        change = ground - self._last_ground
        self._last_ground = ground

        decay = math.exp(-span_s / _SLOPE_MEMORY_S)
        self._recent_rise = decay * self._recent_rise + change
        self._recent_displacement_w = decay * self._recent_displacement_w + moved_w
        distance = np.hypot(*self._recent_displacement_w.T)
        is_level = np.abs(self._recent_rise) < math.tan(level_slope) * distance + _CHANCE_RISE_M

        self._drift = self._drift + np.where(is_level, change, -self._recent_drift)
        self._recent_drift = np.where(is_level, decay * self._recent_drift + change, 0.0)

        share = -math.expm1(-span_s / _SMOOTHING_S)
        self._smoothed_drift = self._smoothed_drift + share * (self._drift - self._smoothed_drift)
        return self._smoothed_drift
