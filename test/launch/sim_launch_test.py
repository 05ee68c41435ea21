"""`sim.launch.py` walks by itself, and shuts down cleanly. Run it with `make test-launch`."""

import unittest

import launch_testing

from biped_adapt.ros.messages import topics
from test.launch.common import describe
from test.ros.graph.watcher import Watcher, kp_factors


def generate_test_description():
    return describe("sim.launch.py", scenario="worn", control="impedance", lockstep="true")


class TestWalking(unittest.TestCase):
    def test_the_robot_follows_cmd_vel_with_both_adapters(self):
        with Watcher("sim", lambda: None, also=[topics.GAIN_ADJUSTMENT]) as watcher:
            watcher.wait_for_mode("walk")
            watcher.command = [0.4, 0.0, 0.0]
            self.assertAlmostEqual(watcher.let_pass(7)[0], 0.4, delta=0.03)
            self.assertGreater(kp_factors(watcher.latest[topics.GAIN_ADJUSTMENT]).max(), 1.1)


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_all_eight_nodes_exit_cleanly(self, proc_info):
        self.assertEqual(len(proc_info.process_names()), 8)
        launch_testing.asserts.assertExitCodes(proc_info)
