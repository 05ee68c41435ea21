"""Estimates the base's motion from the IMU and the legs, and says how far that can be believed.

This module decides what `BaseFilter` is told: which sensors count, how noisy they are, and which
foot stands. A standing foot is expected to roll about its lowest point; any other is free to move.
"""

import numpy as np

from biped_adapt.control.base_filter import BaseFilter
from biped_adapt.control.bounded import clamp
from biped_adapt.control.contact import Feet, Footing
from biped_adapt.control.ground_height import HeightFilter, Levelling, Rise
from biped_adapt.control.heading_drift import HeadingDrift
from biped_adapt.control.health import Health
from biped_adapt.control.health.imu import angle_from_up
from biped_adapt.control.health.signs import Mean
from biped_adapt.control.sensor_correction import SensorCorrection
from biped_adapt.robot import rotations
from biped_adapt.robot.kinematics import Kinematics, Mount
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY, Array, RobotState, Sensors

_SWING_SPEED = 10.0  # m/s: far more than any foot moves
_LEVELLING_S = 0.3
_ROLL_HEIGHT_M = 0.003  # sole points this close to the lowest share the contact
_LIFTED_M, _LIFTED_M_S = 0.005, 0.3  # a foot this much higher or faster than the other is e times less likely to stand
_CARRIED = (0.4, 2.5)  # body weights on both feet, between which the torques tell the contacts
# Noise densities of the acceleration, m/s^1.5. A shaking IMU also misses impacts, so its roughness counts severalfold.
_SMOOTH, _ROUGHNESS_FACTOR, _ROUGHEST, _UNFELT = 0.02, 4.0, 0.8, 1.5
_SLIDING_M_S, _RECOVERY_S = 0.12, 0.1  # standing feet that keep moving faster than this show a wrong velocity
_GYRO_PERIOD_S = 0.011  # sparser samples miss too much of the motion
_GAP_S, _MISSED = 0.03, 5.0  # across a longer gap in the samples, the acceleration may be off by this many m/s^2
_JUMP_RAD, _LOST_RAD = 0.3, 0.45
_LOST_M_S = 0.45  # a filter that is this unsure of the velocity is not believed about the tilt either


class EstimatorParameters(Parameters):
    ramped = True

    acceleration_noise: float = parameter(
        0.03, "Noise density of the acceleration, besides the vibration that is measured", "m/s^1.5", 0.001, 5.0
    )
    bias_walk: float = parameter(0.01, "How fast the acceleration's bias may wander", "m/s^2.5", 0.0, 1.0)
    kinematic_noise: float = parameter(0.001, "Error of a foot's position from the encoders", "m", 0.0001, 0.1)
    stance_slip: float = parameter(0.016, "Speed at which a firmly loaded foot may creep", "m/s", 0.001, 1.0)
    contact_load: float = parameter(0.6, "Load from which a foot counts as firm", "body weights", 0.05, 1.5)
    contact_height: float = parameter(0.03, "Height above the other foot that casts doubt on contact", "m", 0.002, 0.5)
    slip_threshold: float = parameter(0.004, "Surprise in a foot's position that counts as a slip", "m", 0.0005, 0.5)
    level_slope: float = parameter(0.02, "Slope below which odom's height takes the ground as level", "rad", 0.0, 1.5)


class StateEstimator:
    """Takes all samples since its last step, and returns the state at the last of them.

    Without a compensation, the state's posture is what the sensors report, since that is what the policy
    would be given without this stack. The velocity never rests on the reported orientation.
    """

    filter: BaseFilter
    believed: Array
    """(B,) whether the sensors and the filter were sound in the last step."""

    def __init__(self, profile: Profile, params: EstimatorParameters | None = None) -> None:
        self.params = params or EstimatorParameters()
        self._profile, self._kinematics = profile, Kinematics(profile)
        self._footing, self.health = Footing(profile, self._kinematics), Health(profile, self._kinematics)
        self.correction = SensorCorrection(profile)
        self.level_ground = False
        """Whether to keep the ground at zero. Otherwise the height follows slopes and steps."""
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.health.reset(batch)
        self.correction.reset(batch)
        self._before: tuple[Array, Array, Array] | None = None  # the soles, and the feet's load and stance
        self._roughness, self._carried, self._force_w = Mean(0.5), Mean(0.3), Mean(0.5)
        self._fresh, self._drift = Mean(0.5), HeadingDrift(batch)
        self._levelling = Levelling(batch)
        self._sliding_w, self._place_w, self._own_place_w = np.zeros((3, batch, 3))

    def posture(self, raw: Sensors) -> RobotState:
        """It need not wait for the filter if the IMU is `oriented`."""
        sensors, imu = self._calibrated(raw)
        return self.correction.posture(sensors, imu, self._drift.undone(sensors.orientation[:, -1]))

    def _calibrated(self, raw: Sensors) -> tuple[Sensors, Mount]:
        sensors = self.correction.zeroed(raw)
        return sensors, self.correction.mounted(self._kinematics.imu(sensors.position[:, -1], sensors.velocity[:, -1]))

    def step(self, raw: Sensors) -> RobotState:
        sensors, imu = self._calibrated(raw)
        span = float(sensors.dt.sum())
        if self._before is None:
            self.filter, self._reported = BaseFilter(_at_rest(sensors)), sensors.orientation[:, -1]
            self._forces = sensors.specific_force[:, :1].repeat(4, axis=1)
        moves = self._before is not None and span > 0
        felt = self._predict(sensors, span) if moves else np.ones(len(sensors.gyro), bool)
        rotation = rotations.matrix(self.filter.orientation)
        force = sensors.specific_force[:, len(sensors.dt) // 2 :].mean(axis=1)
        feet = self._footing.feet(sensors, imu, np.where(felt[:, None], force, GRAVITY * rotation[:, 2]))
        load = self._correct(raw, imu, feet, rotation, span) if moves else self._stand(feet, rotation)

        own = self.filter.orientation
        reported = self._drift.undone(np.where(sensors.oriented[:, None], sensors.orientation[:, -1], own))
        posture = self.correction.posture(sensors, imu, reported)
        orientation, spin_b = posture.orientation, posture.angular_velocity_b
        uncertainty = np.sqrt(self.filter.velocity_variance + np.square(self._sliding_w).sum(axis=1))
        suspects = self.health.suspects()
        self.believed = (suspects == "") & (uncertainty < _LOST_M_S)
        self.correction.learn(self.filter, reported, self.believed)
        if moves:  # last, so that `posture` and this step give one heading
            self._drift.step(self.correction.compensation.gyro_bias, self._unreported / span, rotation[:, 2], span)
        velocity = rotations.unrotate(rotations.matrix(own), self.filter.velocity_w)
        carried_b = rotations.cross(spin_b, imu.position_b) + imu.linear_velocity_b
        place_w = self._place(reported)
        if moves and not self.level_ground:
            place_w[:, 2] = self._height(feet, load, span)
        return RobotState(
            position=posture.position,
            velocity=posture.velocity,
            effort=sensors.effort.mean(axis=1),
            orientation=orientation,
            angular_velocity_b=spin_b,
            linear_velocity_b=rotations.rotate(imu.rotation_b, velocity) - carried_b,
            base_position_w=place_w - rotations.rotate(rotations.matrix(orientation), imu.position_b),
            foot_load=load,
            uncertainty=uncertainty,
            suspect=suspects,
            specific_force=force,
            heat=np.zeros((len(force), 1)),
        )

    def _stand(self, feet: Feet, rotation: Array) -> Array:
        """Start on the ground. Returns the feet's load."""
        feet_w, soles_w = feet.position @ rotation.swapaxes(1, 2), feet.soles @ rotation.swapaxes(1, 2)[:, None]
        load = np.where(feet.sensed[:, None], rotations.rotate(feet.force, rotation[:, 2]), 0.5)
        self.filter.position_w[:, 2] = -(feet_w[..., 2] + soles_w[..., 2].min(axis=-1)).min(axis=1)
        self.filter.place_feet(feet_w)
        self._heights = HeightFilter(self._profile, self.filter.position_w[:, 2])
        self._before = soles_w, load, np.ones_like(load)
        return load

    def _predict(self, sensors: Sensors, span: float) -> Array:
        """Returns (B,) whether the accelerometer was believed."""
        health, oriented, reported = self.health, sensors.oriented, sensors.orientation[:, -1]
        turn, spun = rotations.turn_between(self._reported, reported), sensors.dt @ sensors.gyro
        # A heading that is set anew, or an orientation that comes or goes, is no motion.
        jumped = (_size(turn) > _JUMP_RAD + 2 * _size(spun)) | ~self._reported.any(axis=1) | ~oriented
        turn, self._reported = np.where(jumped[:, None], spun, turn), reported
        self._unreported = spun - turn
        health.see_imu(sensors, turn, span)

        trusty = oriented & health.sound("imu", "orientation")
        vibration, repeats = self._vibration(sensors, span)
        sparse = trusty & (
            ~health.sound("gyro") | (np.maximum(repeats * sensors.dt.mean(), sensors.dt.max()) > _GYRO_PERIOD_S)
        )
        force = sensors.specific_force.mean(axis=1)
        felt = health.sound("imu", "accelerometer") & force.any(axis=1) & (_size(health.mean_force) > 0.3 * GRAVITY)
        astray = np.maximum(_size(self._sliding_w) - _SLIDING_M_S, 0)
        noise = np.where(felt, vibration, _UNFELT) ** 2 + astray**2 / _RECOVERY_S
        noise += (_MISSED * max(sensors.dt.max() - _GAP_S, 0.0)) ** 2 / span
        gyro = np.where(sparse[:, None, None], turn[:, None] / span, sensors.gyro)
        noise += self.params.acceleration_noise**2
        height, climb = self.filter.position_w[:, 2].copy(), self.filter.velocity_w[:, 2].copy()
        self.filter.predict(sensors.dt, gyro, sensors.specific_force, felt, noise, self.params.bias_walk)
        self._rise = Rise(
            self.filter.position_w[:, 2] - height - climb * span, self.filter.velocity_w[:, 2] - climb, noise
        )

        rotation = rotations.matrix(self.filter.orientation)
        if (blind := trusty & ~felt).any():  # nothing else holds the tilt
            up_w = rotations.rotate(rotation, rotations.matrix(reported)[:, 2])
            self.filter.tip(blind[:, None] * span * up_w[:, [1, 0]] * [1, -1])
        force_w = self._force_w.step(np.where(felt[:, None], rotations.rotate(rotation, force), [0, 0, GRAVITY]), span)
        if self._force_w.settled and (lost := (angle_from_up(force_w) > _LOST_RAD) & health.sound("orientation")).any():
            self.filter.restart(lost, _at_rest(sensors))
            force_w[lost] = [0, 0, GRAVITY]
        return felt

    def _vibration(self, sensors: Sensors, span: float) -> tuple[Array, Array]:
        """Its noise density (B,), from second differences that skip a row, and how often each row is repeated."""
        forces = np.concatenate([self._forces, sensors.specific_force], axis=1)
        self._forces, bends = forces[:, -4:], forces[:, 4:] - 2 * forces[:, 2:-2] + forces[:, :-4]
        repeats = 1 / np.maximum(
            self._fresh.step((forces[:, 4:] != forces[:, 3:-1]).any(axis=2).mean(axis=1), span), 0.05
        )
        density = np.abs(bends).mean(axis=(1, 2)) * np.sqrt(np.pi / 12 * span / len(sensors.dt))
        density = self._roughness.step(density, span) * np.maximum(repeats / 2.5, 1.0) ** 1.5
        return clamp(_ROUGHNESS_FACTOR * (density - _SMOOTH), 0.0, _ROUGHEST), repeats

    def _correct(self, sensors: Sensors, imu: Mount, feet: Feet, rotation: Array, span: float) -> Array:
        """Returns the feet's load: from the torques, or else a body weight shared by how surely each stands."""
        assert self._before is not None
        params, to_world, (last_soles_w, last_load, last_stance) = self.params, rotation.swapaxes(1, 2), self._before
        feet_w, soles_w = feet.position @ to_world, feet.soles @ to_world[:, None]
        sensed = feet.sensed & self.health.sound("torques")
        give_w = feet.give @ to_world * sensed[:, None, None]
        surprise_w = self.filter.surprise(feet_w, _rolled(last_soles_w, soles_w), feet.rate @ to_world, give_w)

        heights = feet_w[..., 2] + soles_w[..., 2].min(axis=-1)
        raised = heights - heights.min(axis=1, keepdims=True)
        # Each foot is judged against the other, so that one always stands, however wrong the velocity is.
        doubt = raised / _LIFTED_M + _size(surprise_w) / span / _LIFTED_M_S
        stance, load = np.exp(doubt.min(axis=1, keepdims=True) - doubt), rotations.rotate(feet.force, rotation[:, 2])
        stood, carried = np.minimum(stance, last_stance), self._carried.step(load.sum(axis=1), span)
        pressed = clamp(np.minimum(load, last_load) / params.contact_load, 0.0, 1.0) ** 2
        firmness = np.where(
            (sensed & (_CARRIED[0] < carried) & (carried < _CARRIED[1]))[:, None],
            pressed * stood**0.6 / (1 + (raised / params.contact_height) ** 4),
            (stood / np.maximum(stood.sum(axis=1, keepdims=True), 1.0)) ** 2,
        )
        creep = span / (firmness / params.stance_slip + 1 / _SWING_SPEED)
        moved_w = self.filter.correct(surprise_w, creep, params.kinematic_noise, params.slip_threshold)
        weights = firmness[..., None] ** 2
        sliding_w = (moved_w * weights).sum(axis=1) / (weights.sum(axis=1) + 1e-3) / span
        self._sliding_w = self._sliding_w - np.expm1(-span / 0.3) * (sliding_w - self._sliding_w)
        if self.level_ground:
            self.filter.lift((self.filter.position_w[:, 2] + heights.min(axis=1)) * np.expm1(-span / _LEVELLING_S))

        rotation = rotations.matrix(self.filter.orientation)
        self._before = feet.soles @ rotation.swapaxes(1, 2)[:, None], load, stance
        self.health.see_legs(sensors, imu, feet, rotation[:, 2], span)
        return np.where(sensed[:, None], load, stance / stance.sum(axis=1, keepdims=True))

    def _height(self, feet: Feet, load: Array, span: float) -> Array:
        """(B,) of the IMU. The legs are taken as they were at the IMU's time, and without their flex."""
        base = self.filter
        feet_then = feet.position - base.imu_delay[:, None, None] * feet.rate - base.flex[:, None, None] * feet.give
        up = rotations.matrix(base.steady_orientation)[:, 2]
        soles = ((feet_then[:, :, None] + feet.soles) * up[:, None, None]).sum(axis=-1).min(axis=-1)
        self._heights.step(self._rise, soles, load, span)
        if self._profile.sees:  # a map is built on this height, and a step that counts late would bend it
            return self._heights.height
        moved_w = base.velocity_w[:, :2] * span
        return self._heights.height - self._levelling.step(self._heights.ground, moved_w, self.params.level_slope, span)

    def _place(self, reported: Array) -> Array:
        """The IMU's position, in the world of the heading that it reports."""
        apart = rotations.multiply(reported, self.filter.orientation * rotations.CONJUGATE)
        moved_w, self._own_place_w = self.filter.position_w - self._own_place_w, self.filter.position_w.copy()
        self._place_w = self._place_w + rotations.turned(moved_w, 2 * np.arctan2(apart[:, 3], apart[:, 0]))
        return self._place_w


def _size(vectors: Array) -> Array:
    return np.sqrt(np.square(vectors).sum(axis=-1))


def _at_rest(sensors: Sensors) -> Array:
    """The IMU's orientation: as it reports it, or else the smallest turn that makes its force point up."""
    x, y, z = sensors.specific_force.mean(axis=1).T
    level = np.stack([np.sqrt(x * x + y * y + z * z) + z + 1e-9, y, -x, 0 * z], axis=1)
    return np.where(sensors.oriented[:, None], sensors.orientation[:, -1], level / _size(level)[:, None])


def _rolled(before_w: Array, after_w: Array) -> Array:
    """How far each foot's origin moves when the foot turns about its lowest sole point, (B, 2, 3)."""
    height = before_w[..., 2] + after_w[..., 2]
    weight = np.exp((height.min(axis=-1, keepdims=True) - height) / (2 * _ROLL_HEIGHT_M))
    return ((before_w - after_w) * weight[..., None]).sum(axis=2) / weight.sum(axis=-1, keepdims=True)
