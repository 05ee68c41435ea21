"""The one reach into rclpy's handles."""

import time

import rclpy
from std_msgs.msg import String

from biped_adapt.ros.messages import topics
from biped_adapt.ros.runtime.inbox import Inbox
from biped_adapt.ros.tools.operator import Operator


def test_an_inbox_gives_each_message_once_with_its_times():
    rclpy.init()
    try:
        with Operator("") as operator:
            inbox, taken, before = Inbox(operator.node), [], time.time_ns()
            inbox.add(topics.MODE, 4)
            operator.publisher(topics.MODE).publish(String(data="stand"))
            operator.wait(lambda: taken.extend(inbox.take(topics.MODE)) or taken, "the message")
            ((arrived, sent, data),) = taken
            assert before <= sent <= arrived <= time.time_ns() and b"stand" in data and not any(inbox.take(topics.MODE))
            inbox.close()
    finally:
        rclpy.shutdown()
