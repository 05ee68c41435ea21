"""The topics of a task that follows paths with the end effector."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from rclpy.publisher import Publisher

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PoseCodec
from biped_adapt.ros.messages.elevation import write_cloud
from biped_adapt.ros.messages.paths import frame_of, read_path
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.inputs import listen_for_goals
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.ros.runtime.notices import Notices
from biped_adapt.tasks.interface import PathFollower

_PathReader = Callable[[bytes], tuple[set[str], Array]]


class PathInput:
    """Takes each hand's paths, targets and measured poses. Publishes its estimated pose, and the path it follows."""

    def __init__(self, node: StackNode[Any], follower: PathFollower, notices: Notices) -> None:
        self._node = node
        self._follower = follower
        self._notices = notices
        self._odom_frame = node.startup.odom_frame
        self._followers_frame_names = {self._odom_frame: "odom", node.base_frame: node.profile.file.base_link}
        self._published_path_w = follower.path_w
        self._path_publisher = node.advertise(topics.FOLLOWED_PATH)
        self._pose_codec = PoseCodec(topics.EE_POSE.name, self._odom_frame)

        self._first_pose_publisher = self._connect(follower.sides[0], {topic: topic for topic in topics.HAND_TOPICS})
        self._pose_publisher_by_side: dict[str, Publisher] = {}
        if len(follower.sides) > 1:
            self._pose_publisher_by_side = {side: self._connect(side, topics.BY_SIDE[side]) for side in follower.sides}

    def publish(self, stamp: int) -> None:
        """Call it after each state."""
        self._publish_pose(stamp, self._follower.sides[0], self._first_pose_publisher)
        for side, publisher in self._pose_publisher_by_side.items():
            if publisher.get_subscription_count():
                self._publish_pose(stamp, side, publisher)

        path_w = self._follower.path_w
        if path_w is not self._published_path_w:
            self._published_path_w = path_w
            self._path_publisher.publish(write_cloud(stamp, self._odom_frame, path_w))

    def _publish_pose(self, stamp: int, side: str, publisher: Publisher) -> None:
        publisher.publish(self._pose_codec.write(stamp, self._follower.pose_w(side)))

    def _connect(self, side: str, hands_topics: Mapping[Topic, Topic]) -> Publisher:
        """Subscribe for one hand, which has its own topic for each of `HAND_TOPICS`. Returns its pose's publisher."""
        path = hands_topics[topics.EE_PATH]
        target = hands_topics[topics.EE_TARGET]
        measurement = hands_topics[topics.EXTERNAL_EE]
        target_codec = PoseCodec(target.name)
        measurement_codec = PoseCodec(measurement.name)

        def read_target(data: bytes) -> tuple[set[str], Array]:
            """As a path with one pose, at time zero."""
            return {frame_of(data)}, np.array([[0.0, *target_codec.row(data)]])

        def on_measurement(data: bytes) -> None:
            self._follower.measure(side, stamp_of(data) * 1e-9, measurement_codec.read(data))

        listen_for_goals(self._node, path, partial(self._on_goal, side, path, read_path))
        listen_for_goals(self._node, target, partial(self._on_goal, side, target, read_target))
        self._node.listen(measurement, on_measurement)
        return self._node.advertise(hands_topics[topics.EE_POSE])

    def _on_goal(self, side: str, topic: Topic, read: _PathReader, data: bytes) -> None:
        try:
            frames, rows = read(data)
            frames = {self._followers_frame_names.get(frame, frame) for frame in frames}
            if what_was_changed := self._follower.take(side, frames, rows):
                self._notices.give(f"{topic.name} {what_was_changed}")
        except BipedAdaptError as refusal:
            self._notices.give(f"refused: {topic.name} {refusal}")
