"""Looks for a controller that has no claim on this computer: one on another computer, or one started by hand."""

import time

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.ros.bringup.graph import Options, remapping_arguments
from biped_adapt.ros.messages import topics

# DDS never says that it has heard everyone. Fast DDS announces every 3 s, so this outlasts a lost first answer.
_DISCOVERY_S = 4.0
_LOOK_EVERY_S = 0.05


def _finds_publisher(node: Node, topic: str) -> bool:
    deadline = time.monotonic() + _DISCOVERY_S
    while not node.count_publishers(topic):
        if time.monotonic() >= deadline:
            return False
        time.sleep(_LOOK_EVERY_S)
    return True


def require_no_controller(options: Options, ros_domain: int) -> None:
    """Raise if the robot's motors already have a publisher of commands. It only listens."""
    context = rclpy.Context()
    rclpy.init(
        args=["--ros-args", *remapping_arguments(options.remappings())],
        context=context,
        domain_id=ros_domain,
        signal_handler_options=SignalHandlerOptions.NO,
    )
    try:
        node = rclpy.create_node(
            "lookout", namespace=options.namespace, context=context, enable_rosout=False, start_parameter_services=False
        )
        topic = node.resolve_topic_name(topics.JOINT_COMMAND.name)
        found = _finds_publisher(node, topic)
        node.destroy_node()
    finally:
        context.try_shutdown()
    if found:
        raise BipedAdaptError(
            f"{topic} already has a publisher in ROS domain {ros_domain}, maybe a stack on another computer, so "
            "nothing was started. Hold its robot and end it there. For a second robot, give another namespace"
        )
