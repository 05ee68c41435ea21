"""The simulated operator, who calls `stand` and then `walk` once."""

import time
from typing import Any

from rclpy.task import Future
from std_srvs.srv import Trigger

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.ros.messages import topics
from biped_adapt.ros.runtime.lockstep import READY
from biped_adapt.ros.runtime.node import StackNode

_NODE_WAIT_S = 20.0  # after which the robot starts without a node that has not come up
_MEASURING_WAIT_S = 180.0  # the same for a reference_optimizer that is there, and still simulates the policy
_RETRY_S = 5.0  # after which a call that got no answer is made again


class Autostart:
    def __init__(self, node: StackNode[Any], await_adapters: bool) -> None:
        self._node = node
        self._created_at = time.monotonic()
        self._client_by_mode = {
            "passive": node.create_client(Trigger, "stand"),
            "stand": node.create_client(Trigger, "walk"),
        }
        self._awaited_topics = READY if await_adapters else (topics.COMPENSATION, topics.JOINT_TARGETS)
        self._call: Future | None = None
        self._called_at = 0.0
        self._is_done = False
        self.waiting_for = "the stack"
        """For the diagnostics: the topics that have no publisher yet, or the last call's answer."""

    def poll(self, mode: str) -> None:
        """Raises if this simulation shares its topics with another robot."""
        self._is_done |= mode in ("walk", "fault")
        if self._is_done:
            self.waiting_for = ""
            return
        self._require_no_other_robot()

        now = time.monotonic()
        if self._call is not None:
            if self._call.done():
                self.waiting_for = self._call.result().message
            elif now - self._called_at < _RETRY_S:
                return

        absent = [topic.name for topic in self._awaited_topics if not self._node.publishers_of(topic)]
        client = self._client_by_mode.get(mode)
        if absent and now - self._created_at < self._timeout_s(absent):
            self.waiting_for = ", ".join(absent)
        elif client is not None and client.service_is_ready():
            self._call = client.call_async(Trigger.Request())
            self._called_at = now

    def _require_no_other_robot(self) -> None:
        if self._node.publishers_of(topics.JOINT_STATES) > 1:
            name = self._node.resolve_topic_name(topics.JOINT_STATES.name)
            raise BipedAdaptError(
                f"{name} has another publisher, maybe a real robot: the simulation will not walk beside it"
            )

    def _timeout_s(self, absent: list[str]) -> float:
        optimizer = ("reference_optimizer", self._node.get_namespace())
        is_measuring = topics.CORRECTION.name in absent and optimizer in self._node.get_node_names_and_namespaces()
        return _MEASURING_WAIT_S if is_measuring else _NODE_WAIT_S
