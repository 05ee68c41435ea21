"""`sim.launch.py` takes a task. Run it with `make test-launch`."""

import unittest

import numpy as np

from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PoseCodec
from biped_adapt.ros.messages.paths import write_path
from test.launch.common import describe
from test.ros.graph.watcher import Watcher


def generate_test_description():
    task = {"robot": "strider_arm", "task": "loco_manipulation", "motion_capture": "true"}
    return describe("sim.launch.py", scenario="weak_arm", lockstep="true", **task)


class TestReaching(unittest.TestCase):
    def test_the_hand_gets_to_its_goal(self):
        with Watcher("sim", lambda: None, also=[topics.TRUE_EE]) as watcher:
            paths, goal = watcher.publisher(topics.EE_PATH), [0.9, 0.2, 0.85]
            watcher.wait_for_report("policy", "walking")
            watcher.wait(lambda: paths.get_subscription_count() >= 2, "the policy")
            paths.publish(write_path(np.array([[0, *goal]])))
            watcher.let_pass(6)
            np.testing.assert_allclose(PoseCodec("").read(watcher.latest[topics.TRUE_EE])[0, :3], goal, atol=0.008)
