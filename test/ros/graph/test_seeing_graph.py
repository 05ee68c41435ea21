"""A policy that sees, on the graph. The tests run in order."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import Twist

from biped_adapt.perception.scanner import scan_payload
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.steps import recorded_steps
from biped_adapt.ros.bringup.graph import SimOptions
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.ros.messages.elevation import write_cloud
from test.helpers import profile_or_skip
from test.ros.graph.watcher import Watcher
from test.ros.test_elevation import fill_grid_map

pytestmark = pytest.mark.slow

SCENARIO = "stairs: [{from_m: 1.2, steps: 3, rise_m: 0.15}]\nmap_height_m: 0.2\nmap_lost_s: 9\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("seeing")


@pytest.fixture(scope="module")
def watcher(_loopback_only, folder):
    robot = profile_or_skip("navila_h1").name
    (folder / "drifted.yaml").write_text(SCENARIO)
    if importlib.util.find_spec("grid_map_msgs") is None and shutil.which("gcc") and shutil.which("g++"):
        builder = Path(__file__).with_name("message_build.py")
        subprocess.run([sys.executable, builder, folder, "grid_map_msgs"], check=True)
    options = SimOptions(robot=robot, scenario=str(folder / "drifted.yaml"), lockstep=True, record=str(folder / "bag"))
    parameters = {"joint_controller": {"stand_time": 0.5}, "policy": {"command_timeout": 10.0}}
    also = topics.TRUE_ODOM, topics.SCAN, topics.ODOM
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        with Supervisor(options, parameters) as graph, Watcher("sim", graph.require_all, also=also) as watcher:
            watcher.wait_for_mode("walk")
            yield watcher


def test_it_climbs_with_a_map_that_is_too_high_and_names_that(watcher):
    forward = Twist()
    forward.linear.x = 0.6
    for _ in range(28):
        watcher.publisher(topics.CMD_VEL).publish(forward)
        watcher.let_pass(0.2)
    assert watcher.mode == "walk" and watcher.latest[topics.TRUE_ODOM].pose.pose.position.x > 2.2
    watcher.wait_for_report("calibrator", "cm too high")
    groups = {marker.ns for array in watcher.collect(topics.MARKERS, 1.0) for marker in array.markers}
    assert {"raw scan", "corrected scan"} <= groups


def test_a_lost_map_halts_it_and_refuses_the_walk(watcher):
    watcher.wait_for_report("joint_controller", "halted: the elevation map is stale")
    watcher.let_pass(1.5)
    assert watcher.mode == "walk" and np.abs(watcher.mean_velocity(1.0)[:2]).max() < 0.1
    assert watcher.trigger("walk").message == "cannot walk: the elevation map is stale"


def test_a_map_in_another_frame_is_named(watcher):
    for _ in range(5):
        watcher.publisher(topics.ELEVATION_CLOUD).publish(write_cloud(0, "camera", np.zeros((1, 3))))
        watcher.let_pass(0.2)
    watcher.wait_for_report("joint_controller", "unknown frame 'camera'")


def test_a_grid_map_lets_it_walk_again(watcher):
    kind = pytest.importorskip("grid_map_msgs.msg").GridMap
    base = watcher.latest[topics.ODOM].pose.pose.position
    message = fill_grid_map(kind(), lambda x, y: base.z - 0.75, (base.x, base.y), (60, 50), 0.1, (7, 30))
    message.header.frame_id, grid_maps = "odom", topics.Topic(topics.ELEVATION_MAP_NAME, kind)
    for _ in range(6):
        watcher.publisher(grid_maps).publish(message)
        watcher.let_pass(0.2)
    scan = PayloadCodec(topics.SCAN, scan_payload(profile_or_skip("navila_h1"))).unpack(watcher.latest[topics.SCAN])
    assert scan.known.all() and scan.raw == pytest.approx(0.75, abs=0.08)
    assert watcher.trigger("walk").success


def test_the_bag_holds_the_raw_and_the_corrected_scan_and_its_steps_can_be_read(watcher, folder):
    profile = profile_or_skip("navila_h1")
    bag = Bag(folder / "bag")
    codec = PayloadCodec(topics.SCAN, scan_payload(profile))
    scans = [codec.unpack(message.data) for message in bag.messages([topics.SCAN.name])]
    scan = [each for each in scans if not each.problem[0]][200]
    assert np.median((scan.heights - scan.raw)[scan.known > 0]) == pytest.approx(0.2, abs=0.06)
    assert sum(step.told is not None for step in recorded_steps(bag, profile)) > 200
