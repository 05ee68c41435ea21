"""One thing that is wrong with a robot, in its owner's words."""

import heapq
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """`kind` and `subject` stay the same while the numbers in the words settle, so together they are its key."""

    kind: str  # such as strength, tilt, load, delay or limp
    subject: str  # a joint's name, a group such as "left leg", or "robot"
    headline: str  # a few words, for a small display
    text: str  # what is wrong and how surely, what the stack does about it, and what the owner could do
    harm: float  # the torque error that it causes in this robot's walk, as a share of the walk's own torque


def worst_first(findings: list[Finding], more: list[Finding]) -> list[Finding]:
    """Merges both lists by their harm. `findings` are in that order already, and keep theirs."""
    return list(heapq.merge(findings, sorted(more, key=_mildness), key=_mildness))


def _mildness(finding: Finding) -> float:
    return -finding.harm
