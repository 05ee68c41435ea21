"""Where the free arms are told to be, within their range and rate. Arrays by arm joint are (B, A)."""

from dataclasses import replace

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp, slew
from biped_adapt.robot.arm import ArmJoints
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import RobotState

_TAKE_OVER_S = 0.3  # in which an arm's weight is taken up, or the policy's part in its targets fades
_VIRTUAL_ARM_SHARE = 0.5  # of the way to its target, that the arm which the policy is shown makes in one step


class ArmTargets:
    """The `reference` moves toward the last goal, and stays there. It reaches the motors in one of two ways:

        added:    target = what the policy commands + (reference - default pose)
        driven:   target = reference + sag

    The sag is the torque of the arm's weight at the reference, divided by kp. A joint is driven if the policy does not
    command it, or if a task's controller has placed it: the policy's part can be 0.2 rad, which is no way to hold a
    hand still. Arms that have not been moved in this walk get no sag, as in the policy's training.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._in_arm = profile.in_arm
        self._default = profile.default_pose[profile.in_arm]
        self._joints = ArmJoints(profile) if profile.in_arm.any() else None
        self._not_commanded = ~profile.commanded[profile.in_arm]
        self._offset_is_hidden = profile.commanded & profile.in_arm & (not profile.observes_arm_reference)
        self._resting_sag = np.zeros(len(self._in_arm))
        if self._joints is not None:
            weight_nm = self._joints.weight(profile.default_pose[None])[0]
            self._resting_sag[self._in_arm] = weight_nm / profile.kp[self._in_arm]
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.reference = np.tile(self._default, (batch, 1))
        self._goal = self.reference.copy()
        self._has_moved = np.zeros((batch, 1), bool)
        self._placed = np.zeros(len(self._default), bool)
        self.driven = np.zeros((batch, len(self._in_arm)))
        """(B, J) from 0 to 1: how far each joint is driven. It also blends the gains into the profile's driven ones."""
        self.offsets = np.zeros_like(self.driven)
        """(B, J) what is added to the policy's targets, or to the default pose."""
        self._offset_rate = np.zeros_like(self.offsets)
        self._virtual_position = np.tile(self._profile.default_pose, (batch, 1))

    def ask(self, goal: Array) -> None:
        """A joint whose goal is NaN keeps the one that it has."""
        self._goal = np.where(np.isnan(goal), self._goal, self.within_range(goal))

    def place(self, joints: Array, angles: Array) -> None:
        """Put the joints of an (A,) mask there at once, for a controller that has limited their rate itself."""
        self.reference = self.reference.copy()
        self.reference[:, joints] = angles
        self._goal[:, joints] = angles
        self._placed |= joints

    def within_range(self, angles: Array) -> Array:
        if self._joints is None:
            return angles
        return clamp(angles, self._joints.lowest, self._joints.highest)

    def step(self, fastest_rad_s: float, halted: Array) -> Array:
        """The arms of a robot that is `halted`, (B,), stop where they are. Returns the reference."""
        if self._joints is None:
            return self.reference
        period = self._profile.period
        self._goal = np.where(halted[:, None], self.reference, self._goal)
        self.reference = slew(self.reference, self._goal, fastest_rad_s * period)
        self._has_moved |= (self.reference != self._default).any(axis=1, keepdims=True)

        should_be_driven = np.zeros_like(self.driven)
        should_be_driven[:, self._in_arm] = (self._has_moved & self._not_commanded) | self._placed
        self.driven = slew(self.driven, should_be_driven, period / _TAKE_OVER_S)
        self._placed[:] = False

        offsets = np.zeros_like(self.offsets)
        offsets[:, self._in_arm] = self.reference - self._default
        if self.driven.any():
            weight_nm = self._joints.weight(self._profile.default_pose + offsets)
            offsets[:, self._in_arm] += (self.driven / self._profile.driven_kp)[:, self._in_arm] * weight_nm
        self._offset_rate = (offsets - self.offsets) / period
        self.offsets = offsets
        return self.reference

    def applied_to(self, targets: Array) -> Array:
        """The (B, J) targets for the motors, from the policy's."""
        if self._joints is None:
            return targets
        self._virtual_position += _VIRTUAL_ARM_SHARE * (targets - self._resting_sag - self._virtual_position)
        return targets + self.driven * (self._profile.default_pose - targets) + self.offsets

    def shown_to_policy(self, state: RobotState) -> tuple[RobotState, Array]:
        """The state and the reference to show the policy.

        A policy that swings the arms itself, and has no term for their reference, is not shown their offsets. And where
        its action is overridden, it is shown a virtual arm that obeys it. An arm that did not would make it stumble.
        """
        overridden = np.where(self._profile.commanded, self.driven, 0.0)
        if not (self._offset_is_hidden.any() or overridden.any()):
            return state, self.reference

        position = state.position - np.where(self._offset_is_hidden, self.offsets, 0.0)
        velocity = state.velocity - np.where(self._offset_is_hidden, self._offset_rate, 0.0)
        position = position + overridden * (self._virtual_position - position)
        velocity = (1 - overridden) * velocity
        reference = self.reference + overridden[:, self._in_arm] * (self._default - self.reference)
        return replace(state, position=position, velocity=velocity), reference
