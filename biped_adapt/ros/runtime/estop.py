"""Hears `estop` from any kind of publisher, and each of its messages once."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from rclpy.node import Node
from rclpy.serialization import deserialize_message
from std_msgs.msg import Bool

from biped_adapt.ros.messages import topics
from biped_adapt.ros.runtime.inbox import Inbox

_REMEMBERED = 1000  # messages; seconds' worth, even from a switch that repeats itself at 100 Hz


class LateCopies:
    """Tells a message from its copies on other subscriptions, by the time at which it was sent.

    Times are only compared for equality, since two switches may have different clocks.
    """

    def __init__(self) -> None:
        self._heard: deque[tuple[int, bool]] = deque(maxlen=_REMEMBERED)
        self._leading_subscription: int | None = None

    def counts(self, subscription: int, sent: int, pressed: bool) -> bool:
        """Whether to act on this message. A copy counts only on the subscription that last brought a new message.

        That one may have been an old message that the others lost. Each keeps the order, so what follows it is newer.
        """
        if (sent, pressed) not in self._heard:
            self._heard.append((sent, pressed))
            self._leading_subscription = subscription
        return subscription == self._leading_subscription


class EstopInput:
    """It has every kind of subscription: this one message must not be lost, nor missed by a node that starts late.

    They are polled, because Humble's executor does not tell a callback when a message was sent.
    """

    def __init__(self, owner: Node, callback: Callable[[Bool], None]) -> None:
        self._inbox = Inbox(owner, "estop")
        self._callback = callback
        self._copies = LateCopies()
        self._inbox_keys = []
        name = owner.resolve_topic_name(topics.ESTOP.name)
        for qos in (topics.RELIABLE, topics.BEST_EFFORT, topics.LATCHED):
            key = replace(topics.ESTOP)  # topics compare by identity, so each copy gets a subscription of its own
            self._inbox.add_as(key, name, qos)
            self._inbox_keys.append(key)

    def poll(self) -> None:
        for subscription, key in enumerate(self._inbox_keys):
            for _, sent, data in self._inbox.take(key):
                message = deserialize_message(data, Bool)
                if self._copies.counts(subscription, sent, message.data):
                    self._callback(message)

    def close(self) -> None:
        self._inbox.close()
