"""Turns true motion into what a driver would report."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.kinematics import Kinematics, Mount
from biped_adapt.robot.signals import GRAVITY, Sensors
from biped_adapt.sim.orientation import ComplementaryFilter, VqfFilter
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.sensor_sets import draw_sensor_flaws

# The standard deviations of the white noise at rest.
POSITION_NOISE = 0.001  # rad
VELOCITY_NOISE = 0.1  # rad/s
GYRO_NOISE = 0.02  # rad/s
ACCELEROMETER_NOISE = 0.2  # m/s^2

# The IMU vibrates in full once the fastest leg joint has averaged this speed for about this long.
_WALKING_RAD_S = 1.0
_WALKING_S = 0.2

# The noisy signals lie side by side: J angles, J speeds, and then the gyro and the accelerometer.
_INERTIAL = slice(-6, None)

# The IMU's output.
_ORIENTATION = slice(0, 4)
_GYRO = slice(4, 7)
_FORCE = slice(7, 10)


class SensorModel:
    """Encoders and an IMU. Each robot has its own sensors and its own noise, whatever batch it is in.

        angle  = quantize(low_pass(encoder + flex effort - speed lateness + noise))
        speed  = low_pass(speed + noise)
        gyro   = delay(low_pass(angular velocity + bias + noise))
        force  = delay(low_pass(scale specific force + bias + noise))
        effort = gain effort + noise

    The IMU's noise grows while the robot walks. Its orientation comes from a filter on its own gyro and force.
    A seed in `sensor_seeds` chooses a robot's sensors, which its seed does otherwise.
    """

    def __init__(self, plant: Plant, seeds: Sequence[int], sensor_seeds: Sequence[int | None] | None = None) -> None:
        batch = len(seeds)
        self._plant = plant
        self._kinematics = Kinematics(plant.profile)
        self._joints = len(plant.profile.joint_names)

        # What a robot's sensors are like for the whole walk.
        self._noise_rngs = [np.random.default_rng([seed, 1]) for seed in seeds]
        self._flaw_rngs = [
            np.random.default_rng([seed if sensor_seed is None else sensor_seed, 2])
            for seed, sensor_seed in zip(seeds, sensor_seeds or seeds, strict=True)
        ]
        self._flaws = [draw_sensor_flaws(*pair) for pair in zip(plant.scenarios, self._flaw_rngs, strict=True)]
        self._set_up_flaws()

        # What `_configure` takes from the scenario that is active.
        noises = [POSITION_NOISE, VELOCITY_NOISE, GYRO_NOISE, ACCELEROMETER_NOISE]
        self._usual_noise = np.repeat(noises, [self._joints, self._joints, 3, 3])
        self._scenarios: list[Scenario | None] = [None] * batch
        self._noise = np.zeros((batch, 1, len(self._usual_noise)))
        self._bias = np.zeros_like(self._noise)
        self._imu_tilt = np.zeros((batch, 1, 4))
        self._gravity_w = np.zeros((batch, 1, 3))
        self._low_pass_share = np.ones((batch, 1))
        self._has_low_pass = False

        # What carries over from one call to the next.
        self._samples = 0
        self._last_signals: Array | None = None
        self._last_imu_velocity_w = np.zeros((batch, 1, 3))
        self._leg_speed = np.zeros((batch, 1, 1))  # rad/s, low-passed
        self._mount: Mount | None = None  # the one that `_imu_to_base` was made from
        self._orientation_filters: list[ComplementaryFilter | VqfFilter | None] = [None] * batch
        self._rows_to_power_on = set(range(batch))

    def _flaw(self, name: str) -> Array:
        """(B, 1, 1) one field of each robot's `SensorFlaws`."""
        return np.array([getattr(flaws, name) for flaws in self._flaws], float)[:, None, None]

    def _set_up_flaws(self) -> None:
        """Draws each axis's and each joint's error within the bounds of its robot's flaws."""
        flaw = self._flaw
        draws = np.array([rng.uniform(-1, 1, (1, 9 + self._joints)) for rng in self._flaw_rngs])
        gyro_draw, force_draw, scale_draw, effort_draw = np.split(draws, [3, 6, 9], axis=-1)

        offsets = [gyro_draw * flaw("gyro_offset_rad_s"), force_draw * flaw("accelerometer_offset_m_s2")]
        vibrations = [flaw("gyro_vibration_rad_s"), flaw("accelerometer_vibration_m_s2")]
        self._inertial_offset = np.concatenate(offsets, axis=-1)
        self._vibration = np.concatenate(vibrations, axis=-1).repeat(3, axis=-1)
        self._force_scale = 1 + scale_draw * flaw("accelerometer_scale_error")

        limit = self._plant.profile.torque_limit
        reports_torque = flaw("reports_torque") > 0
        self._flex_rad_per_nm = flaw("joint_flex_rad") / limit
        self._encoder_step = flaw("encoder_step_rad")
        self._effort_gain = np.where(reports_torque, 1 + effort_draw * flaw("torque_error_fraction"), 0.0)
        self._effort_noise = np.where(reports_torque, flaw("torque_noise_fraction") * limit, 0.0)

        self._imu_delay_s = flaw("imu_delay_s")[..., 0]
        self._jitter_s = flaw("stamp_jitter_s")[..., 0]
        self._has_half_rate = flaw("imu_half_rate")[..., 0] > 0
        longest_delay = math.ceil((self._imu_delay_s + self._jitter_s).max() / self._plant.sample_period) + 2
        self._imu_history = np.zeros((len(draws), longest_delay, _FORCE.stop))

    def _configure(self, row: int, scenario: Scenario) -> None:
        self._scenarios[row] = scenario
        self._mount = None
        self._imu_tilt[row] = np.roll(Rotation.from_euler("xy", scenario.imu_tilt_deg, degrees=True).as_quat(), 1)
        self._noise[row] = scenario.sensor_noise_scale * self._usual_noise
        self._bias[row, 0, _INERTIAL] = [*scenario.gyro_bias_rad_s, *scenario.accelerometer_bias_m_s2]
        self._gravity_w[row, 0, 2] = -(scenario.gravity_m_s2 or GRAVITY)

        time_constant_s = scenario.sensor_filter_s
        self._low_pass_share[row] = -np.expm1(-self._plant.sample_period / time_constant_s) if time_constant_s else 1.0
        self._has_low_pass = bool((self._low_pass_share < 1).any())

    def restart(self, row: int) -> None:
        """The plant has stood this robot up again, by a jump that its IMU must not measure."""
        self._rows_to_power_on.add(row)
        self._last_imu_velocity_w = self._last_imu_velocity_w.copy()  # it may be a view of a `Truth`
        self._last_imu_velocity_w[row] = 0.0
        self._leg_speed[row] = 0.0

    def measure(self, truth: Truth) -> Sensors:
        """Call it once for each `Truth` of the plant, in order."""
        for row, scenario in enumerate(self._plant.active):
            if scenario is not self._scenarios[row]:
                self._configure(row, scenario)
        joints = self._joints
        count = truth.position.shape[1]

        # The IMU and the joints are each sampled up to the jitter before or after their stamp.
        draws = np.array([rng.standard_normal((count, joints + 2)) for rng in self._flaw_rngs])
        lateness_s = self._jitter_s[..., None] * np.tanh(draws[..., :2])
        imu_lateness_s = lateness_s[..., 0]
        joint_lateness_s = lateness_s[..., 1:]
        effort_draws = draws[..., 2:]

        orientation, gyro, force = self._true_imu(truth)
        encoder = truth.encoder + self._flex_rad_per_nm * truth.effort - truth.velocity * joint_lateness_s
        signals = np.concatenate([encoder, truth.velocity, gyro, force * self._force_scale], axis=-1)
        self._add_noise(signals, truth)
        self._low_pass(signals)

        imu = self._delayed(self._imu_output(orientation, signals[..., _INERTIAL]), imu_lateness_s)
        at_motors = Sensors(
            dt=np.array([self._plant.sample_period] * count),
            position=self._quantized(signals[..., :joints]),
            velocity=signals[..., joints : 2 * joints],
            effort=truth.effort * self._effort_gain + self._effort_noise * effort_draws,
            orientation=imu[..., _ORIENTATION],
            gyro=imu[..., _GYRO],
            specific_force=imu[..., _FORCE],
        )
        return self._plant.wiring.from_motors(at_motors)

    def _true_imu(self, truth: Truth) -> tuple[Array, Array, Array]:
        """The IMU's true orientation (B, K, 4), and its angular velocity and specific force (B, K, 3)."""
        mount = self._kinematics.imu(truth.position, truth.velocity)
        if mount is not self._mount:  # an IMU that is fixed to the base always has the same
            self._mount = mount
            self._imu_to_base = rotations.multiply(mount.quaternion, self._imu_tilt)
            self._imu_to_base_matrix = rotations.matrix(self._imu_to_base)
            self._is_off_center = mount.position_b.any()
        orientation = rotations.multiply(truth.orientation, self._imu_to_base)
        gyro = rotations.unrotate(self._imu_to_base_matrix, truth.angular_velocity_b + mount.angular_velocity_b)

        velocity_w = truth.linear_velocity_w
        if self._is_off_center:
            relative_b = rotations.cross(truth.angular_velocity_b, mount.position_b) + mount.linear_velocity_b
            velocity_w = velocity_w + rotations.rotate(rotations.matrix(truth.orientation), relative_b)

        change_w = velocity_w - np.concatenate([self._last_imu_velocity_w, velocity_w[:, :-1]], axis=1)
        self._last_imu_velocity_w = velocity_w[:, -1:]
        force_w = change_w / self._plant.sample_period - self._gravity_w
        return orientation, gyro, rotations.unrotate(rotations.matrix(orientation), force_w)

    def _add_noise(self, signals: Array, truth: Truth) -> None:
        """In place, with the biases."""
        draws = np.array([rng.standard_normal(signals.shape[1:]) for rng in self._noise_rngs])
        signals += self._bias + self._noise * draws
        signals[..., _INERTIAL] += self._inertial_offset + self._added_vibration(truth) * draws[..., _INERTIAL]

    def _added_vibration(self, truth: Truth) -> Array:
        """What walking adds to the standard deviations of the gyro and the accelerometer, (B, 1, 6)."""
        leg_speeds = np.where(self._plant.profile.in_arm, 0.0, np.abs(truth.velocity))
        fastest = leg_speeds.max(axis=-1, keepdims=True)
        share = -math.expm1(-fastest.shape[1] * self._plant.sample_period / _WALKING_S)
        self._leg_speed += share * (fastest.mean(axis=1, keepdims=True) - self._leg_speed)

        beyond_rest = np.maximum(self._vibration - self._noise[..., _INERTIAL], 0)
        return beyond_rest * np.minimum(self._leg_speed / _WALKING_RAD_S, 1.0)

    def _low_pass(self, signals: Array) -> None:
        """In place, with a first-order filter."""
        if self._has_low_pass and self._last_signals is not None:
            last = self._last_signals
            for sample in signals.swapaxes(0, 1):
                last = last + self._low_pass_share * (sample - last)
                sample[:] = last
        self._last_signals = signals[:, -1]

    def _quantized(self, angles: Array) -> Array:
        has_steps = self._encoder_step > 0
        steps = np.round(angles / np.where(has_steps, self._encoder_step, 1.0))
        return np.where(has_steps, steps * self._encoder_step, angles)

    def _imu_output(self, true_orientation: Array, inertial: Array) -> Array:
        """The IMU's whole output, (B, K, 10). One that reports no orientation gives four zeros."""
        output = np.concatenate([true_orientation, inertial], axis=-1)
        for row, flaws in enumerate(self._flaws):
            if row in self._rows_to_power_on:
                self._power_on(row, true_orientation[row, 0])
            orientation_filter = self._orientation_filters[row]
            if orientation_filter is not None:
                output[row, :, _ORIENTATION] = orientation_filter.step(inertial[row, :, :3], inertial[row, :, 3:])
            elif flaws.orientation_filter == "none":
                output[row, :, _ORIENTATION] = 0.0

        for row in self._rows_to_power_on:  # a delayed IMU repeats its first sample until that is due
            self._imu_history[row] = output[row, 0]
        self._rows_to_power_on.clear()
        return output

    def _power_on(self, row: int, orientation: Array) -> None:
        """Starts a robot's orientation filter on what its IMU reads at rest."""
        gyro, force_bias = np.split(self._bias[row, 0, _INERTIAL] + self._inertial_offset[row, 0], 2)
        gravity = rotations.unrotate(rotations.matrix(orientation), self._gravity_w[row, 0])
        force = force_bias - self._force_scale[row, 0] * gravity

        flaws = self._flaws[row]
        period = self._plant.sample_period
        if flaws.orientation_filter == "complementary":
            self._orientation_filters[row] = ComplementaryFilter(
                period, flaws.orientation_gain_per_s, orientation, force
            )
        elif flaws.orientation_filter == "vqf":
            self._orientation_filters[row] = VqfFilter(period, orientation, gyro, force)

    def _delayed(self, output: Array, lateness_s: Array) -> Array:
        """The IMU's newest row at each joint sample. At half rate, every other one repeats."""
        count = output.shape[1]
        history_length = self._imu_history.shape[1]
        line = np.concatenate([self._imu_history, output], axis=1)
        self._imu_history = line[:, count:]

        # (B, K) indices from the start of `output`, so that those below zero are in the history.
        age = np.maximum(np.round((self._imu_delay_s + lateness_s) / self._plant.sample_period), 0).astype(int)
        index = np.arange(count) - age
        index -= np.where(self._has_half_rate, (self._samples + index) % 2, 0)
        self._samples += count
        return line[np.arange(len(line))[:, None], history_length + index]
