"""`sim.launch.py` rehearses a Unitree, and one SIGINT to every node ends the walk gently."""

import os
import tempfile
import unittest
from pathlib import Path

import launch_testing

from biped_adapt.robot.profile import load_profile
from test.drivers.bench import strider_table
from test.launch.common import describe
from test.ros.graph.watcher import Watcher

FOLDER = tempfile.TemporaryDirectory()


def generate_test_description():
    table, domain = strider_table(Path(FOLDER.name), load_profile("strider")), int(os.environ["ROS_DOMAIN_ID"]) - 50
    unitree = {"driver": "unitree-sim", "domain": str(domain), "motor_table": str(table)}
    return describe("sim.launch.py", adapt="pi", lockstep="true", **unitree)


class TestWalking(unittest.TestCase):
    def test_it_walks_once_it_is_released(self):
        with Watcher("sim", lambda: None) as watcher:
            watcher.wait_for_report("unitree_driver", "controller is active (ai)")
            watcher.wait_for_report("reference_optimizer", "tracker=pi")
            for service in ("release_factory_controller", "stand", "walk"):
                watcher.insist(service)
            watcher.command = [0.3, 0.0, 0.0]
            self.assertAlmostEqual(watcher.let_pass(3)[0], 0.3, delta=0.1)


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_every_node_exits_cleanly_with_no_fault(self, proc_info, proc_output):
        launch_testing.asserts.assertExitCodes(proc_info)
        said = b"".join(event.text for event in proc_output)
        self.assertNotIn(b"fault:", said)
        self.assertEqual(said.count(b"mode: passive"), 2)
