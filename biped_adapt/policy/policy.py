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
_VETO_DECAY_RATE = 5.0  # m/s^2 or rad/s^2: the largest correction that can be allowed is gone in 0.4 s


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
        fields: dict[str, Any] = {}
        for name, extra in profile.file.policy.extra_commands.items():
            declared = parameter(extra.default, f"The policy's {name} command", "", extra.min, extra.max)
            fields[EXTRA + name] = float, declared
        self.params = create_model("ExtraCommands", __base__=_Extras, **fields)()
        self.asked: Array | None = None
        """(B, E) for each robot, in place of the parameters."""

    def values(self, batch: int) -> Array:
        """(B, E)."""
        if self.asked is not None:
            return self.asked
        return np.tile(list(vars(self.params).values()), (batch, 1))


class Steering:
    """Decides what the policy is told: the command, the gait's phase, the extra commands and the arms' reference.

        wanted  = cmd_vel, within the profile's range and at a limited rate
        command = wanted + correction, within that range

    The correction has its bounds here too, whatever the reference adapter asks for.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.clock = GaitClock(profile)
        self.arms = ArmTargets(profile)
        self.extras = ExtraCommands(profile)
        names = list(profile.file.policy.extra_commands)
        self._cadence_index = names.index(CADENCE) if CADENCE in names else None
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.clock.reset(batch)
        self.arms.reset(batch)
        self._wanted = np.zeros((batch, len(AXES)))
        self._correction = np.zeros((batch, len(AXES)))

    def step(
        self,
        state: RobotState,
        cmd_vel: Array,
        correction: Array | None,
        params: PolicyParameters,
        veto: Array = NO_VETO,
    ) -> PolicyCommand:
        """`cmd_vel` and `correction` are (B, 3). With a `veto` (B,), the correction is dropped, whatever it is."""
        low = self._profile.command_min
        high = self._profile.command_max
        is_halted = veto == HALTED
        goal = np.where(is_halted[:, None], 0.0, clamp(cmd_vel, low, high))
        self._wanted = slew(self._wanted, goal, params.command_slew * self._profile.period)
        self._correction = self._next_correction(correction, veto, params)
        command = clamp(self._wanted + self._correction, low, high)

        extras = self.extras.values(len(command))
        arms = self.arms.step(params.arm_slew, is_halted)
        if self._cadence_index is not None:
            self.clock.set_cadence(extras[:, self._cadence_index])
        phase = self.clock.step(state.position)
        return PolicyCommand(self._wanted, command, phase, veto=veto, extras=extras, arms=arms, driven=self.arms.driven)

    def _next_correction(self, request: Array | None, veto: Array, params: PolicyParameters) -> Array:
        """(B, 3). It follows the request within a bound and a rate, and fades without one."""
        period = self._profile.period
        bound: Array | float = params.max_correction
        if request is not None:
            # The part of a request that slows the robot, down to standing, does not count against the bound.
            slowing = clamp(-np.sign(self._wanted) * request, 0.0, np.abs(self._wanted))
            bound = bound + np.nan_to_num(slowing)
        followed = follow(self._correction, request, bound, params.correction_slew * period, period / params.fade_time)

        is_vetoed = veto != ""
        if not is_vetoed.any():
            return followed
        # No faster than the wanted velocity ramps down, or dropping a braking correction would speed the robot up.
        rate = np.where(self._wanted.any(axis=1, keepdims=True), params.command_slew, _VETO_DECAY_RATE)
        return np.where(is_vetoed[:, None], slew(self._correction, 0.0, rate * period), followed)


class Policy:
    """One step is: `Steering`, the observation, the networks, and then

        target = action offset + action scale * action

    with the clips, the smoothing and the rate limit that the profile declares. In shapes, A counts the actions.
    """

    def __init__(self, profile: Profile, params: PolicyParameters | None = None) -> None:
        self.params = params or PolicyParameters()
        self._profile = profile
        policy = profile.file.policy
        self.steering = Steering(profile)
        self.networks = Networks(profile)
        self.network = self.networks.own

        self._action_joints = np.array([profile.joint_names.index(name) for name in profile.action_joints])
        self._action_offset = np.array(policy.action_offset_rad or profile.default_pose[self._action_joints])
        self._action_scale = np.array(policy.action_scale)
        self._action_range = None if policy.action_bounds is None else np.array(policy.action_bounds).T
        self._target_range = None if policy.target_clip_rad is None else np.array(policy.target_clip_rad).T
        self._remembered_actions = max(term.steps_ago for term in policy.terms)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.networks.reset(batch)
        self.steering.reset(batch)
        self._actions = np.zeros((batch, self._remembered_actions, len(self._action_joints)))  # newest first
        self._default_targets = np.tile(self._profile.default_pose, (batch, 1))
        self._targets = self._default_targets[:, self._action_joints]
        self._start_heading: Array | None = None
        self.scan: Array | None = None
        """(B, N) the height scan, for a policy that sees. Without one it is shown level ground at its feet."""

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array = NO_VETO) -> Acted:
        """`correction` is the reference adapter's latest, or None if that is stale."""
        self.observation, told = self.observe(state, cmd_vel, correction, veto)
        action = self.networks.act(self.observation, self._command)
        return self.act(action), told

    def observe(
        self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array = NO_VETO
    ) -> tuple[Array, PolicyCommand]:
        """The half of a step before the network. Returns its input, and what the policy is told."""
        told = self.steering.step(state, cmd_vel, correction, self.params, veto)
        assert told.extras is not None
        self._command = np.hstack([told.command, told.extras])
        state, arms = self.steering.arms.shown_to_policy(state)
        if self._start_heading is None:
            self._start_heading = rotations.heading(rotations.matrix(state.orientation))

        moment = Moment(
            state=state,
            command=self._command,
            actions=self._actions,
            phase=told.phase,
            targets=self._targets,
            heading=self._start_heading,
            arms=arms,
            scan=self.scan,
        )
        return self.networks.observe(moment), told

    def act(self, action: Array) -> Array:
        """The half after it: from the (B, A) action to the (B, J) targets of all joints."""
        if self._action_range is not None:
            action = _clipped(action, *self._action_range)
        self._actions = np.concatenate([action[:, None], self._actions[:, :-1]], axis=1)
        self._targets = self._filtered(self._action_offset + self._action_scale * action)

        targets = self._default_targets.copy()
        targets[:, self._action_joints] = self._targets
        return self.steering.arms.applied_to(targets)

    def _filtered(self, targets: Array) -> Array:
        """The (B, A) targets after the profile's clip, smoothing and rate limit."""
        policy = self._profile.file.policy
        last = self._targets
        if self._target_range is not None:
            arm_offsets = self.steering.arms.offsets[:, self._action_joints]  # added later, but the clip is of the sum
            targets = _clipped(targets + arm_offsets, *self._target_range) - arm_offsets
        if policy.target_smoothing:
            targets = targets + policy.target_smoothing * (last - targets)
        if policy.target_rate_rad_s is not None:
            step = policy.target_rate_rad_s * policy.period_s
            targets = _clipped(targets, last - step, last + step)
        return targets


def _clipped(values: Array, low: Array | float, high: Array | float) -> Array:
    """An infinite value stays, for joint_controller to refuse."""
    return np.where(np.isfinite(values), clamp(values, low, high), values)
