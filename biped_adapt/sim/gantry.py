"""The operator or gantry that holds a robot upright, with its feet on the ground, until it walks."""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import GRAVITY
from biped_adapt.sim.plant import Plant, Truth

RELEASE_S = 1.0
_FREQUENCY = 20.0  # rad/s, of the robot's mass on the spring


class Gantry:
    """A spring and damper from the base's center of mass, where the force acts, to where that was at first."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._center_b = plant.nominal.body(plant.profile.file.base_link).ipos.copy()
        self._home_w = plant.observe().base_position_w[:, -1] + self._center_b
        self._turn_stiffness = 4 * plant.mass * GRAVITY * plant.standing_height
        # As much as the base alone can take from a damper that is updated once per sample.
        self._turn_damping = 0.5 * plant.nominal.body(plant.profile.file.base_link).inertia.min() / plant.sample_period
        self.holding = True
        self._grip = 1.0

    def step(self, truth: Truth) -> Array | None:
        """The (B, 6) wrench for the next sample, or None once it has let go."""
        self._grip = 1.0 if self.holding else self._grip - self._plant.sample_period / RELEASE_S
        if self._grip <= 0:
            return None
        orientation = truth.orientation[:, -1]
        turn = rotations.matrix(orientation)
        lever_w = turn @ self._center_b
        spin_w = rotations.rotate(turn, truth.angular_velocity_b[:, -1])
        sag = self._home_w - truth.base_position_w[:, -1] - lever_w
        velocity_w = truth.linear_velocity_w[:, -1] + rotations.cross(spin_w, lever_w)
        force = self._plant.mass * _FREQUENCY * (_FREQUENCY * sag - 1.4 * velocity_w)
        torque = -self._turn_stiffness * 2 * orientation[:, :1] * orientation[:, 1:] - self._turn_damping * spin_w
        return self._grip**2 * np.concatenate([force, torque], axis=1)
