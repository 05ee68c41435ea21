"""Turns true motion into what a driver would report."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from biped_adapt.robot import rotations
from biped_adapt.robot.kinematics import Kinematics, Mount
from biped_adapt.robot.signals import GRAVITY, Array, Sensors
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scenario import Scenario

# Standard deviations: rad, rad/s, rad/s, m/s^2.
POSITION_NOISE, VELOCITY_NOISE, GYRO_NOISE, ACCELEROMETER_NOISE = 0.001, 0.1, 0.02, 0.2


class SensorModel:
    """Encoders and an IMU. Each robot has its own noise, whatever batch it is in."""

    def __init__(self, plant: Plant, seeds: Sequence[int]) -> None:
        self._plant = plant
        self._kinematics = Kinematics(plant.profile)
        self._rngs = [np.random.default_rng([seed, 1]) for seed in seeds]
        batch, self._joints = len(seeds), len(plant.profile.joint_names)
        spreads = [POSITION_NOISE, VELOCITY_NOISE, GYRO_NOISE, ACCELEROMETER_NOISE]
        self._spread = np.repeat(spreads, [self._joints, self._joints, 3, 3])
        self._noise, self._bias = np.zeros((2, batch, 1, len(self._spread)))
        self._tilt = np.zeros((batch, 1, 4))
        self._gravity_w, self._smoothing = np.zeros((batch, 1, 3)), np.ones((batch, 1))
        self._scenarios: list[Scenario | None] = [None] * batch
        self._velocity_w = np.zeros((batch, 1, 3))
        self._imu: Mount | None = None  # the one that `_mount` was made from
        self._filtered: Array | None = None

    def measure(self, truth: Truth) -> Sensors:
        for row, scenario in enumerate(self._plant.active):
            if scenario is not self._scenarios[row]:
                self._configure(row, scenario)
        period, joints = self._plant.sample_period, self._joints
        imu = self._kinematics.imu(truth.position, truth.velocity)
        if imu is not self._imu:
            self._imu, self._mount = imu, rotations.multiply(imu.quaternion, self._tilt)
            self._mount_b, self._off_center = rotations.matrix(self._mount), imu.position_b.any()
        orientation = rotations.multiply(truth.orientation, self._mount)
        velocity_w = truth.linear_velocity_w
        if self._off_center:
            lever_b = rotations.cross(truth.angular_velocity_b, imu.position_b) + imu.linear_velocity_b
            velocity_w = velocity_w + rotations.rotate(rotations.matrix(truth.orientation), lever_b)
        acceleration_w = (velocity_w - np.concatenate([self._velocity_w, velocity_w[:, :-1]], axis=1)) / period
        self._velocity_w = velocity_w[:, -1:]
        force = rotations.unrotate(rotations.matrix(orientation), acceleration_w - self._gravity_w)
        gyro = rotations.unrotate(self._mount_b, truth.angular_velocity_b + imu.angular_velocity_b)

        signals = np.concatenate([truth.encoder, truth.velocity, gyro, force], -1)
        noise = np.array([rng.standard_normal(signals.shape[1:]) for rng in self._rngs])
        signals += self._bias + self._noise * noise
        if self._filtered is not None and self._filters:
            for sample in signals.swapaxes(0, 1):
                self._filtered = sample[:] = self._filtered + self._smoothing * (sample - self._filtered)
        self._filtered = signals[:, -1]
        return Sensors(
            dt=np.array([period] * signals.shape[1]),
            position=signals[..., :joints],
            velocity=signals[..., joints:-6],
            effort=truth.effort,
            orientation=orientation,
            gyro=signals[..., -6:-3],
            specific_force=signals[..., -3:],
        )

    def _configure(self, row: int, scenario: Scenario) -> None:
        self._scenarios[row], self._imu = scenario, None
        self._tilt[row] = np.roll(Rotation.from_euler("xy", scenario.imu_tilt_deg, degrees=True).as_quat(), 1)
        self._noise[row] = scenario.sensor_noise_scale * self._spread
        self._bias[row, 0, -6:] = [*scenario.gyro_bias_rad_s, *scenario.accelerometer_bias_m_s2]
        self._gravity_w[row, 0, 2] = -(scenario.gravity_m_s2 or GRAVITY)
        lag = scenario.sensor_filter_s
        self._smoothing[row] = -np.expm1(-self._plant.sample_period / lag) if lag else 1.0
        self._filters = bool((self._smoothing < 1).any())
