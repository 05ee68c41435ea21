"""Draws the robot and its adaptation as markers, and publishes its frames and description. It only listens."""

import time
from typing import Any

from std_msgs.msg import String

from biped_adapt.display.scene import Scene
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.frames import Frames
from biped_adapt.ros.messages.markers import MarkerWriter
from biped_adapt.ros.runtime.node import OK, StackNode, Status
from biped_adapt.ros.runtime.observer import Observer
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.scheduling import run_in_background
from biped_adapt.ros.runtime.settings import MonitorParameters, MonitorStartup

_TICK_S = 0.1  # the period of the highest `rate`
_TF_PERIOD_S = 0.04


class MonitorNode(StackNode[MonitorStartup]):
    """Nothing is built for a topic that nobody listens to."""

    def __init__(self) -> None:
        super().__init__("monitor", MonitorStartup)
        self.params = MonitorParameters()
        self.tune(self)
        self._scene = Scene(self.profile)
        self._observer = Observer(self)
        self._marker_writer = MarkerWriter()
        self._marker_publisher = self.advertise(topics.MARKERS)
        self._drawn_at = 0.0

        if self.startup.publish_links:
            self.advertise(topics.ROBOT_DESCRIPTION).publish(String(data=self._scene.skeleton.urdf()))
        self._tf_publisher: Any = None
        self._tf_stamp = 0
        self._start_tf()
        self.every(_TICK_S, self._tick)
        run_in_background()

    def _start_tf(self) -> None:
        """If tf2_msgs is installed."""
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            return
        startup = self.startup
        self._tf_publisher = self.advertise(topics.Topic("tf", TFMessage))
        self._frames = Frames(self.profile, self._scene, startup.odom_frame, self.base_frame, startup.publish_links)
        self.every(_TF_PERIOD_S, self._publish_frames)

    def _tick(self) -> None:
        self._observer.update()
        readings = self._observer.readings
        now = time.monotonic()
        self._scene.follow(readings)

        is_due = now - self._drawn_at > 1 / self.params.rate - _TICK_S / 2  # at the nearest tick
        if is_due and self._marker_publisher.get_subscription_count():
            self._drawn_at = now
            self._marker_publisher.publish(self._marker_writer.write(self._scene.draw(readings)))
            self.count_step()

    def _publish_frames(self) -> None:
        if not (self.params.publish_tf and self._tf_publisher.get_subscription_count()):
            return
        self._observer.update()
        readings = self._observer.readings
        stamp = self._observer.stamp
        if stamp != self._tf_stamp and readings.base and readings.joints is not None:
            self._tf_stamp = stamp
            transforms = self._frames.transforms(stamp, readings.base, readings.joints)
            self._tf_publisher.publish(self._tf_publisher.msg_type(transforms=transforms))

    def status(self) -> Status:
        return OK, "watching", {"tf": "no tf2_msgs" if self._tf_publisher is None else self.params.publish_tf}

    def close(self) -> None:
        self._observer.close()


def main() -> None:
    run_node(MonitorNode)


if __name__ == "__main__":
    main()
