"""Bags in which each topic's last 100 ms are one lump, as recorded with Cyclone DDS."""

import numpy as np
import pytest

from biped_adapt.recording.format import Channel, Message
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.steps import recorded_steps
from biped_adapt.recording.writer import BagWriter
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import PolicyCommand
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec, PayloadCodec

TOPICS = (topics.POLICY_COMMAND, topics.JOINT_STATES, topics.IMU)
LUMP_NS = 100_000_000


@pytest.mark.parametrize("sent_is_known", [True, False])
@pytest.mark.parametrize("oddity", ["none", "a stray stamp", "a clock that goes back"])
def test_every_step_of_a_lumpy_bag_is_read(tmp_path, strider, sent_is_known, oddity):
    joints, imu, pose = JointCodec("", strider.joint_names), ImuCodec(), strider.default_pose
    told, messages = PayloadCodec(TOPICS[0], payloads.COMMAND), []
    for index, now in enumerate(range(10**12, 10**12 + 4 * 10**9, 2_000_000)):
        stamp = now - 500 * 10**9 * (oddity == "a clock that goes back" and index >= 1025)
        command = told.pack(stamp, PolicyCommand(np.zeros((1, 3)), np.zeros((1, 3)), np.array([index])))
        state = joints.write(stamp + 10**11 * (oddity == "a stray stamp" and index == 1025), pose, 0, 0)
        sensed = imu.write(stamp, np.array([1.0, 0, 0, 0]), np.zeros(3), np.array([0, 0, 9.8]))
        for turn, (topic, data) in enumerate(zip(TOPICS, (command, state, sensed), strict=True)):
            taken = (now // LUMP_NS + 1) * LUMP_NS + 1000 * turn + index % 50
            if topic is not TOPICS[0] or index % 10 == 0:
                messages.append(Message(taken, now if sent_is_known else taken, f"/{topic.name}", data))
    writer = BagWriter(
        tmp_path / "bag", [Channel(f"/{each.name}", each.type_name) for each in TOPICS], {"namespace": ""}
    )
    writer.write(sorted(messages))
    writer.close()
    steps = list(recorded_steps(Bag(tmp_path / "bag"), strider))
    whole = [step for step in steps if step.told is not None and len(step.sensors.dt) == 10]
    assert len(whole) >= (199 if oddity == "none" else 194)
