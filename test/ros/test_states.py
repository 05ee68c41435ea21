"""The states that the nodes tell each other."""

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Header

from biped_adapt.estimation.health import Ailment
from biped_adapt.ros.messages import states, topics
from biped_adapt.ros.messages.memory import read_behavior_memory, write_behavior_memory
from biped_adapt.ros.messages.wire import stamp_of

STAMP = 7_000_000_005


def test_only_what_outside_programs_use_may_lack_a_stamp():
    declared = [topic for topic in vars(topics).values() if isinstance(topic, topics.Topic)]
    declared += [*topics.GUARDS.values(), *topics.SWITCHES.values(), *topics.DETAILS.values()]
    unstamped = {topic.name for topic in declared if topic.type is not Header and not hasattr(topic.type, "header")}
    promised = {"cmd_vel", "mode", "estop", "behavior/deviation", "fall_risk", "markers", "robot_description"}
    assert unstamped == promised | {"/rosout", "/parameter_events", "/clock"}


@pytest.mark.parametrize(
    ("write", "read", "state"),
    [
        (states.write_text, states.read_text, "unable: vx"),
        (states.write_flag, states.read_flag, True),
        (states.write_flag, states.read_flag, False),
        (states.write_ailment, states.read_ailment, Ailment("imu", "it is silent", fatal=True)),
        (states.write_ailment, states.read_ailment, Ailment("driver", "too hot", fatal=False)),
        (states.write_ailment, states.read_ailment, None),
        (states.write_goal, states.read_goal, [1e6 + 0.001, 2.0, -0.5]),
    ],
)
def test_a_state_arrives_with_its_stamp(write, read, state):
    sent = write(STAMP, state)
    received = deserialize_message(serialize_message(sent), type(sent))
    assert np.array_equal(read(received), state) and stamp_of(received) == STAMP


def test_no_goal_and_another_robots_memory_read_as_none():
    assert states.read_goal(states.write_goal(STAMP, [])) is None
    message = write_behavior_memory(STAMP, {"adjustment": np.arange(6.0)})
    assert read_behavior_memory(message, joints=2)["adjustment"].tolist() == list(range(6))
    assert read_behavior_memory(message, joints=3) == read_behavior_memory(write_behavior_memory(0, {}), joints=2) == {}
