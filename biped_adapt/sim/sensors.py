"""Turns true motion into what a driver would report."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.kinematics import Kinematics, Mount
from biped_adapt.robot.signals import GRAVITY, Sensors
from biped_adapt.sim.orientation import Complementary, Versatile
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.sensor_sets import fit_sensors

# Standard deviations at rest: rad, rad/s, rad/s, m/s^2.
POSITION_NOISE, VELOCITY_NOISE, GYRO_NOISE, ACCELEROMETER_NOISE = 0.001, 0.1, 0.02, 0.2
_WALKING_RAD_S, _WALKING_S = 1.0, 0.2  # the IMU shakes in full once the fastest leg joint averages this for this long


class SensorModel:
    """Encoders and an IMU. Each robot has its own sensors and its own noise, whatever batch it is in.

    A seed in `makes` chooses a robot's sensors, which its seed does otherwise.
    """

    def __init__(self, plant: Plant, seeds: Sequence[int], makes: Sequence[int | None] | None = None) -> None:
        self._plant = plant
        self._kinematics = Kinematics(plant.profile)
        self._rngs = [np.random.default_rng([seed, 1]) for seed in seeds]
        pairs = zip(seeds, makes or seeds, strict=True)
        self._flaws = [np.random.default_rng([seed if make is None else make, 2]) for seed, make in pairs]
        self.fitted = [fit_sensors(*pair) for pair in zip(plant.scenarios, self._flaws, strict=True)]
        batch = len(seeds)
        self._joints = len(plant.profile.joint_names)
        spreads = [POSITION_NOISE, VELOCITY_NOISE, GYRO_NOISE, ACCELEROMETER_NOISE]
        self._spread = np.repeat(spreads, [self._joints, self._joints, 3, 3])
        self._noise, self._bias = np.zeros((2, batch, 1, len(self._spread)))
        self._tilt = np.zeros((batch, 1, 4))
        self._gravity_w = np.zeros((batch, 1, 3))
        self._smoothing = np.ones((batch, 1))
        self._scenarios: list[Scenario | None] = [None] * batch
        self._velocity_w = np.zeros((batch, 1, 3))
        self._pace = np.zeros((batch, 1, 1))
        self._imu: Mount | None = None  # the one that `_mount` was made from
        self._filtered: Array | None = None
        self._draw_flaws()
        self._orienters: list[Complementary | Versatile | None] = [None] * batch
        self._fresh = set(range(batch))
        self._samples = 0

    def _each(self, name: str) -> Array:
        return np.array([getattr(fitted, name) for fitted in self.fitted], float)[:, None, None]

    def _draw_flaws(self) -> None:
        each = self._each
        limit = self._plant.profile.torque_limit
        draws = np.array([rng.uniform(-1, 1, (1, 9 + self._joints)) for rng in self._flaws])
        gyro, offset, scale, torque = np.split(draws, [3, 6, 9], axis=-1)
        self._offset = np.concatenate(
            [gyro * each("gyro_offset_rad_s"), offset * each("accelerometer_offset_m_s2")], -1
        )
        self._scale = 1 + scale * each("accelerometer_scale_error")
        self._vibration = np.concatenate([each("gyro_vibration_rad_s"), each("accelerometer_vibration_m_s2")], -1)
        self._vibration = self._vibration.repeat(3, axis=-1)
        self._flex = each("joint_flex_rad") / limit
        self._step = each("encoder_step_rad")
        self._torque_gain = each("reports_torque") * (1 + torque * each("torque_error_fraction"))
        self._torque_noise = each("reports_torque") * each("torque_noise_fraction") * limit
        self._delay = each("imu_delay_s")[..., 0]
        self._jitter = each("stamp_jitter_s")[..., 0]
        self._halved = each("imu_half_rate")[..., 0].astype(int)
        longest = math.ceil((self._delay + self._jitter).max() / self._plant.sample_period) + 2
        self._history = np.zeros((len(draws), longest, 10))

    def restart(self, row: int) -> None:
        """The plant has stood this robot up again, by a jump that no IMU would feel."""
        self._fresh.add(row)
        self._velocity_w = self._velocity_w.copy()
        self._velocity_w[row] = self._pace[row] = 0.0

    def measure(self, truth: Truth) -> Sensors:
        for row, scenario in enumerate(self._plant.active):
            if scenario is not self._scenarios[row]:
                self._configure(row, scenario)
        joints = self._joints
        count = truth.position.shape[1]
        orientation, gyro, force = self._felt(truth)
        # Each sample is taken up to the jitter before or after its stamp; the IMU's first, then the joints'.
        flaws = np.array([rng.standard_normal((count, joints + 2)) for rng in self._flaws])
        late = self._jitter[..., None] * np.tanh(flaws[..., :2])
        encoder = truth.encoder + self._flex * truth.effort - truth.velocity * late[..., 1:]

        signals = np.concatenate([encoder, truth.velocity, gyro, force * self._scale], -1)
        noise = np.array([rng.standard_normal(signals.shape[1:]) for rng in self._rngs])
        signals += self._bias + self._noise * noise
        signals[..., -6:] += self._offset + self._shaking(truth) * noise[..., -6:]
        if self._filtered is not None and self._filters:
            for sample in signals.swapaxes(0, 1):
                self._filtered = sample[:] = self._filtered + self._smoothing * (sample - self._filtered)
        self._filtered = signals[:, -1]
        imu = self._delayed(self._oriented(orientation, signals[..., -6:]), late[..., 0])
        steps = np.round(signals[..., :joints] / np.where(self._step, self._step, 1.0))
        at_motors = Sensors(
            dt=np.array([self._plant.sample_period] * count),
            position=np.where(self._step, steps * self._step, signals[..., :joints]),
            velocity=signals[..., joints:-6],
            effort=truth.effort * self._torque_gain + self._torque_noise * flaws[..., 2:],
            orientation=imu[..., :4],
            gyro=imu[..., 4:7],
            specific_force=imu[..., 7:],
        )
        return self._plant.wiring.from_motors(at_motors)

    def _felt(self, truth: Truth) -> tuple[Array, Array, Array]:
        """The IMU's true orientation, angular velocity and specific force."""
        imu = self._kinematics.imu(truth.position, truth.velocity)
        if imu is not self._imu:
            self._imu = imu
            self._mount = rotations.multiply(imu.quaternion, self._tilt)
            self._mount_b = rotations.matrix(self._mount)
            self._off_center = imu.position_b.any()
        orientation = rotations.multiply(truth.orientation, self._mount)
        velocity_w = truth.linear_velocity_w
        if self._off_center:
            lever_b = rotations.cross(truth.angular_velocity_b, imu.position_b) + imu.linear_velocity_b
            velocity_w = velocity_w + rotations.rotate(rotations.matrix(truth.orientation), lever_b)
        change_w = velocity_w - np.concatenate([self._velocity_w, velocity_w[:, :-1]], axis=1)
        self._velocity_w = velocity_w[:, -1:]
        force_w = change_w / self._plant.sample_period - self._gravity_w
        gyro = rotations.unrotate(self._mount_b, truth.angular_velocity_b + imu.angular_velocity_b)
        return orientation, gyro, rotations.unrotate(rotations.matrix(orientation), force_w)

    def _shaking(self, truth: Truth) -> Array:
        """What vibration adds to the spread of the gyro and the accelerometer, (B, 1, 6)."""
        speed = np.abs(truth.velocity * ~self._plant.profile.in_arm).max(axis=-1, keepdims=True)
        share = -math.expm1(-speed.shape[1] * self._plant.sample_period / _WALKING_S)
        self._pace += share * (speed.mean(axis=1, keepdims=True) - self._pace)
        resting = self._noise[..., -6:]
        return np.maximum(self._vibration - resting, 0) * np.minimum(self._pace / _WALKING_RAD_S, 1.0)

    def _oriented(self, true: Array, rates: Array) -> Array:
        """The IMU's whole output, (B, K, 10). One that reports no orientation gives four zeros."""
        output = np.concatenate([true, rates], axis=-1)
        for row, fitted in enumerate(self.fitted):
            if row in self._fresh:
                self._power_on(row, true[row, 0])
            if orienter := self._orienters[row]:
                output[row, :, :4] = orienter.step(rates[row, :, :3], rates[row, :, 3:])
            elif fitted.orientation_filter == "none":
                output[row, :, :4] = 0.0
        while self._fresh:
            row = self._fresh.pop()
            self._history[row] = output[row, 0]
        return output

    def _power_on(self, row: int, orientation: Array) -> None:
        fitted = self.fitted[row]
        period = self._plant.sample_period
        gyro, force = np.split(self._bias[row, 0, -6:] + self._offset[row, 0], 2)
        force = force - self._scale[row, 0] * rotations.unrotate(rotations.matrix(orientation), self._gravity_w[row, 0])
        if fitted.orientation_filter == "complementary":
            self._orienters[row] = Complementary(period, fitted.orientation_gain_per_s, orientation, force)
        elif fitted.orientation_filter == "vqf":
            self._orienters[row] = Versatile(period, orientation, gyro, force)

    def _delayed(self, output: Array, late: Array) -> Array:
        """The IMU's newest row at each joint sample. At half rate, every other one repeats."""
        count = output.shape[1]
        kept = self._history.shape[1]
        line = np.concatenate([self._history, output], axis=1)
        self._history = line[:, count:]
        self._samples = self._samples + count
        age = np.maximum(np.round((self._delay + late) / self._plant.sample_period), 0).astype(int)
        index = np.arange(count) - age
        index -= self._halved * ((self._samples - count + index) % 2)
        return line[np.arange(len(line))[:, None], kept + index]

    def _configure(self, row: int, scenario: Scenario) -> None:
        self._scenarios[row] = scenario
        self._imu = None
        self._tilt[row] = np.roll(Rotation.from_euler("xy", scenario.imu_tilt_deg, degrees=True).as_quat(), 1)
        self._noise[row] = scenario.sensor_noise_scale * self._spread
        self._bias[row, 0, -6:] = [*scenario.gyro_bias_rad_s, *scenario.accelerometer_bias_m_s2]
        self._gravity_w[row, 0, 2] = -(scenario.gravity_m_s2 or GRAVITY)
        lag = scenario.sensor_filter_s
        self._smoothing[row] = -np.expm1(-self._plant.sample_period / lag) if lag else 1.0
        self._filters = bool((self._smoothing < 1).any())
