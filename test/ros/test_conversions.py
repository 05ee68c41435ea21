"""Messages as drivers really send them."""

import struct

import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Imu, JointState

from biped_adapt.core.errors import BadMessage
from biped_adapt.recording.fields import unpacked
from biped_adapt.recording.format import typestore
from biped_adapt.robot import payloads
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import (
    ALL_FIELDS,
    CommandCodec,
    ImuCodec,
    JointCodec,
    OdometryCodec,
    PayloadCodec,
)
from biped_adapt.ros.messages.wire import little_endian, stamp_of
from biped_adapt.tasks.hand.signals import REACH


def message(names, values):
    return JointState(name=names, position=values, velocity=values, effort=values)


def test_joints_are_matched_by_name_even_when_their_order_changes():
    codec = JointCodec("joint_states", ["hip", "knee"])
    assert codec.read(message(["knee", "finger", "hip"], [2.0, float("nan"), 1.0]))[0].tolist() == [1, 2]
    assert codec.read(message(["hip", "knee"], [3.0, 4.0]))[2].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("names", "values", "cause"),
    [
        (["hip"], [1.0], "lacks joint 'knee'"),
        (["hip", "knee", "hip"], [1.0, 2.0, 3.0], "repeats joint 'hip'"),
        (["hip", "knee"], [], "2 names but 0 values of position"),
        (["hip", "knee"], [1.0, float("nan")], "non-finite"),
        (["hip", "knee"], [1e308, -1e308], "absurd"),
    ],
)
def test_an_unusable_joint_message_says_why(names, values, cause):
    with pytest.raises(BadMessage, match=f"joint_states .*{cause}"):
        JointCodec("joint_states", ["hip", "knee"]).read(message(names, values))


def test_an_imu_needs_an_orientation():
    imu = Imu()
    assert ImuCodec().read(imu)[:4] == (1, 0, 0, 0)
    imu.orientation.w = 0.0
    with pytest.raises(BadMessage, match="unit quaternion"):
        ImuCodec().read(imu)


def test_any_layout_reads_and_writes_as_rclpy_has_it():
    rng, reader = np.random.default_rng(0), JointCodec("any", ["a", "é"], ["position", "effort"])
    for _ in range(200):
        names = rng.permutation(["a", "é", *("x" * n for n in range(rng.integers(6)))]).tolist()
        position, effort = rng.normal(size=(2, len(names)))
        sent = JointState(name=names, position=position, velocity=[0.0] * int(rng.integers(3)), effort=effort)
        sent.header.frame_id, order = "f" * rng.integers(9), [names.index("a"), names.index("é")]
        np.testing.assert_array_equal(reader.read(serialize_message(sent)), [position[order], effort[order]])

        data = JointCodec("any", names, ["position", "effort"]).write(7_000_000_005, position, effort)
        found = deserialize_message(data, JointState)
        assert (found.name, found.position, found.effort) == (sent.name, sent.position, sent.effort)
        assert stamp_of(data) == stamp_of(found) == 7_000_000_005


def test_joints_that_swap_places_in_a_message_of_the_same_length_are_noticed():
    codec = JointCodec("any", ["left", "rite"])
    assert codec.read(message(["rite", "left"], [1.0, 2.0]))[0].tolist() == [2, 1]


@pytest.mark.parametrize("frame", ["", "imu", "base_link"])
def test_fixed_messages_have_their_numbers_where_rclpy_has_them(frame):
    def parts(*fields):
        return [getattr(field, axis) for field in fields for axis in "wxyz" if hasattr(field, axis)]

    row = np.arange(1.0, 14)
    imu = deserialize_message(ImuCodec(frame).write(0, row[:10]), Imu)
    assert parts(imu.orientation, imu.angular_velocity, imu.linear_acceleration) == list(ImuCodec().row(imu))
    odom = deserialize_message(OdometryCodec("odom", frame).write(0, row), Odometry)
    pose, twist = odom.pose.pose, odom.twist.twist
    assert parts(pose.position, pose.orientation, twist.linear, twist.angular) == row.tolist()
    assert list(OdometryCodec().row(odom)) == row.tolist() and list(ImuCodec().row(imu)) == row[:10].tolist()
    twist = deserialize_message(CommandCodec(frame).write(0, row[:3]), TwistStamped).twist
    assert parts(twist.linear, twist.angular) == [1, 2, 0, 0, 0, 3]


def test_a_big_endian_message_is_read_and_a_cut_one_refused():
    data = b"\0\0\0\0" + struct.pack(">iIIc3x6d", 3, 4, 1, b"\0", 1, 2, 0, 0, 0, 3)
    assert list(CommandCodec().row(little_endian(data, TwistStamped))) == [1, 2, 3]
    codec = JointCodec("any", ["hip"])
    cut = codec.write(0, *np.ones((3, 1)))[:-8]
    with pytest.raises(BadMessage, match="cut short"):
        codec.read(cut)
    assert np.isnan(codec.salvage(cut)).all()


@pytest.mark.parametrize("fields", [["position"], ["position", "velocity"], ["effort"], ALL_FIELDS])
@pytest.mark.parametrize("names", [["a"], ["hip", "left_knee"]])
def test_a_strict_reader_takes_what_is_written(fields, names):
    written = JointCodec("any", names, fields).write(7, *np.ones((len(fields), len(names))))
    message = typestore().deserialize_cdr(written, "sensor_msgs/msg/JointState")
    assert [len(getattr(message, field)) for field in ALL_FIELDS] == [len(names) * (f in fields) for f in ALL_FIELDS]


@pytest.mark.parametrize(
    "payload",
    [payloads.COMMAND, *(of(["a", "b/c"]) for of in (payloads.state, payloads.adjustment)), REACH],
    ids=["command", "state", "adjustment", "reach"],
)
def test_a_payload_names_each_number_and_reads_the_same_live_and_from_a_bag(payload):
    numbers, codec = np.arange(1.0, len(payload.names) + 1), PayloadCodec(topics.STATE, payload)
    data = codec.pack(7, payload.unpack(numbers))
    message = typestore().deserialize_cdr(data, "sensor_msgs/msg/JointState")
    assert len(set(message.name)) == len(numbers) and message.position.tolist() == numbers.tolist()
    np.testing.assert_equal(vars(codec.unpack(data)), vars(unpacked(message, payload)))
    for part in {name.split("/")[0] for name in message.name}:
        named = [value for name, value in zip(message.name, numbers, strict=True) if name.split("/")[0] == part]
        assert getattr(codec.unpack(data), part).ravel().tolist() == named
