"""Turns the state and a velocity command into joint targets, with the user's unchanged policy."""

import numpy as np

from biped_adapt.control.bounded import clamp, follow, slew
from biped_adapt.control.gait_clock import GaitClock
from biped_adapt.control.network import PolicyNetwork
from biped_adapt.control.observation import Observation, Stack
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, HALTED, NO_VETO, Array, PolicyCommand, RobotState

Acted = tuple[Array, PolicyCommand]
"""Joint targets (B, J), and what the policy was told."""
_DROP = 5.0  # per second: the largest correction that can be allowed is gone in 0.4 s


class PolicyParameters(Parameters):
    ramped = True

    command_slew: float = parameter(1.0, "Fastest change of the wanted velocity", "m/s^2, rad/s^2", 0.05, 50.0)
    max_correction: float = parameter(1.0, "Largest accepted correction on each axis", "m/s, rad/s", 0.0, 2.0)
    correction_slew: float = parameter(10.0, "Fastest accepted change of the correction", "m/s^2, rad/s^2", 0.1, 100.0)
    fade_time: float = parameter(2.0, "Time for the largest correction to fade once it is stale", "s", 0.1, 10.0)


class Steering:
    """Decides what the policy is told: the command with a bounded correction, and the gait phase."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._clock = profile, GaitClock(profile)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._clock.reset(batch)
        self._wanted, self._correction = np.zeros((2, batch, len(AXES)))

    def step(
        self,
        state: RobotState,
        cmd_vel: Array,
        correction: Array | None,
        params: PolicyParameters,
        veto: Array = NO_VETO,
    ) -> PolicyCommand:
        """With a `veto`, the correction is dropped, whatever the optimizer sends."""
        period, low, high = self._profile.period, self._profile.command_min, self._profile.command_max
        goal = clamp(cmd_vel, low, high) * (veto != HALTED)[:, None]
        self._wanted = slew(self._wanted, goal, params.command_slew * period)
        step, fade = params.correction_slew * period, period / params.fade_time
        before, self._correction = (
            self._correction,
            follow(self._correction, correction, params.max_correction, step, fade),
        )
        if (vetoed := (veto != "")[:, None]).any():
            # No faster than the ramp while that lasts, or dropping a braking correction would speed the robot up.
            rate = np.where(self._wanted.any(axis=1, keepdims=True), params.command_slew, _DROP)
            self._correction = np.where(vetoed, slew(before, 0.0, rate * period), self._correction)
        command = clamp(self._wanted + self._correction, low, high)
        return PolicyCommand(self._wanted, command, self._clock.step(state.position), veto=veto)


class Policy:
    def __init__(self, profile: Profile, params: PolicyParameters | None = None) -> None:
        self.params = params or PolicyParameters()
        self._profile, policy = profile, profile.file.policy
        self._steering, self._observation, self._stack = Steering(profile), Observation(profile), Stack(profile)
        self._commanded = np.array([profile.joint_names.index(name) for name in profile.action_joints])
        self._offset = np.array(policy.action_offset_rad or profile.default_pose[self._commanded])
        self._scale = np.array(policy.action_scale)
        self._range = None if policy.target_clip_rad is None else np.array(policy.target_clip_rad).T
        self.network = PolicyNetwork(profile.policy_path, self._stack.width, len(self._commanded), policy.new_column)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.network.reset(batch)
        self._steering.reset(batch)
        self._stack.reset()
        self._action = np.zeros((batch, len(self._commanded)))
        self._held = np.tile(self._profile.default_pose, (batch, 1))

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array = NO_VETO) -> Acted:
        """`correction` is the optimizer's latest, or None if that is stale."""
        observation, told = self.observe(state, cmd_vel, correction, veto)
        return self.act(self.network.step(observation)), told

    def observe(
        self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array = NO_VETO
    ) -> tuple[Array, PolicyCommand]:
        """The half of a step before the network."""
        told = self._steering.step(state, cmd_vel, correction, self.params, veto)
        return self._stack.step(self._observation.build(state, told.command, self._action, told.phase)), told

    def act(self, action: Array) -> Array:
        """The half after it."""
        self._action = action
        if (limit := self._profile.file.policy.action_clip) is not None:
            self._action = _clipped(self._action, -limit, limit)
        moved, targets = self._offset + self._scale * self._action, self._held.copy()
        targets[:, self._commanded] = moved if self._range is None else _clipped(moved, *self._range)
        return targets


def _clipped(values: Array, low: Array | float, high: Array | float) -> Array:
    """An infinite value stays, for joint_controller to refuse."""
    return np.where(np.isfinite(values), clamp(values, low, high), values)
