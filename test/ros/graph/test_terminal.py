"""`up` as an operator runs it, through a second `up`, a full disk, and a terminal that goes away."""

import os
import pty
import signal
import subprocess

import pytest

from biped_adapt.recording.reader import Bag
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.states import read_flag
from test.drivers.bench import strider_table
from test.helpers import CLI, call_cli
from test.ros.graph.watcher import Watcher

PARAMETERS = """
/**/unitree_sim: {ros__parameters: {speed: 10.0, rate: 200.0}}
/**/joint_controller: {ros__parameters: {stand_time: 0.5}}
"""


@pytest.mark.slow
@pytest.mark.parametrize("opener", [pty.openpty, os.pipe], ids=["terminal", "ssh without a terminal"])
def test_a_walking_robot_halts_and_balances_until_it_is_ended(tmp_path, strider, opener):
    (tmp_path / "params.yaml").write_text(PARAMETERS)
    arguments = ["up", "--driver", "unitree-sim", "--lockstep", "--domain", int(os.environ["ROS_DOMAIN_ID"]) - 50]
    arguments += ["--motor-table", strider_table(tmp_path, strider), "--params-file", tmp_path / "params.yaml"]
    command = [*CLI, *map(str, arguments), "--record", tmp_path / "bag"]
    screen, output = opener()
    session = ["setsid", "--ctty"] if os.isatty(output) else []  # so that the kernel sends SIGHUP
    with subprocess.Popen([*session, *command], stdin=output, stdout=output, stderr=output) as stack:
        os.close(output)
        try:
            with Watcher("sim", lambda: None, also=(topics.HALTED, topics.POLICY_COMMAND)) as watcher:
                watcher.wait_for_report("policy", "waiting for walk")
                for service in ("release_factory_controller", "stand", "walk"):
                    watcher.insist(service)
                watcher.command = [0.3, 0.0, 0.0]
                assert f"`kill {stack.pid}`" in call_cli(*arguments)
                assert watcher.set_parameters("recorder", min_free_space=1e6).successful
                watcher.wait_for_report("recorder", "recording has stopped")
                assert watcher.let_pass(3)[0] > 0.2

                os.close(screen)
                watcher.wait(lambda: read_flag(watcher.latest[topics.HALTED]), "the halt")
                assert abs(watcher.let_pass(6)[0]) < 0.1 and watcher.mode == "walk"
                watcher.insist("walk")
                assert watcher.let_pass(3)[0] > 0.2

                stack.send_signal(signal.SIGTERM)
                watcher.wait(lambda: stack.poll() is not None, "the end")
        finally:
            stack.kill()
    assert stack.returncode == 1 and "cut short" in next(iter(Bag(tmp_path / "bag").notes))
