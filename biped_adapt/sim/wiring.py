"""A driver's table of motors, which may be wrong."""

from dataclasses import replace

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import MotorCommand, Sensors
from biped_adapt.sim.mismatch import listed
from biped_adapt.sim.scenario import Scenario


class Wiring:
    """The driver's slot of joint j leads to the motor `partner[j]`, with `sign[j]`.

    That holds for commands and readings alike, so each motor's own PD loop stays stable, and follows its target.
    """

    def __init__(self, profile: Profile, batch: int) -> None:
        self._profile = profile
        self._own_motors = np.arange(len(profile.joint_names))
        self._partner = np.tile(self._own_motors, (batch, 1))
        self._sign = np.ones((batch, len(self._own_motors)))
        self._is_correct = True

    def use(self, row: int, scenario: Scenario) -> None:
        self._sign[row] = np.where(listed(self._profile, scenario.reversed_joints), -1.0, 1.0)
        self._partner[row] = self._own_motors
        for pair in scenario.swapped_joints:
            joints = np.flatnonzero(listed(self._profile, pair))
            self._partner[row, joints] = joints[::-1]
        self._is_correct = bool((self._partner == self._own_motors).all() and (self._sign > 0).all())

    def to_motors(self, command: MotorCommand) -> MotorCommand:
        if self._is_correct:
            return command

        def routed(values: Array) -> Array:
            return np.take_along_axis(np.broadcast_to(values, self._sign.shape), self._partner, axis=1)

        return MotorCommand(
            position=routed(self._sign * command.position),
            velocity=routed(self._sign * command.velocity),
            effort=routed(self._sign * command.effort),
            kp=routed(command.kp),
            kd=routed(command.kd),
        )

    def from_motors(self, sensors: Sensors) -> Sensors:
        if self._is_correct:
            return sensors

        def read(samples: Array) -> Array:
            return self._sign[:, None] * np.take_along_axis(samples, self._partner[:, None], axis=2)

        return replace(
            sensors, position=read(sensors.position), velocity=read(sensors.velocity), effort=read(sensors.effort)
        )
