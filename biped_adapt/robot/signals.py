"""The signals that the algorithms exchange.

Shapes: B robots, K samples, J joints in the profile's order. `_b` is the base frame, `_w` the
world, quaternions are (w, x, y, z), and a command is (vx, vy, yaw rate) in the heading frame.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biped_adapt.core.arrays import Array

Memory = dict[str, Array]
"""What an adapter has learned about one robot, by name, with no batch axis."""

AXES = ("vx", "vy", "yaw_rate")
"""The axes of a policy's velocity command."""

ADAPTERS = {"behavior_encoder": "behavior", "reference_optimizer": "reference"}
"""Each adapter's node, and its short name."""

# Reasons for a veto, under which an adapter gives way to the policy alone.
HALTED = "halted"
CONTESTED = "cmd_vel"  # several sources command the robot at once
UNTRAINED = "extra_command"  # an extra command is not what the models were trained with
NO_VETO = np.array([""])

GRAVITY = 9.81  # m/s^2
NO_ORIENTATION = -1.0
"""In an Imu message's `orientation_covariance[0]`, this says that the IMU reports no orientation."""


@dataclass(frozen=True)
class Sensors:
    """Consecutive samples from a driver, oldest first. IMU signals are in the IMU's frame."""

    dt: Array  # (K,) seconds since the previous sample
    position: Array  # (B, K, J)
    velocity: Array  # (B, K, J)
    effort: Array  # (B, K, J) all zero from a robot that reports none
    orientation: Array  # (B, K, 4) likewise
    gyro: Array  # (B, K, 3)
    specific_force: Array  # (B, K, 3)

    @property
    def oriented(self) -> Array:
        """(B,) whether the IMU reports an orientation."""
        return np.asarray(self.orientation[:, -1].any(axis=1))


@dataclass(frozen=True)
class Capture:
    """One frame of an outside tracker."""

    time: float
    base_position_w: Array  # (B, 3)
    orientation: Array  # (B, 4)
    hand_w: Array | None  # (B, 7) the pose of the first free arm's hand, if there is one


@dataclass(frozen=True)
class RobotState:
    """What the stack believes, once per policy period."""

    position: Array  # (B, J)
    velocity: Array  # (B, J)
    effort: Array  # (B, J)
    orientation: Array  # (B, 4)
    angular_velocity_b: Array  # (B, 3)
    linear_velocity_b: Array  # (B, 3)
    base_position_w: Array  # (B, 3)
    foot_load: Array  # (B, 2) vertical force on the left and right foot, in body weights
    uncertainty: Array = field(default_factory=lambda: np.zeros(1))  # (B,) of the velocity on each axis, m/s
    suspect: Array = field(default_factory=lambda: np.array([""]))  # (B,) a sensor that cannot be believed, or empty
    specific_force: Array = field(default_factory=lambda: np.zeros((1, 3)))  # (B, 3) in the IMU's frame
    heat: Array = field(default_factory=lambda: np.zeros((1, 1)))  # (B, J) 0 up to a warm motor, 1 at its limit

    @classmethod
    def of_posture(
        cls, position: Array, velocity: Array, orientation: Array, angular_velocity_b: Array
    ) -> "RobotState":
        """A state of the raw sensors alone, with NaN for all that needs the filter."""
        unknown = np.full((len(position), 3), np.nan)
        return cls(
            position=position,
            velocity=velocity,
            effort=unknown,
            orientation=orientation,
            angular_velocity_b=angular_velocity_b,
            linear_velocity_b=unknown,
            base_position_w=unknown,
            foot_load=unknown[:, :2],
        )


@dataclass(frozen=True)
class Motion:
    """One policy period as the calibration sees it: each sensor's mean, uncorrected, and what the filter knows."""

    position: Array  # (B, J)
    velocity: Array  # (B, J)
    effort: Array  # (B, J) as reported, or all zero
    gyro: Array  # (B, 3) in the IMU's frame
    specific_force: Array  # (B, 3) likewise, less the bias along gravity that the filter has found
    orientation: Array  # (B, 4) of the IMU by the filter, in the middle of the period
    gyro_bias: Array  # (B, 3) what the gyro read beyond the filter's turn, rad/s
    imu_delay: Array  # (B,) behind the joints, s
    foot_load: Array  # (B, 2) as in `RobotState`
    samples: Array  # (B,) how many the means are of. Zero if a sensor is suspect or the period is not whole


@dataclass(frozen=True)
class Compensation:
    """What the calibration does to the sensors and to the motors' command. All zeros do nothing."""

    filtered: Array  # (B,) from 0 to 1: how far the filter's tilt, IMU delay and joint flex replace the raw sensors
    imu_tilt: Array  # (B, 2) about the base's x and y, by which the IMU is mounted askew, rad
    gyro_bias: Array  # (B, 3) in the IMU's frame, rad/s
    lead: Array  # (B,) by which the posture is carried ahead, s
    zero: Array  # (B, J) what each encoder reads too much, rad
    stance: Array  # (B, J) the change of pose that puts the feet under the real center of mass, rad
    log_gain: Array  # (B, J) natural logarithm of the factor on kp and kd
    damping: Array  # (B, J) that the joint has of its own, as a share of kd
    effort: Array  # (B, J) feed-forward, as a share of the torque limit

    @classmethod
    def from_vector(cls, vector: Array) -> "Compensation":
        """The reverse of `vector`. The parts are views: seven numbers of the whole robot, and five for each joint."""
        zero, stance, log_gain, damping, effort = vector[:, 7:].reshape(len(vector), 5, -1).swapaxes(0, 1)
        return cls(
            filtered=vector[:, 0],
            imu_tilt=vector[:, 1:3],
            gyro_bias=vector[:, 3:6],
            lead=vector[:, 6],
            zero=zero,
            stance=stance,
            log_gain=log_gain,
            damping=damping,
            effort=effort,
        )

    @classmethod
    def none(cls, batch: int, joints: int) -> "Compensation":
        return cls.from_vector(np.zeros((batch, 7 + 5 * joints)))

    def vector(self) -> Array:
        """The parts side by side, (B, 7 + 5 J)."""
        return np.column_stack(list(vars(self).values()))


@dataclass(frozen=True)
class PolicyCommand:
    """What the policy was told in one step."""

    wanted: Array  # (B, 3) the operator's command, limited in range and rate
    command: Array  # (B, 3) what the policy was given: `wanted` plus the correction
    phase: Array  # (B,) of the gait clock, rad
    detail: Any = None  # what the task adds, for its own loop to read
    veto: Array = field(default_factory=lambda: NO_VETO)  # (B,) why no correction is taken, or empty
    extras: Array | None = None  # (B, E) the extra commands, or None for their defaults
    arms: Array | None = None  # (B, A) the free arms' reference, or None for the default pose. No adapter reads it
    driven: Array | None = None  # (B, J) from 0 to 1: how far each joint is driven without the policy. Likewise


@dataclass(frozen=True)
class GainAdjustment:
    """A change to the PD controller. All zeros change nothing."""

    log_kp: Array  # (B, J) natural logarithm of the factor on kp
    log_kd: Array  # (B, J)
    offset: Array  # (B, J) added to the target, rad

    @classmethod
    def from_vector(cls, vector: Array) -> "GainAdjustment":
        joints = vector.shape[-1] // 3
        return cls(vector[..., :joints], vector[..., joints : 2 * joints], vector[..., 2 * joints :])

    @classmethod
    def none(cls, batch: int, joints: int) -> "GainAdjustment":
        return cls.from_vector(np.zeros((batch, 3 * joints)))

    def vector(self) -> Array:
        """The three parts side by side, (B, 3 J)."""
        return np.concatenate([self.log_kp, self.log_kd, self.offset], axis=-1)


@dataclass(frozen=True)
class MotorCommand:
    """Motors apply `kp (position - q) + kd (velocity - dq) + effort`, clamped. All (B, J)."""

    position: Array
    velocity: Array
    effort: Array
    kp: Array
    kd: Array

    def torque(self, position: Array, velocity: Array) -> Array:
        """Before the clamp."""
        return self.kp * (self.position - position) + self.kd * (self.velocity - velocity) + self.effort
