"""The simulated operator, who calls `stand` and then `walk` once."""

import time
from typing import Any

from rclpy.task import Future
from std_srvs.srv import Trigger

from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.ros.messages import topics
from biped_adapt.ros.runtime.lockstep import WHILE_WALKING
from biped_adapt.ros.runtime.node import StackNode

_ADAPTER_WAIT_S = 20.0
_RETRY_S = 5.0


class Autostart:
    def __init__(self, node: StackNode[Any], adapters: bool) -> None:
        self._node, self._since = node, time.monotonic()
        self._clients = {"passive": node.create_client(Trigger, "stand"), "stand": node.create_client(Trigger, "walk")}
        self._awaited = topics.COMPENSATION, *(WHILE_WALKING if adapters else [topics.JOINT_TARGETS])
        self._call: Future | None = None
        self._called_at, self._done = 0.0, False
        self.waiting_for = "the stack"

    def poll(self, mode: str) -> None:
        """Raises if this simulation shares its topics with another robot."""
        self._done |= mode in ("walk", "fault")
        if self._done:
            self.waiting_for = ""
            return
        if self._node.publishers_of(topics.JOINT_STATES) > 1:
            name = self._node.resolve_topic_name(topics.JOINT_STATES.name)
            raise BipedAdaptError(
                f"{name} has another publisher, maybe a real robot: the simulation will not walk beside it"
            )
        now = time.monotonic()
        if self._call is not None:
            if self._call.done():
                self.waiting_for = self._call.result().message
            elif now - self._called_at < _RETRY_S:
                return
        absent = [topic.name for topic in self._awaited if not self._node.publishers_of(topic)]
        if absent and now - self._since < _ADAPTER_WAIT_S:
            self.waiting_for = ", ".join(absent)
        elif mode in self._clients and self._clients[mode].service_is_ready():
            self._call, self._called_at = self._clients[mode].call_async(Trigger.Request()), now
