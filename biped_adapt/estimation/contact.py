"""What the legs say about the feet: where they are, how they move, and how hard the ground pushes on them.

No force sensor is needed. The motors' torque differs from the one that would make the same motion with both feet in
the air, and that difference is the ground's doing. Whether a foot stands is decided in `leg_correction`.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.kinematics import Kinematics, Legs, Mount
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Sensors

# Standard deviations, per unit of the robot's weight. So a force has no unit, and a moment or a torque is in meters.
_FORCE_DEVIATIONS = [0.25, 0.25, 1.0]  # along x, y and z: a foot mostly carries, and friction bounds the rest
_MOMENT_DEVIATIONS_M = [0.04, 0.08, 0.02]  # about them: the center of pressure stays on a sole that is longer than wide
_TORQUE_DEVIATION_M = 0.01  # of what the model leaves out of a joint's torque

_WRENCH_DEVIATIONS = np.tile(_FORCE_DEVIATIONS + _MOMENT_DEVIATIONS_M, 2)  # (12,) for both feet
_REGULARIZATION = _TORQUE_DEVIATION_M**2 * np.eye(12)


@dataclass(frozen=True)
class Feet:
    """The left and the right foot at the last sample. All vectors are along the axes of the IMU's frame."""

    position: Array
    """(B, 2, 3) m: each foot's origin, from the IMU. It is k in `base_filter`."""
    soles: Array
    """(B, 2, N, 3) m: the N points of each sole, from the foot's origin."""
    rate: Array
    """(B, 2, 3) m/s: how fast the joints' motion changes `position`."""
    flex_shift: Array
    """(B, 2, 3) m/rad: the error of `position` under the present torques, for each radian of flex.

    An encoder is taken to be ahead of its link by flex * torque / torque limit.
    """
    force: Array
    """(B, 2, 3) the ground's force on each foot, in body weights. It means nothing unless `has_torques`."""
    has_torques: Array
    """(B,) whether the robot reports torques."""


def ground_wrench(jacobian: Array, from_ground: Array) -> Array:
    """The force and then the moment w with which the ground acts on each foot, (..., 2, 6), in body weights.

    `jacobian` (..., 2, 6, J) is the feet's, A. `from_ground` (..., J) is the torque that the ground causes in the
    joints, over the robot's weight. A' w = from_ground has no unique solution for a straight knee, or for a leg of
    five joints. So this is the most likely w, given the deviations D of the wrench and s of the torque:

        minimize    |A' w - from_ground|^2 / s^2 + |w / D|^2
        w = D (A A' + s^2 I)^-1 A from_ground,    with A = D J
    """
    batch_shape = from_ground.shape[:-1]
    scaled_jacobian = jacobian.reshape(*batch_shape, 12, -1) * _WRENCH_DEVIATIONS[:, None]  # A
    normal_matrix = scaled_jacobian @ scaled_jacobian.swapaxes(-1, -2) + _REGULARIZATION
    scaled_wrench = np.linalg.solve(normal_matrix, scaled_jacobian @ from_ground[..., None])[..., 0]
    return (scaled_wrench * _WRENCH_DEVIATIONS).reshape(*batch_shape, 2, 6)


def ground_force(legs: Legs, effort: Array, weight: float) -> Array:
    """(B, 2, 3) on each foot, in the base's frame and in body weights.

    `effort` (B, J) is the motors' torque in N m, and `weight` the robot's nominal weight in N.
    """
    from_ground = (legs.unloaded_effort - effort) / weight
    return ground_wrench(legs.jacobian_b, from_ground)[..., :3]


class FootKinematics:
    """Works out the `Feet` from a block of samples. It keeps nothing from one step to the next."""

    def __init__(self, profile: Profile, kinematics: Kinematics) -> None:
        self._kinematics = kinematics
        self._torque_limit = profile.torque_limit

        # (2, N, 3) in each foot's frame. A sole with fewer points than the other repeats some.
        point_count = max(len(foot.sole_m) for foot in profile.feet)
        self._soles = np.array([np.resize(foot.sole_m, (point_count, 3)) for foot in profile.feet])

    def feet(self, sensors: Sensors, imu: Mount, force: Array) -> Feet:
        """`force` is the (B, 3) specific force at the IMU, in its frame. It stands for gravity and the acceleration."""
        # Speeds and torques are noisy. The mean of the block's later half is less so, and is still recent.
        later_half = slice(sensors.position.shape[1] // 2, None)
        speed = sensors.velocity[:, later_half].mean(axis=1)
        effort = sensors.effort[:, later_half].mean(axis=1)

        force_b = rotations.rotate(imu.rotation_b, force)
        legs = self._kinematics.legs(sensors.position[:, -1], speed, force_b)
        ground_force_b = ground_force(legs, effort, self._kinematics.weight)

        base_to_imu = imu.rotation_b.swapaxes(-1, -2)[..., None, :, :]  # the same for both feet
        linear_jacobian = base_to_imu @ legs.jacobian_b[:, :, :3]  # (B, 2, 3, J)
        foot_rotation = base_to_imu @ legs.rotation_b
        from_imu_b = legs.position_b - imu.position_b[..., None, :]

        # An IMU that sits beyond a joint, as above a waist, moves against the base. To it the feet then move too.
        turning_b = rotations.cross(imu.angular_velocity_b[..., None, :], from_imu_b)
        imu_motion_b = imu.linear_velocity_b[..., None, :] + turning_b
        rate = rotations.rotate(linear_jacobian, speed[:, None]) - rotations.rotate(base_to_imu, imu_motion_b)

        torque_share = sensors.effort[:, -1] / self._torque_limit
        return Feet(
            position=rotations.rotate(base_to_imu, from_imu_b),
            soles=self._soles @ foot_rotation.swapaxes(-1, -2),
            rate=rate,
            flex_shift=rotations.rotate(linear_jacobian, torque_share[:, None]),
            force=rotations.rotate(base_to_imu, ground_force_b),
            has_torques=effort.any(axis=1),
        )
