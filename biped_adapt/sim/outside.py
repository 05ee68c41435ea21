"""What pulls on a robot's base, or stands in its way. Horizontal vectors are complex numbers, x + iy."""

import math

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import GRAVITY
from biped_adapt.sim.scenario import Scenario

_WALL_RAD_S = 12.0  # of the robot's mass on the wall's spring: as stiff as a force that is held for a step can be


class Outside:
    """A steady pull that turns with the robot, and a wall that is a spring and damper. Both end at `release_s`.

    With the base's depth d in the wall and the frequency w, the wall pushes back with m w max(w d + d', 0).
    """

    def __init__(self, mass: float, batch: int) -> None:
        self._mass = mass
        self._release_s = np.full(batch, np.inf)
        self._pull = np.zeros(batch, complex)  # N, in the heading frame
        self._wall_point_w = np.zeros(batch, complex)
        self._into_wall_w = np.zeros(batch, complex)  # a unit vector, or zero without a wall

    def use(self, row: int, scenario: Scenario, pose: Array) -> None:
        """A wall rises just ahead of the base's `pose`, which is its position and quaternion."""
        force = scenario.pull_fraction * self._mass * (scenario.gravity_m_s2 or GRAVITY)
        self._pull[row] = force * np.exp(1j * math.radians(scenario.pull_direction_deg))
        self._wall_point_w[row] = complex(*pose[:2])
        self._into_wall_w[row] = _facing(pose) if scenario.wall else 0.0
        self._release_s[row] = scenario.release_s or np.inf

    def force_w(self, time: Array, pose: Array, velocity_w: Array) -> Array | None:
        """On each base, (B,), or None if there is none."""
        if not (any(self._pull.tolist()) or any(self._into_wall_w.tolist())):
            return None

        depth = ((pose[:, 0] + 1j * pose[:, 1] - self._wall_point_w) * self._into_wall_w.conj()).real
        speed = ((velocity_w[:, 0] + 1j * velocity_w[:, 1]) * self._into_wall_w.conj()).real
        reaction = self._mass * _WALL_RAD_S * np.maximum(_WALL_RAD_S * depth + speed, 0)
        reaction = np.where(depth > 0, reaction, 0.0)

        force_w = self._pull * _facing(pose) - reaction * self._into_wall_w
        return np.where(time < self._release_s - 1e-9, force_w, 0.0)


def _facing(pose: Array) -> Array:
    return np.exp(1j * rotations.heading(rotations.matrix(pose[..., 3:7])))
