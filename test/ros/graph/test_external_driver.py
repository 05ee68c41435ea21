"""`up --driver external` with a robot that another program simulates."""

import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from biped_adapt.robot import payloads
from biped_adapt.ros.bringup.graph import BRIDGE, SimOptions, node_specs
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec
from test.helpers import CLI, profile_or_skip, run_cli, running
from test.ros.graph.watcher import Watcher, kp_factors


def foreign_driver(profile, control, pace):
    return running(
        [sys.executable, Path(__file__).with_name("foreign_driver.py"), profile.description_path, control, pace]
    )


@pytest.mark.slow
def test_a_foreign_robot_walks_when_told_to():
    profile, control = profile_or_skip("unitree_g1"), "effort"
    up = [*CLI, "up", "--robot", "unitree_g1", "--driver", "external", "--adapt", "both", "--control", control]
    compensations = PayloadCodec(topics.COMPENSATION, payloads.compensation(profile.joint_names))
    with (
        running([*up, "--no-heed-verdict"]) as stack,
        Watcher("", lambda: None, also=[topics.GAIN_ADJUSTMENT, topics.COMPENSATION]) as watcher,
    ):
        assert "no joint_states" in watcher.trigger("stand").message
        assert watcher.set_parameters("joint_controller", silence_timeout=0, stand_time=0.5).successful
        for node in ("policy", "behavior_encoder", "reference_optimizer"):
            watcher.wait_for_report(node, "waiting for walk")
        with foreign_driver(profile, control, "lockstep"):
            watcher.wait_for_mode("passive")
            watcher.insist("stand")
            watcher.insist("walk")
            watcher.command = [0.4, 0.0, -0.2]
            watcher.let_pass(7)
            np.testing.assert_allclose(np.mean(watcher.velocities[-80:], axis=0), watcher.command, atol=0.04)
            assert watcher.mode == "walk" and watcher.height > 0.7
            adapted = kp_factors(watcher.latest[topics.GAIN_ADJUSTMENT])
            calibrated = np.exp(compensations.unpack(watcher.latest[topics.COMPENSATION]).log_gain[0])
            assert (adapted != 1).any() and np.mean(adapted * calibrated) > 1.03
            assert watcher.set_parameters("joint_controller", silence_timeout=5).successful
        watcher.wait_for_report("joint_controller", "fault: joint_states went silent")
        stack.send_signal(signal.SIGINT)
        assert stack.wait(60) == 0


def test_the_bridge_ends_beside_another_robot(capfd):
    options = SimOptions(lockstep=True)
    others = [spec.name for spec in node_specs(options) if spec.name != BRIDGE]
    with Watcher("sim", lambda: None) as watcher:
        watcher.publisher(topics.JOINT_STATES)
        with Supervisor(options, without=others) as graph:
            assert graph.processes[BRIDGE].wait(120) == 1
    assert "/sim/joint_states has another publisher" in capfd.readouterr().err


@pytest.mark.slow
def test_a_simulation_refuses_to_walk_beside_another_robot():
    with Watcher("sim", lambda: None) as watcher:
        watcher.publisher(topics.JOINT_STATES)
        result = run_cli("up", "--lockstep", "--duration", 120)
    assert result.returncode == 1 and "/sim/joint_states has another publisher" in result.stderr
    assert "mode: walk" not in result.stderr
