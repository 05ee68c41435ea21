"""The topics of a task that walks to a pose."""

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.serialization import deserialize_message

from biped_adapt.core.errors import BadMessage
from biped_adapt.display.shapes import FRAME
from biped_adapt.operator.goal_input import GoalInput
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.states import write_goal
from biped_adapt.ros.runtime.inputs import listen_for_goals
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.ros.runtime.notices import Notices
from biped_adapt.ros.runtime.outputs import StatePublisher
from biped_adapt.tasks.acting import Acting


class GoalTopics:
    """Takes `goal_pose`, and publishes the current goal for the monitor."""

    def __init__(self, node: StackNode[Any], acting: Acting, goals: GoalInput, notices: Notices) -> None:
        self._acting = acting
        self._goals = goals
        self._notices = notices
        self._odom_frame = node.startup.odom_frame
        goals.world_frames.add(self._odom_frame)
        goals.base_frames.add(node.base_frame)

        self._goal_output = StatePublisher(node, topics.GOAL, write_goal)
        self._goal_output.update([])
        listen_for_goals(node, topics.GOAL_POSE, self._on_goal)

    def publish(self) -> None:
        """Call it after each state."""
        goal = self._goals.goal
        self._goal_output.update([] if goal is None else goal.tolist())

    def _on_goal(self, data: bytes) -> None:
        message = deserialize_message(data, PoseStamped)
        frame = message.header.frame_id
        point = message.pose.position
        quaternion = message.pose.orientation
        position = np.array([point.x, point.y, point.z])
        orientation = np.array([quaternion.w, quaternion.x, quaternion.y, quaternion.z])

        # rviz2 sends its fixed frame. The monitor's has the axes of odom, and its origin under the robot.
        if frame == FRAME:
            frame = self._odom_frame
            position = position + self._acting.base_position_w[0]
        try:
            self._goals.hear(frame, position, orientation)
        except BadMessage as refusal:
            self._notices.give(str(refusal))
