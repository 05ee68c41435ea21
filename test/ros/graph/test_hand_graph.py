"""One walk of loco-manipulation on the whole graph, in lockstep. The tests run in order."""

import csv
import shutil

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped

from biped_adapt.ros.bringup.graph import SimOptions
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PoseCodec
from biped_adapt.ros.messages.paths import write_path
from biped_adapt.ros.messages.wire import stamp_of
from test.helpers import call_cli
from test.ros.graph.watcher import BRIDGE, Watcher

pytestmark = pytest.mark.slow

POINTS = PoseCodec("any")


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return tmp_path_factory.mktemp("hand") / "bag"


@pytest.fixture(scope="module")
def watcher(_loopback_only, bag):
    task = {"robot": "strider_arm", "task": "loco_manipulation", "motion_capture": True}
    options = SimOptions(scenario="hand_payload", lockstep=True, record=str(bag), **task)
    with (
        Supervisor(options, {"joint_controller": {"stand_time": 0.5}, "mujoco_bridge": BRIDGE}) as graph,
        Watcher("sim", graph.require_all, also=(topics.TRUE_EE, topics.EE_POSE, topics.POLICY_COMMAND)) as watcher,
    ):
        goals = watcher.publisher(topics.EE_PATH), watcher.publisher(topics.EE_TARGET)
        watcher.wait_for_mode("walk")
        watcher.wait(lambda: len(watcher.latest) == 3 and all(g.get_subscription_count() == 3 for g in goals), "policy")
        watcher.let_pass(1.2)
        yield watcher


def hand(watcher):
    return POINTS.read(watcher.latest[topics.TRUE_EE])[0, :3]


def target(frame, x, y, z):
    message = PoseStamped()
    message.header.frame_id = frame
    message.pose.position.x, message.pose.position.y, message.pose.position.z = x, y, z
    return message


def test_the_loaded_hand_follows_a_path_and_the_monitor_shows_it(watcher):
    times, frames = np.arange(0, 6, 0.05), []
    rows = np.c_[times, 0.15 * times, 0.1 * np.sin(times), 0 * times] + [watcher.now, *hand(watcher)]
    watcher.publisher(topics.EE_PATH).publish(write_path(rows))
    listener = watcher.node.create_subscription(topics.MARKERS.type, "markers", frames.append, 1)
    watcher.wait(lambda: frames and any("hand error" in marker.text for marker in frames[-1].markers), "the scene")
    watcher.node.destroy_subscription(listener)
    watcher.let_pass(2.5)
    errors = []
    for _ in range(10):
        watcher.let_pass(0.1)
        now = stamp_of(watcher.latest[topics.TRUE_EE]) * 1e-9
        errors.append(hand(watcher) - [np.interp(now, rows[:, 0], column) for column in rows.T[1:]])
    assert np.linalg.norm(errors, axis=1).mean() < 0.006  # the load alone pulls it down by 2 cm
    watcher.wait_for_report("policy", "external_ee=fused")


def test_replay_takes_the_task_from_the_recording(watcher, bag, tmp_path, capsys):
    assert call_cli("replay", shutil.copytree(bag, tmp_path / "bag"), "--out", tmp_path / "steps.csv") == 0
    assert "loco_manipulation" in capsys.readouterr().out
    rows = csv.DictReader((tmp_path / "steps.csv").read_text().splitlines())
    assert 0 < np.median([float(row["prediction_error"]) for row in rows if row["prediction_error"]]) < 0.01  # meters


@pytest.mark.parametrize(
    ("topic", "message", "reason"),
    [
        (topics.EE_PATH, write_path(np.empty((0, 4))), "ee_path is empty"),
        (topics.EE_PATH, write_path(np.array([[0, 1, 0, 1.0]]), "map"), "in the frame 'map'"),
        (topics.EE_TARGET, target("base_link", np.inf, 0.0, 0.0), "non-finite"),
        (topics.EE_TARGET, target("base_link", 0.5, 0.0, 5.0), "clamped"),
    ],
)
def test_a_bad_goal_gets_a_message_and_the_robot_stays_up(watcher, topic, message, reason):
    watcher.publisher(topic).publish(message)
    watcher.wait_for_report("policy", reason)
    assert watcher.mode == "walk" and watcher.height > 0.55


def test_halt_drops_the_goal_and_cmd_vel_drives_again(watcher):
    watcher.insist("halt")
    watcher.wait_for_report("policy", "has_goal=False")
    watcher.insist("walk")
    watcher.command = [0.3, 0.0, 0.0]
    assert watcher.let_pass(2)[0] > 0.2
