"""Paths on the wire."""

import numpy as np
import pytest
from rclpy.serialization import serialize_message

from biped_adapt.core.errors import BadMessage
from biped_adapt.ros.messages.paths import MAX_POSES, read_path, write_path
from biped_adapt.ros.runtime.inputs import Copies


def test_a_path_survives_the_wire_whatever_its_frames_names():
    rows = np.random.default_rng(0).uniform(0, 100, (9, 8))
    message = write_path(rows)
    for length, pose in enumerate(message.poses):
        pose.header.frame_id = "f" * length
    frames, found = read_path(serialize_message(message))
    np.testing.assert_allclose(found, rows, atol=1e-9)
    assert frames == {"odom", *("f" * length for length in range(1, 9))}
    message.poses = message.poses[:1] * (MAX_POSES + 1)
    with pytest.raises(BadMessage, match="the most is"):
        read_path(serialize_message(message))


@pytest.mark.parametrize(
    ("heard", "taken"),
    [("AaBb", "ab"), ("ABa", "ab"), ("ABAaba", "aba"), ("aa", "aa"), ("A....a", "aa")],
    ids=["in turn", "a late copy and a lost one", "back and forth", "best effort alone", "long after"],
)
def test_each_goal_is_taken_once_whichever_subscription_hears_it(heard, taken):
    """Capitals come reliably, and each character takes 0.6 s."""
    copies, goals = Copies(), [(0.6 * at, goal) for at, goal in enumerate(heard) if goal != "."]
    new = [goal for now, goal in goals if not copies.is_copy(goal.lower().encode(), goal.isupper(), now)]
    assert "".join(new).lower() == taken
