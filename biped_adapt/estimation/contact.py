"""What the legs say about the feet: where they are, how they move, and how hard the ground pushes on them."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.kinematics import Kinematics, Legs, Mount
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Sensors

# Prior spread of a foot's wrench per unit of body weight: force (x, y, z), then moment in meters.
_WRENCH_SPREAD = np.array([0.25, 0.25, 1.0, 0.04, 0.08, 0.02] * 2)
_NOISE = 0.01**2 * np.eye(12)  # unmodeled joint torque per unit of body weight, in meters


@dataclass(frozen=True)
class Feet:
    """The left and the right foot at the last sample, in the IMU's frame."""

    position: Array  # (B, 2, 3) from the IMU
    soles: Array  # (B, 2, N, 3) from each foot's origin
    rate: Array  # (B, 2, 3) of `position`
    give: Array  # (B, 2, 3) the error in `position` if each joint gave one radian at its torque limit
    force: Array  # (B, 2, 3) from the ground, in body weights
    sensed: Array  # (B,) whether there are torques to tell that force


def ground_wrench(jacobian: Array, from_ground: Array) -> Array:
    """On each foot, (..., 2, 6), from the feet's (..., 2, 6, J) Jacobians and the (..., J) torque that it causes.

    Both are in body weights. The prior keeps this defined for a straight knee, and for a leg of five joints.
    """
    shape = from_ground.shape[:-1]
    jacobian = jacobian.reshape(*shape, 12, -1) * _WRENCH_SPREAD[:, None]
    normal = jacobian @ jacobian.swapaxes(-1, -2) + _NOISE
    wrench = np.linalg.solve(normal, jacobian @ from_ground[..., None])[..., 0] * _WRENCH_SPREAD
    return wrench.reshape(*shape, 2, 6)


def ground_force(legs: Legs, effort: Array, weight: float) -> Array:
    """On each foot, in the base frame, as a share of the robot's nominal weight, (B, 2, 3)."""
    return ground_wrench(legs.jacobian_b, (legs.unloaded_effort - effort) / weight)[..., :3]


class Footing:
    def __init__(self, profile: Profile, kinematics: Kinematics) -> None:
        self._kinematics = kinematics
        self._limit = profile.torque_limit
        count = max(len(foot.sole_m) for foot in profile.feet)
        self._soles = np.array([np.resize(foot.sole_m, (count, 3)) for foot in profile.feet])

    def feet(self, sensors: Sensors, imu: Mount, force: Array) -> Feet:
        """`force` is the (B, 3) specific force at the IMU."""
        recent = slice(sensors.position.shape[1] // 2, None)
        speed = sensors.velocity[:, recent].mean(axis=1)
        effort = sensors.effort[:, recent].mean(axis=1)
        legs = self._kinematics.legs(sensors.position[:, -1], speed, rotations.rotate(imu.rotation_b, force))
        turn = imu.rotation_b.swapaxes(-1, -2)[..., None, :, :]
        linear = turn @ legs.jacobian_b[:, :, :3]
        lever_b = legs.position_b - imu.position_b[..., None, :]
        carried_b = imu.linear_velocity_b[..., None, :] + rotations.cross(imu.angular_velocity_b[..., None, :], lever_b)
        return Feet(
            position=rotations.rotate(turn, lever_b),
            soles=self._soles @ (turn @ legs.rotation_b).swapaxes(-1, -2),
            rate=rotations.rotate(linear, speed[:, None]) - rotations.rotate(turn, carried_b),
            give=rotations.rotate(linear, (sensors.effort[:, -1] / self._limit)[:, None]),
            force=rotations.rotate(turn, ground_force(legs, effort, self._kinematics.weight)),
            sensed=effort.any(axis=1),
        )
