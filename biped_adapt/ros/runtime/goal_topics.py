"""The topics of a task that walks to a pose."""

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.serialization import deserialize_message
from std_msgs.msg import Float64MultiArray

from biped_adapt.core.errors import BadMessage
from biped_adapt.display.shapes import FRAME
from biped_adapt.operator.goal_input import GoalInput
from biped_adapt.ros.messages import topics
from biped_adapt.ros.runtime.inputs import listen_for_goals
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.ros.runtime.path_input import Notices
from biped_adapt.tasks.acting import Acting


class GoalTopics:
    def __init__(self, node: StackNode[Any], acting: Acting, goals: GoalInput, notices: Notices) -> None:
        self._acting = acting
        self._goals = goals
        self._notices = notices
        self._odom = node.startup.odom_frame
        goals.world_frames.add(self._odom)
        goals.base_frames.add(node.base_frame)
        self._publisher = node.advertise(topics.GOAL)
        self._shown: list[float] = []
        self._publisher.publish(Float64MultiArray())
        listen_for_goals(node, topics.GOAL_POSE, self._on_goal)

    def publish(self) -> None:
        """Call it after each state."""
        goal = [] if self._goals.goal is None else self._goals.goal.tolist()
        if goal != self._shown:
            self._shown = goal
            self._publisher.publish(Float64MultiArray(data=goal))

    def _on_goal(self, data: bytes) -> None:
        """rviz2 sends its fixed frame. The monitor's has the axes of odom, and its origin under the robot."""
        message = deserialize_message(data, PoseStamped)
        frame = message.header.frame_id
        at = message.pose.position
        turn = message.pose.orientation
        position = np.array([at.x, at.y, at.z])
        if frame == FRAME:
            frame = self._odom
            position = position + self._acting.base_position_w[0]
        try:
            self._goals.hear(frame, position, np.array([turn.w, turn.x, turn.y, turn.z]))
        except BadMessage as refusal:
            self._notices.give(str(refusal))
