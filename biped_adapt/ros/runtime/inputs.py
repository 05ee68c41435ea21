"""Ways for a node to listen: without loss or duplicates, and to several topics in step."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from biped_adapt.robot.payloads import Payload
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import little_endian, stamp_of
from biped_adapt.ros.runtime.node import StackNode

_LATEST_COPY_S = 2.0  # by which one subscription may hear a message later than another
_MOST_UNPAIRED = 256  # messages that wait for their copy
_MOST_INCOMPLETE = 32  # stamps that wait for their other topics


class _Unpaired(NamedTuple):
    heard_at: float
    reliable: bool
    data: bytes


class Copies:
    """Tells a new message from its copy, on a topic with a reliable and a best-effort subscription."""

    def __init__(self) -> None:
        self._unpaired: deque[_Unpaired] = deque(maxlen=_MOST_UNPAIRED)

    def is_copy(self, data: bytes, reliable: bool, now: float) -> bool:
        """`reliable` says which subscription has brought it. `now` is in seconds."""
        while self._unpaired and now - self._unpaired[0].heard_at > _LATEST_COPY_S:
            self._unpaired.popleft()

        for index, earlier in enumerate(self._unpaired):
            if earlier.reliable != reliable and earlier.data == data:
                del self._unpaired[index]
                return True
        self._unpaired.append(_Unpaired(now, reliable, data))
        return False


def listen_for_goals(node: StackNode[Any], topic: Topic, callback: Callable[[bytes], None]) -> None:
    """For messages that are sent only once: from any publisher, and without loss where that publisher is reliable."""
    copies = Copies()

    def receive(reliable: bool, data: bytes) -> None:
        if not copies.is_copy(data, reliable, time.monotonic()):
            callback(little_endian(data, topic.type))

    node.create_subscription(topic.type, topic.name, partial(receive, True), topics.RELIABLE, raw=True)
    node.create_subscription(topic.type, topic.name, partial(receive, False), topics.BEST_EFFORT, raw=True)


class Synchronizer:
    """Subscribes to some topics. Once all have brought one stamp, it calls back with that and each topic's value."""

    def __init__(
        self, node: StackNode[Any], payloads: Mapping[Topic, Payload[Any]], callback: Callable[..., None]
    ) -> None:
        self._callback = callback
        self._codecs = {topic: PayloadCodec(topic, payload) for topic, payload in payloads.items()}
        self._incomplete: dict[int, dict[Topic, bytes]] = {}  # by stamp, in the order of arrival
        self._last_complete = 0
        for topic in payloads:
            node.listen(topic, partial(self._receive, topic))

    def waiting_for(self, topic: Topic) -> int:
        """How many stamps since the last callback lack only that topic."""
        others = self._codecs.keys() - {topic}
        newer = [arrived for stamp, arrived in self._incomplete.items() if stamp > self._last_complete]
        return len([arrived for arrived in newer if arrived.keys() == others])

    def _receive(self, topic: Topic, message: bytes) -> None:
        stamp = stamp_of(message)
        arrived = self._incomplete.setdefault(stamp, {})
        arrived[topic] = message

        if len(arrived) == len(self._codecs):
            del self._incomplete[stamp]
            self._last_complete = stamp
            values = [codec.unpack(arrived[each]) for each, codec in self._codecs.items()]
            self._callback(stamp, *values)
        elif len(self._incomplete) > _MOST_INCOMPLETE:
            oldest = next(iter(self._incomplete))
            del self._incomplete[oldest]
