"""The driver that users copy, as its own process, under other topic names. It runs in slow motion."""

import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from biped_adapt.ros.bringup.graph import LISTENERS, RobotOptions
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from test.helpers import run_cli, running
from test.ros.graph.watcher import Watcher

DRIVER = Path(__file__).parents[3] / "examples" / "driver.py"
REMAP = "joint_command:=/robot_joint_commands"
PREFLIGHT = ("preflight", "--robot", "strider", "--control", "impedance", "--duration", 5, "--remap", REMAP)


@pytest.fixture(scope="module")
def driver(_loopback_only):
    with (
        running([sys.executable, DRIVER, "--ros-args", "-p", "impedance:=true", "-p", "rate:=80", "-r", REMAP]),
        Watcher("", lambda: None, clock=topics.ODOM) as watcher,
    ):
        watcher.listen(
            topics.JOINT_STATES, lambda message: watcher.latest.update(joints=message), topics.DEEP_BEST_EFFORT
        )
        watcher.wait(lambda: watcher.latest, "the driver")
        yield watcher


@pytest.mark.slow
def test_preflight_passes_it_and_finds_another_commander(driver):
    result = run_cli(*PREFLIGHT)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "all 12 are there" in result.stdout and "driver reads /robot_joint_commands" in result.stdout

    rival = driver.node.create_publisher(topics.JOINT_COMMAND.type, "/robot_joint_commands", 1)
    result = run_cli(*PREFLIGHT, "--duration", 3)
    driver.node.destroy_publisher(rival)
    assert result.returncode == 1 and "has another publisher: operator" in result.stdout


@pytest.mark.slow
def test_it_walks_and_its_watchdog_damps(driver, strider):
    def only_damps():
        joints = driver.latest["joints"]
        return np.allclose(joints.effort, -strider.passive_kd * joints.velocity, atol=4)

    lenient = {"joint_controller": {"silence_timeout": 0.0, "stand_time": 0.3, "input_timeout": 1.0}}
    with Supervisor(RobotOptions(control="impedance", remap=REMAP), lenient, without=LISTENERS) as graph:
        for node in ("policy", "behavior_encoder", "reference_optimizer"):
            driver.wait_for_report(node, "waiting for walk")
        driver.wait_for_mode("passive")
        driver.insist("stand")
        driver.insist("walk")
        driver.command = [0.3, 0.0, 0.0]
        assert driver.let_pass(2.5)[0] == pytest.approx(0.3, abs=0.1)
        driver.wait(lambda: not only_damps(), "torque")
        graph.processes["joint_controller"].send_signal(signal.SIGKILL)
        driver.let_pass(0.1)
        driver.wait(only_damps, "the watchdog", 5)
