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

_TICK_S = 0.1
_TF_S = 0.04


class MonitorNode(StackNode[MonitorStartup]):
    def __init__(self) -> None:
        super().__init__("monitor", MonitorStartup)
        self.params = MonitorParameters()
        self.tune(self)
        self._scene, self._observer, self._writer = Scene(self.profile), Observer(self), MarkerWriter()
        self._markers = self.advertise(topics.MARKERS)
        self._drawn_at = 0.0
        self._framed = 0
        startup = self.startup
        if startup.publish_links:
            self.advertise(topics.ROBOT_DESCRIPTION).publish(String(data=self._scene.skeleton.urdf()))
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            self._tf: Any = None
        else:
            self._tf = self.advertise(topics.Topic("tf", TFMessage))
            self._frames = Frames(self.profile, self._scene, startup.odom_frame, self.base_frame, startup.publish_links)
            self.every(_TF_S, self._publish_frames)
        self.every(_TICK_S, self._tick)
        run_in_background()

    def _tick(self) -> None:
        """Nothing is built for a topic that nobody listens to."""
        self._observer.update()
        readings = self._observer.readings
        now = time.monotonic()
        self._scene.follow(readings)
        if self._markers.get_subscription_count() and now - self._drawn_at > 1 / self.params.rate - _TICK_S / 2:
            self._drawn_at = now
            self._markers.publish(self._writer.write(self._scene.draw(readings)))
            self.count_step()

    def _publish_frames(self) -> None:
        if self.params.publish_tf and self._tf.get_subscription_count():
            self._observer.update()
            readings = self._observer.readings
            stamp = self._observer.stamp
            if stamp != self._framed and readings.base and readings.joints is not None:
                self._framed = stamp
                frames = self._frames.transforms(stamp, readings.base, readings.joints)
                self._tf.publish(self._tf.msg_type(transforms=frames))

    def status(self) -> Status:
        return OK, "watching", {"tf": "no tf2_msgs" if self._tf is None else self.params.publish_tf}

    def close(self) -> None:
        self._observer.close()


def main() -> None:
    run_node(MonitorNode)


if __name__ == "__main__":
    main()
