"""A humanoid's arms through Unitree's driver, in its rehearsal. The tests run in order."""

import os

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState

from biped_adapt.core import poses
from biped_adapt.ros.bringup.graph import SimOptions
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PoseCodec
from test.helpers import profile_or_skip
from test.ros.graph.watcher import Watcher

pytestmark = pytest.mark.slow

POSES, ELBOW = PoseCodec("any"), "left_elbow_joint"


@pytest.fixture(scope="module")
def watcher(_loopback_only):
    robot, domain = profile_or_skip("falcon_g1").name, int(os.environ["ROS_DOMAIN_ID"]) - 50
    options = SimOptions(robot=robot, task="loco_manipulation", driver="unitree-sim", domain=domain, lockstep=True)
    parameters = {"joint_controller": {"stand_time": 0.5}, "unitree_sim": {"speed": 10.0}}
    also = topics.EE_POSE, topics.JOINT_STATES, topics.JOINT_GAINS
    with Supervisor(options, parameters) as graph, Watcher("sim", graph.require_all, also=also) as watcher:
        inputs = watcher.publisher(topics.ARM_COMMAND), watcher.publisher(topics.EE_TARGET)
        watcher.wait(
            lambda: len(watcher.latest) == 3 and all(each.get_subscription_count() == 3 for each in inputs), "policy"
        )
        watcher.insist("release_factory_controller")
        watcher.insist("stand")
        watcher.insist("walk")
        watcher.let_pass(1.5)
        yield watcher


def of_joint(message, name):
    return message.position[message.name.index(name)]


def test_one_arm_command_moves_an_arm_and_a_bad_one_is_refused(watcher):
    watcher.publisher(topics.ARM_COMMAND).publish(JointState(name=[ELBOW], position=[0.8]))
    watcher.let_pass(1.0)
    watcher.publisher(topics.ARM_COMMAND).publish(JointState(name=[ELBOW, "left_knee_joint"], position=[0.0, 1.0]))
    watcher.wait_for_report("policy", "refused: arm_command names 'left_knee_joint'")
    assert of_joint(watcher.latest[topics.JOINT_STATES], ELBOW) == pytest.approx(0.8, abs=0.15)
    assert watcher.mode == "walk"


def test_the_other_hand_goes_to_a_pose_with_its_stiffer_gains_and_the_monitor_shows_it(watcher):
    goal = poses.shifted(POSES.read(watcher.latest[topics.EE_POSE])[0], np.array([0.3, 0, 0.05, 0.4, -0.2, 0]))
    message = PoseStamped()
    message.header.frame_id = "odom"
    at, turn = message.pose.position, message.pose.orientation
    at.x, at.y, at.z, turn.w, turn.x, turn.y, turn.z = goal.tolist()
    watcher.publisher(topics.EE_TARGET).publish(message)
    watcher.let_pass(4.0)
    errors = [poses.difference(POSES.read(pose)[0], goal) for pose in watcher.collect(topics.EE_POSE, 1.0)]
    distance, angle = np.linalg.norm(np.reshape(errors, (-1, 2, 3)), axis=-1).mean(axis=0)
    assert distance < 0.015 and angle < 0.05
    gains = watcher.latest[topics.JOINT_GAINS]
    assert of_joint(gains, "right_wrist_yaw_joint") > 5 * of_joint(gains, "left_wrist_yaw_joint")
    watcher.wait_for_texts(lambda texts: any(text.startswith("hand error") and "deg" in text for text in texts))
