"""`robot.launch.py` includes a driver, and starts passive and only observing. Run it with `make test-launch`."""

import unittest
from pathlib import Path

import launch_testing

from test.launch.common import describe
from test.ros.graph.watcher import Watcher

DRIVER = Path(__file__).parents[2] / "examples" / "driver.launch.py"


def generate_test_description():
    return describe("robot.launch.py", namespace="lab", driver_launch=str(DRIVER), remap="imu:=body/imu")


class TestWaiting(unittest.TestCase):
    def test_the_stack_hears_the_driver_and_waits(self):
        with Watcher("lab", lambda: None) as watcher:
            for node in ("behavior_encoder", "reference_optimizer"):
                watcher.wait_for_report(node, "waiting for walk")
                self.assertIn(("enabled", "False"), [(v.key, v.value) for v in watcher.diagnostics[node].values])
            watcher.wait_for_report("calibrator", "enabled=False")
            watcher.wait_for_report("state_estimator", "no imu")
            watcher.wait_for_report("joint_controller", "passive")
            watcher.wait(lambda: watcher.node.count_subscribers("/lab/body/imu"), "the remapped topic")
            watcher.wait_for_report("policy", "waiting for walk")
            watcher.wait(lambda: "no current odom" in watcher.trigger("stand").message, "a refusal")
            self.assertEqual(watcher.mode, "passive")


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_the_eight_nodes_and_the_driver_exit_cleanly(self, proc_info):
        self.assertEqual(len(proc_info.process_names()), 9)
        launch_testing.asserts.assertExitCodes(proc_info)
