"""Smoothed moments of a walk at which one foot carries the robot, or both stand on the ground."""

import numpy as np
from scipy.ndimage import binary_erosion, uniform_filter1d
from scipy.signal.windows import hann

from biped_adapt.control.contact import ground_force
from biped_adapt.robot import rotations
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY, Array
from biped_adapt.twin.walk import Walk

_SPACING_S = 0.02
_CLEARANCE_M, _SURELY_UP_M = 0.01, 0.025  # a swinging leg's inertia can pass for a load, which a height cannot
_FEWEST = 60  # moments on each foot


def _accelerometer_bias(walk: Walk, spells: Array) -> Array:
    """In the IMU's frame: the one without which the integrated velocity would run away."""
    sensors = walk.sensors
    rotation, dt = rotations.matrix(sensors.orientation[0]), sensors.dt[:, None]
    gained = np.cumsum((rotations.rotate(rotation, sensors.specific_force[0]) - [0, 0, GRAVITY]) * dt, axis=0)
    leverage = np.cumsum(rotation * dt[..., None], axis=0)
    for spell in np.unique(spells):
        gained[spells == spell] -= gained[spells == spell].mean(axis=0)
        leverage[spells == spell] -= leverage[spells == spell].mean(axis=0)
    return np.linalg.lstsq(leverage.reshape(-1, 3), gained.ravel(), rcond=None)[0]


class Moments:
    """N moments. Signals are in the base's frame, by the IMU's mounting in the profile."""

    def __init__(self, walk: Walk, profile: Profile, window_s: float) -> None:
        self.period = period = walk.period
        sensors, kinematics = walk.sensors, Kinematics(profile)
        gaps = np.abs(np.diff(walk.stamps, prepend=walk.stamps[0] - 1) * 1e-9 - period) > 2.5 * period
        times = np.cumsum(np.where(gaps, period, sensors.dt))
        grid = np.arange(times[0], times[-1], period)

        def even(signal: Array) -> Array:
            return np.column_stack([np.interp(grid, times, column) for column in signal.T])

        imu = kinematics.imu(sensors.position[0], sensors.velocity[0])
        force = sensors.specific_force[0] - _accelerometer_bias(walk, gaps.cumsum())
        up, gyro, force = (
            even(rotations.rotate(imu.rotation_b, signal))
            for signal in (rotations.matrix(sensors.orientation[0])[:, 2], sensors.gyro[0], force)
        )
        lever, slide, twist = (
            even(np.broadcast_to(part, (len(times), 3)))
            for part in (imu.position_b, imu.linear_velocity_b, imu.angular_velocity_b)
        )
        position, velocity, self.raw_effort = (even(x[0]) for x in (sensors.position, sensors.velocity, sensors.effort))
        self.raw_velocity = velocity = 0.5 * (velocity + np.diff(position, axis=0, prepend=position[:1]) / period)

        reach = max(3, round(window_s / period / 2))
        kernel = hann(2 * reach + 3)[1:-1]
        self._kernel, self._offsets = kernel / kernel.sum(), np.arange(-reach, reach + 1)
        whole = binary_erosion(even(gaps[:, None])[:, 0] == 0, np.ones(2 * reach + 7, bool))
        self._centers = np.arange(reach + 3, len(grid) - reach - 3, max(1, round(_SPACING_S / period)))
        usable = whole[self._centers]

        self.position, self.velocity, self.acceleration = (
            self.state(position),
            self.state(velocity),
            self.rate(velocity),
        )
        self.effort, self.effort_rate = self.mean(self.raw_effort), self.rate(self.raw_effort)
        self.up, self.spin, self.spin_rate = self.state(up), self.state(gyro - twist), self.rate(gyro - twist)
        lever, cross = self.state(lever), rotations.cross
        carried = cross(self.spin_rate, lever) + cross(self.spin, cross(self.spin, lever) + 2 * self.state(slide))
        self.specific_force = self.mean(force) - carried - self.rate(slide)
        self.creep = uniform_filter1d(velocity, max(1, round(0.014 / period)), axis=0)
        """(T, J) joint speeds with little noise, for the direction of friction."""
        self.times = grid[self._centers]
        self._keep(usable, profile, kinematics)

    def mean(self, signal: Array) -> Array:
        """(N, C) of a (T, C) signal whose samples hold since the one before, as torques do."""
        return self._kernel @ signal[self._centers[:, None] + self._offsets]

    def state(self, signal: Array) -> Array:
        """The same for one whose samples are of an instant."""
        return self._kernel @ signal[self._centers[:, None] + self._offsets - 1]

    def rate(self, signal: Array) -> Array:
        return (self.mean(signal) - self.state(signal)) / self.period

    def _keep(self, usable: Array, profile: Profile, kinematics: Kinematics) -> None:
        """Sets `support` (N,), 0 or 1 for the one foot and 2 for both, and drops the other moments."""
        legs = kinematics.legs(self.position, self.velocity, self.specific_force)
        load = rotations.rotate(ground_force(legs, self.effort, kinematics.weight), self.up)
        soles = [
            legs.position_b[:, side, None] + foot.sole_m @ legs.rotation_b[:, side].swapaxes(1, 2)
            for side, foot in enumerate(profile.feet)
        ]
        left, right = (rotations.rotate(sole, self.up).min(axis=1) for sole in soles)
        both = usable & (load.min(axis=1) > 0.25) & (np.abs(right - left) < _SURELY_UP_M)
        above = right - left - (np.median((right - left)[both]) if both.any() else 0.0)  # less the encoders' error
        self.support = np.where(both & (np.abs(above) < _CLEARANCE_M), 2, -1)
        for side, sign in enumerate((1, -1)):
            free = sign * above > np.where(load[:, 1 - side] < 0.2, _CLEARANCE_M, _SURELY_UP_M)
            alone = usable & free & (load[:, side] > 0.4)
            self.support[binary_erosion(alone)] = side
            if (self.support == side).sum() < _FEWEST:
                raise BipedAdaptError("has no walking: the feet do not take turns in carrying the robot")
        kept = self.support >= 0
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and len(value) == len(kept):
                setattr(self, name, value[kept])
