"""Builds a policy's input from the terms of its profile."""

import numpy as np

from biped_adapt.robot.profile import Profile, Term
from biped_adapt.robot.rotations import gravity_b
from biped_adapt.robot.signals import Array, RobotState

STANDING_COMMAND = 0.01


class Observation:
    """Stateless: the caller keeps the gait phase and the last action."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.terms = profile.file.policy.observation
        self._scale = np.concatenate([self._term_scale(term) for term in self.terms])
        self.width = len(self._scale)

    def _term_scale(self, term: Term) -> Array:
        names = self._profile.joint_names
        scale = np.ones(term.width(len(names))) * term.scale
        scale[[names.index(name) for name in term.zeroed_joints]] = 0.0
        return scale

    def build(self, state: RobotState, command: Array, last_action: Array, phase: Array) -> Array:
        """The (B, width) input, for a gait phase (B,) in radians."""
        signals = {
            "linear_velocity": state.linear_velocity_b,
            "angular_velocity": state.angular_velocity_b,
            "gravity": gravity_b(state.orientation),
            "command": command,
            "joint_position": state.position - self._profile.default_pose,
            "joint_velocity": state.velocity,
            "last_action": last_action,
        }
        parts = [signals[t.term] if t.term in signals else self._clock(t, command, phase) for t in self.terms]
        return (np.concatenate(parts, axis=1) * self._scale).astype(np.float32)

    def _clock(self, term: Term, command: Array, phase: Array) -> Array:
        angles = phase[:, None] + term.offsets_rad
        if (held := self._profile.file.policy.standing_phase_rad) is not None:
            angles[np.linalg.norm(command, axis=1) < STANDING_COMMAND] = held
        return np.sin(angles) if term.term == "phase_sin" else np.cos(angles)
