"""Ways for a node to line up its inputs."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from biped_adapt.robot.payloads import Payload
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import native, stamp_of
from biped_adapt.ros.runtime.node import StackNode

_WAITING = 32
_COPY_S = 2.0  # by which one subscription may hear a message later than another


class Copies:
    """Tells a new message from its copy, on a topic with a reliable and a best-effort subscription."""

    def __init__(self) -> None:
        self._unpaired: deque[tuple[float, bool, bytes]] = deque(maxlen=256)

    def is_copy(self, data: bytes, reliable: bool, now: float) -> bool:
        while self._unpaired and now - self._unpaired[0][0] > _COPY_S:
            self._unpaired.popleft()
        for index, (_, source, heard) in enumerate(self._unpaired):
            if source != reliable and heard == data:
                del self._unpaired[index]
                return True
        self._unpaired.append((now, reliable, data))
        return False


def listen_for_goals(node: StackNode[Any], topic: Topic, callback: Callable[[bytes], None]) -> None:
    """For messages that are sent only once: from any publisher, and without loss where that can be."""
    copies = Copies()

    def receive(reliable: bool, data: bytes) -> None:
        if not copies.is_copy(data, reliable, time.monotonic()):
            callback(native(data, topic.type))

    for qos in (topics.RELIABLE, topics.BEST_EFFORT):
        node.create_subscription(topic.type, topic.name, partial(receive, qos is topics.RELIABLE), qos, raw=True)


class Together:
    """Calls back with the stamp and each topic's payload, once all have that stamp."""

    def __init__(
        self, node: StackNode[Any], carried: Mapping[Topic, Payload[Any]], callback: Callable[..., None]
    ) -> None:
        self._callback = callback
        self._codecs = {topic: PayloadCodec(topic, each) for topic, each in carried.items()}
        self._waiting: dict[int, dict[Topic, bytes]] = {}
        self._last = 0
        for topic in carried:
            node.listen(topic, partial(self._receive, topic))

    def waiting_for(self, topic: Topic) -> int:
        """How many stamps since the last call back lack only that topic."""
        others = self._codecs.keys() - {topic}
        return sum(stamp > self._last and arrived.keys() == others for stamp, arrived in self._waiting.items())

    def _receive(self, topic: Topic, message: bytes) -> None:
        arrived = self._waiting.setdefault(stamp := stamp_of(message), {})
        arrived[topic] = message
        if len(arrived) == len(self._codecs):
            del self._waiting[stamp]
            self._last = stamp
            self._callback(stamp, *(codec.unpack(arrived[topic]) for topic, codec in self._codecs.items()))
        elif len(self._waiting) > _WAITING:
            del self._waiting[next(iter(self._waiting))]
