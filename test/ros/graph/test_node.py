"""What every node has: a loop that keeps no memory, and an estop that is heard once."""

import gc
import time

import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import Bool

from biped_adapt.ros.messages import topics
from biped_adapt.ros.runtime.estop import LateCopies
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.ros.runtime.settings import Startup


@pytest.fixture(scope="module")
def node(_loopback_only):
    rclpy.init()
    node = StackNode("any", Startup)
    yield node
    node.log.close()
    node.destroy_node()
    rclpy.shutdown()


def test_humbles_executor_keeps_nothing_for_a_message(node):
    echo, heard, executor = node.advertise(topics.BEHAVIOR_RESET), [], SingleThreadedExecutor()
    message = topics.BEHAVIOR_RESET.type()
    node.listen(topics.BEHAVIOR_RESET, lambda _: heard.append(echo.publish(message)))
    executor.add_node(node)

    def objects_after(messages):
        while len(heard) < messages:
            echo.publish(message)
            node.run_once(executor)
        executor.spin_once(timeout_sec=0)  # or it holds the last future, with however many messages fitted in its time
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(100)
    assert objects_after(len(heard) + 500) - before < 250
    executor.remove_node(node)


def test_a_press_and_its_release_are_heard_once_though_three_subscriptions_bring_them(node):
    heard = []
    poll = node.listen_for_estop(lambda message: heard.append(message.data))
    switch = node.create_publisher(Bool, topics.ESTOP.name, topics.LATCHED)
    deadline = time.monotonic() + 60
    while switch.get_subscription_count() < 3 and time.monotonic() < deadline:
        time.sleep(0.01)
    for pressed in (True, False):
        switch.publish(Bool(data=pressed))
    assert switch.wait_for_all_acked(rclpy.duration.Duration(seconds=60))
    poll()
    assert heard == [True, False]


@pytest.mark.parametrize(
    ("arrivals", "pressed"),
    [
        ("a1 a2 b1", False),  # a late copy of the press
        ("a1 b2 c1", False),
        ("a1 a2 a3 b1 b2", True),  # a late copy of the release
        ("b1 b3 a1 a2 a3", True),  # b lost the release between two presses
        ("b2 a1 a2", False),  # b lost the press
        ("a4 b1", True),  # another switch, whose clock is behind
    ],
)
def test_the_estop_ends_as_the_switch_is_whichever_subscription_is_late(arrivals, pressed):
    """Each arrival is a subscription and a time of sending. Presses are sent at the odd times."""
    copies = LateCopies()
    messages = [(ord(subscription), int(sent), int(sent) % 2 == 1) for subscription, sent in arrivals.split()]
    assert [message[2] for message in messages if copies.counts(*message)][-1] == pressed
