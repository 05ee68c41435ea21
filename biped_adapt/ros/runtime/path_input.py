"""The topics of a task that follows paths with the end effector."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from std_msgs.msg import Float32MultiArray

from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.signals import Array
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PointCodec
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
        self._log, self._text, self._at = node.log, "", -math.inf

    @property
    def recent(self) -> str:
        return self._text if time.monotonic() - self._at < _NOTICE_S else ""

    def give(self, text: str) -> None:
        if text != self.recent:
            self._log.warning(text)
            self._text, self._at = text, time.monotonic()


class PathInput:
    def __init__(self, node: StackNode[Any], follower: PathFollower, notices: Notices) -> None:
        self._follower, self._notices, self._shown_w = follower, notices, follower.path_w
        self._poses, self._paths = node.advertise(topics.EE_POSE), node.advertise(topics.FOLLOWED_PATH)
        self._pose_codec, self._target_codec, measured = (
            PointCodec(topic.name, node.startup.odom_frame)
            for topic in (topics.EE_POSE, topics.EE_TARGET, topics.EXTERNAL_EE)
        )
        self._own_names = {node.startup.odom_frame: "odom", node.base_frame: node.profile.file.base_link}
        for topic, read in ((topics.EE_PATH, read_path), (topics.EE_TARGET, self._read_target)):
            listen_for_goals(node, topic, partial(self._on_goal, topic, read))
        node.listen(topics.EXTERNAL_EE, lambda data: follower.measure(stamp_of(data) * 1e-9, measured.read(data)))

    def publish(self, stamp: int) -> None:
        """Call it after each state."""
        self._poses.publish(self._pose_codec.write(stamp, self._follower.ee_w))
        if self._follower.path_w is not self._shown_w:
            self._shown_w = self._follower.path_w
            self._paths.publish(Float32MultiArray(data=self._shown_w.ravel().tolist()))

    def _read_target(self, data: bytes) -> tuple[set[str], Array]:
        return {frame_of(data)}, np.array([[0.0, *self._target_codec.row(data)]])

    def _on_goal(self, topic: Topic, read: Callable[[bytes], tuple[set[str], Array]], data: bytes) -> None:
        try:
            frames, rows = read(data)
            if changed := self._follower.take({self._own_names.get(frame, frame) for frame in frames}, rows):
                self._notices.give(f"{topic.name} {changed}")
        except BipedAdaptError as refusal:
            self._notices.give(f"refused: {topic.name} {refusal}")
