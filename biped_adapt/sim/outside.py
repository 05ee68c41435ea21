"""What pulls on a robot's base, or stands in its way. Horizontal vectors are complex numbers, x + iy."""

import math

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import GRAVITY
from biped_adapt.sim.scenario import Scenario

_WALL_RAD_S = 12.0  # of the robot's mass on the wall's spring: as stiff as a force that is held for a step can be


class Outside:
    def __init__(self, mass: float, batch: int) -> None:
        self._mass = mass
        self._release_s = np.full(batch, np.inf)
        self._pull, self._wall, self._facing = np.zeros((3, batch), complex)

    def use(self, row: int, scenario: Scenario, pose: Array) -> None:
        """A wall rises just ahead of the base's `pose`, which is its position and quaternion."""
        force = scenario.pull_fraction * self._mass * (scenario.gravity_m_s2 or GRAVITY)
        self._pull[row] = force * np.exp(1j * math.radians(scenario.pull_direction_deg))
        self._wall[row] = complex(*pose[:2])
        self._facing[row] = scenario.wall * _facing(pose)
        self._release_s[row] = scenario.release_s or np.inf

    def force_w(self, time: Array, pose: Array, velocity_w: Array) -> Array | None:
        """On each base, (B,), or None if there is none."""
        if not (any(self._pull.tolist()) or any(self._facing.tolist())):
            return None
        depth = ((pose[:, 0] + 1j * pose[:, 1] - self._wall) * self._facing.conj()).real
        speed = ((velocity_w[:, 0] + 1j * velocity_w[:, 1]) * self._facing.conj()).real
        pressure = self._mass * _WALL_RAD_S * np.maximum(_WALL_RAD_S * depth + speed, 0) * (depth > 0)
        return (self._pull * _facing(pose) - pressure * self._facing) * (time < self._release_s - 1e-9)


def _facing(pose: Array) -> Array:
    return np.exp(1j * rotations.heading(rotations.matrix(pose[..., 3:7])))
