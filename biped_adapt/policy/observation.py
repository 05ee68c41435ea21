"""Builds a network's input from its terms."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.policy.term_values import Moment, TermValues
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.terms import Inputs, Term


class Observation:
    """One frame of the policy's input, or of another network's: each term offset, clipped and then scaled."""

    def __init__(self, profile: Profile, inputs: Inputs | None = None) -> None:
        inputs = inputs or profile.file.policy
        names = profile.joint_names
        values = TermValues(profile)
        terms = inputs.observation
        self._limit = inputs.observation_clip
        self._readers = [values.reader(term) for term in terms]
        sized = [(term, np.ones(profile.file.policy.width(term, len(names)))) for term in terms]
        self._offset = np.concatenate([ones * term.offset for term, ones in sized])
        kept = [~np.isin(term.joints or names, term.zeroed_joints) if term.zeroed_joints else 1 for term in terms]
        self._scale = np.concatenate([ones * term.scale * on for (term, ones), on in zip(sized, kept, strict=True)])
        self.width = len(self._scale)
        self._clip = None
        if any(term.clip for term in terms):
            self._clip = np.hstack([np.outer(term.clip or (-np.inf, np.inf), ones) for term, ones in sized])

    def build(self, moment: Moment) -> Array:
        """(B, width)."""
        frame = np.concatenate([read(moment) for read in self._readers], axis=1) + self._offset
        frame = (frame if self._clip is None else clamp(frame, *self._clip)) * self._scale
        return (frame if self._limit is None else clamp(frame, -self._limit, self._limit)).astype(np.float32)


@dataclass(frozen=True)
class Slot:
    """A stretch of the policy's input: one term, `age` steps ago."""

    term: Term
    age: int
    columns: range  # of a frame


def layout(profile: Profile, inputs: Inputs | None = None) -> list[Slot]:
    """A network's whole input, in order. By default the policy's."""
    policy = inputs or profile.file.policy
    start = 0
    slots = []
    for term in policy.observation:
        columns = range(start, start := start + profile.file.policy.width(term, len(profile.joint_names)))
        slots.append([Slot(term, age, columns) for age in range(policy.frames(term))])
    if policy.history is not None and policy.history.order == "oldest_first":
        slots = [frames[::-1] for frames in slots]
    by_time = policy.history is not None and policy.history.layout == "by_time"
    return [slot for group in (zip(*slots, strict=True) if by_time else slots) for slot in group]


class Stack:
    """The last frames, laid out as the policy's input."""

    def __init__(self, profile: Profile, inputs: Inputs | None = None) -> None:
        places = [(slot.age, column) for slot in layout(profile, inputs) for column in slot.columns]
        self._ages, self._columns = np.array(places).T
        self._history = (inputs or profile.file.policy).history
        self.width = len(places)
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
