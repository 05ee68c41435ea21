"""`sim.launch.py` walks by itself, and shuts down cleanly. Run it with `make test-launch`."""

import tempfile
import unittest
from pathlib import Path

import launch_testing

from biped_adapt.ros.messages import topics
from test.launch.common import describe
from test.ros.graph.watcher import Watcher

FOLDER = tempfile.TemporaryDirectory()


def generate_test_description():
    (known := Path(FOLDER.name) / "known.yaml").write_text("joint_strength: {left_knee: 0.75}\ndelay_ms: 10")
    return describe("sim.launch.py", calibration=str(known), lockstep="true", heed_verdict="false")


class TestWalking(unittest.TestCase):
    def test_the_robot_that_a_calibration_file_describes_follows_cmd_vel(self):
        with Watcher("sim", lambda: None, also=[topics.FINDINGS]) as watcher:
            watcher.wait_for_mode("walk")
            watcher.command = [0.4, 0.0, 0.0]
            self.assertAlmostEqual(watcher.let_pass(7)[0], 0.4, delta=0.05)
            self.assertIn("strength/left_knee", [status.name for status in watcher.latest[topics.FINDINGS].status])
            for node in ("calibrator", "behavior_encoder", "reference_optimizer"):
                watcher.wait_for_report(node, "enabled=True")


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_all_nine_nodes_exit_cleanly(self, proc_info):
        self.assertEqual(len(proc_info.process_names()), 9)
        launch_testing.asserts.assertExitCodes(proc_info)
