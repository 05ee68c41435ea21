"""Publishers of latched topics, which send a state only when it has changed."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from biped_adapt.calibration.finding import Finding
from biped_adapt.ros.messages.states import write_findings
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.runtime.node import StackNode

T = TypeVar("T")
_NOTHING_YET = object()


class StatePublisher(Generic[T]):
    """`write` makes the message from the node's stamp and a state. The first state is always published."""

    def __init__(self, node: StackNode[Any], topic: Topic, write: Callable[[int, T], Any]) -> None:
        self._node = node
        self._publisher = node.advertise(topic)
        self._write = write
        self._published: object = _NOTHING_YET

    def update(self, state: T) -> None:
        if state != self._published:
            self._published = state
            self._publisher.publish(self._write(self._node.stamp, state))


class FindingsPublisher:
    """Findings count as changed when their sentences have. Their harm drifts all the time."""

    def __init__(self, node: StackNode[Any], topic: Topic) -> None:
        self._node = node
        self._publisher = node.advertise(topic)
        self.findings: list[Finding] = []
        """The latest, whether they were published or not."""

    def update(self, findings: list[Finding]) -> None:
        has_changed = [finding.text for finding in findings] != [finding.text for finding in self.findings]
        self.findings = findings
        if has_changed:
            self.publish()

    def publish(self) -> None:
        self._publisher.publish(write_findings(self._node.stamp, self.findings))
