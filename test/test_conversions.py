"""Messages as drivers really send them."""

import pytest
from sensor_msgs.msg import Imu, JointState

from biped_adapt.ros.conversions import BadMessage, JointCodec, read_imu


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
    assert read_imu(imu)[:4] == (1, 0, 0, 0)
    imu.orientation.w = 0.0
    with pytest.raises(BadMessage, match="unit quaternion"):
        read_imu(imu)
