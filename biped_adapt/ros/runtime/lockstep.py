"""Lets simulated time wait for the stack, so that a busy machine makes a walk slower and changes nothing else."""

from functools import partial
from typing import Any

from biped_adapt.estimation.sampling import period_index
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.node import StackNode

IN_EVERY_MODE = (topics.ODOM, topics.COMPENSATION)
WHILE_WALKING = (topics.JOINT_TARGETS, topics.GAIN_ADJUSTMENT, topics.GAIN_APPLIED, topics.CORRECTION)
READY = (*IN_EVERY_MODE, topics.JOINT_TARGETS, topics.ASSESSMENT, topics.CORRECTION)
"""Once each has a publisher, every node that steps has started, with or without models."""

_STEPS_UNTIL_WALKING = 2  # by this step of a walk, the policy has heard of the mode too


class Lockstep:
    """Knows which topics owe an answer to the latest sample.

    A topic is waited for only once it has been heard, and no longer after `give_up`, until it is heard again. Without
    `whole_stack`, only the motors' command is owed.
    """

    def __init__(self, node: StackNode[Any], whole_stack: bool) -> None:
        self._node = node
        self._whole_stack = whole_stack
        self._answered_stamps: dict[Topic, int] = {}
        self._stamp = 0
        self._steps_walked = 0
        self._owed: list[Topic] = []
        self._in_every_mode = (*IN_EVERY_MODE, topics.SCAN) if node.profile.sees else IN_EVERY_MODE
        if whole_stack:
            for topic in (*self._in_every_mode, *WHILE_WALKING):
                node.listen(topic, partial(self.hear, topic))

    def hear(self, topic: Topic, message: Any) -> None:
        self._answered_stamps[topic] = stamp_of(message)

    def ask(self, stamp: int, walking: bool) -> bool:
        """Note a sample that is going out. Returns whether the policy steps on it."""
        period = self._node.profile.period
        starts_period = period_index(stamp, period) != period_index(self._stamp, period)
        self._stamp = stamp
        if not walking:
            self._steps_walked = 0
        elif starts_period:
            self._steps_walked += 1

        self._owed = [topics.JOINT_COMMAND, topics.JOINT_GAINS]
        if starts_period and self._whole_stack:
            self._owed += self._in_every_mode
            if self._steps_walked == _STEPS_UNTIL_WALKING:
                self._expect_walking_topics()
            if self._steps_walked >= _STEPS_UNTIL_WALKING:
                self._owed += WHILE_WALKING
        return starts_period

    def end_walk(self) -> None:
        """The policy will not answer the sample that is out."""
        self._owed = [topic for topic in self._owed if topic not in WHILE_WALKING]

    def missing(self) -> list[Topic]:
        """The topics that still owe their answer."""
        return [topic for topic in self._owed if self._answered_stamps.get(topic, self._stamp) < self._stamp]

    def give_up(self) -> list[Topic]:
        """Stop waiting for the missing topics, and return them."""
        missing = self.missing()
        for topic in missing:
            del self._answered_stamps[topic]
        return missing

    def _expect_walking_topics(self) -> None:
        """They cannot have been heard before the first walk, so a publisher is enough."""
        for topic in WHILE_WALKING:
            if self._node.publishers_of(topic):
                self._answered_stamps.setdefault(topic, 0)
