"""Turns the state and a velocity command into joint targets, with the user's unchanged policy."""

from typing import Any

import numpy as np
from pydantic import create_model

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp, follow, slew
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.policy.arm_targets import ArmTargets
from biped_adapt.policy.gait_clock import GaitClock
from biped_adapt.policy.networks import Networks
from biped_adapt.policy.term_values import Moment
from biped_adapt.robot.policy_section import CADENCE
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, HALTED, NO_VETO, PolicyCommand, RobotState

Acted = tuple[Array, PolicyCommand]
"""Joint targets (B, J), and what the policy was told."""
EXTRA = "extra_"
_DROP = 5.0  # per second: the largest correction that can be allowed is gone in 0.4 s


class PolicyParameters(Parameters):
    ramped = True

    command_slew: float = parameter(1.0, "Fastest change of the wanted velocity", "m/s^2, rad/s^2", 0.05, 50.0)
    max_correction: float = parameter(
        1.0, "Largest accepted correction on each axis, besides slowing down", "m/s, rad/s", 0.0, 2.0
    )
    correction_slew: float = parameter(10.0, "Fastest accepted change of the correction", "m/s^2, rad/s^2", 0.1, 100.0)
    arm_slew: float = parameter(3.0, "Fastest change of an arm joint's angle under arm_command", "rad/s", 0.05, 10.0)
    fade_time: float = parameter(2.0, "Time for the largest correction to fade once it is stale", "s", 0.1, 10.0)


class _Extras(Parameters):
    ramped = True


class ExtraCommands:
    """What a policy is told besides a velocity. Each is a parameter, with `EXTRA` before its name."""

    def __init__(self, profile: Profile) -> None:
        fields: dict[str, Any] = {
            EXTRA + name: (float, parameter(extra.default, f"The policy's {name} command", "", extra.min, extra.max))
            for name, extra in profile.file.policy.extra_commands.items()
        }
        self.params = create_model("ExtraCommands", __base__=_Extras, **fields)()
        self.asked: Array | None = None
        """(B, E) for each robot, in place of the parameters."""

    def values(self, batch: int) -> Array:
        return np.tile([*vars(self.params).values()], (batch, 1)) if self.asked is None else self.asked


class Steering:
    """Decides what the policy is told: the command with a bounded correction, the gait phase, and the posture."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.clock = GaitClock(profile)
        self.arms = ArmTargets(profile)
        self.extras = ExtraCommands(profile)
        names = list(profile.file.policy.extra_commands)
        self._cadence = names.index(CADENCE) if CADENCE in names else None
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.clock.reset(batch)
        self.arms.reset(batch)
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
        period = self._profile.period
        low = self._profile.command_min
        high = self._profile.command_max
        goal = clamp(cmd_vel, low, high) * (veto != HALTED)[:, None]
        self._wanted = slew(self._wanted, goal, params.command_slew * period)
        step = params.correction_slew * period
        fade = period / params.fade_time
        # The bound is around every command between the wanted one and standing: slowing down is never clipped.
        slowing = 0.0 if correction is None else clamp(-np.sign(self._wanted) * correction, 0.0, np.abs(self._wanted))
        bound = params.max_correction + np.nan_to_num(slowing)
        before = self._correction
        self._correction = follow(before, correction, bound, step, fade)
        if (vetoed := (veto != "")[:, None]).any():
            # No faster than the ramp while that lasts, or dropping a braking correction would speed the robot up.
            rate = np.where(self._wanted.any(axis=1, keepdims=True), params.command_slew, _DROP)
            self._correction = np.where(vetoed, slew(before, 0.0, rate * period), self._correction)
        command = clamp(self._wanted + self._correction, low, high)
        extras = self.extras.values(len(command))
        arms = self.arms.step(params.arm_slew, veto == HALTED)
        if self._cadence is not None:
            self.clock.pace(extras[:, self._cadence])
        phase = self.clock.step(state.position)
        return PolicyCommand(self._wanted, command, phase, veto=veto, extras=extras, arms=arms, driven=self.arms.driven)


class Policy:
    def __init__(self, profile: Profile, params: PolicyParameters | None = None) -> None:
        self.params = params or PolicyParameters()
        self._profile = profile
        policy = profile.file.policy
        self.steering = Steering(profile)
        self.networks = Networks(profile)
        self._commanded = np.array([profile.joint_names.index(name) for name in profile.action_joints])
        self._offset = np.array(policy.action_offset_rad or profile.default_pose[self._commanded])
        self._scale = np.array(policy.action_scale)
        self._action_range = None if policy.action_bounds is None else np.array(policy.action_bounds).T
        self._range = None if policy.target_clip_rad is None else np.array(policy.target_clip_rad).T
        self.network = self.networks.own
        self._remembered = max(term.steps_ago for term in policy.terms)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.networks.reset(batch)
        self.steering.reset(batch)
        self._actions = np.zeros((batch, self._remembered, len(self._commanded)))
        self._held = np.tile(self._profile.default_pose, (batch, 1))
        self._targets = self._held[:, self._commanded]
        self._heading: Array | None = None
        self.scan: Array | None = None
        """For a policy that sees. Without one it is shown ground that is level with its feet."""

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array = NO_VETO) -> Acted:
        """`correction` is the optimizer's latest, or None if that is stale."""
        self.observation, told = self.observe(state, cmd_vel, correction, veto)
        return self.act(self.networks.act(self.observation, self._command)), told

    def observe(
        self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array = NO_VETO
    ) -> tuple[Array, PolicyCommand]:
        """The half of a step before the network."""
        told = self.steering.step(state, cmd_vel, correction, self.params, veto)
        assert told.extras is not None
        self._command = np.hstack([told.command, told.extras])
        state, arms = self.steering.arms.as_the_policy_knows_it(state)
        if self._heading is None:
            self._heading = rotations.heading(rotations.matrix(state.orientation))
        moment = Moment(state, self._command, self._actions, told.phase, self._targets, self._heading, arms, self.scan)
        return self.networks.observe(moment), told

    def act(self, action: Array) -> Array:
        """The half after it."""
        policy = self._profile.file.policy
        last = self._targets
        if self._action_range is not None:
            action = _clipped(action, *self._action_range)
        self._actions = np.concatenate([action[:, None], self._actions[:, :-1]], axis=1)
        moved = self._offset + self._scale * action
        targets = self._held.copy()
        offsets = self.steering.arms.offsets
        if self._range is not None:
            shift = offsets[:, self._commanded]
            moved = _clipped(moved + shift, *self._range) - shift
        if policy.target_smoothing:
            moved = moved + policy.target_smoothing * (last - moved)
        if policy.target_rate_rad_s is not None:
            step = policy.target_rate_rad_s * policy.period_s
            moved = _clipped(moved, last - step, last + step)
        self._targets = targets[:, self._commanded] = moved
        return self.steering.arms.applied_to(targets)


def _clipped(values: Array, low: Array | float, high: Array | float) -> Array:
    """An infinite value stays, for joint_controller to refuse."""
    return np.where(np.isfinite(values), clamp(values, low, high), values)
