"""Builds a network's input from its terms. A *frame* is the values of all terms in one step."""

from dataclasses import dataclass
from itertools import chain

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
        terms = inputs.observation
        values = TermValues(profile)
        self._readers = [values.reader(term) for term in terms]
        self._frame_limit = inputs.observation_clip

        offsets = []
        scales = []
        clips = []
        for term in terms:
            ones = np.ones(profile.file.policy.width(term, len(profile.joint_names)))
            scale = ones * term.scale
            if term.zeroed_joints:
                scale[np.isin(term.joints or profile.joint_names, term.zeroed_joints)] = 0.0
            offsets.append(ones * term.offset)
            scales.append(scale)
            clips.append(np.outer(term.clip or (-np.inf, np.inf), ones))

        self._offset = np.concatenate(offsets)
        self._scale = np.concatenate(scales)
        self._clip = np.hstack(clips) if any(term.clip for term in terms) else None  # (2, width): low and high
        self.width = len(self._scale)

    def build(self, moment: Moment) -> Array:
        """The (B, width) frame."""
        frame = np.concatenate([read(moment) for read in self._readers], axis=1) + self._offset
        if self._clip is not None:
            frame = clamp(frame, *self._clip)
        frame = frame * self._scale
        if self._frame_limit is not None:
            frame = clamp(frame, -self._frame_limit, self._frame_limit)
        return frame.astype(np.float32)


@dataclass(frozen=True)
class Slot:
    """A stretch of the policy's input: one term, `age` steps ago."""

    term: Term
    age: int
    columns: range  # of a frame


def layout(profile: Profile, inputs: Inputs | None = None) -> list[Slot]:
    """A network's whole input, in order. By default the policy's."""
    inputs = inputs or profile.file.policy
    history = inputs.history

    slots_by_term = []
    start = 0
    for term in inputs.observation:
        end = start + profile.file.policy.width(term, len(profile.joint_names))
        slots = [Slot(term, age, range(start, end)) for age in range(inputs.frames(term))]
        if history is not None and history.order == "oldest_first":
            slots.reverse()
        slots_by_term.append(slots)
        start = end

    if history is not None and history.layout == "by_time":
        return list(chain.from_iterable(zip(*slots_by_term, strict=True)))
    return list(chain.from_iterable(slots_by_term))


class Stack:
    """The last frames, laid out as the policy's input."""

    def __init__(self, profile: Profile, inputs: Inputs | None = None) -> None:
        places = [(slot.age, column) for slot in layout(profile, inputs) for column in slot.columns]
        self._ages, self._columns = np.array(places).T
        self._history = (inputs or profile.file.policy).history
        self.width = len(places)
        self.reset()

    def reset(self) -> None:
        self._frames: Array | None = None  # (B, age, a frame's width)

    def step(self, frame: Array) -> Array:
        """Add a frame, and return the network's (B, width) input."""
        if self._history is None:
            return frame
        if self._frames is None:
            filler = frame if self._history.fill == "first" else np.zeros_like(frame)  # for the time before the start
            self._frames = np.repeat(filler[:, None], self._ages.max() + 1, axis=1)
        self._frames = np.concatenate([frame[:, None], self._frames[:, :-1]], axis=1)
        return np.ascontiguousarray(self._frames[:, self._ages, self._columns])
