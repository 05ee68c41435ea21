"""A contact-aided Kalman filter for the base's velocity and position.

The IMU's orientation is trusted, which makes the filter linear and alike on the three world axes,
so that one small covariance serves them all. Each axis has five states: the IMU's position,
velocity and acceleration bias, and the position of each foot. The IMU predicts; leg kinematics
measure the feet relative to it. A loaded foot is expected to roll about its lowest point; an
unloaded, raised or slipping one is free to move.
"""

import numpy as np

from biped_adapt.control.contact import foot_load
from biped_adapt.robot import rotations
from biped_adapt.robot.kinematics import Kinematics, Mount
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY, Array, RobotState, Sensors

_POSITION, _VELOCITY, _BIAS, _FEET = 0, 1, 2, np.array([3, 4])
_MEASURE = np.array([[-1.0, 0, 0, 1, 0], [-1.0, 0, 0, 0, 1]])
_SWING_SPEED = 10.0  # m/s: far more than any foot moves
_LEVELLING_S = 0.3
_ROLL_HEIGHT_M = 0.003  # sole points this close to the lowest share the contact


class EstimatorParameters(Parameters):
    ramped = True

    acceleration_noise: float = parameter(0.02, "Noise density of the acceleration", "m/s^1.5", 0.001, 5.0)
    bias_walk: float = parameter(0.01, "How fast the acceleration's bias may wander", "m/s^2.5", 0.0, 1.0)
    kinematic_noise: float = parameter(0.002, "Error of a foot's position from the encoders", "m", 0.0001, 0.1)
    stance_slip: float = parameter(0.02, "Speed at which a firmly loaded foot may creep", "m/s", 0.001, 1.0)
    contact_load: float = parameter(0.6, "Load from which a foot counts as firm", "body weights", 0.05, 1.5)
    contact_height: float = parameter(0.03, "Height above the other foot that casts doubt on contact", "m", 0.002, 0.5)
    slip_threshold: float = parameter(0.004, "Surprise in a foot's position that counts as a slip", "m", 0.0005, 0.5)


class StateEstimator:
    """Takes all samples since its last step, and returns the state at the last of them."""

    def __init__(self, profile: Profile, params: EstimatorParameters | None = None) -> None:
        self.params = params or EstimatorParameters()
        self._kinematics = Kinematics(profile)
        self.level_ground = False
        """Whether to keep the ground at zero. Otherwise the height drifts, by about a millimeter with each step."""
        count = max(len(foot.sole_m) for foot in profile.feet)
        self._soles = np.array([np.resize(foot.sole_m, (count, 3)) for foot in profile.feet])
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._mean = np.zeros((batch, 5, 3))
        self._covariance = np.tile(np.diag([0.0, 0.1, 0.05, 1.0, 1.0]) ** 2, (batch, 1, 1))
        self._last: tuple[Array, Array, Array] | None = None

    def attitude(self, sensors: Sensors) -> tuple[Array, Array]:
        """The base's orientation and angular velocity, which need no filter."""
        return _attitude(sensors, self._kinematics.imu(sensors.position[:, -1], sensors.velocity[:, -1]))

    def step(self, sensors: Sensors) -> RobotState:
        position = sensors.position[:, -1]
        imu = self._kinematics.imu(position, sensors.velocity[:, -1])
        orientation, spin_b = _attitude(sensors, imu)
        rotation = rotations.matrix(orientation)
        acceleration_w = rotations.rotate(rotations.matrix(sensors.orientation), sensors.specific_force)
        acceleration_w[..., 2] -= GRAVITY

        recent = slice(sensors.position.shape[1] // 2, None)
        force_b = rotations.rotate(imu.rotation_b, sensors.specific_force[:, recent].mean(axis=1))
        legs = self._kinematics.legs(position, sensors.velocity[:, recent].mean(axis=1), force_b)
        load = foot_load(legs, sensors.effort[:, recent].mean(axis=1), rotation[:, 2], self._kinematics.weight)
        feet_w = rotations.rotate(rotation[:, None], legs.position_b - imu.position_b[..., None, :])
        soles_w = self._soles @ (rotation[:, None] @ legs.rotation_b).swapaxes(-1, -2)  # from each foot's origin
        heights = feet_w[..., 2] + soles_w[..., 2].min(axis=-1)
        yaw = rotations.heading(rotation)

        if self._last is None:
            self._mean[:, _POSITION, 2] = -heights.min(axis=1)
            self._mean[:, _FEET] = self._mean[:, _POSITION, None] + feet_w
        else:
            last_soles_w, last_load, last_yaw = self._last
            self._predict(sensors.dt, acceleration_w, yaw - last_yaw)
            self._mean[:, _FEET] += _rolled(last_soles_w, soles_w)
            self._correct(feet_w, np.minimum(load, last_load), heights, float(sensors.dt.sum()))
        self._last = soles_w, load, yaw
        if self.level_ground:
            ground = self._mean[:, _POSITION, 2] + heights.min(axis=1)
            self._mean[:, [_POSITION, *_FEET], 2] += ground[:, None] * np.expm1(-sensors.dt.sum() / _LEVELLING_S)

        velocity_b = rotations.unrotate(rotation, self._mean[:, _VELOCITY])
        return RobotState(
            position=position,
            velocity=sensors.velocity[:, -1],
            effort=sensors.effort.mean(axis=1),
            orientation=orientation,
            angular_velocity_b=spin_b,
            linear_velocity_b=velocity_b - rotations.cross(spin_b, imu.position_b) - imu.linear_velocity_b,
            base_position_w=self._mean[:, _POSITION] - rotations.rotate(rotation, imu.position_b),
            foot_load=load,
        )

    def _predict(self, dt: Array, acceleration_w: Array, turn: Array) -> None:
        span = dt.sum()
        remaining = span - np.cumsum(dt) + 0.5 * dt
        transition = np.eye(5)
        transition[_POSITION, _VELOCITY], transition[_VELOCITY, _BIAS] = span, -span
        transition[_POSITION, _BIAS] = -0.5 * span**2
        self._mean = transition @ self._mean
        self._mean[:, :2] += np.array([dt * remaining, dt]) @ acceleration_w
        bias = (self._mean[:, _BIAS, 0] + 1j * self._mean[:, _BIAS, 1]) * np.exp(1j * turn)  # it turns with the IMU
        self._mean[:, _BIAS, 0], self._mean[:, _BIAS, 1] = bias.real, bias.imag
        noise = np.diag([0, self.params.acceleration_noise**2, self.params.bias_walk**2, 0, 0]) * span
        self._covariance = transition @ self._covariance @ transition.T + noise

    def _correct(self, feet_w: Array, load: Array, heights: Array, span: float) -> None:
        params = self.params
        innovation = feet_w - _MEASURE @ self._mean
        raised = (heights - heights.min(axis=1, keepdims=True)) / params.contact_height
        firmness = np.clip(load / params.contact_load, 1e-3, 1.0) ** 2 / (1 + raised**4)
        drift = np.minimum(params.stance_slip / firmness, _SWING_SPEED) * span
        self._covariance[:, _FEET, _FEET] += drift**2
        # A foot that is far from where it should be has slipped, unless the filter itself is unsure.
        expected = (_MEASURE @ self._covariance * _MEASURE).sum(axis=-1) + params.slip_threshold**2
        self._covariance[:, _FEET, _FEET] += np.maximum((innovation**2).sum(axis=-1) - expected, 0)

        shared = _MEASURE @ self._covariance
        gain = np.linalg.solve(shared @ _MEASURE.T + params.kinematic_noise**2 * np.eye(2), shared).swapaxes(1, 2)
        self._mean += gain @ innovation
        self._covariance -= gain @ shared
        self._covariance = 0.5 * (self._covariance + self._covariance.swapaxes(1, 2))


def _attitude(sensors: Sensors, imu: Mount) -> tuple[Array, Array]:
    orientation = rotations.multiply(sensors.orientation[:, -1], imu.quaternion * rotations.CONJUGATE)
    return orientation, rotations.rotate(imu.rotation_b, sensors.gyro[:, -1]) - imu.angular_velocity_b


def _rolled(before_w: Array, after_w: Array) -> Array:
    """How far each foot's origin moves when the foot turns about its lowest sole point, (B, 2, 3)."""
    height = before_w[..., 2] + after_w[..., 2]
    weight = np.exp((height.min(axis=-1, keepdims=True) - height) / (2 * _ROLL_HEIGHT_M))
    return ((before_w - after_w) * weight[..., None]).sum(axis=2) / weight.sum(axis=-1, keepdims=True)
