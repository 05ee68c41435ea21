"""Turns the state and a velocity command into joint targets, with the user's unchanged policy."""

import numpy as np

from biped_adapt.control.bounded import clamp, follow, slew
from biped_adapt.control.network import PolicyNetwork
from biped_adapt.control.observation import Observation
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, Drive, RobotState


class PolicyParameters(Parameters):
    ramped = True

    command_slew: float = parameter(1.0, "Fastest change of the wanted velocity", "m/s^2, rad/s^2", 0.05, 50.0)
    max_correction: float = parameter(1.0, "Largest accepted correction on each axis", "m/s, rad/s", 0.0, 2.0)
    correction_slew: float = parameter(10.0, "Fastest accepted change of the correction", "m/s^2, rad/s^2", 0.1, 100.0)
    fade_time: float = parameter(2.0, "Time for the largest correction to fade once it is stale", "s", 0.1, 10.0)


class Policy:
    def __init__(self, profile: Profile, params: PolicyParameters | None = None) -> None:
        self.params = params or PolicyParameters()
        self._profile = profile
        self._observation = Observation(profile)
        self.network = PolicyNetwork(profile.policy_path, self._observation.width, len(profile.joint_names))
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.network.reset(batch)
        self._action = np.zeros((batch, len(self._profile.joint_names)))
        self._wanted, self._correction = np.zeros((2, batch, 3))
        self._phase = np.zeros(batch)

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None) -> tuple[Array, Drive]:
        """Joint targets (B, J). `correction` is the optimizer's latest, or None if that is stale."""
        profile, params, period = self._profile, self.params, self._profile.period
        low, high = profile.command_min, profile.command_max
        self._wanted = slew(self._wanted, clamp(cmd_vel, low, high), params.command_slew * period)
        self._correction = follow(
            self._correction,
            correction,
            params.max_correction,
            params.correction_slew * period,
            period / params.fade_time,
        )
        drive = Drive(self._wanted, clamp(self._wanted + self._correction, low, high), self._phase)
        self._action = self.network.step(self._observation.build(state, drive.command, self._action, drive.phase))
        self._phase = (self._phase + 2 * np.pi * period / profile.stride) % (2 * np.pi)
        return profile.default_pose + profile.file.policy.action_scale * self._action, drive
