"""A program's handle on a running graph: topics, services and parameters, without callbacks of its own."""

import time
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any

import rclpy
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.client import Client
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String
from std_srvs.srv import Trigger

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.ros.bringup.graph.names import remapping_arguments
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.runtime.process import make_executor

TIMEOUT_S = 120.0  # of any wait; long, since a busy machine starts the nodes slowly
_SPIN_S = 0.02
_WATCH_EVERY_S = 0.1


class Operator:
    """`watch` is called while waiting, and may raise to end the wait."""

    def __init__(
        self, namespace: str, watch: Callable[[], object] = lambda: None, remappings: Sequence[tuple[str, str]] = ()
    ) -> None:
        self._context = rclpy.Context()
        self._watch = watch
        arguments = ["--ros-args", *remapping_arguments(remappings)]
        rclpy.init(args=arguments, context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("operator", namespace=namespace, context=self._context)
        self._executor = make_executor(self._context)
        self._executor.add_node(self.node)
        self._publishers: dict[Topic, Publisher] = {}
        self._clients: dict[str, Client] = {}
        self.mode = ""
        self.listen(topics.MODE, self._on_mode)

    def _on_mode(self, message: String) -> None:
        self.mode = message.data

    def __enter__(self) -> "Operator":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.try_shutdown()

    def listen(self, topic: Topic, callback: Callable[[Any], None], qos: QoSProfile = topics.LOSSLESS) -> None:
        """rclpy refuses a callback without a signature, such as a deque's `append`, so it is given one."""
        qos = topics.LATCHED if topic.latched else qos
        self.node.create_subscription(topic.type, topic.name, lambda message: callback(message), qos)

    def publisher(self, topic: Topic) -> Publisher:
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(topic.type, topic.name, topic.publisher_qos)
        return self._publishers[topic]

    def wait(self, done: Callable[[], object], what: str, timeout_s: float = TIMEOUT_S) -> None:
        """Take messages until `done` returns something true. `what` is for the error at the timeout."""
        deadline = time.monotonic() + timeout_s
        watched_at = 0.0
        while not done():
            self._executor.spin_once(timeout_sec=_SPIN_S)
            now = time.monotonic()
            if now > deadline:
                raise BipedAdaptError(f"gave up waiting for {what} after {timeout_s:g} s")
            if now - watched_at > _WATCH_EVERY_S:
                watched_at = now
                self._watch()

    def call(self, service: str, kind: Any, request: Any) -> Any:
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        self.wait(self._clients[service].service_is_ready, service)
        future = self._clients[service].call_async(request)
        self.wait(future.done, f"an answer from {service}")
        return future.result()

    def trigger(self, service: str) -> Trigger.Response:
        return self.call(service, Trigger, Trigger.Request())

    def set_parameters(self, node: str, **values: object) -> Any:
        """Returns the node's SetParametersResult."""
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        request = SetParametersAtomically.Request(parameters=parameters)
        return self.call(f"{node}/set_parameters_atomically", SetParametersAtomically, request).result
