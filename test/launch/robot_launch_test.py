"""`robot.launch.py` starts passive, only observing, and with no simulator. Run it with `make test-launch`."""

import unittest

import launch_testing

from test.graph.watcher import Watcher
from test.launch.common import describe


def generate_test_description():
    return describe("robot.launch.py", namespace="lab")


class TestWaiting(unittest.TestCase):
    def test_the_stack_waits_for_a_driver(self):
        with Watcher("lab", lambda: None) as watcher:
            for node in ("behavior_encoder", "reference_optimizer"):
                watcher.wait_for_report(node, "waiting for walk")
                self.assertIn(("enabled", "False"), [(v.key, v.value) for v in watcher.diagnostics[node].values])
            watcher.wait_for_report("state_estimator", "no joint_states and no imu")
            watcher.wait_for_report("policy", "waiting for walk")
            self.assertIn("no joint_states", watcher.trigger("stand").message)
            self.assertEqual(watcher.mode, "passive")


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_all_five_nodes_exit_cleanly(self, proc_info):
        self.assertEqual(len(proc_info.process_names()), 5)
        launch_testing.asserts.assertExitCodes(proc_info)
