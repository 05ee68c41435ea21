"""The topics of a task that follows paths with the end effector."""

import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from rclpy.publisher import Publisher
from std_msgs.msg import Float32MultiArray

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PoseCodec
from biped_adapt.ros.messages.paths import frame_of, read_path
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.inputs import listen_for_goals
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.tasks.interface import PathFollower

_NOTICE_S = 5.0


class Notices:
    """What an operator must not miss: it is logged at once, and stays in the diagnostics for a while."""

    def __init__(self, node: StackNode[Any]) -> None:
        self._log = node.log
        self._text = ""
        self._at = -math.inf

    @property
    def recent(self) -> str:
        return self._text if time.monotonic() - self._at < _NOTICE_S else ""

    def give(self, text: str) -> None:
        if text != self.recent:
            self._log.warning(text)
            self._text = text
            self._at = time.monotonic()


class PathInput:
    def __init__(self, node: StackNode[Any], follower: PathFollower, notices: Notices) -> None:
        self._node = node
        self._follower = follower
        self._notices = notices
        self._shown_w = follower.path_w
        self._own_names = {node.startup.odom_frame: "odom", node.base_frame: node.profile.file.base_link}
        self._codec = PoseCodec(topics.EE_POSE.name, node.startup.odom_frame)
        self._paths = node.advertise(topics.FOLLOWED_PATH)
        self._poses: list[tuple[str, Publisher]] = []
        self._connect(follower.sides[0], {topic: topic for topic in topics.HAND_TOPICS})
        for side in follower.sides if len(follower.sides) > 1 else ():
            self._connect(side, topics.BY_SIDE[side])

    def publish(self, stamp: int) -> None:
        """Call it after each state."""
        for index, (side, publisher) in enumerate(self._poses):
            if index == 0 or publisher.get_subscription_count():
                publisher.publish(self._codec.write(stamp, self._follower.pose_w(side)))
        if self._follower.path_w is not self._shown_w:
            self._shown_w = self._follower.path_w
            self._paths.publish(Float32MultiArray(data=self._shown_w.ravel().tolist()))

    def _connect(self, side: str, own: Mapping[Topic, Topic]) -> None:
        node = self._node
        targets = PoseCodec("")
        measured = PoseCodec(own[topics.EXTERNAL_EE].name)

        def read_target(data: bytes) -> tuple[set[str], Array]:
            return {frame_of(data)}, np.array([[0.0, *targets.row(data)]])

        def on_measurement(data: bytes) -> None:
            self._follower.measure(side, stamp_of(data) * 1e-9, measured.read(data))

        for topic, read in ((own[topics.EE_PATH], read_path), (own[topics.EE_TARGET], read_target)):
            listen_for_goals(node, topic, partial(self._on_goal, side, topic, read))
        node.listen(own[topics.EXTERNAL_EE], on_measurement)
        self._poses.append((side, node.advertise(own[topics.EE_POSE])))

    def _on_goal(self, side: str, topic: Topic, read: Callable[[bytes], tuple[set[str], Array]], data: bytes) -> None:
        try:
            frames, rows = read(data)
            if changed := self._follower.take(side, {self._own_names.get(frame, frame) for frame in frames}, rows):
                self._notices.give(f"{topic.name} {changed}")
        except BipedAdaptError as refusal:
            self._notices.give(f"refused: {topic.name} {refusal}")
