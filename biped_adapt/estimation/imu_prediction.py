"""The first half of the estimator's step: it moves the filter on by the IMU's samples.

`BaseFilter.predict` does the integration. This module decides which of the IMU's signals can be used, and how noisy
the acceleration is. That noise sets how far the filter trusts the IMU against the legs. Its power density is

    q = vibration^2 + excess_foot_speed^2 / RECOVERY_S + (MISSED_ACCELERATION gap)^2 / span + acceleration_noise^2
"""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array, norm
from biped_adapt.core.bounded import clamp
from biped_adapt.estimation.base_filter import BaseFilter
from biped_adapt.estimation.ground_height import Rise
from biped_adapt.estimation.health import Health
from biped_adapt.estimation.health.imu import angle_from_up
from biped_adapt.estimation.parameters import EstimatorParameters
from biped_adapt.estimation.running_mean import RunningMean
from biped_adapt.robot.signals import GRAVITY, Sensors

# Noise densities of the acceleration, in m/s^1.5.
_SMOOTH_NOISE = 0.02  # what a good IMU shows in a walk, and `acceleration_noise` already covers
_LARGEST_VIBRATION_NOISE = 0.8
_NO_ACCELEROMETER_NOISE = 1.5  # the base's own acceleration in a walk, when nothing measures it
_VIBRATION_FACTOR = 4.0  # a shaking IMU also misses impacts, so its vibration counts severalfold
_HARMLESS_REPEATS = 2.5  # an IMU that repeats each value more often than this is slow enough to miss impacts too

_USUAL_FOOT_SPEED_M_S = 0.12  # standing feet that seem to keep moving faster than this show a wrong velocity
_RECOVERY_S = 0.1  # within which the filter should then give that velocity up
_LONGEST_GYRO_PERIOD_S = 0.011  # sparser samples miss too much of the motion
_LONGEST_HARMLESS_GAP_S = 0.03
_MISSED_ACCELERATION_M_S2 = 5.0  # by which the acceleration may be off across a longer gap in the samples
_ORIENTATION_JUMP_RAD = 0.3  # in one step and beyond what the gyro saw, which no robot can do
_LOST_TILT_RAD = 0.45  # between the filter's vertical and the mean specific force, from which it starts again
_LEAST_MEAN_FORCE = 0.3 * GRAVITY  # an accelerometer that reads less is in other units, or has gravity taken out
_MEMORY_S = 0.5  # of the running means: about a step of the feet


def orientation_at_rest(sensors: Sensors) -> Array:
    """The IMU's orientation: as it reports it, or else the smallest turn that makes its force point up."""
    x, y, z = sensors.specific_force.mean(axis=1).T
    levelling = np.stack([np.sqrt(x * x + y * y + z * z) + z + 1e-9, y, -x, np.zeros_like(z)], axis=1)
    return np.where(sensors.oriented[:, None], sensors.orientation[:, -1], levelling / norm(levelling)[:, None])


class Vibration:
    """Measures the accelerometer's noise from the second differences of its samples, which the motion hardly has.

    For white noise of deviation s, the mean of |f[k] - 2 f[k - 2] + f[k - 4]| is s sqrt(12 / pi), and the density is
    s sqrt(dt). The differences skip a row, since many drivers send each value twice.
    """

    def __init__(self, first_samples: Array) -> None:
        self._last_samples = first_samples[:, :1].repeat(4, axis=1)
        self._density = RunningMean(_MEMORY_S)
        self._new_share = RunningMean(_MEMORY_S)

    def step(self, sensors: Sensors, span: float) -> tuple[Array, Array]:
        """The noise density that it adds (B,), and how many times each value is sent (B,)."""
        forces = np.concatenate([self._last_samples, sensors.specific_force], axis=1)
        self._last_samples = forces[:, -4:]

        is_new = (forces[:, 4:] != forces[:, 3:-1]).any(axis=2)
        repeats = 1 / np.maximum(self._new_share.step(is_new.mean(axis=1), span), 0.05)

        second_differences = forces[:, 4:] - 2 * forces[:, 2:-2] + forces[:, :-4]
        density = np.abs(second_differences).mean(axis=(1, 2)) * np.sqrt(np.pi / 12 * span / len(sensors.dt))
        density = self._density.step(density, span) * np.maximum(repeats / _HARMLESS_REPEATS, 1.0) ** 1.5
        return clamp(_VIBRATION_FACTOR * (density - _SMOOTH_NOISE), 0.0, _LARGEST_VIBRATION_NOISE), repeats


class ImuPrediction:
    uses_accelerometer: Array
    """(B,) whether it was used in the last step."""
    unreported_turn: Array
    """(B, 3) rad: what the gyro has turned by in the last step, and the reported orientation has not."""
    rise: Rise
    """What the last step's prediction did to the height."""

    def __init__(self, base: BaseFilter, health: Health, first: Sensors) -> None:
        self._filter = base
        self._health = health
        self._last_orientation = first.orientation[:, -1]
        self._vibration = Vibration(first.specific_force)
        self._mean_force_w = RunningMean(_MEMORY_S)
        self.uses_accelerometer = np.ones(len(first.gyro), bool)

    def step(self, sensors: Sensors, span: float, foot_velocity_w: Array, params: EstimatorParameters) -> None:
        """`span` is the samples' duration in s. `foot_velocity_w` (B, 3) is how the standing feet seem to move."""
        health = self._health
        turn = self._reported_turn(sensors)
        health.see_imu(sensors, turn, span)
        has_orientation = sensors.oriented & health.sound("imu", "orientation")
        vibration, repeats = self._vibration.step(sensors, span)

        # The change of the reported orientation stands in for a gyro that is broken or too slow.
        gyro_period = np.maximum(repeats * sensors.dt.mean(), sensors.dt.max())
        gyro_is_poor = ~health.sound("gyro") | (gyro_period > _LONGEST_GYRO_PERIOD_S)
        gyro = np.where((has_orientation & gyro_is_poor)[:, None, None], turn[:, None] / span, sensors.gyro)

        force = sensors.specific_force.mean(axis=1)
        shows_gravity = force.any(axis=1) & (norm(health.mean_force) > _LEAST_MEAN_FORCE)
        self.uses_accelerometer = health.sound("imu", "accelerometer") & shows_gravity

        noise = np.where(self.uses_accelerometer, vibration, _NO_ACCELEROMETER_NOISE) ** 2
        noise += np.maximum(norm(foot_velocity_w) - _USUAL_FOOT_SPEED_M_S, 0) ** 2 / _RECOVERY_S
        noise += (_MISSED_ACCELERATION_M_S2 * max(sensors.dt.max() - _LONGEST_HARMLESS_GAP_S, 0.0)) ** 2 / span
        noise += params.acceleration_noise**2
        self._integrate(sensors, span, gyro, noise, params.bias_walk)

        rotation = rotations.matrix(self._filter.orientation)
        self._follow_reported_tilt(sensors, rotation, has_orientation & ~self.uses_accelerometer, span)
        self._restart_if_lost(sensors, rotations.rotate(rotation, force), span)

    def _reported_turn(self, sensors: Sensors) -> Array:
        """(B, 3) since the last step. A heading that is set anew, or an orientation that comes or goes, is no turn."""
        orientation = sensors.orientation[:, -1]
        reported = rotations.turn_between(self._last_orientation, orientation)
        by_gyro = sensors.dt @ sensors.gyro
        has_jumped = norm(reported) > _ORIENTATION_JUMP_RAD + 2 * norm(by_gyro)
        is_missing = ~self._last_orientation.any(axis=1) | ~sensors.oriented
        turn = np.where((has_jumped | is_missing)[:, None], by_gyro, reported)
        self._last_orientation = orientation
        self.unreported_turn = by_gyro - turn
        return turn

    def _integrate(self, sensors: Sensors, span: float, gyro: Array, noise: Array, bias_walk: float) -> None:
        base = self._filter
        height_before = base.position_w[:, 2].copy()
        climb_before = base.velocity_w[:, 2].copy()
        base.predict(sensors.dt, gyro, sensors.specific_force, self.uses_accelerometer, noise, bias_walk)
        self.rise = Rise(
            distance=base.position_w[:, 2] - height_before - climb_before * span,
            speed=base.velocity_w[:, 2] - climb_before,
            noise=noise,
        )

    def _follow_reported_tilt(self, sensors: Sensors, rotation: Array, rows: Array, span: float) -> None:
        """Without an accelerometer, nothing else keeps the filter's tilt from drifting. It follows within a second."""
        if rows.any():
            reported_up_w = rotations.rotate(rotation, rotations.matrix(sensors.orientation[:, -1])[:, 2])
            tilt_error_w = reported_up_w[:, [1, 0]] * [1, -1]
            self._filter.tilt_by(np.where(rows[:, None], span * tilt_error_w, 0.0))

    def _restart_if_lost(self, sensors: Sensors, force_w: Array, span: float) -> None:
        """On average the specific force points up. If it does not, the filter's tilt is too wrong to recover."""
        upright_w = [0, 0, GRAVITY]
        mean_w = self._mean_force_w.step(np.where(self.uses_accelerometer[:, None], force_w, upright_w), span)
        if not self._mean_force_w.settled:
            return
        is_lost = (angle_from_up(mean_w) > _LOST_TILT_RAD) & self._health.sound("orientation")
        if is_lost.any():
            self._filter.restart(is_lost, orientation_at_rest(sensors))
            mean_w[is_lost] = upright_w
