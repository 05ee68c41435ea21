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

_MARKERS_LAST_S = 2.0
_SWITCH_SETTLES_S = 1.5


class WebViewNode(StackNode[ViewStartup]):
    def __init__(self) -> None:
        super().__init__("web_view", ViewStartup)
        self.tune()
        self._page = WebPage(self.profile, self.startup.port)
        self._observer, self._inbox = Observer(self), Inbox(self, "markers")
        self._inbox.add(topics.MARKERS, 1)
        self._switches = {
            layer: self.create_client(SetParametersAtomically, f"{node}/set_parameters_atomically")
            for node, layer in LAYERS.items()
        }
        self._commands: Any = None
        self._sent: deque[list[float]] = deque(maxlen=10)
        self._shown_at = self._switched_at = 0.0
        self.every(0.1, self._tick)
        self.every(0.5, lambda: self._page.plot() if self._page.browsers else None)
        run_in_background()
        self.log.info(f"open {self._page.url}")

    def _tick(self) -> None:
        page = self._page
        now = time.monotonic()
        self._observer.update()
        page.note(self._observer.stamp * 1e-9, self._observer.readings)
        page.show_findings(self._observer.readings)
        for _, _, data in self._inbox.take(topics.MARKERS):
            self._shown_at = now
            if page.browsers:
                page.scene.show(read_markers(deserialize_message(data, MarkerArray)))
                self.count_step()
        if now - self._shown_at > _MARKERS_LAST_S:
            page.scene.show({})
        while not page.requests.empty():
            self._switch(*page.requests.get())
        if now - self._switched_at > _SWITCH_SETTLES_S:
            for layer, enabled in self._observer.enabled.items():
                page.show_switch(layer, enabled)
        self._command()

    def _switch(self, layer: str, enabled: bool) -> None:
        self._switched_at = time.monotonic()
        if not self._switches[layer].service_is_ready():
            self._page.say(f"the {TITLES[layer]} is not running")
            return
        request = SetParametersAtomically.Request(parameters=[Parameter("enabled", value=enabled).to_parameter_msg()])
        self._switches[layer].call_async(request).add_done_callback(partial(self._switched, layer, enabled))

    def _switched(self, layer: str, enabled: bool, answer: Future) -> None:
        self._page.say(answer.result().result.reason or f"{TITLES[layer]} {'on' if enabled else 'off'}")

    def _command(self) -> None:
        """A command never outlives the page or the walk, or waits for the next one."""
        if not self._page.browsers:
            self._page.stop_sending("the page was closed")
        if self.mode != "walk":
            self._page.stop_sending("the robot is not walking")
        if (command := self._page.command()) is None:
            return
        if self._commands is None:  # of the type that the policy takes
            listeners = self.get_subscriptions_info_by_topic(self.resolve_topic_name(topics.CMD_VEL.name))
            stamped = any(each.node_name == "policy" and each.topic_type.endswith("Stamped") for each in listeners)
            topic = topics.CMD_VEL_STAMPED if stamped else topics.CMD_VEL
            self._commands = self.advertise(topic)
            self.listen(topic, self._on_cmd_vel)
        twist = write_twist(command)
        self._sent.append(command.tolist())
        self._commands.publish(twist if self._commands.msg_type is Twist else TwistStamped(twist=twist))

    def _on_cmd_vel(self, message: Twist | TwistStamped) -> None:
        if read_twist(message if isinstance(message, Twist) else message.twist)[0].tolist() not in self._sent:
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
