"""The least that an rclpy node can do with `joint_states`: the yardstick of `biped-adapt realtime`."""

import gc

import rclpy
from rclpy.task import Future

from biped_adapt.ros.messages import topics
from biped_adapt.ros.runtime.process import make_executor, until_signalled


def main() -> None:
    with until_signalled() as signals:
        node = rclpy.create_node("echo")
        executor = make_executor()
        answers = node.create_publisher(topics.ECHO.type, topics.ECHO.name, topics.ECHO.publisher_qos)
        samples = topics.JOINT_STATES
        node.create_subscription(samples.type, samples.name, answers.publish, samples.subscriber_qos)
        executor.add_node(node)
        gc.disable()
        while not signals:
            executor.spin_until_future_complete(Future(), timeout_sec=0.1)
        executor.shutdown()
        node.destroy_node()  # or its peers would go on sending to it


if __name__ == "__main__":
    main()
