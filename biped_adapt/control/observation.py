"""Builds a policy's input from the terms of its profile."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.control.bounded import clamp
from biped_adapt.robot.policy_section import CLOCK_TERMS, JOINT_TERMS, Term
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import gravity_b
from biped_adapt.robot.signals import Array, RobotState

STANDING_COMMAND = 0.01


class Observation:
    """One frame: each term clipped and then scaled. Stateless: the caller keeps the gait phase and the last action."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._policy, names = profile, profile.file.policy, profile.joint_names
        self.terms = self._policy.observation
        self._picks = [[names.index(name) for name in term.joints or []] or slice(None) for term in self.terms]
        self._scale = np.concatenate([self._term_scale(term) for term in self.terms])
        self.width = len(self._scale)
        self._clip = None
        if any(term.clip for term in self.terms):
            bounds = [term.clip or (-np.inf, np.inf) for term in self.terms]
            self._clip = np.repeat(bounds, [self._policy.width(term, len(names)) for term in self.terms], axis=0).T

    def _term_scale(self, term: Term) -> Array:
        names = self._profile.joint_names
        scale = np.ones(self._policy.width(term, len(names))) * term.scale
        return scale * ~np.isin(term.joints or names, term.zeroed_joints) if term.zeroed_joints else scale

    def build(self, state: RobotState, command: Array, last_action: Array, phase: Array) -> Array:
        """The (B, width) frame, for a gait phase (B,) in radians."""
        signals = {
            "linear_velocity": state.linear_velocity_b,
            "angular_velocity": state.angular_velocity_b,
            "gravity": (down := gravity_b(state.orientation)),
            "command": command,
            "joint_position": state.position - self._profile.default_pose,
            "joint_velocity": state.velocity,
            "last_action": last_action,
        }
        parts = []
        for term, pick in zip(self.terms, self._picks, strict=True):
            if term.term in JOINT_TERMS:
                parts.append((state.position if term.absolute else signals[term.term])[:, pick])
            elif term.term in CLOCK_TERMS:
                parts.append(self._clock(term, command, phase))
            elif term.term == "roll_pitch":
                parts.append(np.c_[np.arctan2(-down[:, 1], -down[:, 2]), np.arcsin(clamp(down[:, 0], -1, 1))])
            else:
                parts.append(np.tile(term.values, (len(command), 1)) if term.term == "constant" else signals[term.term])
        frame = np.concatenate(parts, axis=1)
        frame = (frame if self._clip is None else clamp(frame, *self._clip)) * self._scale
        limit = self._policy.observation_clip
        return (frame if limit is None else clamp(frame, -limit, limit)).astype(np.float32)

    def _clock(self, term: Term, command: Array, phase: Array) -> Array:
        angles = phase[:, None] + term.offsets_rad
        if (held := self._policy.standing_phase_rad) is not None:
            angles[np.linalg.norm(command, axis=1) < STANDING_COMMAND] = held
        wave = np.sin(angles) if term.term == "phase_sin" else np.cos(angles)
        if (threshold := self._policy.clock_off_below) is not None:
            wave[np.linalg.norm(command, axis=1) < threshold] = 0.0
        return wave


@dataclass(frozen=True)
class Slot:
    """A stretch of the policy's input: one term, `age` steps ago."""

    term: Term
    age: int
    columns: range  # of a frame


def layout(profile: Profile) -> list[Slot]:
    """The policy's whole input, in order."""
    policy, start, slots = profile.file.policy, 0, []
    for term in policy.observation:
        columns = range(start, start := start + policy.width(term, len(profile.joint_names)))
        slots.append([Slot(term, age, columns) for age in range(policy.frames(term))])
    if policy.history is not None and policy.history.order == "oldest_first":
        slots = [frames[::-1] for frames in slots]
    by_time = policy.history is not None and policy.history.layout == "by_time"
    return [slot for group in (zip(*slots, strict=True) if by_time else slots) for slot in group]


class Stack:
    """The last frames, laid out as the policy's input."""

    def __init__(self, profile: Profile) -> None:
        places = [(slot.age, column) for slot in layout(profile) for column in slot.columns]
        self._ages, self._columns = np.array(places).T
        self._history, self.width = profile.file.policy.history, len(places)
        self.reset()

    def reset(self) -> None:
        self._frames: Array | None = None  # (B, age, width)

    def step(self, frame: Array) -> Array:
        if self._history is None:
            return frame
        if self._frames is None:
            self._frames = np.repeat(frame[:, None], self._ages.max() + 1, axis=1) * (self._history.fill == "first")
        self._frames = np.concatenate([frame[:, None], self._frames[:, :-1]], axis=1)
        return np.ascontiguousarray(self._frames[:, self._ages, self._columns])
