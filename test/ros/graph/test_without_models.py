"""A robot with no models and a weak knee, on the real graph in lockstep. The tests run in order."""

import importlib.util
import os
import shutil
import subprocess
import sys
from collections import deque
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped

from biped_adapt.calibration.memory import KEYS
from biped_adapt.core.planar_pose import planar_pose, wrapped
from biped_adapt.recording.fields import wxyz, xyz
from biped_adapt.recording.reader import Bag
from biped_adapt.robot import payloads
from biped_adapt.robot.profile import load_profile
from biped_adapt.ros.bringup.graph import LISTENERS, SimOptions, check
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.tasks import VELOCITY
from test.helpers import edited_strider
from test.ros.graph.watcher import BRIDGE, ODOMETRY, Watcher

pytestmark = pytest.mark.slow

KNEE = 3


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrator")
    (folder / "knee.yaml").write_text("joint_strength: {left_knee: 0.7}")
    robot = edited_strider(folder, "\nmodels:", "\n# models:")
    files = {"robot": str(robot), "scenario": str(folder / "knee.yaml"), "state_file": str(folder / "state")}
    return SimOptions(control="impedance", lockstep=True, record=str(folder / "bag"), **files)


@pytest.fixture(scope="module")
def _environment(request, tmp_path_factory, _loopback_only):
    """No torch. If the test of tf is to run, also a `tf2_msgs`: ROS's own, or else one that is built here."""
    needs_tf = any(item.name == test_odom_and_tf_are_what_nav2_expects.__name__ for item in request.session.items)
    folder = tmp_path_factory.mktemp("site")
    (nodes_only := folder / "nodes").mkdir()
    (nodes_only / "torch.py").write_text("raise SystemExit('a node imported torch')")
    if needs_tf and importlib.util.find_spec("tf2_msgs") is None and shutil.which("gcc") and shutil.which("g++"):
        subprocess.run([sys.executable, Path(__file__).with_name("message_build.py"), folder, "tf2_msgs"], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, [nodes_only, folder])), prepend=os.pathsep)
        yield


@pytest.fixture(scope="module")
def graph(options, _environment):
    extra = {"mujoco_bridge": BRIDGE, "joint_controller": {"stand_time": 0.5}}
    with Supervisor(options, extra) as supervisor:
        yield supervisor


@pytest.fixture(scope="module")
def watcher(graph):
    also = topics.FINDINGS, topics.JOINT_GAINS, topics.COMPENSATION_APPLIED, topics.ODOM, topics.POLICY_COMMAND
    with Watcher("sim", lambda: None, also=also) as watcher:
        watcher.command = [0.3, 0.0, 0.0]
        watcher.publisher(topics.GOAL_POSE)  # reliable and volatile, as rviz2's goal tool is
        watcher.wait_for_mode("walk")
        yield watcher


def knee_factor(watcher, strider):
    return watcher.latest[topics.JOINT_GAINS].position[KNEE] / strider.kp[KNEE]


def test_the_weak_knee_is_made_up_for_and_named(watcher, strider):
    watcher.let_pass(5)
    assert knee_factor(watcher, strider) == pytest.approx(1 / 0.7, abs=0.15)
    watcher.wait_for_report("calibrator", "finding_1=")
    worst = watcher.latest[topics.FINDINGS].status[0]
    assert worst.name == "strength/left_knee" and "knee" in watcher.report("calibrator")
    watcher.wait_for_texts(lambda texts: any("left knee" in text for text in texts))


def test_a_pi_loop_tracks_and_cmd_vel_adapted_shows_it(watcher):
    watcher.wait_for_texts({"behavior: no models", "PI loop: adapting"}.issubset)
    start = len(watcher.velocities)
    adapted = [message.twist.linear.x for message in watcher.collect(topics.CMD_VEL_ADAPTED, 2.4)]
    np.testing.assert_allclose(np.mean(watcher.velocities[start:], axis=0), watcher.command, atol=0.04)
    assert np.ptp(adapted) > 0 and np.mean(adapted) == pytest.approx(0.3, abs=0.15)
    assert "tracker=pi" in watcher.report("reference_optimizer") and "models=none" in watcher.report("behavior_encoder")


def test_odom_and_tf_are_what_nav2_expects(watcher):
    tf = topics.Topic("tf", pytest.importorskip("tf2_msgs.msg", reason="building it takes gcc and g++").TFMessage)
    odoms = {}
    listener = watcher.node.create_subscription(topics.ODOM.type, "odom", lambda m: odoms.update({stamp_of(m): m}), 999)
    watcher.wait(lambda: odoms, "odom")
    messages = [each for each in watcher.collect(tf, 1.5) if stamp_of(each.transforms[0]) in odoms]
    watcher.node.destroy_subscription(listener)
    assert len(messages) > 1 and (np.diff([stamp_of(each.transforms[0]) for each in messages]) > 0).all()
    for message in messages:
        odom, frames = odoms[stamp_of(message.transforms[0])], {t.child_frame_id: t for t in message.transforms}
        base = frames[odom.child_frame_id]
        assert len(frames) == len(message.transforms) > 12 and base.header.frame_id == odom.header.frame_id == "odom"
        assert {each.header.frame_id for each in message.transforms} == {"odom", "base_link"}
        np.testing.assert_allclose(xyz(base.transform.translation), xyz(odom.pose.pose.position), atol=1e-6)
        np.testing.assert_allclose(wxyz(base.transform.rotation), wxyz(odom.pose.pose.orientation), atol=2e-3)
    first, *_, last = odoms.values()
    for covariance in (last.pose.covariance.reshape(6, 6), last.twist.covariance.reshape(6, 6)):
        assert np.allclose(covariance, covariance.T) and np.linalg.eigvalsh(covariance).min() > 0
    assert last.pose.covariance[35] > first.pose.covariance[35]


def odom_pose(watcher):
    return planar_pose(*ODOMETRY.read(watcher.latest[topics.ODOM])[:2])[0]


def send_goal(watcher, frame, x, y, heading):
    goal = PoseStamped()
    goal.header.frame_id, goal.pose.position.x, goal.pose.position.y = frame, x, y
    goal.pose.orientation.w, goal.pose.orientation.z = np.cos(heading / 2), np.sin(heading / 2)
    watcher.publisher(topics.GOAL_POSE).publish(goal)


def test_the_robot_walks_to_a_goal_from_rviz_unless_its_operator_objects(watcher):
    watcher.wait(lambda: watcher.publisher(topics.GOAL_POSE).get_subscription_count() == 3, "policy and recorder")
    send_goal(watcher, "odom", 1.0, 0.0, 0.0)
    watcher.wait_for_report("policy", "cmd_vel steers the robot, and is ignored")
    watcher.command = [0.0, 0.0, 0.0]
    watcher.let_pass(1.0)
    goal = odom_pose(watcher) + np.array([0.6, 0.2, 0.3])
    send_goal(watcher, "biped_view", 0.6, 0.2, goal[2])  # the fixed frame of monitor.rviz
    watcher.wait_for_report("policy", "goal=reached")
    miss = odom_pose(watcher) - goal
    assert np.linalg.norm(miss[:2]) < 0.2 and abs(wrapped(miss[2])) < 0.15

    send_goal(watcher, "base_link", 9.0, 0.0, 0.0)
    watcher.wait_for_texts(lambda texts: any(text.startswith("goal: ") for text in texts))
    watcher.insist("halt")
    watcher.wait_for_report("policy", "goal=idle")
    watcher.insist("walk")
    watcher.let_pass(0.8)
    assert not watcher.told().wanted.any()
    watcher.command = [0.3, 0.0, 0.0]


def test_the_pi_loop_gives_way_while_behavior_encoder_is_dead(graph, watcher):
    def correction():
        return watcher.told().command - watcher.told().wanted

    assert watcher.set_parameters("mujoco_bridge", patience=1).successful
    graph.processes["behavior_encoder"].kill()
    watcher.wait_for_report("reference_optimizer", "backing off: no assessment")
    watcher.wait(lambda: not correction().any(), "the correction to fade")
    assert watcher.let_pass(1.2)[0] == pytest.approx(0.3, abs=0.15) and watcher.mode == "walk"
    graph.start("behavior_encoder")
    watcher.wait_for_report("reference_optimizer", "guard=adapting")
    assert correction().any()


def test_it_is_switched_off_and_on_while_walking(watcher, strider):
    assert watcher.set_parameters("calibrator", enabled=False).successful
    watcher.let_pass(1.0)
    assert knee_factor(watcher, strider) == 1 and watcher.latest[topics.FINDINGS].status
    assert watcher.set_parameters("calibrator", enabled=True).successful
    watcher.let_pass(1.0)
    assert knee_factor(watcher, strider) > 1.25


def test_an_operator_listens_with_a_builtin_that_has_no_signature(watcher):
    latest = deque(maxlen=1)
    watcher.listen(topics.ODOM, latest.append)
    watcher.wait(lambda: latest, "odom")
    assert latest[0].header.frame_id == "odom"


def test_the_calibration_is_saved_without_models(watcher, options):
    assert watcher.trigger("save_adaptation").success
    state = VELOCITY.state_file(options.state_path(), load_profile(options.robot), None)
    assert state.load().keys() == set(KEYS)
    check(options.model_copy(update={"resume": True, "record": ""}))


def test_both_sides_hold_a_dead_calibrators_compensation_into_the_next_walk(graph, watcher, strider):
    assert watcher.set_parameters("mujoco_bridge", patience=1).successful
    graph.processes["calibrator"].kill()
    watcher.let_pass(1.0)
    held = knee_factor(watcher, strider)
    assert watcher.mode == "walk" and held > 1.25
    assert "goes on without it" in graph.poll()[0]
    for service in ("stop", "stand", "walk"):
        watcher.insist(service)
    watcher.let_pass(0.5)
    codec = PayloadCodec(topics.COMPENSATION_APPLIED, payloads.compensation(strider.joint_names))
    sensed = codec.unpack(watcher.latest[topics.COMPENSATION_APPLIED])
    assert knee_factor(watcher, strider) == pytest.approx(np.exp(sensed.log_gain[0, KNEE]))
    assert knee_factor(watcher, strider) == pytest.approx(held, rel=0.03)


def test_a_restarted_calibrator_is_followed_at_a_bounded_rate(graph, watcher, strider):
    gains = []
    watcher.listen(topics.JOINT_GAINS, lambda message: gains.append(message.position[KNEE] / strider.kp[KNEE]))
    watcher.wait(lambda: gains, "the held gain")

    def has_dipped():
        return min(gains) < gains[0] - 0.1

    def restart():
        """Until DDS has connected it, the new calibrator learns unheard, and its cold start can pass unseen."""
        graph.processes["calibrator"].kill()
        graph.processes["calibrator"].wait()
        watcher.let_pass(0.2)
        watcher.diagnostics.pop("calibrator", None)
        graph.start("calibrator")
        watcher.wait(lambda: has_dipped() or "left knee" in watcher.report("calibrator"), "the new calibrator")
        return has_dipped()

    watcher.wait(restart, "a cold start")
    assert np.abs(np.diff(np.log(gains))).max() < 0.021 and watcher.mode == "walk"
    assert "now and on resume" in watcher.trigger("reset_adaptation").message


def test_the_goals_are_in_the_recording(graph, options):
    graph.processes["recorder"].terminate()
    assert graph.processes["recorder"].wait(60) == 0
    bag = Bag(Path(options.record))
    frames = [bag.decode(message, "PoseStamped").header.frame_id for message in bag.messages(["goal_pose"])]
    assert frames == ["odom", "biped_view", "base_link"]


def test_a_limp_joint_refuses_the_walk_until_the_calibration_is_disabled(graph, options, tmp_path):
    for process in graph.processes.values():
        process.terminate()
    (tmp_path / "limp.yaml").write_text("limp_joints: [left_knee]")
    limp = options.model_copy(update={"scenario": str(tmp_path / "limp.yaml"), "namespace": "limp"})
    with (
        Supervisor(limp, {"mujoco_bridge": BRIDGE | {"autostart": False}}, without=LISTENERS) as other,
        Watcher("limp", other.require_all) as watcher,
    ):
        watcher.wait_for_report("calibrator", "waiting")
        watcher.insist("stand")
        watcher.let_pass(2.1)
        refusal = watcher.trigger("walk")
        assert not refusal.success and "left knee" in refusal.message and "enabled to false" in refusal.message
        watcher.wait_for_report("calibrator", "walk will be refused")
        assert watcher.set_parameters("calibrator", enabled=False).successful
        watcher.let_pass(0.3)
        assert "left knee" not in watcher.trigger("walk").message
