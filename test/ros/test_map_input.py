"""What the scanner node does with each map that its two subscriptions bring."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message

from biped_adapt.ros.messages.elevation import write_cloud
from biped_adapt.ros.runtime import map_input

SECOND_NS = 10**9


@pytest.mark.parametrize(
    ("stamp", "times_read", "age_s"), [(SECOND_NS, 1, 2.0), (0, 2, 0.0)], ids=["a copy", "no stamp"]
)
def test_a_copy_is_not_deserialized_but_a_map_without_a_stamp_is_always_new(monkeypatch, stamp, times_read, age_s):
    deserialize = Mock(wraps=deserialize_message)
    monkeypatch.setattr(map_input, "deserialize_message", deserialize)
    node = Mock(startup=SimpleNamespace(odom_frame="odom"))
    maps = map_input.MapInput(node, SimpleNamespace(points=np.ones((1, 2))))
    reliable, best_effort = (call.args[2] for call in node.create_subscription.call_args_list[:2])
    cloud = serialize_message(write_cloud(stamp, "odom", np.array([[0.0, 0.0, 0.25]])))

    maps.step(SECOND_NS, np.zeros(3))
    reliable(cloud)
    maps.step(3 * SECOND_NS, np.zeros(3))
    best_effort(cloud)
    maps.step(3 * SECOND_NS, np.zeros(3))

    assert deserialize.call_count == times_read and maps.latest.age_s[0] == pytest.approx(age_s)
    assert maps.latest.heights(np.zeros((1, 1, 2))) == 0.25
