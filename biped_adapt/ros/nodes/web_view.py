"""Serves the monitor's markers to a browser on this computer, and passes on what its user asks for."""

import time
from collections import deque
from functools import partial
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message
from rclpy.task import Future
from visualization_msgs.msg import MarkerArray

from biped_adapt.display.web_page import TITLES, WebPage
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import read_twist, write_twist
from biped_adapt.ros.messages.markers import read_markers
from biped_adapt.ros.runtime.inbox import Inbox
from biped_adapt.ros.runtime.node import OK, StackNode, Status
from biped_adapt.ros.runtime.observer import LAYERS, Observer
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.scheduling import run_in_background
from biped_adapt.ros.runtime.settings import ViewStartup

_TICK_S = 0.1
_PLOT_EVERY_S = 0.5
_MARKERS_LAST_S = 2.0  # so that a dead monitor leaves no picture of a healthy robot
_SWITCH_SETTLES_S = 1.5  # after a click, until the node's report has its new state
_OWN_COMMANDS_KEPT = 10  # to tell them from another node's when they come back


class WebViewNode(StackNode[ViewStartup]):
    def __init__(self) -> None:
        super().__init__("web_view", ViewStartup)
        self.tune()
        self._page = WebPage(self.profile, self.startup.port)
        self._observer = Observer(self)
        self._inbox = Inbox(self, "markers")
        self._inbox.add(topics.MARKERS, 1)
        self._markers_heard_at = 0.0

        self._client_by_layer = {
            layer: self.create_client(SetParametersAtomically, f"{node}/set_parameters_atomically")
            for node, layer in LAYERS.items()
        }
        self._switched_at = 0.0
        self._cmd_vel_publisher: Any = None  # until the page sends its first command
        self._own_commands: deque[list[float]] = deque(maxlen=_OWN_COMMANDS_KEPT)

        self.every(_TICK_S, self._tick)
        self.every(_PLOT_EVERY_S, self._plot)
        run_in_background()
        self.log.info(f"open {self._page.url}")

    def _tick(self) -> None:
        now = time.monotonic()
        self._observer.update()
        self._page.note(self._observer.stamp * 1e-9, self._observer.readings)
        self._page.show_findings(self._observer.readings)
        self._show_markers(now)
        self._update_switches(now)
        self._send_command()

    def _plot(self) -> None:
        if self._page.browsers:
            self._page.plot()

    def _show_markers(self, now: float) -> None:
        for _, _, data in self._inbox.take(topics.MARKERS):
            self._markers_heard_at = now
            if self._page.browsers:
                self._page.scene.show(read_markers(deserialize_message(data, MarkerArray)))
                self.count_step()
        if now - self._markers_heard_at > _MARKERS_LAST_S:
            self._page.scene.show({})

    def _update_switches(self, now: float) -> None:
        """Pass the user's clicks on to the nodes, and show what the nodes report."""
        while not self._page.requests.empty():
            layer, enabled = self._page.requests.get()
            self._switch(layer, enabled)
        if now - self._switched_at > _SWITCH_SETTLES_S:
            for layer, enabled in self._observer.enabled.items():
                self._page.show_switch(layer, enabled)

    def _switch(self, layer: str, enabled: bool) -> None:
        self._switched_at = time.monotonic()
        client = self._client_by_layer[layer]
        if not client.service_is_ready():
            self._page.say(f"the {TITLES[layer]} is not running")
            return
        request = SetParametersAtomically.Request(parameters=[Parameter("enabled", value=enabled).to_parameter_msg()])
        client.call_async(request).add_done_callback(partial(self._on_switched, layer, enabled))

    def _on_switched(self, layer: str, enabled: bool, answer: Future) -> None:
        refusal = answer.result().result.reason
        self._page.say(refusal or f"{TITLES[layer]} {'on' if enabled else 'off'}")

    def _send_command(self) -> None:
        """A command never outlives the page or the walk, or waits for the next one."""
        if not self._page.browsers:
            self._page.stop_sending("the page was closed")
        if self.mode != "walk":
            self._page.stop_sending("the robot is not walking")
        command = self._page.command()
        if command is None:
            return

        if self._cmd_vel_publisher is None:
            self._connect_cmd_vel()
        self._own_commands.append(command.tolist())
        twist = write_twist(command)
        is_stamped = self._cmd_vel_publisher.msg_type is TwistStamped
        self._cmd_vel_publisher.publish(TwistStamped(twist=twist) if is_stamped else twist)

    def _connect_cmd_vel(self) -> None:
        """With the type that the policy takes."""
        listeners = self.get_subscriptions_info_by_topic(self.resolve_topic_name(topics.CMD_VEL.name))
        is_stamped = any(each.node_name == "policy" and each.topic_type.endswith("Stamped") for each in listeners)
        topic = topics.CMD_VEL_STAMPED if is_stamped else topics.CMD_VEL
        self._cmd_vel_publisher = self.advertise(topic)
        self.listen(topic, self._on_cmd_vel)

    def _on_cmd_vel(self, message: Twist | TwistStamped) -> None:
        twist = message if isinstance(message, Twist) else message.twist
        if read_twist(twist)[0].tolist() not in self._own_commands:
            self._page.stop_sending("another node is sending cmd_vel")

    def status(self) -> Status:
        return OK, "serving", {"url": self._page.url, "browsers": self._page.browsers}

    def close(self) -> None:
        self._page.close()
        self._observer.close()
        self._inbox.close()


def main() -> None:
    run_node(WebViewNode)


if __name__ == "__main__":
    main()
