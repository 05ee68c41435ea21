"""Lets simulated time wait for the stack, so that a busy machine changes nothing but the pace."""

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


class Lockstep:
    """Knows which topics owe an answer to a sample. One that was given up on counts again once it is heard."""

    def __init__(self, node: StackNode[Any], watch: bool) -> None:
        self._node = node
        self._watch = watch
        self._answered: dict[Topic, int] = {}
        self._stamp = self._steps_walked = 0
        self._owed: list[Topic] = []
        self._in_every_mode = (*IN_EVERY_MODE, topics.SCAN) if node.profile.sees else IN_EVERY_MODE
        for topic in (*self._in_every_mode, *WHILE_WALKING) if watch else ():
            node.listen(topic, partial(self.hear, topic))

    def hear(self, topic: Topic, message: Any) -> None:
        self._answered[topic] = stamp_of(message)

    def ask(self, stamp: int, walking: bool) -> bool:
        """Note a sample that is going out. Returns whether the policy steps on it."""
        period = self._node.profile.period
        steps = period_index(stamp, period) != period_index(self._stamp, period)
        self._stamp = stamp
        self._owed = [topics.JOINT_COMMAND, topics.JOINT_GAINS]
        self._steps_walked = self._steps_walked + steps if walking else 0
        if steps and self._watch:
            self._owed += self._in_every_mode
            if self._steps_walked == 2:  # by now the policy has heard of the mode too
                for topic in WHILE_WALKING:
                    if self._node.publishers_of(topic):
                        self._answered.setdefault(topic, 0)
            if self._steps_walked >= 2:
                self._owed += WHILE_WALKING
        return steps

    def excuse_walkers(self) -> None:
        """The walk is over, so the policy will not answer the sample that is out."""
        self._owed = [topic for topic in self._owed if topic not in WHILE_WALKING]

    def missing(self) -> list[Topic]:
        return [topic for topic in self._owed if self._answered.get(topic, self._stamp) < self._stamp]

    def give_up(self) -> list[Topic]:
        missing = self.missing()
        for topic in missing:
            del self._answered[topic]
        return missing
