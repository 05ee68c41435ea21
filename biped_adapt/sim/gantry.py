"""The operator or gantry that holds a robot upright, with its feet on the ground, until it walks."""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import GRAVITY
from biped_adapt.sim.plant import Plant, Truth

RELEASE_S = 1.0  # over which it lets go
_FREQUENCY_RAD_S = 20.0  # of the robot's mass on the spring
_DAMPING_RATIO = 0.7
_RIGHTING_FACTOR = 4  # its stiffness against a tilt, over the m g h with which gravity topples the robot


class Gantry:
    """A spring and damper from the base's center of mass, where the force acts, to where that was at first.

    With the robot's mass m, the frequency w and the damping ratio z:

        force = m (w^2 displacement - 2 z w velocity)
        torque = -stiffness rotation - damping angular_velocity
    """

    def __init__(self, plant: Plant) -> None:
        base = plant.nominal.body(plant.profile.file.base_link)
        self._plant = plant
        self._center_b = base.ipos.copy()
        self._home_w = plant.observe().base_position_w[:, -1] + self._center_b
        self._angular_stiffness = _RIGHTING_FACTOR * plant.mass * GRAVITY * plant.standing_height
        # As much as the base alone can take from a damper that is updated once per sample.
        self._angular_damping = 0.5 * base.inertia.min() / plant.sample_period
        self.holding = True
        self._grip = 1.0  # falls to 0 while it lets go

    def step(self, truth: Truth) -> Array | None:
        """The (B, 6) wrench for the next sample, or None once it has let go."""
        self._grip = 1.0 if self.holding else self._grip - self._plant.sample_period / RELEASE_S
        if self._grip <= 0:
            return None

        orientation = truth.orientation[:, -1]
        rotation = rotations.matrix(orientation)
        lever_w = rotation @ self._center_b
        angular_velocity_w = rotations.rotate(rotation, truth.angular_velocity_b[:, -1])

        to_home_w = self._home_w - truth.base_position_w[:, -1] - lever_w
        velocity_w = truth.linear_velocity_w[:, -1] + rotations.cross(angular_velocity_w, lever_w)
        force = self._plant.mass * _FREQUENCY_RAD_S * (_FREQUENCY_RAD_S * to_home_w - 2 * _DAMPING_RATIO * velocity_w)

        # For a quaternion (w, v), 2 w v is the axis times the sine of the angle.
        spring_torque = -self._angular_stiffness * 2 * orientation[:, :1] * orientation[:, 1:]
        torque = spring_torque - self._angular_damping * angular_velocity_w
        return self._grip**2 * np.concatenate([force, torque], axis=1)
