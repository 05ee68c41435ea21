"""One rehearsal, over ROS and the robot's own DDS, with Humble's checks of message fields. The tests run in order."""

import os
import signal
import subprocess

import numpy as np
import pytest

from biped_adapt.drivers.unitree.link import COMMANDS, STATES, Link, Stream
from biped_adapt.drivers.unitree.messages import FAMILIES, Record
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.wire import stamp_of
from test.drivers.bench import strider_table
from test.helpers import CLI
from test.ros.graph.watcher import Watcher

PARAMETERS = """
/**/joint_controller: {ros__parameters: {stand_time: 0.3}}
/**/unitree_sim: {ros__parameters: {rate: 200.0, speed: 10.0, first_tick: 4294965000, bad_crc_every: 50}}
"""


class Wire:
    """Another program on the robot's network."""

    def __init__(self, domain):
        self._link, self._record = Link("127.0.0.1", domain), Record(kind := FAMILIES["unitree_hg"].command)
        self.stream, self.heard = Stream(self._link, COMMANDS, kind).listen(depth=1).offer(), False

    def stiff(self):
        for _, data in self.stream.take():
            self._record.read(data)
            self.heard = True
        return self._record.fields["motor_cmd"]["kp"].any()


@pytest.fixture(scope="module")
def domain(_loopback_only):
    return int(os.environ["ROS_DOMAIN_ID"]) - 50


@pytest.fixture(scope="module")
def wire(domain):
    return Wire(domain)


@pytest.fixture(scope="module")
def stack(tmp_path_factory, strider, domain):
    folder = tmp_path_factory.mktemp("unitree")
    (folder / "params.yaml").write_text(PARAMETERS)
    options = [
        "--domain",
        domain,
        "--motor-table",
        strider_table(folder, strider),
        "--params-file",
        folder / "params.yaml",
    ]
    command = [*CLI, "up", "--driver", "unitree-sim", "--lockstep", "--scenario", "weak_motors", "--adapt", "behavior"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            [*command, "--odom-frame", "r1/odom", "--base-frame", "r1/base", *map(str, options)],
            stderr=log,
            env=os.environ | {"ROS_PYTHON_CHECK_FIELDS": "1"},
        ) as process,
    ):
        process.log = folder / "log"
        yield process
        process.kill()


@pytest.fixture(scope="module")
def watcher(stack, wire):
    with Watcher("sim", lambda: None, also=(topics.JOINT_GAINS, topics.ODOM, topics.POLICY_COMMAND)) as watcher:
        watcher.wait_for_report("unitree_driver", "controller is active (ai)")
        for node in ("policy", "behavior_encoder", "reference_optimizer"):
            watcher.wait_for_report(node, "waiting for walk")
        watcher.wait_for_report("calibrator", "waiting")
        yield watcher


def rehearse(watcher, **values):
    assert watcher.set_parameters("unitree_sim", **values).successful


def press(watcher, buttons, mode):
    """Again and again, as a person would until it works."""

    def attempt():
        for held in ("", buttons):
            rehearse(watcher, buttons=held)
            watcher.let_pass(0.1)
        return watcher.mode == mode

    watcher.wait(attempt, mode)
    rehearse(watcher, buttons="")


def test_nothing_is_sent_until_the_robot_is_released_and_told_to_stand(watcher, wire):
    watcher.wait(lambda: "release_factory_controller" in watcher.trigger("stand").message, "a refusal")
    assert watcher.trigger("release_factory_controller").success
    watcher.wait(
        lambda: wire.stream.send(bytes([0, 1]) + bytes(1002)) or "another" in watcher.report("unitree_driver"), ""
    )
    assert not wire.stiff() and not wire.heard
    press(watcher, "L2+Up", "stand")
    watcher.wait(wire.stiff, "a command")


def test_the_remote_walks_it_through_a_wrap_of_tick_and_bad_crcs(watcher):
    press(watcher, "R1+X", "walk")
    watcher.command = [-0.3, 0.0, 0.0]
    rehearse(watcher, stick_forward=0.08 + 0.92 * 0.4 / 1.1)
    np.testing.assert_allclose(watcher.let_pass(5), [0.4, 0, 0], atol=0.15)
    assert watcher.mode == "walk" and "bad_crcs=0" not in watcher.report("unitree_driver")
    odom = watcher.latest[topics.ODOM]
    assert (odom.header.frame_id, odom.child_frame_id) == ("r1/odom", "r1/base")


def test_a_hot_motor_is_reported_and_loses_its_raised_gains(watcher, strider):
    def factors():
        return watcher.latest[topics.JOINT_GAINS].position / strider.kp

    assert factors()[3] > 1.1
    rehearse(watcher, ailing_joint="left_knee", temperature=78)
    watcher.wait_for_report("unitree_driver", "left_knee is hot: 78 C")
    watcher.let_pass(1.5)
    left, right = factors()[[3, 9]]
    assert left <= 1 < 1.1 < right and watcher.mode == "walk"


def test_a_lost_remote_and_a_low_battery_each_stop_the_robot_on_its_feet(watcher):
    rehearse(watcher, remote_on=False)
    watcher.wait(lambda: watcher.told().wanted[0, 0] <= 0.01, "the stick to expire")
    watcher.let_pass(0.3)
    assert not watcher.told().wanted.any()
    rehearse(watcher, remote_on=True, battery=12)
    watcher.wait_for_report("joint_controller", "halted: the battery is down to 12%")
    assert watcher.mode == "walk" and "battery" in watcher.trigger("walk").message
    rehearse(watcher, battery=80)
    watcher.insist("walk")


def test_the_remote_damps_and_starts_it_again(watcher, wire):
    press(watcher, "L2+B", "fault")
    watcher.wait(lambda: watcher.mode == "passive" and not wire.stiff(), "damping")
    press(watcher, "L2+Up", "stand")


def test_a_lost_link_is_damped_by_the_driver_and_then_a_fault(watcher, wire):
    watcher.wait(wire.stiff, "a command")
    rehearse(watcher, linked=False, patience=0.5)
    assert watcher.set_parameters("unitree_driver", wall_timeout=0.06).successful
    watcher.wait(lambda: not wire.stiff(), "damping")
    watcher.wait_for_report("unitree_driver", "no usable unitree_hg state")
    assert watcher.set_parameters("unitree_driver", wall_timeout=60).successful
    rehearse(watcher, linked=True)
    watcher.wait_for_mode("fault")
    rehearse(watcher, patience=10)


def test_ctrl_c_in_a_walk_halts_and_logs_no_fault(stack, watcher, wire):
    watcher.insist("stop")
    press(watcher, "L2+Up", "stand")
    press(watcher, "R1+X", "walk")
    watcher.let_pass(0.5)
    before = stack.log.read_text()
    stack.send_signal(signal.SIGINT)
    watcher.wait(lambda: not watcher.told().wanted.any() or stack.poll() is not None, "the halt")
    assert stack.wait(60) == 0 and not wire.stiff()
    ending = stack.log.read_text().removeprefix(before)
    assert "mode: passive" in ending and "fault:" not in ending and "Traceback" not in before + ending


@pytest.mark.slow
def test_the_rehearsal_sends_1000_states_a_second_and_the_stack_gets_500(tmp_path, strider, domain):
    options = ["--domain", domain + 1, "--motor-table", strider_table(tmp_path, strider), "--namespace", "fast"]
    command = [*CLI, "up", "--driver", "unitree-sim", "--lockstep", "--adapt", "off", *map(str, options)]
    link, stamps, ticks = Link("127.0.0.1", domain + 1), [], []
    record = Record(kind := FAMILIES["unitree_hg"].state)
    states = Stream(link, STATES, kind).listen()
    with subprocess.Popen(command) as stack:
        try:
            with Watcher("fast", lambda: None) as watcher:
                watcher.wait_for_report("policy", "waiting for walk")
                watcher.wait_for_report("unitree_driver", "battery_percent=80")
                watcher.insist("release_factory_controller")
                watcher.insist("stand")
                watcher.insist("walk")
                watcher.listen(topics.JOINT_STATES, lambda message: stamps.append(stamp_of(message)))
                watcher.command = [0.4, 0.0, 0.0]
                np.testing.assert_allclose(watcher.let_pass(4), watcher.command, atol=0.15)
                assert watcher.mode == "walk"
                for _, data in states.take():
                    record.read(data)
                    ticks.append(int(record.fields["tick"]))
        finally:
            stack.terminate()
    assert set(np.diff(ticks)) == {1} and set(np.diff(stamps)) == {2_000_000}
