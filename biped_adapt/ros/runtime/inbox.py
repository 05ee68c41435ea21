"""Subscriptions that are emptied in batches. A listener that woke for each message would cost several times more.

rclpy has no supported way to take a message outside an executor. `take` is the one reach into its handles, which the
pinned wheels are tested with.
"""

import time
from collections.abc import Iterator
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from biped_adapt.ros.messages.topics import Topic


def _never_called(_: bytes) -> None:
    """rclpy wants a callback for each subscription."""


class Inbox:
    """The subscriptions belong to a hidden node that no executor serves."""

    def __init__(self, owner: Node, purpose: str = "inbox") -> None:
        name = f"_{owner.get_name()}_{purpose}"
        self._node = Node(
            name, cli_args=["--ros-args", "-r", f"__node:={name}"], enable_rosout=False, start_parameter_services=False
        )
        self._subscriptions: dict[Topic, Any] = {}
        self._emptied_at: dict[Topic, int] = {}

    def add(self, topic: Topic, depth: int) -> None:
        """Streams are best effort, so that a listener that is slow or stuck holds up no publisher."""
        qos = QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        if topic.latched:
            qos.reliability = ReliabilityPolicy.RELIABLE
            qos.durability = topic.subscriber_qos.durability
        self.add_as(topic, topic.name, qos)

    def add_as(self, topic: Topic, name: str, qos: QoSProfile) -> None:
        """With a name and a quality of service of the caller's choice."""
        self._subscriptions[topic] = self._node.create_subscription(topic.type, name, _never_called, qos, raw=True)

    def take(self, topic: Topic) -> Iterator[tuple[int, int, bytes]]:
        """When each waiting message arrived and was sent, in wall-clock nanoseconds, and its bytes."""
        last_emptied_at = self._emptied_at.get(topic, 0)
        now = time.time_ns()
        handle = self._subscriptions[topic].handle
        with handle:
            while (taken := handle.take_message(topic.type, True)) is not None:  # True leaves it serialized
                data, info = taken
                arrived = info["received_timestamp"]
                sent = info["source_timestamp"] or now
                if not 0 < arrived < now:
                    # Cyclone gives the time of the take, or on Humble zero. The time of sending stands in, but within
                    # what is possible, since the sender's clock may be another computer's.
                    arrived = min(max(sent, last_emptied_at), time.time_ns())
                yield arrived, sent, data
        self._emptied_at[topic] = now

    def close(self) -> None:
        self._node.destroy_node()
