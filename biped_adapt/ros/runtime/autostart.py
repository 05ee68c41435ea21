"""The simulated operator, who calls `stand` and then `walk` once."""

import time
from typing import Any

from rclpy.task import Future
from std_srvs.srv import Trigger

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.ros.messages import topics
from biped_adapt.ros.runtime.lockstep import READY
from biped_adapt.ros.runtime.node import StackNode

_ADAPTER_WAIT_S = 20.0
_MEASURING_WAIT_S = 180.0  # for a reference_optimizer that is there, and still simulates the policy
_RETRY_S = 5.0


class Autostart:
    def __init__(self, node: StackNode[Any], adapters: bool) -> None:
        self._node = node
        self._since = time.monotonic()
        self._clients = {"passive": node.create_client(Trigger, "stand"), "stand": node.create_client(Trigger, "walk")}
        self._awaited = READY if adapters else (topics.COMPENSATION, topics.JOINT_TARGETS)
        self._call: Future | None = None
        self._called_at = 0.0
        self._done = False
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
        if absent and now - self._since < self._patience_s(absent):
            self.waiting_for = ", ".join(absent)
        elif mode in self._clients and self._clients[mode].service_is_ready():
            self._call = self._clients[mode].call_async(Trigger.Request())
            self._called_at = now

    def _patience_s(self, absent: list[str]) -> float:
        optimizer = "reference_optimizer", self._node.get_namespace()
        measuring = topics.CORRECTION.name in absent and optimizer in self._node.get_node_names_and_namespaces()
        return _MEASURING_WAIT_S if measuring else _ADAPTER_WAIT_S
